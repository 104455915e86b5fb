import { inspect } from "node:util";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { wrapLanguageModel } from "ai";
import { BareLoop } from "steadyloop";
import { fromAiSdk } from "steadyloop/ai-sdk";
import { describe, expect, it } from "vitest";
import { chunk, DONE, streamed } from "../support/chat-completions.js";
import { resultsIn } from "../support/harness.js";
import { json, mockServer, sse } from "../support/mock-server.js";
import {
  anthropicEvents,
  apiKey,
  blocks,
  chatCall,
  faultOf,
  geminiChunk,
  models,
  question,
  RESPONSES_CALL,
  responsesEvents,
  weather,
} from "./models.js";

const chatEvents = [chunk({ content: "So" }), chunk(chatCall("weather", "{}")), chunk({}, "tool_calls")];
const messageEvents = anthropicEvents([blocks.call("weather", "{}")], "tool_use");
const STREAMS = {
  compatible: chatEvents,
  compatible6: chatEvents,
  chat: chatEvents,
  responses: responsesEvents([RESPONSES_CALL]),
  anthropic: messageEvents,
  anthropic6: messageEvents,
  google: [geminiChunk([{ functionCall: { name: "weather", args: {} } }]), geminiChunk([], "STOP")],
};

describe.each(Object.keys(STREAMS) as (keyof typeof STREAMS)[])("through %s", (name) => {
  it.each(["end", "reset"] as const)(
    "a stream that stops at any event with an %s is an error to retry",
    async (ending) => {
      const events = STREAMS[name];
      const cuts = events.map((_, count) => sse([": open\n\n", ...events.slice(0, count)], ending));
      const client = fromAiSdk(models[name](await mockServer(...cuts, sse(events))));
      for (const _ of cuts) expect(await faultOf(client)).toMatchObject({ kind: "network", retryable: true });
      expect((await client.generate(question, { onDelta() {} })).finishReason).toBe("tool_calls");
    },
  );

  it.each([true, false])("throttling is one request, and gives the wait (streaming: %s)", async (streaming) => {
    const server = await mockServer(
      json({ error: { message: "Too many tokens, please wait" } }, 429, { "retry-after": "7" }),
    );
    expect(await faultOf(fromAiSdk(models[name](server)), streaming)).toMatchObject({
      kind: "rate_limit",
      status: 429,
      retryAfterMs: 7000,
    });
    expect(server.requests).toHaveLength(1);
  });

  it("a wait in the body and x-should-retry are honoured", async () => {
    const error = { code: 429, message: "Slow down", status: "RESOURCE_EXHAUSTED", details: [{ retryDelay: "41s" }] };
    const server = await mockServer(json({ error }, 429), json({ error }, 500, { "x-should-retry": "false" }));
    const client = fromAiSdk(models[name](server));
    expect(await faultOf(client)).toMatchObject({ retryable: true, retryAfterMs: 41_000 });
    expect(await faultOf(client)).toMatchObject({ retryable: false });
  });

  it("a key that the server quotes is hidden", async () => {
    const server = await mockServer(
      json({ error: { type: "x", code: 401, status: "X", message: `No such ${apiKey} here` } }, 401),
    );
    const fault = await faultOf(fromAiSdk(models[name](server)));
    expect(fault).toMatchObject({ kind: "auth", message: expect.stringContaining("No such [redacted] here") });
    expect(inspect(fault, { depth: null, showHidden: true })).not.toContain(apiKey);
  });

  it("a body that is not JSON is a bad reply", async () => {
    expect((await faultOf(fromAiSdk(models[name](await mockServer(json("<html>")))), false)).kind).toBe("bad_reply");
  });

  it("a connection that is dropped at once is a network fault", async () => {
    const server = await mockServer((response) => response.destroy());
    expect((await faultOf(fromAiSdk(models[name](server)))).kind).toBe("network");
  });
});

it.each([
  [400, { message: "prompt is too long: 210000 tokens > 200000 maximum" }, { kind: "overflow", limitTokens: 200_000 }],
  [400, { type: "exceed_context_size_error", message: "no", n_ctx: 4096 }, { kind: "overflow", limitTokens: 4096 }],
  [429, { code: "insufficient_quota", message: "no" }, { kind: "quota", retryable: false }],
  [503, { message: "busy" }, { kind: "server", retryable: true }],
  [200, { code: "context_length_exceeded", message: "no" }, { kind: "overflow" }],
])("classifies a %d with %j", async (status, error, expected) => {
  const server = await mockServer(json({ error }, status));
  expect(await faultOf(fromAiSdk(models.compatible(server)), false)).toMatchObject(expected);
});

const OVERLOADED = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };

it.each([
  ["anthropic", [OVERLOADED], "server"],
  ["anthropic", [...messageEvents.slice(0, 3), OVERLOADED], "server"],
  ["anthropic6", [...messageEvents.slice(0, 3), OVERLOADED], "server"],
  ["compatible", [chunk({ content: "a" }), { error: { message: "no", code: "rate_limit_exceeded" } }], "rate_limit"],
  ["compatible6", [chunk({ content: "a" }), { error: { message: "no", code: "rate_limit_exceeded" } }], "rate_limit"],
  ["compatible", [chunk({ content: "a" }), { error: "maximum context length is 8 tokens" }], "overflow"],
  ["chat", [chunk({ content: "a" }), { error: { message: "no", code: "context_length_exceeded" } }], "overflow"],
  ["compatible", [chunk({ content: "a" }), "data: {broken\n\n", chunk({}, "stop"), DONE], "bad_reply"],
  ["compatible", [chunk({ content: "a" }, "abort"), DONE], "bad_reply"],
  ["google", [geminiChunk([], "MALFORMED_FUNCTION_CALL")], "bad_reply"],
] as const)("classifies a fault inside a stream through %s (%#)", async (name, events, kind) => {
  expect((await faultOf(fromAiSdk(models[name](await mockServer(sse(events)))))).kind).toBe(kind);
});

it.each([400, 401])("hides the key of a wrapped model, whose settings cannot be read, in a %d", async (status) => {
  const key = "dummy0123456789abcdefghijklmnop";
  const { baseURL } = await mockServer(json({ error: { message: `Bad: ${key}` } }, status));
  const model = createOpenAICompatible({ name: "local", baseURL, apiKey: key })("m");
  const fault = await faultOf(fromAiSdk(wrapLanguageModel({ model, middleware: {} })));
  expect(fault.status).toBe(status);
  expect(inspect(fault, { depth: null, showHidden: true })).not.toContain(key);
});

it("runs no call of a cut stream, and asks again", async () => {
  const server = await mockServer(
    sse([chunk(chatCall("weather", '{"city":"Oslo"}'))]),
    streamed([{ content: "Wet." }]),
  );
  const run = await new BareLoop({ client: fromAiSdk(models.chat(server)), tools: [weather], random: () => 0 }).run(
    "Hi",
  );
  expect([run.text, resultsIn(run.messages)]).toEqual(["Wet.", []]);
});

it.each([
  ["openai/gpt-5", /is a string/],
  [() => undefined, /is a provider/],
  [{ specificationVersion: "v2", doStream() {} }, /specification v2.*Update its provider package/],
  [{ specificationVersion: "v5", doStream() {} }, /specification v5.*Update steadyloop/],
  [{ specificationVersion: "v4", doEmbed() {} }, /not an AI SDK language model/],
  [undefined, /not an AI SDK language model/],
])("says what is wrong with %o as a model", (model, message) => {
  expect(() => fromAiSdk(model as never)).toThrow(message);
});
