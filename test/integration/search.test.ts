import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import iconv from "iconv-lite";
import { afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { ENCODINGS, makeProject } from "../toolkits/files/project.js";
import { findRipgrep, installRipgrep } from "./servers/ripgrep.js";

const RUSSIAN = "Привет, мир! Это обычный текст на русском языке, сохранённый в старой кодировке.\n".repeat(4);
const JAPANESE = "これは日本語の文章です。古い文字コードで保存されたファイルを検索します。\n".repeat(4);

const RULES = {
  ".gitignore": "\ufeff*.log.c\r\n!keep.log.c\r\nbuild/\r\n*.{md,txt}.c\r\n",
  ".ignore": "*\n",
  ".rgignore": "*\n",
  ".git/info/exclude": "*\n",
};

/** Each gets the ending `.c`, since ripgrep is asked about files by their endings. */
const FILES = {
  ...Object.fromEntries(
    [
      ".git/config",
      ".hidden/a",
      "a.log",
      "keep.log",
      "build/a",
      "a.md",
      "-",
      "-x/a",
      "--pre=x",
      "two\nlines",
      "é/ü",
    ].map((name) => [name, "needle\n"]),
  ),
  ...Object.fromEntries(
    Object.entries(ENCODINGS).map(([name, encode]) => [name, encode("first\r\ncafé needle €5\r\n")]),
  ),
  russian: iconv.encode(`${RUSSIAN}needle\n`, "windows-1251"),
  japanese: iconv.encode(`${JAPANESE}needle\n`, "shift_jis"),
  "old mac": "first\rneedle\rlast",
  kelvin: "\u212aelvin\n",
  binary: "needle\0\0\0\0",
  "late zeros": `needle\n${"x\n".repeat(40_000)}\0\0`,
  "long line": `${"x".repeat(1_100_000)} hidden treasure\n`,
  "long line apart": `treasure ${"x".repeat(1_100_000)} hidden\n`,
  empty: "",
  other: "nothing here\n",
};

const ENCODED = Object.keys(ENCODINGS).sort((a, b) => (`${a}.` < `${b}.` ? -1 : 1));

afterEach(() => vi.unstubAllEnvs());

describe.each([
  ["the system's ripgrep", findRipgrep],
  ["ripgrep 14", installRipgrep],
])("a search with %s", (_, locate) => {
  let ripgrep: string;
  beforeAll(async () => {
    ripgrep = await locate();
  }, 300_000);

  /** `rg` logs its exit codes, since a search would hide that it failed. */
  function setUp(files: Record<string, string | Buffer>, flag = "") {
    const project = makeProject(files);
    const bin = join(project.outside, "bin");
    const log = join(bin, "codes");
    mkdirSync(bin);
    writeFileSync(log, "");
    const script = `#!/bin/sh\n'${ripgrep}' ${flag} "$@"\ncode=$?\necho $code >> '${log}'\nexit $code\n`;
    writeFileSync(join(bin, "rg"), script, { mode: 0o755 });
    const codes = () => readFileSync(log, "utf8").split("\n").slice(0, -1);
    const search = async (input: object) => {
      vi.stubEnv("PATH", "");
      const without = await project.ok("search_files", input);
      vi.stubEnv("PATH", bin);
      expect(await project.ok("search_files", input)).toBe(without);
      expect(codes()).not.toContain("2");
      return without;
    };
    return { ...project, bin, search, codes };
  }

  it("gives what it gives without, whatever the files", async () => {
    const { search, codes, at, outside } = setUp({
      ...RULES,
      ...Object.fromEntries(Object.entries(FILES).map(([name, content]) => [`${name}.c`, content])),
    });
    writeFileSync(join(outside, "secret"), "needle");
    symlinkSync(join(outside, "secret"), at("link.c"));
    symlinkSync(at(".hidden"), at("linked folder"));
    const namesFor = async (input: object) =>
      Array.from((await search(input)).matchAll(/^(.*)\.c:\d+:/gm), ([, name]) => name);
    const top = ["--pre=x", "-", ...ENCODED, "a.md", "japanese", "keep.log", "late zeros"];
    expect(await namesFor({ pattern: "needle" })).toEqual([
      ...top,
      "old mac",
      "russian",
      "lines",
      "-x/a",
      ".hidden/a",
      "é/ü",
    ]);
    expect(await namesFor({ pattern: "CAFÉ N\\w+ €5$", ignore_case: true })).toEqual(ENCODED);
    expect(await namesFor({ pattern: "Привет" })).toEqual(Array(4).fill("russian"));
    expect(await namesFor({ pattern: "日本語" })).toEqual(Array(4).fill("japanese"));
    expect(await namesFor({ pattern: "(?i)kelvin" })).toEqual(["kelvin"]);
    expect(await search({ pattern: "(?<=^)need(?!x)le$", glob: "o*", context: 1 })).toBe(
      "old mac.c-1-first\nold mac.c:2:needle\nold mac.c-3-last",
    );
    expect(await search({ pattern: "hidden.*treasure" })).toMatch(/^No matches\.\n.*only in part: long line\.c\.]$/);
    expect(codes()).toHaveLength(7);
  });

  it("finds just the lines that JavaScript's regular expression matches", async () => {
    const letters = fc.string({ unit: fc.constantFrom(..."abkAé1 .({😀"), maxLength: 6 });
    const lines = fc.sample(letters, { seed: 1, numRuns: 60 });
    const encoders = [ENCODINGS["UTF-8"], ENCODINGS["UTF-16 BE"]];
    const { search, codes } = setUp(
      Object.fromEntries(lines.map((line, index) => [`${index + 100}.txt`, encoders[index % 2]?.(`${line}\n`) ?? ""])),
    );
    const atom = fc.constantFrom(
      ..."abkAé1 .^${😀",
      ...String.raw`\. \( \w \b \x61 \u0062 \p{L} [ab] [^\]a] \1 \'`.split(" "),
    );
    const repeat = fc.constantFrom("", "", "", "", "?", "*", "+", "+?", "{0}", "{2}", "{0,1}");
    const { either } = fc.letrec<{ either: string; piece: string }>((tie) => ({
      either: fc
        .array(fc.array(tie("piece"), { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 2 })
        .map((choices) => choices.map((pieces) => pieces.join("")).join("|")),
      piece: fc.oneof(
        { maxDepth: 2 },
        { weight: 4, arbitrary: fc.tuple(atom, repeat).map((parts) => parts.join("")) },
        {
          weight: 1,
          arbitrary: fc
            .tuple(fc.constantFrom("(", "(?:", "(?=", "(?!", "(?<!", "(?<n>"), tie("either"), fc.constant(")"), repeat)
            .map((parts) => parts.join("")),
        },
      ),
    }));
    const compile = (pattern: string, flags: string) => {
      try {
        return new RegExp(pattern, flags);
      } catch {
        return undefined;
      }
    };
    const property = fc.asyncProperty(either, fc.boolean(), async (pattern, ignore_case) => {
      const flags = ignore_case ? "i" : "";
      const regex = compile(pattern, `${flags}u`) ?? compile(pattern, flags);
      const fold = (text: string) => (ignore_case ? text.toLowerCase() : text);
      const expected = lines.flatMap((line, index) =>
        regex?.test(line) || fold(line).includes(fold(pattern)) ? [`${index + 100}.txt:1:${line}`] : [],
      );
      expect((await search({ pattern, ignore_case })).match(/^\d+\.txt:.*/gm) ?? []).toEqual(expected);
    });
    await fc.assert(property, { seed: 17_600, numRuns: 50 });
    expect(codes().length).toBeGreaterThan(10);
  });

  it("takes its word, so that the other tests can fail", async () => {
    const { ok, bin } = setUp({ "a.c": "needle", "deep/b.c": "needle", "c.c": "needle\nother" }, "--invert-match");
    vi.stubEnv("PATH", bin);
    expect(await ok("search_files", { pattern: "needle" })).toBe("c.c:1:needle");
  });

  it("reads no config of ripgrep's, which could name a program", async () => {
    const { search, codes, at } = setUp({ a: "needle", b: "", ".ripgreprc": "" });
    writeFileSync(at("pre"), '#!/bin/sh\n: > "$0.ran"\n', { mode: 0o755 });
    writeFileSync(at(".ripgreprc"), `--pre=${at("pre")}\n`);
    vi.stubEnv("RIPGREP_CONFIG_PATH", at(".ripgreprc"));
    expect(await search({ pattern: "needle" })).toBe("a:1:needle");
    expect([codes(), existsSync(at("pre.ran"))]).toEqual([["0"], false]);
  });
});
