import { describe, expect, it } from "vitest";
import { calls, failureOf, makeLoop, nextEvent } from "../../support/harness.js";
import { eventually } from "../shell/processes.js";
import { call, connect, httpServer, stdioServer } from "./servers.js";

const text = (text: string) => ({ type: "text", text });
const resource = (fields: object) => ({ type: "resource", resource: { uri: "file:///a/b", ...fields } });
const give = async (result: object) =>
  call(await connect({ a: await httpServer({ tools: ["give"] }) }), "give", result);

describe("a result", () => {
  it.each([
    ["texts", [text("a"), text("b")], [text("a\nb")]],
    ["nothing", [], [text("Done.")]],
    [
      "an image",
      [{ type: "image", mimeType: "image/PNG", data: "YW\nI" }],
      [{ type: "image", mediaType: "image/png", data: "YWI=" }],
    ],
    [
      "an image that no provider takes",
      [{ type: "image", mimeType: "image/tiff", data: "YWI=" }],
      [text("[image/tiff of 2 bytes, which cannot be shown]")],
    ],
    [
      "audio",
      [{ type: "audio", mimeType: "audio/wav", data: "YWI=" }],
      [{ type: "file", mediaType: "audio/wav", data: "YWI=" }],
    ],
    ["a text resource", [resource({ text: "ab" })], [text("[Resource file:///a/b]\nab")]],
    ["text in a blob", [resource({ blob: "YWI=", mimeType: "text/csv" })], [text("[Resource file:///a/b]\nab")]],
    [
      "a document",
      [resource({ blob: "YWI=", mimeType: "application/pdf" })],
      [{ type: "file", mediaType: "application/pdf", data: "YWI=", name: "b" }],
    ],
    ["a link", [{ type: "resource_link", uri: "x://y", name: "Y" }], [text("[Resource x://y] Y")]],
    ["an unknown block", [{ type: "hologram" }, text("a")], [text('{"type":"hologram"}\na')]],
  ])("can hold %s", async (_, content, expected) => {
    expect((await give({ content })).content).toEqual(expected);
  });

  const data = { city: "Malmö", days: [1, 2] };
  const image = { type: "image", mimeType: "image/png", data: "YWI=" };

  it.each([
    ["nothing else", [], data, JSON.stringify(data)],
    ["a caption", [text("The weather:")], data, `The weather:\n${JSON.stringify(data)}`],
    ["a caption that has its value by chance", [text("Looked up")], { status: "ok" }, 'Looked up\n{"status":"ok"}'],
    ["a part of it", [text('{"city":"Malmö"}')], data, `{"city":"Malmö"}\n${JSON.stringify(data)}`],
    ["a caption, though it is empty", [text("Searched.")], { rows: [] }, 'Searched.\n{"rows":[]}'],
  ])("shows structured content beside %s", async (_, content, structuredContent, shown) => {
    expect((await give({ content, structuredContent })).text).toBe(shown);
  });

  it.each([
    ["in another order and spelling", [text('{\n "days": [1, 2.0], "city": "Malm\\u00f6"}')], data],
    ["after a caption", [text("Found {1}:"), text(`Here: ${JSON.stringify(data)}.`)], data],
    ["without its wrapper", [text("plain text")], { result: "plain text" }],
    ["as a number", [text("3")], { result: 3 }],
    ["as a block for each item", [text("a"), text(JSON.stringify(data))], { result: ["a", data] }],
    ["as an image", [image], { content: [image] }],
  ])("does not repeat structured content that it holds %s", async (_, content, structuredContent) => {
    expect((await give({ content, structuredContent })).content).toEqual((await give({ content })).content);
  });

  it("is an error if the server says so", async () => {
    const result = await give({ isError: true, content: [text("No such row.")] });
    expect(result).toMatchObject({ isError: true, text: "No such row." });
  });
});

describe("a call", () => {
  it("has its input checked and coerced first", async () => {
    const inputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const tools = await connect({ a: await httpServer({ tools: [{ name: "echo", inputSchema }] }) });
    expect((await call(tools, "echo", { n: "3" })).text).toBe('{"n":3}');
    expect(await call(tools, "echo", { n: "x" })).toMatchObject({
      isError: true,
      text: expect.stringMatching(/- n: /),
    });
  });

  it("that the server refuses is a tool error", async () => {
    const { text } = await call(await connect({ a: await httpServer({ tools: ["refuse"] }) }), "refuse");
    expect(text).toBe('The tool failed: The MCP server "a" failed with error -32602: Not today.');
  });

  it.each([
    ["stdio", stdioServer],
    ["HTTP", httpServer],
  ])("passes progress and a cancel over %s", async (_, start) => {
    const tools = await connect({ a: await start({ tools: ["hang", "cancelled"] }) });
    const { loop } = makeLoop([calls("hang")], { tools });
    const progress = nextEvent(loop, "tool_progress");
    const failure = failureOf(loop.run("Go."));
    expect((await progress).progress).toEqual({ progress: 1, total: 2, message: "half" });
    loop.cancel();
    expect((await failure).code).toBe("cancelled");
    await eventually(async () => (await call(tools, "cancelled")).text).toBe("1");
  });

  it("that gets no answer ends at its deadline", async () => {
    const tools = await connect({ a: await httpServer({ tools: ["hang"] }) }, { timeoutMs: 30 });
    expect(await call(tools, "hang")).toMatchObject({ isError: true, text: expect.stringContaining("30 ms") });
  });
});
