import { BareLoop, tool } from "steadyloop";
import { describe, expect, test, vi } from "vitest";
import { callLine, last, line, mockOllama, ndjson, replyTo } from "./ollama-server.js";
import { failureOf, request, spec } from "./requests.js";

const tools = [spec("read"), spec("list")];
const LINES = [
  line({ thinking: "Hm…" }),
  line({ content: 'Say "}\\" 😀' }),
  callLine("read", { path: "/a/{b}" }, "c1"),
  last(),
];
const STREAM = Buffer.from(ndjson(...LINES));

describe("a stream", () => {
  test("gives reasoning, text, calls and usage", async () => {
    const { reply, deltas } = await replyTo([STREAM], { tools });
    expect(reply).toMatchObject({
      parts: [
        { type: "reasoning", text: "Hm…" },
        { type: "text", text: 'Say "}\\" 😀' },
        { type: "tool_call", callId: "c1", name: "read", input: { path: "/a/{b}" } },
      ],
      finishReason: "tool_calls",
      usage: { inputTokens: 11, outputTokens: 5 },
    });
    expect(deltas.map(({ type }) => type)).toEqual(["reasoning", "text", "tool_input"]);
  });

  test("reads the same wherever it is split", async () => {
    const whole = await replyTo([STREAM], { tools });
    for (let at = 1; at < STREAM.length; at++) {
      expect(await replyTo([STREAM.subarray(0, at), STREAM.subarray(at)], { tools })).toEqual(whole);
    }
  });

  test("that is cut anywhere before its last brace is a fault to retry", async () => {
    for (let at = 0; at < STREAM.length - 1; at++) {
      expect((await failureOf(replyTo([STREAM.subarray(0, at)], { tools }))).kind).toBe("network");
    }
  });

  test.each<[string, (value: object) => string]>([
    ["no line breaks", (value) => JSON.stringify(value)],
    ["indentation", (value) => JSON.stringify(value, null, 2)],
    ["CRLF, blank lines and empty objects", (value) => `\r\n{}\r\n${JSON.stringify(value)}\r\n`],
    ["the framing of server-sent events", (value) => `: ping\n\ndata: ${JSON.stringify(value)}\n\n`],
  ])("may have %s", async (_, frame) => {
    expect(await replyTo(LINES.map(frame), { tools })).toEqual(await replyTo([STREAM], { tools }));
  });

  test.each([
    ["<html>Sign in</html>", "bad_reply"],
    ['{"message":{"content":oops}}\n', "bad_reply"],
    ['{"choices":[]}\n', "bad_reply"],
    ['{"error":"error parsing tool call: raw=model x not found"}\n', "bad_reply"],
    ['{"error":"an error was encountered while running the model"}\n', "server"],
    ['{"error":"the input length exceeds the context length"}\n', "overflow"],
  ])("with %j in it fails as %s", async (middle, kind) => {
    expect((await failureOf(replyTo([ndjson(line({ content: "a" }), `${middle}\n`, last())]))).kind).toBe(kind);
  });

  test("keeps usage that came early, and reports none that never came", async () => {
    const early = { ...line({ content: "a" }), prompt_eval_count: 3, eval_count: 1 };
    expect((await replyTo([ndjson(early, { done: true })])).reply.usage).toEqual({ inputTokens: 3, outputTokens: 1 });
    expect((await replyTo([ndjson({ done: true, eval_count: -1 })])).reply).not.toHaveProperty("usage");
  });
});

test.each<[string, object[], object[]]>([
  ["with no ids", [callLine("read", { a: 1 }), callLine("read", { a: 2 })], [{ input: { a: 1 } }, { input: { a: 2 } }]],
  ["with one id", [callLine("read", {}, "c"), callLine("list", {}, "c")], [{ name: "read" }, { name: "list" }]],
  ["sent twice", [callLine("read", { a: 1 }, "c"), callLine("read", { a: 1 }, "c")], [{ input: { a: 1 } }]],
  ["with no arguments", [callLine("read", null), callLine("list", "")], [{ inputText: "" }, { inputText: "" }]],
  ["in pieces", [callLine("read", '{"a"', "c"), callLine(undefined, ":1}")], [{ inputText: '{"a":1}' }]],
  ["under a namespace", [callLine("functions.read", {})], [{ name: "read" }]],
  [
    "printed as text",
    [line({ content: "<tool_" }), line({ content: 'call>{"name":"read","arguments":{}}</tool_call>' })],
    [{ type: "tool_call", name: "read" }],
  ],
])("calls %s are read", async (_, lines, calls) => {
  const { reply, deltas } = await replyTo([ndjson(...lines, last())], { tools });
  expect(reply.parts).toMatchObject(calls);
  expect(deltas.filter(({ type }) => type === "text")).toEqual([]);
});

test("a call that is both parsed and printed counts once, whatever the order of its nested keys", async () => {
  const content = '<tool_call>{"name":"read","arguments":{"range":{"to":2,"from":1}}}</tool_call>';
  const lines = [line({ content }), callLine("read", { range: { from: 1, to: 2 } }), last()];
  const { reply } = await replyTo([ndjson(...lines)], { tools });
  expect(reply.parts).toMatchObject([{ name: "read", input: { range: { from: 1, to: 2 } } }]);
});

test("printed thoughts and calls are recovered, and stay text if recovery is off", async () => {
  const call = '{"name":"read","arguments":{}}';
  const { connect } = await mockOllama(ndjson(last("stop", { content: `<think>Hm</think>${call}` })));
  expect((await connect().generate(request({ tools }))).parts).toMatchObject([
    { type: "reasoning", text: "Hm" },
    { type: "tool_call", name: "read" },
  ]);
  const onDelta = vi.fn();
  const { parts } = await connect({ recoverPrinted: false }).generate(request({ tools }), { onDelta });
  expect(parts).toEqual([{ type: "text", text: `<think>Hm</think>${call}` }]);
  expect(onDelta.mock.calls.flat()).toEqual(parts);
});

test.each([
  ["parsed", callLine("remove", { path: "/a" })],
  ["printed", line({ content: '{"name":"remove","arguments":{"path":"/a' })],
])("a %s call at the end of a reply that was cut does not run", async (_, call) => {
  const { connect, chats } = await mockOllama(ndjson(call, last("length")), ndjson(last("stop", { content: "ok" })));
  const execute = vi.fn();
  const remove = tool({ name: "remove", description: "Removes", input: { type: "object" }, execute });
  await new BareLoop({ client: connect(), tools: [remove] }).run("Go");
  expect(execute).not.toHaveBeenCalled();
  expect(chats[1]?.messages.at(-1)).toMatchObject({ role: "tool", content: expect.stringContaining("cut off") });
});

test.each([
  [404, "model 'm' not found", "bad_request", "ollama pull m"],
  [404, "page not found", "bad_request", "baseURL"],
  [400, "m:latest does not support tools", "bad_request", "ollama show"],
  [
    500,
    "model requires more system memory (9 GiB) than is available (5 GiB)",
    "bad_request",
    "Lower the contextWindow",
  ],
  [500, "error parsing tool call: raw='{'", "bad_reply", "Ask again"],
  [503, "server busy, please try again", "server", "Try again"],
  [401, "unauthorized: key-of-the-test", "auth", "ollama signin"],
])("a %i %j is %s, and says what to do", async (status, words, kind, advice) => {
  const { connect, chats } = await mockOllama([status, { error: words }]);
  const error = await failureOf(connect({ apiKey: "key-of-the-test" }).generate(request()));
  expect(error).toMatchObject({ kind, status, message: expect.stringContaining(advice) });
  expect(error.message).not.toContain("key-of-the-test");
  expect(chats).toHaveLength(1);
});

test("an answer that holds </think> stays whole if the server sent the reasoning apart", async () => {
  const { reply } = await replyTo([ndjson(line({ thinking: "Hm" }), last("stop", { content: "Close it: </think>" }))]);
  expect(reply.parts).toMatchObject([{ text: "Hm" }, { type: "text", text: "Close it: </think>" }]);
});
