import { chmodSync, readdirSync, statSync } from "node:fs";
import fc from "fast-check";
import { type FileToolsOptions, fileTools, previewFileChange } from "steadyloop/node";
import { callTool } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { failureOf, makeLoop, resultsIn, textIn } from "../../support/harness.js";
import { ENCODINGS, makeProject } from "./project.js";

const CODE = "import os\n\ndef total(items):\n\treturn sum(items) \n\ndef count(items):\n\treturn len(items)\n";

describe("a write", () => {
  it("makes folders, and saves a new file as given", async () => {
    const { ok, refused, bytes } = makeProject();
    expect(await ok("write_file", { path: "a/b/c", content: "é\r\nx\n" })).toBe("Created a/b/c.");
    expect(String(bytes("a/b/c"))).toBe("é\r\nx\n");
    expect(await refused("write_file", { path: "d/", content: "" })).toContain("names a folder");
  });

  it("swaps in a whole file with the same mode, and respects a read-only one", async () => {
    const { root, at, ok, refused } = makeProject({ a: "one" });
    chmodSync(at("a"), 0o775);
    const before = statSync(at("a"));
    await ok("edit_file", { path: "a", old_text: "one", new_text: "two" });
    expect(statSync(at("a")).mode).toBe(before.mode);
    expect(statSync(at("a")).ino).not.toBe(before.ino);
    expect(readdirSync(root)).toEqual(["a"]);
    chmodSync(at("a"), 0o444);
    expect(await refused("write_file", { path: "a", content: "" })).toContain("read-only");
  });

  /** The signal is checked while the temporary file exists, which gives a test that moment. */
  const beforeRename = (root: string, act: () => void) => ({
    throwIfAborted: () => void (readdirSync(root).some((name) => name.endsWith(".tmp")) && act()),
  });

  it.each(["a", "new"])("yields to a person who saves the file meanwhile (%s)", async (path) => {
    const { root, put, execute, bytes } = makeProject({ a: "one" });
    const signal = beforeRename(root, () => put(path, "own"));
    await expect(execute("write_file", { path, content: "two" }, signal)).rejects.toThrow("changed by someone else");
    expect(String(bytes(path))).toBe("own");
    expect(readdirSync(root).join()).not.toContain(".tmp");
  });

  it("leaves nothing behind when it is cancelled at the last moment", async () => {
    const { root, execute, bytes } = makeProject({ a: "one" });
    const signal = beforeRename(root, () => AbortSignal.abort().throwIfAborted());
    await expect(execute("write_file", { path: "a", content: "two" }, signal)).rejects.toThrow("aborted");
    expect([readdirSync(root), String(bytes("a"))]).toEqual([["a"], "one"]);
  });

  it("that reports success is never lost to another at the same time", async () => {
    const { call, bytes } = makeProject({ a: "a b c d" });
    const edits = [..."abcd"].map((old_text) => call("edit_file", { path: "a", old_text, new_text: "X" }));
    const made = (await Promise.all(edits)).filter((result) => !result.isError).length;
    expect(String(bytes("a")).match(/X/g)).toHaveLength(made);
  });
});

describe("an edit that cannot be placed", () => {
  it.each([
    ["(items):", /2 times.*\nline 3: def total\(items\):\nline 6: def count/],
    ["def count(things):\n\treturn len(things)", /closest text is in lines 5-7:\n\ndef count\(items\):\n\treturn len/],
    ["return sum(items)\n\n", /Only spaces, tabs or line breaks differ. Some lines end in spaces/],
    ["nothing alike", /It starts with lines 1-7:\nimport os/],
    ["", /old_text is empty/],
  ])("tells what is there (%j)", async (old_text, message) => {
    const { refused, bytes } = makeProject({ a: CODE });
    expect(await refused("edit_file", { path: "a", old_text, new_text: "x" })).toMatch(message);
    expect(String(bytes("a"))).toBe(CODE);
  });

  it("counts matches that overlap, and keeps its message short", async () => {
    const { refused } = makeProject({ a: "aaa", b: "a".repeat(1_000_000) });
    expect(await refused("edit_file", { path: "a", old_text: "aa", new_text: "" })).toContain("2 times");
    expect((await refused("edit_file", { path: "b", old_text: "aa", new_text: "" })).length).toBeLessThan(2_000);
  });
});

describe("several edits in one call", () => {
  const first = { path: "a", old_text: "total", new_text: "add" };

  it("are made in order", async () => {
    const { ok, bytes } = makeProject({ a: CODE });
    const more_edits = [
      { old_text: "items", new_text: "rows", replace_all: true },
      { old_text: "add(rows)", new_text: "add(rows=[])" },
    ];
    expect(await ok("edit_file", { ...first, more_edits })).toBe(
      "Edited a at line 3, in 4 places from line 3, at line 3.",
    );
    expect(String(bytes("a"))).toBe(CODE.replaceAll("items", "rows").replace("total(rows)", "add(rows=[])"));
  });

  it("are all left unmade if one fails, which is named", async () => {
    const { refused, bytes } = makeProject({ a: CODE });
    const more_edits = [{ old_text: "def total", new_text: "" }];
    expect(await refused("edit_file", { ...first, more_edits })).toMatch(/^No edit was made. Edit 1 of more_edits/);
    expect(String(bytes("a"))).toBe(CODE);
  });

  it("are previewed as they would be made, also from an input that the loop mends", async () => {
    const { root, ok, bytes } = makeProject({ a: CODE });
    const more_edits = JSON.stringify([{ old_text: "items", new_text: "rows", replace_all: "true" }]);
    const input = { ...first, replace_all: null, more_edits };
    const change = await previewFileChange({ root }, "edit_file", input);
    await ok("edit_file", input);
    expect(change).toMatchObject({ before: CODE, after: String(bytes("a")) });
    const ambiguous = { path: "a", old_text: "rows", new_text: "", replace_all: "false" };
    await expect(previewFileChange({ root }, "edit_file", ambiguous)).rejects.toThrow("4 times");
  });
});

describe("replace_all", () => {
  it("does what replaceAll does, in a file with CRLF", async () => {
    const { root, put } = makeProject();
    const text = (minLength: number, maxLength: number) =>
      fc.string({ unit: fc.constantFrom(..."aé\n"), minLength, maxLength });
    const property = fc.asyncProperty(text(0, 20), text(1, 3), text(0, 3), async (rest, old_text, new_text) => {
      const before = `${rest}${old_text}${rest}\n`;
      put("a", before.replaceAll("\n", "\r\n"));
      const input = { path: "a", old_text, new_text, replace_all: true };
      expect((await previewFileChange({ root }, "edit_file", input))?.after).toBe(
        before.replaceAll(old_text, new_text),
      );
    });
    await fc.assert(property, { seed: 7, numRuns: 100 });
  });

  it("gives each new line the ending of its own line, and reaches a last line that has none", async () => {
    const { ok, bytes } = makeProject({ a: "x\r\nx\nx" });
    await ok("edit_file", { path: "a", old_text: "x\n", new_text: "y\nz\n", replace_all: true });
    expect(String(bytes("a"))).toBe("y\r\nz\r\ny\nz\ny\nz");
  });
});

describe("beforeWrite", () => {
  const writer = (root: string, beforeWrite: FileToolsOptions["beforeWrite"]) =>
    fileTools({ root, beforeWrite }).find(({ name }) => name === "write_file") ?? expect.unreachable();

  it("is awaited with the exact bytes while the old file still stands, and only for a real change", async () => {
    const saved = ENCODINGS["UTF-16 LE"]("é\r\n");
    const { root, at, bytes } = makeProject({ a: saved });
    const heard: unknown[] = [];
    const tool = writer(root, async (write, { callId }) => {
      await new Promise(setImmediate);
      heard.push({ ...write, callId, isOld: bytes("a").equals(saved) });
    });
    for (const path of ["./a", "a", "b/c"]) await callTool(tool, { path, content: "x\n" });
    const callId = expect.stringMatching(/^call/);
    expect(heard).toEqual([
      { path: at("a"), before: saved, after: bytes("a"), callId, isOld: true },
      { path: at("b/c"), before: undefined, after: Buffer.from("x\n"), callId, isOld: false },
    ]);
  });

  it("stops the write if it throws", async () => {
    const { root } = makeProject();
    const tool = writer(root, () => Promise.reject(new Error("No backup could be made.")));
    const { text } = await callTool(tool, { path: "b/c", content: "" });
    expect([text, readdirSync(root)]).toEqual(["b/c was not written: No backup could be made.", []]);
  });
});

describe("previewFileChange", () => {
  it("gives the text before and after, and writes nothing", async () => {
    const saved = ENCODINGS["UTF-16 LE"]("é\r\nb\r\n");
    const { root, bytes } = makeProject({ a: saved });
    const preview = (name: string, input: unknown) => previewFileChange({ root }, name, input);
    const edit = { path: "./a", old_text: "b", new_text: "c" };
    expect(await preview("edit_file", edit)).toEqual({ path: "a", before: "é\nb\n", after: "é\nc\n", isNew: false });
    const write = { path: "x/y", content: "z" };
    expect(await preview("write_file", write)).toEqual({ path: "x/y", before: "", after: "z", isNew: true });
    expect(await preview("shell", {})).toBeUndefined();
    await expect(preview("edit_file", { ...edit, old_text: "q" })).rejects.toThrow("does not have old_text");
    await expect(preview("write_file", null)).rejects.toThrow("path must be text");
    expect([readdirSync(root), bytes("a")]).toEqual([["a"], saved]);
  });
});

describe("fileTools", () => {
  const read = { name: "read_file", input: { path: "a" } };

  it("pauses for a write but not for a read, and reads a person's change afresh", async () => {
    const { root, put, bytes } = makeProject({ a: "one" });
    const write = { name: "write_file", input: { path: "b", content: "new" } };
    const script = [{ calls: [read] }, { calls: [write] }, { calls: [read] }, "Done."];
    const { loop } = makeLoop(script, { tools: fileTools({ root, needsApproval: true }) });
    const run = await loop.run("Go.");
    const [waiting = expect.unreachable()] = run.status === "paused" ? run.waiting : [];
    expect([waiting.name, readdirSync(root)]).toEqual(["write_file", ["a"]]);
    put("a", "two");
    await loop.resume({ approvals: { [waiting.callId]: true } });
    expect(resultsIn(loop.conversation).map(({ content }) => textIn(content))).toEqual([
      "one\n",
      "Created b.",
      "two\n",
    ]);
    expect(String(bytes("b"))).toBe("new");
  });

  it("leaves out the writers if it is read-only", () => {
    const tools = fileTools({ root: makeProject().root, readOnly: true });
    expect(tools.map(({ name }) => name)).toEqual(["read_file", "list_files", "search_files"]);
    expect(tools.every((tool) => tool.readOnly)).toBe(true);
  });

  it.each([undefined, { root: "" }, { root: ".", readonly: true }, { root: ".", readOnly: "yes" }])(
    "refuses the options %j",
    async (options) => expect((await failureOf(() => fileTools(options as never))).code).toBe("invalid_input"),
  );
});
