import { type Tool, tool } from "steadyloop";
import { describe, expect, it } from "vitest";
import { callsTo, loopWith, resultsIn, resultsSeen } from "./one-turn.js";

async function seen(output: unknown, toModelOutput?: Tool["toModelOutput"]) {
  const [result] = await resultsSeen([tool({ name: "t", execute: () => output, toModelOutput })], callsTo("t"));
  return result;
}

const image = { type: "image", data: "aGk=", mediaType: "image/png" };

describe("what a tool returns", () => {
  it.each<[string, unknown, string]>([
    ["text", 'say "hi"', 'say "hi"'],
    ["half a surrogate pair", "a\ud800", "a\ufffd"],
    ["null", null, "null"],
    ["zero", 0, "0"],
    ["false", false, "false"],
    ["an empty array", [], "[]"],
    ["an object", { a: [1, undefined], b: undefined, "\udc00": Number.NaN }, '{"a":[1,null],"\ufffd":null}'],
    ["a bigint", { id: 2n ** 64n }, '{"id":"18446744073709551616"}'],
    ["a date", { at: new Date(0) }, '{"at":"1970-01-01T00:00:00.000Z"}'],
    ["a map and a set", new Map([["a", new Set([1])]]), '{"a":[1]}'],
    ["an error", new RangeError("Too far."), '{"name":"RangeError","message":"Too far."}'],
    ["an object with no prototype", Object.assign(Object.create(null), { a: 1 }), '{"a":1}'],
    ["a directory listing", [{ type: "file", name: "a.txt" }], '[{"type":"file","name":"a.txt"}]'],
    ["a record that is typed as text", { type: "text", text: "a", id: 1 }, '{"type":"text","text":"a","id":1}'],
    ["a record of an image with no address", { type: "image", url: null }, '{"type":"image","url":null}'],
  ])("reaches the model as text: %s", async (_, output, text) => {
    expect(await seen(output)).toMatchObject({ content: [{ type: "text", text }], isError: false });
  });

  it("is a success with some text if it is nothing", async () => {
    expect(await seen(undefined)).toMatchObject({ text: expect.stringMatching(/\S/), isError: false });
  });

  it("stays parts if it is parts", async () => {
    const parts = [{ type: "text", text: "A chart:" }, image, { ...image, type: "file", name: "a.png" }];
    expect((await seen(parts))?.content).toEqual(parts);
    expect((await seen(image))?.content).toEqual([image]);
  });

  it("is copied, so that a later change does not reach the history", async () => {
    const part = { type: "text", text: "before" };
    const { loop } = loopWith([tool({ name: "t", execute: () => [part] })], callsTo("t"));
    await loop.run("Go.");
    part.text = "after";
    expect(resultsIn(loop.conversation)[0]?.text).toBe("before");
  });
});

describe("an output that cannot be shown is an error which says that the tool did run", () => {
  const deep = Array.from({ length: 200 }).reduce((inner) => ({ inner }), {});
  const unreadable = {
    get size() {
      throw new Error("The handle is closed.");
    },
  };
  async function* steps() {
    yield "one";
  }

  it.each<[string, unknown, RegExp]>([
    ["an object that nests too deeply", deep, /deeper than 128/],
    ["a getter that throws", unreadable, /handle is closed/],
    ["an image that is a data URL", { ...image, data: "data:image/png;base64,aGk=" }, /base64/],
    ["an image of bytes with no type", { type: "image", data: new Uint8Array(2) }, /mediaType/],
  ])("%s", async (_, output, cause) => {
    const result = await seen(output);
    expect(result).toMatchObject({ isError: true, text: expect.stringMatching(cause) });
    expect(result?.text).toMatch(/\bran\b/);
  });

  it("a generator, whose work was never done, does not pass as an empty success", async () => {
    expect(await seen(steps())).not.toMatchObject({ text: "{}", isError: false });
  });
});

describe("toModelOutput", () => {
  it("decides what the model sees, and may be async", async () => {
    expect((await seen([1, 2, 3], (rows) => `${(rows as number[]).length} rows`))?.text).toBe("3 rows");
    expect((await seen("aGk=", async (data) => [{ ...image, data }]))?.content).toEqual([image]);
  });

  it("gives an error result if it throws", async () => {
    expect(await seen("ok", () => Promise.reject(new Error("No template.")))).toMatchObject({
      isError: true,
      text: expect.stringMatching(/\bran\b.*No template/),
    });
  });
});
