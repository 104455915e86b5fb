import { anthropic } from "steadyloop/anthropic";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import { message, request, spec } from "./requests.js";

const data = btoa("The code is 4711.");

describe.each([
  ["openai", openai, {}],
  ["openai with prompted tools", openai, { toolMode: "prompted" }],
  ["anthropic", anthropic, {}],
  ["ollama", ollama, {}],
  ["ollama with prompted tools", ollama, { toolMode: "prompted" }],
])("%s", (_, connect, options) => {
  /** The request that has the part as a tool's result. Its `fetch` contacts nothing. */
  async function bodyWith(part): Promise<string> {
    let body = "";
    const fetch = async (_url, init) => {
      body = String(init.body);
      return new Response("", { status: 400 });
    };
    const messages = [
      message("user", "Read it."),
      message("assistant", { type: "tool_call", callId: "c", name: "read", input: {} }),
      message("tool", { type: "tool_result", callId: "c", name: "read", content: [part] }),
    ];
    const client = connect({ model: "m", baseURL: "http://model.test", probe: false, fetch, ...options });
    await expect(client.generate(request({ messages, tools: [spec("read")] }))).rejects.toMatchObject({ status: 400 });
    return body;
  }

  test.each([
    ["as data", { data, mediaType: "text/plain" }],
    ["whose type has capitals", { data, mediaType: "Application/JSON" }],
    ["in a data: URL", { url: `data:text/plain;charset=utf-8;base64,${data}` }],
    ["typed beside its data: URL", { url: `data:application/octet-stream;base64,${data}`, mediaType: "text/csv" }],
  ])("shows the model the text of a file %s", async (_, source) => {
    expect(await bodyWith({ type: "file", name: "notes", ...source })).toContain("The code is 4711.");
  });
});
