import { symlinkSync, truncateSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { makeProject } from "./project.js";

const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");

describe("read_file", () => {
  it("gives a range of lines, and says where the file goes on or ends", async () => {
    const { ok, refused } = makeProject({ a: "1\n2\n3\n4\n", empty: "" });
    expect(await ok("read_file", { path: "a", start_line: 2, end_line: 3 })).toBe(
      "2\n3\n[Lines 2-3 of 4. For more, use start_line 4.]",
    );
    expect(await ok("read_file", { path: "a", start_line: 0, end_line: 9 })).toBe("1\n2\n3\n4\n");
    expect(await ok("read_file", { path: "a", start_line: 3 })).toBe("3\n4\n[Lines 3-4 of 4.]");
    expect(await refused("read_file", { path: "a", start_line: 5 })).toContain("ends at line 4");
    expect(await refused("read_file", { path: "a", start_line: 3, end_line: 2 })).toContain("before start_line");
    expect(await ok("read_file", { path: "empty" })).toBe("[The file is empty.]");
  });

  it("gives all of a long file, long lines included, to a model that follows its notes", async () => {
    const text = `${"short line\n".repeat(3_000)}a${"😀".repeat(20_000)}\nend\n`;
    const { ok } = makeProject({ a: text });
    let seen = "";
    for (let next: object | undefined = {}; next; ) {
      const page = await ok("read_file", { path: "a", ...next });
      expect(page.length).toBeLessThan(12_200);
      const [note = "", start_line, start_column] =
        /\[Lines? [\d-]+ of 3002(?:.*?start_line (\d+)(?: and start_column (\d+))?)?.*$/.exec(page) ?? [];
      seen += page.slice(0, page.length - note.length - (start_column ? 1 : 0));
      next = start_line ? { start_line, start_column } : undefined;
    }
    expect(seen).toBe(text);
  });

  it("knows an image by its bytes, and names any other binary", async () => {
    const { call, ok, refused } = makeProject({ "a.jpg": PNG, "b.png": "GIF89a is a format", c: Buffer.alloc(9) });
    expect((await call("read_file", { path: "a.jpg" })).content).toEqual([
      { type: "image", mediaType: "image/png", data: PNG.toString("base64") },
    ]);
    expect(await ok("read_file", { path: "b.png" })).toBe("GIF89a is a format\n");
    expect(await refused("read_file", { path: "c" })).toContain("binary file (9 bytes)");
  });

  it.each([
    ["PNG", "\x89PNG\r\n\x1a\n\0\0\0\rIHDR....IDAT............IEND...."],
    ["JPEG", "\xff\xd8\xff\xe0....\xff\xda............\xff\xd9"],
    ["WebP", "RIFF\x14\0\0\0WEBPVP8 ............"],
  ])("gives out a whole %s, and not a half-written one", async (_, text) => {
    const whole = Buffer.from(text, "latin1");
    const { call, refused } = makeProject({ whole, half: whole.subarray(0, -10) });
    expect((await call("read_file", { path: "whole" })).content).toMatchObject([{ type: "image" }]);
    expect(await refused("read_file", { path: "half" })).toContain("half written");
  });
});

describe("a name as it is typed", () => {
  it.each([
    ["Screenshot 2024-05-01 at 9.41.07\u202fAM.txt", "Screenshot 2024-05-01 at 9.41.07 AM.txt"],
    ["Capture d’e\u0301cran.txt", "Capture d'\u00e9cran.txt"],
    ["e\u0301te\u0301/caf\u00e9", "\u00e9t\u00e9/cafe\u0301"],
  ])("opens %j, and a write makes no twin of it", async (saved, path) => {
    const { ok, bytes } = makeProject({ [saved]: "one" });
    expect(await ok("read_file", { path })).toBe("one\n");
    await ok("write_file", { path, content: "two" });
    expect(String(bytes(saved))).toBe("two");
  });

  it("means the file of exactly that name, and none of two that look alike", async () => {
    const { ok, refused } = makeProject({ "a b": "plain", "a\u202fb": "narrow", "c\u202fd": "", "c\u00a0d": "" });
    expect(await ok("read_file", { path: "a b" })).toBe("plain\n");
    expect(await refused("read_file", { path: "c d" })).toContain("does not exist");
  });

  it("does not lead out of the root through a link that looks the same", async () => {
    const { at, outside, refused } = makeProject();
    symlinkSync(outside, at("a\u202fb"));
    expect(await refused("write_file", { path: "a b/c", content: "" })).toContain("leads outside");
  });
});

describe("a file of 2 GB", () => {
  function hugeFiles() {
    const project = makeProject({ text: "line\n".repeat(2_000), binary: "", image: PNG });
    for (const name of ["text", "binary", "image"]) truncateSync(project.at(name), 2 ** 31);
    return project;
  }

  it("is never held in memory, nor is its one long line", async () => {
    const { at, ok, refused } = hugeFiles();
    const peakKb = process.resourceUsage().maxRSS;
    expect(await ok("read_file", { path: "text", start_line: 2_001 })).toContain(
      "[Line 2001 of a 2048 MB file is cut.",
    );
    expect(await ok("search_files", { pattern: "line" })).toContain("There are more matches");
    expect(await refused("read_file", { path: "binary" })).toContain("binary");
    expect(await refused("read_file", { path: "image" })).toContain("too big");
    expect(await refused("edit_file", { path: "text", old_text: "a", new_text: "b" })).toContain("too big");
    expect(await refused("write_file", { path: "text", content: "" })).toContain("too big");
    truncateSync(at("text"), 2 ** 27);
    expect(await refused("read_file", { path: "text", start_line: 2_002 })).toContain("ends at line 2001");
    expect(process.resourceUsage().maxRSS - peakKb).toBeLessThan(100_000);
  });

  it.each([
    ["read_file", { path: "text", start_line: 9_999 }],
    ["search_files", { path: "text", pattern: "absent" }],
  ])("is given up by %s in the middle, at a cancel", async (name, input) => {
    const controller = new AbortController();
    let checks = 0;
    controller.signal.throwIfAborted = () => {
      if (++checks === 200) throw new Error("cancelled");
    };
    await expect(hugeFiles().execute(name, input, controller.signal)).rejects.toThrow("cancelled");
    expect(checks).toBe(200);
  });
});
