import { chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileTools } from "steadyloop/node";
import { callTool } from "steadyloop/testing";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { makeProject } from "./project.js";

const filled = (...paths: string[]) => Object.fromEntries(paths.map((path) => [path, "needle"]));

/** Each wait for a slow pattern is short, or becomes `act`. */
function whileMatching(act = (deadline: () => void) => deadline()): void {
  const wait = globalThis.setTimeout;
  const spy = vi
    .spyOn(globalThis, "setTimeout")
    .mockImplementation(((deadline: () => void) => wait(act, 30, deadline)) as never);
  onTestFinished(() => spy.mockRestore());
}

afterEach(() => vi.unstubAllEnvs());

describe("ignore rules", () => {
  const project = () =>
    makeProject({
      ".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top\r\n",
      "sub/.gitignore": "!b.log\n!build/\n*.txt\n",
      ...filled("a.log", "A.LOG", "keep.log", "top", "a.txt", "build/x", "build/y.log", ".git/config", "..."),
      ...filled("sub/a.log", "sub/b.log", "sub/top", "sub/a.txt", "sub/build/x", "sub/build/y.log"),
    });

  it("nest and negate as in git, for listing and searching", async () => {
    const { ok } = project();
    const files = ["...", "A.LOG", "a.txt", "keep.log", "sub/b.log", "sub/build/x", "sub/top"];
    const others = [".gitignore", "sub/", "sub/.gitignore", "sub/build/"];
    expect((await ok("list_files")).split("\n")).toEqual([...files, ...others].sort());
    const found = await ok("search_files", { pattern: "needle" });
    expect(found.split("\n").sort()).toEqual(files.map((file) => `${file}:1:needle`));
  });

  it("hold below the root, but do not hide what is asked for by name", async () => {
    const { ok } = project();
    expect(await ok("list_files", { path: "sub/build" })).toBe("sub/build/x");
    expect(await ok("list_files", { path: "build" })).toBe("build/x");
    expect(await ok("search_files", { path: "a.log", pattern: "needle" })).toBe("a.log:1:needle");
  });

  it("with many stars do not hang", async () => {
    const files = filled("a".repeat(200), `${"a/".repeat(50)}c`);
    const { ok } = makeProject({ ".gitignore": `${"*a".repeat(30)}b\n${"**/a/".repeat(12)}b\n`, ...files });
    expect(await ok("list_files", { glob: "c" })).toBe(`${"a/".repeat(50)}c`);
  });

  it.each([
    ["*.py[cod]", "x/a.pyc"],
    ["[Bb]in/", "x/Bin/a"],
    ["**/gen/*.js", "gen/a.js"],
    ["x/**/a", "x/a"],
    ["a\\ b  ", "a b"],
    ["\\#a", "#a"],
    ["?", "a"],
  ])("know %j", async (rule, path) => {
    const { ok } = makeProject({ ".gitignore": `# note\n\n${rule}\n`, ...filled(path, "kept") });
    expect(await ok("search_files", { pattern: "needle" })).toBe("kept:1:needle");
  });

  describe("above the root", () => {
    const files = {
      ".gitignore": "*.log\n/pkg/a/out\n/top\n",
      "pkg/.gitignore": "a/*.tmp\n!keep.log\n",
      ...filled(
        ...["x.log", "keep.log", "out/x", "top", "x.tmp", "sub/x.log", "sub/x.tmp"].map((name) => `pkg/a/${name}`),
      ),
    };
    const found = async (more: Record<string, string>, path = ".") => {
      const tools = fileTools({ root: makeProject({ ...files, ...more }).at("pkg/a") });
      const search = tools.find(({ name }) => name === "search_files") ?? expect.unreachable();
      return (await callTool(search, { pattern: "needle", path })).text.replaceAll(":1:needle", "").split("\n");
    };

    it("apply up to the top of the repository", async () => {
      expect(await found({ ".git/HEAD": "" })).toEqual(["keep.log", "top", "sub/x.tmp"]);
      expect(await found({ ".git": "gitdir: of a worktree" }, "sub")).toEqual(["sub/x.tmp"]);
      expect(await found({ ".git/HEAD": "", "pkg/.git/HEAD": "" }, "sub")).toEqual(["sub/x.log", "sub/x.tmp"]);
    });

    it.each([
      ["there is no repository", {}],
      ["the root is a repository of its own", { ".git/HEAD": "", "pkg/a/.git/HEAD": "" }],
      ["they exclude the root itself", { ".git/HEAD": "", ".gitignore": "*\n" }],
    ])("do not apply if %s", async (_, more) => {
      expect(await found(more)).toHaveLength(7);
    });
  });
});

describe("a glob", () => {
  const files = filled("a.ts", "b.js", "c.md", ".d.ts", "lib/e.md", "lib/f.ts", "(shop)/[id].tsx", "{x}/g.txt");

  it.each([
    ["*.[jt]s", ".d.ts a.ts b.js lib/f.ts"],
    ["*.[!t]s", "b.js"],
    ["!*.md", "(shop)/[id].tsx .d.ts a.ts b.js lib/f.ts {x}/g.txt"],
    ["!{lib,*.*s*}", "c.md {x}/g.txt"],
    ["*.{ts}", ".d.ts a.ts lib/f.ts"],
    ["{*.md,lib/*.ts}", "c.md lib/e.md lib/f.ts"],
    ["*.@(js|md)", "b.js c.md lib/e.md"],
    ["e.md", "lib/e.md"],
    ["**/?.md", "c.md lib/e.md"],
    ["./*.md", "c.md"],
    ["lib/", "lib/e.md lib/f.ts"],
    ["(shop)/[id].*", "(shop)/[id].tsx"],
    ["{x}/*", "{x}/g.txt"],
  ])("%s picks its files", async (glob, expected) => {
    expect((await makeProject(files).ok("list_files", { glob })).replaceAll("\n", " ")).toBe(expected);
  });

  it("says so if it matches no file, which is not the same as no match", async () => {
    const { ok } = makeProject(files);
    expect(await ok("list_files", { glob: "*.py" })).toBe('No files found. The glob "*.py" matches no file.');
    expect(await ok("search_files", { glob: "*.py", pattern: "needle" })).toMatch(/^The glob "\*.py" matches no file/);
    expect(await ok("search_files", { glob: "*.[j]s", pattern: "absent" })).toBe("No matches.");
    expect(await ok("search_files", { glob: "*.[j]s", pattern: "needle" })).toBe("b.js:1:needle");
  });

  it("that would never end is stopped", async () => {
    whileMatching();
    const { execute } = makeProject(filled("a".repeat(200)));
    const listing = execute("list_files", { glob: `${"*a".repeat(30)}b` }, new AbortController().signal);
    await expect(listing).rejects.toThrow("The glob is too slow");
  });
});

describe("list_files", () => {
  it.each([
    [{ glob: "*.ts" }, "a.ts src/b.ts src/deep/c.ts"],
    [{ glob: "src/*.{ts,js}" }, "src/b.js src/b.ts"],
    [{ glob: "src/**/?.ts" }, "src/b.ts src/deep/c.ts"],
    [{ path: "src", glob: "deep/*" }, "src/deep/c.ts"],
  ])("takes a glob (%j)", async (input, expected) => {
    const { ok } = makeProject(filled("a.ts", "src/b.ts", "src/b.js", "src/deep/c.ts"));
    expect((await ok("list_files", input)).replaceAll("\n", " ")).toBe(expected);
  });

  it("shows the top level first when there is too much, and misses nothing in a huge folder", async () => {
    const { ok } = makeProject(filled("z", ...Array.from({ length: 2_100 }, (_, index) => `big/${index}`)));
    const lines = (await ok("list_files")).split("\n");
    expect(lines).toHaveLength(201);
    expect(lines.slice(-2)).toEqual(["z", "[There are more. Give a subfolder or a glob.]"]);
    expect((await ok("list_files", { glob: "*00" })).split("\n")).toHaveLength(20);
  });
});

describe("search_files", () => {
  it.each([
    [{ pattern: "^\\p{Lu}" }, "a:1:Éclair"],
    [{ pattern: "éCLAIR", ignore_case: true }, "a:1:Éclair"],
    [{ pattern: "(?i)CALL\\(\\'" }, "a:2:call('x')"],
    [{ pattern: "call(" }, "a:2:call('x')\n[The pattern is not a valid regular expression"],
  ])("understands %j, and skips binaries", async (input, expected) => {
    const { ok } = makeProject({ 0: "Éclair\ncall('\0\0\0\0", a: "Éclair\ncall('x')\n" });
    expect((await ok("search_files", input)).slice(0, expected.length)).toBe(expected);
  });

  it.each([
    ["useState(0)", "useState0"],
    ["items[0]", "items0"],
    ["$total", undefined],
    ["foo?.bar", "fo-bar"],
  ])("finds the code %s, as well as what it matches as a regular expression", async (pattern, other = "") => {
    const { ok } = makeProject({ a: `x = ${pattern};\nnothing\n`, b: other });
    expect(await ok("search_files", { pattern })).toBe(`a:1:x = ${pattern};${other && `\nb:1:${other}`}`);
  });

  it("finds text whose accents are saved apart from their letters", async () => {
    const { ok } = makeProject({ "a.md": "cafe\u0301", "b.md": "café", "c.md": "cafe" });
    expect(await ok("search_files", { pattern: "café" })).toBe("a.md:1:cafe\u0301\nb.md:1:café");
  });

  it("shows the lines around matches, each once", async () => {
    const { ok } = makeProject({ a: "1\n2\nhit\n4\nhit\n6\n7\n8\nhit", b: "hit\n2\n3" });
    expect((await ok("search_files", { pattern: "hit", context: 1 })).replaceAll("\n", " ")).toBe(
      "a-2-2 a:3:hit a-4-4 a:5:hit a-6-6 -- a-8-8 a:9:hit -- b:1:hit b-2-2",
    );
  });

  it.skipIf(process.platform === "win32")("runs no rg of the project's, and outlives one that fails", async () => {
    const { ok, at, outside } = makeProject(filled("a", "b"));
    const folders = [at("bin"), join(outside, "node_modules/.bin"), join(outside, "bin")];
    for (const folder of folders) {
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, "rg"), '#!/bin/sh\n: > "$0.ran"\nexit 2\n');
      chmodSync(join(folder, "rg"), 0o755);
    }
    vi.stubEnv("PATH", ["bin", ...folders].join(":"));
    expect(await ok("search_files", { pattern: "needle" })).toBe("a:1:needle\nb:1:needle");
    expect(folders.map((folder) => existsSync(join(folder, "rg.ran")))).toEqual([false, false, true]);
  });

  it("shows the match in a long line, and admits what it did not search", async () => {
    const { ok } = makeProject({ a: `${"x".repeat(500_000)}needle${"x".repeat(600_000)}` });
    expect(await ok("search_files", { pattern: "needle" })).toMatch(/^a:1:…x{80}needlex{154}…\n.*only in part: a\.]$/);
  });

  describe("with a pattern that would never end", () => {
    const files = { a: `${"a".repeat(100)}!` };
    const input = { pattern: "^(a+)+$" };

    it("stops at its deadline", async () => {
      whileMatching();
      const search = makeProject(files).execute("search_files", input, new AbortController().signal);
      await expect(search).rejects.toThrow("too slow, and the search stopped in a");
    });

    it("keeps what it found before", async () => {
      whileMatching();
      const search = makeProject({ 0: "aa", ...files }).execute("search_files", input, new AbortController().signal);
      expect(await search).toMatch(/^0:1:aa\n\[The pattern is too slow, and the search stopped in a/);
    });

    it("stops at a cancel", async () => {
      const controller = new AbortController();
      whileMatching(() => controller.abort());
      await expect(makeProject(files).execute("search_files", input, controller.signal)).rejects.toThrow("aborted");
    });
  });
});

it("follows a .gitignore that holds a NUL, which ends its line", async () => {
  const { ok } = makeProject({ ".gitignore": "a\0x\nb\n", a: "", b: "", c: "" });
  expect(await ok("list_files")).toBe(".gitignore\nc");
});
