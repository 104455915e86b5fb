import fc from "fast-check";
import { encode as encodeAs } from "iconv-lite";
import { describe, expect, it } from "vitest";
import { ENCODINGS, makeProject } from "./project.js";

const TEXT = "first “line”\n\tcafé €5\n\nlast\n";
const FRENCH = "Le déjeuner est prêt, et les élèves de la classe sont déjà dans la salle à manger.\n";
const ACCENTS = "\xc3\xa9".repeat(30);
const ENDINGS = {
  LF: (text: string) => text,
  CRLF: (text: string) => text.replaceAll("\n", "\r\n"),
  CR: (text: string) => text.replaceAll("\n", "\r"),
  mixed: (text: string) => text.replace("\n", "\r\n"),
};

describe.each(Object.entries(ENCODINGS))("a file in %s", (_, encode) => {
  it("reads and is searched as the same text, whatever its line endings", async () => {
    const forms = [...Object.values(ENDINGS).map((end) => end(TEXT)), TEXT.trimEnd()];
    const { ok } = makeProject(Object.fromEntries(forms.map((form, index) => [index, encode(form)])));
    for (const index of forms.keys()) expect(await ok("read_file", { path: `${index}` })).toBe(TEXT);
    expect(await ok("search_files", { pattern: "é €5$" })).toBe(forms.map((_, i) => `${i}:2:\tcafé €5`).join("\n"));
  });

  it("keeps its encoding and line endings when it is written again", async () => {
    const { ok, put, bytes } = makeProject();
    for (const end of Object.values(ENDINGS)) {
      put("a", encode(end(TEXT)));
      await ok("write_file", { path: "a", content: TEXT.replace("last", "été\nend") });
      expect(bytes("a")).toEqual(encode(end(TEXT.replace("last", "été\nend"))));
    }
  });
});

describe("an edit", () => {
  it("changes no other byte", async () => {
    const { ok, put, bytes } = makeProject();
    const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(..."ab $&\t€é“", ...units), maxLength: 12 });
    const saved = text("\n", "\r\n", "\r");
    const encoding = fc.constantFrom(...Object.values(ENCODINGS));
    const lf = (some: string) => some.replace(/\r\n?/g, "\n");
    const property = fc.asyncProperty(
      encoding,
      saved,
      saved,
      saved,
      saved,
      saved,
      text("\n"),
      async (encode, ...rest) => {
        const [start, above, old, below, end, fresh] = rest;
        const head = `${FRENCH.repeat(3)}${start}<${above}[`;
        const tail = `]${below}>${end}`;
        put("a", encode(head + old + tail));
        const quoted = (middle: string) => lf(`<${above}[${middle}]${below}>`);
        await ok("edit_file", { path: "a", old_text: quoted(old), new_text: quoted(fresh) });
        const after = bytes("a");
        const tailBytes = encode(tail).subarray(encode("").length);
        expect(after.subarray(0, encode(head).length)).toEqual(encode(head));
        expect(after.subarray(-tailBytes.length)).toEqual(tailBytes);
        expect(await ok("read_file", { path: "a" })).toBe(lf(head + fresh + tail).replace(/\n?$/, "\n"));
      },
    );
    await fc.assert(property, { seed: 1252, numRuns: 60 });
  });

  it.each([
    ["gives new lines the endings around them", "a\nb\r\nc\n", "b", "b\nx", "a\nb\r\nx\r\nc\n"],
    ["keeps the endings between two changes", "a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD"],
    ["keeps a lone CR and an LF apart", "a\rb\nc", "b", "", "a\r\r\nc"],
    ["adds no last newline", "a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc"],
    ["takes CRLF in old_text", "a\r\nb\r\n", "a\r\nb", "c", "c\r\n"],
    ["keeps a byte that is not UTF-8", `${ACCENTS} \xff a`, "a", "é", `${ACCENTS} \xff \xc3\xa9`],
    ["keeps half a unit of UTF-16", "\xff\xfea\0b\0c", "a", "x", "\xff\xfex\0b\0c"],
  ])("%s", async (_, before, old_text, new_text, after) => {
    const { ok, bytes } = makeProject({ a: Buffer.from(before, "latin1") });
    await ok("edit_file", { path: "a", old_text, new_text });
    expect(bytes("a").toString("latin1")).toBe(after);
  });

  it("is refused, as is a write, if the encoding cannot hold the new text", async () => {
    const before = ENCODINGS["Windows-1252"](`${FRENCH}“last”`);
    const { refused, bytes } = makeProject({ a: before });
    const message = 'windows-1252, which cannot hold "😀"';
    expect(await refused("edit_file", { path: "a", old_text: "last", new_text: "é😀" })).toContain(message);
    expect(await refused("write_file", { path: "a", content: "😀" })).toContain(message);
    expect(bytes("a")).toEqual(before);
  });
});

describe.each([
  ["windows-1251", "Эта функция складывает два числа и возвращает результат", "числа", "целых числа"],
  ["gbk", "这个函数把两个数字相加并返回结果，请不要修改它", "数字", "整数"],
  ["shift_jis", "この関数は二つの数を足して、その結果を表示します", "二つ", "三つ"],
])("source code in %s", (encoding, comment, old_text, new_text) => {
  const code = `// ${comment}\r\nexport const add = (first, second) => first + second;\r\n`;

  it("is read, searched, edited and written in that encoding", async () => {
    const { ok, bytes } = makeProject({ a: encodeAs(code, encoding) });
    expect(await ok("read_file", { path: "a" })).toBe(code.replaceAll("\r", ""));
    expect(await ok("search_files", { pattern: old_text })).toBe(`a:1:// ${comment}`);
    await ok("edit_file", { path: "a", old_text, new_text });
    expect(bytes("a")).toEqual(encodeAs(code.replace(old_text, new_text), encoding));
    await ok("write_file", { path: "a", content: `${comment}\n` });
    expect(bytes("a")).toEqual(encodeAs(`${comment}\r\n`, encoding));
  });
});

describe("a file with too few words to be sure of its encoding", () => {
  it.each([
    ["windows-1251", "Проверка входных данных"],
    ["gbk", "读取配置文件失败"],
    ["shift_jis", "初期化する表"],
  ])("is read with a note (%s)", async (encoding, comment) => {
    const { ok } = makeProject({ a: encodeAs(`// ${comment}\nint x;\n`, encoding) });
    expect(await ok("read_file", { path: "a" })).toMatch(/int x;\n\[Read as \S+, which is a guess/);
    expect(await ok("read_file", { path: "a", start_line: 2 })).not.toContain("guess");
  });

  it("takes no new character outside ASCII", async () => {
    const saved = (code: string) => encodeAs(`// Проверка входных данных\n${code}\n`, "windows-1251");
    const { ok, refused, bytes } = makeProject({ a: saved("int x;") });
    expect(await refused("edit_file", { path: "a", old_text: "x;", new_text: "x; // ж" })).toContain("only a guess");
    expect(await refused("write_file", { path: "a", content: "ж" })).toContain("only a guess");
    await ok("edit_file", { path: "a", old_text: "x;", new_text: "y; // вход" });
    expect(bytes("a")).toEqual(saved("int y; // вход"));
  });

  it("takes any character of Windows-1252, if it is read as that", async () => {
    const { ok, bytes } = makeProject({ a: Buffer.from("½ cup\n", "latin1") });
    await ok("edit_file", { path: "a", old_text: "cup", new_text: "café €" });
    expect(bytes("a").toString("latin1")).toBe("½ café \x80\n");
  });
});

describe("in Shift JIS", () => {
  const saved = encodeAs("この関数は二つの数を足して、その結果を表示します\nend\n", "shift_jis");

  it("an edit does not match the second byte of a character", async () => {
    expect(saved.includes("\\")).toBe(true);
    const { refused } = makeProject({ a: saved });
    expect(await refused("edit_file", { path: "a", old_text: "\\", new_text: "/" })).toContain("does not have");
  });

  it("an edit is refused if a character elsewhere would be saved with other bytes", async () => {
    // The second of two codes for "≒".
    const before = Buffer.concat([saved, Buffer.of(0x87, 0x90)]);
    const { refused, bytes } = makeProject({ a: before });
    expect(await refused("edit_file", { path: "a", old_text: "end", new_text: "" })).toContain("an edit would change");
    expect(bytes("a")).toEqual(before);
  });
});

describe("far into a file", () => {
  it("Windows-1252 is still recognised", async () => {
    const { ok } = makeProject({ a: ENCODINGS["Windows-1252"](`${"x".repeat(200_000)}\ncafé`) });
    expect(await ok("read_file", { path: "a", start_line: 2 })).toBe("café\n[Lines 2-2 of 2.]");
  });

  it("a character or a CRLF may straddle two reads", async () => {
    const { ok, put } = makeProject();
    for (let length = 65_530; length <= 65_536; length++) {
      put("a", `${"x".repeat(length)}\r\n😀\r\nend`);
      expect(await ok("read_file", { path: "a", start_line: 2 })).toBe("😀\nend\n[Lines 2-3 of 3.]");
    }
  });
});
