import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { getEncoding } from "js-tiktoken";
import { type Middleware, outputCap, redact, verifiedPipeline } from "steadyloop";
import { describe, expect, it } from "vitest";
import { makeTool, never } from "../support/harness.js";
import { drive } from "./driver.js";

const POINTER = /\{"cut":"[^"]+","offset":\d+\}/;
const MARKER = /\n\[(\d+) characters cut[^\]]*\]\n/;
const pointerIn = (text: string) => JSON.parse(POINTER.exec(text)?.[0] ?? "null");
const lines = (count: number) => Array.from({ length: count }, (_, index) => `line ${index}`).join("\n");
const returning = (output: unknown, declarations = {}) => [makeTool("dump", () => output, declarations)];

/** The pages from the marker's offset to the end, each with its own marker. */
async function pagesAfter(call: ReturnType<typeof drive>["call"], cut: string): Promise<string[]> {
  const pages: string[] = [];
  for (let pointer = pointerIn(cut); pointer; pointer = pointerIn(pages.at(-1) as string)) {
    pages.push((await call("read_cut_output", pointer)).text);
  }
  return pages;
}

const joined = (pages: string[]) => pages.map((page) => page.replace(/\n\[\d+ more characters.*$/, "")).join("");

function capSavingWith(saveOutput: (callId: string, text: string) => Promise<void>): Middleware[] {
  const cap = outputCap();
  const outputs = { saveOutput, loadOutput: async () => undefined };
  return [
    (call, next) => {
      const { clock, window, turn } = call.session;
      const { callId, tool, input, value, signal, context } = call;
      return cap({ callId, tool, input, value, signal, context, session: { clock, window, turn, outputs } }, next);
    },
  ];
}

describe("the output cap", () => {
  it("leaves 16,384 characters alone, and cuts one more", async () => {
    const { call } = drive([makeTool("dump", ({ size }) => "a".repeat(size as number))]);
    expect((await call("dump", { size: 16_384 })).text).toBe("a".repeat(16_384));
    const { text } = await call("dump", { size: 16_385 });
    expect(text).toMatch(MARKER);
    expect(text.length).toBeLessThanOrEqual(16_384);
    expect(text.length).toBeGreaterThan(16_300);
  });

  it("keeps head and tail, counts what is missing, and names the call once", async () => {
    const whole = lines(10_000);
    const { text, callId } = await drive(returning(whole)).call("dump");
    const [head = "", missing, tail = ""] = text.split(MARKER);
    expect(whole.startsWith(head) && whole.endsWith(tail)).toBe(true);
    expect(Math.min(head.length, tail.length)).toBeGreaterThan(5_000);
    expect(head.length + Number(missing) + tail.length).toBe(whole.length);
    expect(text).toContain(`read_cut_output {"cut":"${callId}","offset":${head.length}}`);
    expect(text.split(callId)).toHaveLength(2);
  });

  it.each([300, 301, 302, 303])("cuts and pages between code points, at a cap of %i", async (maxChars) => {
    const whole = "😀".repeat(500);
    const { call } = drive(returning(whole), [outputCap({ maxChars })]);
    const { text } = await call("dump");
    expect(text.replace(MARKER, "")).toMatch(/^(😀)+$/);
    expect(text.split(MARKER)[0] + joined(await pagesAfter(call, text))).toBe(whole);
  });

  it("counts all text parts together, and leaves images where they were", async () => {
    const image = { type: "image", url: "https://example.com/a.png" };
    const [a, b, c] = ["a", "b", "c"].map((letter) => ({ type: "text", text: letter.repeat(12_000) }));
    const { text, content } = await drive(returning([a, image, b, c])).call("dump");
    expect(text.length).toBeLessThanOrEqual(16_384);
    expect(text.replace(MARKER, "|")).toMatch(/^a+\|c+$/);
    expect(content.map((part) => part.type)).toEqual(["text", "image", "text"]);
  });

  it("cuts errors too", async () => {
    const result = await drive([makeTool("dump", () => Promise.reject(new Error(lines(10_000))))]).call("dump");
    expect(result.isError).toBe(true);
    expect(result.text.length).toBeLessThanOrEqual(16_384);
  });

  it("holds a result and its pages to about a fifth of a small window, however dense the text", async () => {
    const encoding = getEncoding("cl100k_base");
    for (const sentence of ["The tide comes in twice a day. ", "潮水每天涨落两次，渔民据此安排出海。"]) {
      const { call } = drive(returning(sentence.repeat(800)), undefined, { contextWindow: 8_000 });
      const { text } = await call("dump");
      for (const shown of [text, (await call("read_cut_output", pointerIn(text))).text]) {
        expect(encoding.encode(shown).length).toBeLessThan(1_600 * 1.2);
        expect(encoding.encode(shown).length).toBeGreaterThan(1_600 * 0.6);
      }
    }
  });

  it("gives way to the tool's own limit, up or down, whatever the window", async () => {
    const lengthAt = async (maxOutputChars: number) => {
      const { call } = drive(returning(" ".repeat(90_000), { maxOutputChars }), undefined, { contextWindow: 16_000 });
      return (await call("dump")).text.length;
    };
    expect(await lengthAt(500)).toBeCloseTo(498, -1);
    expect(await lengthAt(80_000)).toBeCloseTo(79_998, -1);
    expect(await lengthAt(Infinity)).toBe(90_000);
  });

  it("shows the marker alone under a cap that cannot hold it, and never makes a result longer", async () => {
    const { call } = drive([makeTool("dump", ({ size }) => "a".repeat(size as number), { maxOutputChars: 10 })]);
    expect((await call("dump", { size: 1_000 })).text.replace(MARKER, "")).toBe("");
    expect((await call("dump", { size: 20 })).text).toBe("a".repeat(20));
  });

  it("saves a bounded part of a huge output, and marks the hole", async () => {
    let saved = "";
    const pipeline = capSavingWith(async (_, text) => {
      saved = text;
    });
    const { text } = await drive(returning(`start${"x".repeat(5_000_000)}end`), pipeline).call("dump");
    expect(text).toContain("the part that was saved");
    expect(saved.length).toBeLessThan(1_100_000);
    expect(saved).toMatch(/^startx+\n\[\d+ characters were too many to save\.\]\nx+end$/);
  });

  it.each([
    ["fails", () => Promise.reject(new Error("disk full"))],
    ["hangs", never],
  ])("keeps the result, and promises no more, if saving %s", async (_, saveOutput) => {
    const { call, clock } = drive(returning(lines(10_000)), capSavingWith(saveOutput));
    const { text, isError } = await clock.run(call("dump"));
    expect(isError).toBeUndefined();
    expect(text).toMatch(/^line 0[\s\S]*could not be saved[\s\S]*line 9999$/);
    expect(text).not.toContain("read_cut_output");
  });

  it.each([
    ["by default", verifiedPipeline()],
    ["with redaction", [...verifiedPipeline(), redact()]],
  ])("does not keep a 50 MB result in memory, %s", async (_, pipeline) => {
    setFlagsFromString("--expose-gc");
    const collect = runInNewContext("gc");
    const used = () => {
      collect();
      collect();
      const { heapUsed, external } = process.memoryUsage();
      return heapUsed + external;
    };
    const dump = makeTool("dump", () => "some text\n".repeat(5_000_000), { readOnly: true, cacheable: true });
    const { call } = drive([dump], pipeline);
    const before = used();
    for (const round of [1, 2]) expect((await call("dump", { round })).text.length).toBeLessThanOrEqual(16_384);
    expect(used() - before).toBeLessThan(20_000_000);
  });
});

describe("read_cut_output", () => {
  it("is offered, with a short spec, from the first request that has tools", async () => {
    const withTools = drive(returning("small"));
    const without = drive([]);
    await Promise.all([withTools.run([]), without.run([])]);
    const spec = withTools.client.requests[0]?.tools.find(({ name }) => name === "read_cut_output");
    expect(JSON.stringify(spec).length).toBeLessThan(220);
    expect(without.client.requests[0]?.tools).toEqual([]);
  });

  it("gives back all that was cut, in pages that fit and are not cut again", async () => {
    const whole = lines(10_000);
    const { call } = drive(returning(whole));
    const { text } = await call("dump");
    const pages = await pagesAfter(call, text);
    expect(text.split(MARKER)[0] + joined(pages)).toBe(whole);
    expect(pages.filter((page) => page.length > 16_384 || MARKER.test(page))).toEqual([]);
  });

  it("gets further even under a cap that holds no page", async () => {
    const { call } = drive(returning(lines(100)), [outputCap({ maxChars: 5 })]);
    const { text } = await call("read_cut_output", pointerIn((await call("dump")).text));
    expect(text).toMatch(/^li\n.*"offset":2\}/);
  });

  it("says when the output is gone, or the offset is outside it", async () => {
    const { call } = drive(returning(lines(100)), [outputCap({ maxChars: 300 })]);
    const { cut: id } = pointerIn((await call("dump")).text);
    for (const offset of [-1, 5_000]) {
      expect((await call("read_cut_output", { cut: id, offset })).text).toContain("Give 0 to 788");
    }
    for (let more = 0; more < 32; more++) await call("dump");
    expect((await call("read_cut_output", { cut: id })).text).toContain("it is gone");
  });
});
