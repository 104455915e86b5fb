import { BareLoop, type ModelClient, tool } from "steadyloop";
import { anthropic } from "steadyloop/anthropic";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";
import { expect, test } from "vitest";
import { z } from "zod";
import { chunk, completionBody, DONE } from "../support/chat-completions.js";
import { json, mockServer, sse } from "../support/mock-server.js";
import { called, responseBody, said } from "../support/responses.js";
import { args, ending, opening, start, stop, text, toolUse } from "./anthropic-server.js";
import { callLine, last, ndjson } from "./ollama-server.js";

const ID = "1234567890123456789";
/** Stands for the id until the reply is text, since no number can hold it. */
const input = { id: 424242 };
const withId = (body: unknown) => (typeof body === "string" ? body : JSON.stringify(body)).replace("424242", ID);
const events = (list: readonly object[]) => list.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
const chatCall = (given: unknown) => ({ tool_calls: [{ id: "c", function: { name: "t", arguments: given } }] });
const claude = (block: object) => ({ type: "message", content: [block], stop_reason: "end_turn" });

const options = (baseURL: string) => ({ model: "m", baseURL, probe: false });
const APIS = {
  chat: [(url: string) => openai(options(url)), completionBody({ content: "ok" })],
  responses: [(url: string) => openai({ ...options(url), api: "responses" }), responseBody([said("ok")])],
  anthropic: [(url: string) => anthropic(options(url)), claude(text("ok"))],
  ollama: [(url: string) => ollama(options(url)), last("stop", { content: "ok" })],
} satisfies Record<string, [(url: string) => ModelClient, object]>;

test.each<[keyof typeof APIS, string, unknown]>([
  ["chat", "text", completionBody(chatCall(JSON.stringify(input)))],
  ["chat", "an object", completionBody(chatCall(input))],
  ["chat", "a streamed object", events([chunk(chatCall(input), "tool_calls")]) + DONE],
  ["responses", "text", responseBody([called("c", "t", input)])],
  ["responses", "an object", responseBody([{ ...called("c", "t", {}), arguments: input }])],
  ["anthropic", "an object", claude(toolUse("c", "t", input))],
  [
    "anthropic",
    "streamed text",
    events([opening(), start(0, toolUse("c", "t")), args(0, JSON.stringify(input)), stop(0), ...ending("tool_use")]),
  ],
  ["ollama", "an object", ndjson(callLine("t", input), last())],
  ...[
    `<tool_call>{"name": "t", "arguments": {"id": ${ID}}}</tool_call>`,
    `<tool_call><function=t><parameter=id>${ID}</parameter></function></tool_call>`,
    `{"name": "t", "parameters": {"id": ${ID}}}`,
    `<|tool_call_start|>[t(id=+1_234_567_890_123_456_789)]<|tool_call_end|>`,
  ].map((content): ["chat", string, object] => ["chat", content, completionBody({ content })]),
])("a long integer keeps its digits in the call and in the history: %s, %s", async (api, _, reply) => {
  const [connect, final] = APIS[api];
  const server = await mockServer(sse([withId(reply)]), json(final));
  const ids: bigint[] = [];
  const tools = [tool({ name: "t", input: z.object({ id: z.bigint() }), execute: ({ id }) => void ids.push(id) })];
  await using loop = new BareLoop({ client: connect(server.baseURL), tools });
  await loop.run("Go.");
  expect(ids).toEqual([BigInt(ID)]);
  expect(server.requests[1]?.text).toContain(ID);
});
