import type { ModelClient } from "steadyloop";
import { anthropic } from "steadyloop/anthropic";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";
import { called, type Item, responseBody, responseEvents, said as saidItem, thought } from "../support/responses.js";
import type { Said } from "./replies.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;
export type Split = (text: string) => string[];

/** One API: its client, and how a well-behaved server writes a reply. */
export interface Format {
  readonly name: string;
  readonly models: readonly string[];
  connect(options: { model: string; fetch: Fetch; probe: boolean }): ModelClient;
  events(said: Said, split: Split): unknown[];
  whole(said: Said): unknown;
  frame(event: unknown): string;
}

/** Never contacted: every client gets a fake `fetch`. */
const baseURL = "http://model.test/v1";

const chatUsage = { prompt_tokens: 20, completion_tokens: 9, prompt_tokens_details: { cached_tokens: 4 } };
const chatEnding = ({ cut, calls }: Said) => (cut ? "length" : calls.length > 0 ? "tool_calls" : "stop");
const chunk = (delta: object, reason: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason: reason }],
});
const chatCall = (index: number, name: string, text: string) => ({
  id: `call_${index}`,
  type: "function",
  function: { name, arguments: text },
});

const CITED = { url: "https://example.com/é", title: "A page" };
const chatSearch = {
  executed_tools: [{ index: 0, type: "search", arguments: '{"query":"q"}', output: "Found." }],
  annotations: [{ type: "url_citation", url_citation: CITED }],
  reasoning_details: [{ type: "reasoning.text", text: "Hm", signature: "c2lnbmVk", format: "anthropic-claude-v1" }],
};

const chat: Format = {
  name: "openai",
  models: ["m", "mistral-small", "anthropic/claude-haiku-4.5"],
  connect: (options) => openai({ ...options, baseURL }),
  events: (said, split) => [
    chunk({ role: "assistant", content: "" }),
    ...split(said.reasoning).map((piece) => chunk({ reasoning_content: piece })),
    ...split(said.text).map((content) => chunk({ content })),
    ...(said.searched ? [chunk(chatSearch)] : []),
    ...said.calls.flatMap(({ name, input }, index) => [
      chunk({ tool_calls: [{ index, ...chatCall(index, name, "") }] }),
      ...split(JSON.stringify(input)).map((piece) =>
        chunk({ tool_calls: [{ index, function: { arguments: piece } }] }),
      ),
    ]),
    chunk({}, chatEnding(said)),
    { choices: [], usage: chatUsage },
    "[DONE]",
  ],
  whole(said) {
    const calls = said.calls.map(({ name, input }, index) => chatCall(index, name, JSON.stringify(input)));
    const message = {
      role: "assistant",
      content: said.text,
      reasoning_content: said.reasoning,
      tool_calls: calls,
      ...(said.searched && chatSearch),
    };
    return { choices: [{ index: 0, message, finish_reason: chatEnding(said) }], usage: chatUsage };
  },
  frame: (event) => `data: ${event === "[DONE]" ? event : JSON.stringify(event)}\n\n`,
};

function responseTo({ reasoning, text, calls, searched, cut }: Said): Item {
  const search = [
    {
      type: "web_search_call",
      id: "ws_0",
      status: "completed",
      action: { type: "search", query: "q" },
      results: [CITED],
    },
    { type: "shell_call", id: "sh_0", call_id: "s", action: { commands: ["ls"] } },
    { type: "shell_call_output", id: "sho_0", call_id: "s", output: [{ stdout: "a" }] },
    { type: "image_generation_call", id: "ig_0", status: "completed", result: "AAAA" },
  ];
  const output = [
    ...(reasoning ? [thought("rs_0", reasoning)] : []),
    ...(searched ? search : []),
    ...(text ? [saidItem(text, { phase: "final_answer" }, searched ? [{ type: "url_citation", ...CITED }] : [])] : []),
    ...calls.map(({ name, input }, index) => called(`call_${index}`, name, input)),
  ];
  const usage = { input_tokens: 20, output_tokens: 9, input_tokens_details: { cached_tokens: 4 } };
  return responseBody(output, {
    usage,
    ...(cut && { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }),
  });
}

function typedFrame(event: unknown): string {
  const type = (event as { type?: unknown } | null)?.type;
  return `event: ${typeof type === "string" ? type : "message"}\ndata: ${JSON.stringify(event)}\n\n`;
}

const responses: Format = {
  name: "openai responses",
  models: ["m"],
  connect: (options) => openai({ ...options, baseURL, api: "responses" }),
  events: (said, split) => responseEvents(responseTo(said), split),
  whole: responseTo,
  frame: typedFrame,
};

const messageUsage = { input_tokens: 16, cache_read_input_tokens: 4, output_tokens: 1 };
function messageEnding({ cut, calls, searched, text }: Said): string {
  if (cut) return "max_tokens";
  if (calls.length > 0) return "tool_use";
  // Some of the searches, chosen by something that a seed repeats.
  return searched && text.length % 3 === 0 ? "pause_turn" : "end_turn";
}

const SEARCH_BLOCKS = [
  { type: "compaction", content: "So far." },
  { type: "server_tool_use", id: "srvtoolu_0", name: "web_search", input: { query: "q" } },
  {
    type: "web_search_tool_result",
    tool_use_id: "srvtoolu_0",
    content: [{ type: "web_search_result", ...CITED, encrypted_content: "x" }],
  },
] as const;
const CITATION = { type: "web_search_result_location", ...CITED, cited_text: "So", encrypted_index: "x" };

function blocksOf({ reasoning, text, calls, searched }: Said) {
  return [
    ...(reasoning ? [{ type: "thinking", thinking: reasoning, signature: "c2lnbmVk" } as const] : []),
    ...(searched ? SEARCH_BLOCKS : []),
    ...(text ? [{ type: "text", text, citations: searched ? [CITATION] : undefined } as const] : []),
    ...calls.map((call, index) => ({ type: "tool_use", id: `toolu_${index}`, ...call }) as const),
  ];
}

function blockInPieces(block: ReturnType<typeof blocksOf>[number], split: Split): object[] {
  if (block.type === "text") {
    return [
      { type: "text", text: "" },
      ...(block.citations ?? []).map((citation) => ({ type: "citations_delta", citation })),
      ...split(block.text).map((text) => ({ type: "text_delta", text })),
    ];
  }
  if (block.type === "web_search_tool_result") return [block];
  if (block.type === "compaction")
    return [
      { ...block, content: null },
      { ...block, type: "compaction_delta" },
    ];
  if (block.type === "tool_use" || block.type === "server_tool_use") {
    const json = ["", ...split(JSON.stringify(block.input))];
    return [{ ...block, input: {} }, ...json.map((piece) => ({ type: "input_json_delta", partial_json: piece }))];
  }
  return [
    { type: "thinking", thinking: "" },
    ...split(block.thinking).map((thinking) => ({ type: "thinking_delta", thinking })),
    { type: "signature_delta", signature: block.signature },
  ];
}

const messages: Format = {
  name: "anthropic",
  models: ["claude-haiku-4-5", "m"],
  connect: (options) => anthropic({ ...options, baseURL }),
  events: (said, split) => [
    { type: "message_start", message: { role: "assistant", content: [], stop_reason: null, usage: messageUsage } },
    { type: "ping" },
    ...blocksOf(said).flatMap((block, index) => {
      const [start, ...deltas] = blockInPieces(block, split);
      return [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ];
    }),
    { type: "message_delta", delta: { stop_reason: messageEnding(said) }, usage: { output_tokens: 9 } },
    { type: "message_stop" },
  ],
  whole: (said) => ({
    type: "message",
    content: blocksOf(said),
    stop_reason: messageEnding(said),
    usage: messageUsage,
  }),
  frame: typedFrame,
};

const line = (message: object) => ({ message: { role: "assistant", content: "", ...message }, done: false });
const lineCalls = ({ calls }: Said) =>
  calls.map(({ name, input }, index) => ({ id: `call_${index}`, function: { index, name, arguments: input } }));
const lineEnding = ({ cut }: Said) => ({
  done: true,
  done_reason: cut ? "length" : "stop",
  prompt_eval_count: 20,
  eval_count: 9,
});

const lines: Format = {
  name: "ollama",
  models: ["m"],
  connect: (options) => ollama({ ...options, baseURL }),
  events: (said, split) => [
    ...split(said.reasoning).map((thinking) => line({ thinking })),
    ...split(said.text).map((content) => line({ content })),
    ...lineCalls(said).map((call) => line({ tool_calls: [call] })),
    { ...line({}), ...lineEnding(said) },
  ],
  whole: (said) => ({
    ...line({ content: said.text, thinking: said.reasoning, tool_calls: lineCalls(said) }),
    ...lineEnding(said),
  }),
  frame: (event) => `${JSON.stringify(event)}\n`,
};

export const FORMATS: readonly Format[] = [chat, responses, messages, lines];

/** The format that a request is to be answered in, since a refusal can move a client from Chat to Responses. */
export function formatAt(url: string, connected: Format): Format {
  return url.endsWith("/responses") ? responses : connected;
}

/** What every probe of every client looks for, in one answer. */
export const SERVER_FACTS = {
  default_generation_settings: { n_ctx: 8192 },
  data: [{ id: "m", context_length: 8192, meta: { n_ctx: 8192 } }],
  max_input_tokens: 8192,
  version: "0.24.0",
  model_info: { "general.architecture": "q", "q.context_length": 8192 },
  parameters: "num_ctx 4096",
  capabilities: ["completion", "tools", "vision"],
};

export type Ending = "close" | "reset" | "stall";

/** A response whose body comes in exactly these packets. */
export function respond(packets: readonly Uint8Array[], ending: Ending = "close", init: ResponseInit = {}): Response {
  let next = 0;
  const body = new ReadableStream<Uint8Array>({
    pull(stream) {
      const packet = packets[next++];
      if (packet) stream.enqueue(packet);
      else if (ending === "close") stream.close();
      else if (ending === "reset") stream.error(new Error("The connection was reset."));
    },
  });
  return new Response(body, init);
}
