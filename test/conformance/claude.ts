// A stand-in for Anthropic's API with its rules for provider tools and signatures, and the three ways to reach it.
import { createHash } from "node:crypto";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createAnthropic as createAnthropic6 } from "ai-v6-anthropic";
import type { ModelClient } from "steadyloop";
import { fromAiSdk } from "steadyloop/ai-sdk";
import { anthropic } from "steadyloop/anthropic";
import {
  args,
  type Block,
  type Body,
  delta,
  refuse,
  start,
  stop,
  withoutMarkers,
} from "../providers/anthropic-server.js";

export interface Reply {
  content: Block[];
  stop_reason?: string;
  usage?: object;
  [field: string]: unknown;
}

type Script = Reply | Block[] | ((body: Body) => Reply | Block[] | Response);
type Fetch = (url: unknown, init?: RequestInit) => Promise<Response>;

const bridged =
  (create: typeof createAnthropic) =>
  (fetch: Fetch, model: string): ModelClient => {
    const provider = create({ apiKey: "dummy key", fetch });
    const { webSearch_20250305, codeExecution_20250825 } = provider.tools;
    const providerTools = { web_search: webSearch_20250305({}), code_execution: codeExecution_20250825({}) };
    return fromAiSdk(provider(model), { providerTools });
  };

export const CLIENTS = {
  "anthropic()": (fetch: Fetch, model: string): ModelClient =>
    anthropic({
      model,
      fetch,
      providerTools: [
        { type: "web_search_20250305", name: "web_search" },
        { type: "code_execution_20250825", name: "code_execution" },
      ],
    }),
  "AI SDK 7": bridged(createAnthropic),
  "AI SDK 6": bridged(createAnthropic6 as unknown as typeof createAnthropic),
};

/** Gives the replies in order, and the last one from then on. A request that breaks a rule uses none up. */
export function claude(...script: Script[]) {
  const bodies: Body[] = [];
  const refusals: string[] = [];
  let turn = 0;
  let paused = false;
  const fetch: Fetch = async (_url, init) => {
    if (!init?.body) return new Response(null, { status: 404 });
    const body: Body = withoutMarkers(await new Response(init.body).json()) as Body;
    bodies.push(body);
    const problem = problemIn(body, paused);
    if (problem) refusals.push(problem);
    const next = problem ? () => refuse(problem) : (script[turn++] ?? (script.at(-1) as Script));
    const given = typeof next === "function" ? next(body) : next;
    if (given instanceof Response) return given;
    const { content: blocks, usage, ...fields } = Array.isArray(given) ? ({ content: given } as Reply) : given;
    const signature = signatureAfter(body, blocksIn(body).length);
    const content = blocks.map((block) => (block.type === "thinking" ? { ...block, signature } : block));
    const ending = {
      stop_reason: content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn",
      ...fields,
    };
    paused = ending.stop_reason === "pause_turn";
    const counts = { input_tokens: 10, output_tokens: 5, ...usage };
    const head = { type: "message", id: "msg_1", model: body.model, role: "assistant", usage: counts };
    if (!body.stream) return Response.json({ ...head, content, ...ending });
    const events = [
      { type: "message_start", message: head },
      ...content.flatMap((block, index) => [...piecesOf(block, index), stop(index)]),
      { type: "message_delta", delta: ending, usage: { output_tokens: 5 } },
      { type: "message_stop" },
    ];
    return new Response(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  };
  return { fetch, bodies, refusals };
}

function piecesOf(block: Block, index: number): object[] {
  const { type, text, thinking, signature, input, citations = [] } = block;
  if (type.endsWith("tool_use")) return [start(index, { ...block, input: {} }), args(index, JSON.stringify(input))];
  if (type === "thinking") {
    const pieces = [
      { type: "thinking_delta", thinking },
      { type: "signature_delta", signature },
    ];
    return [start(index, { type, thinking: "" }), ...pieces.map((piece) => delta(index, piece))];
  }
  if (type !== "text") return [start(index, block)];
  const cited = (citations as object[]).map((citation) => delta(index, { type: "citations_delta", citation }));
  return [start(index, { type, text: "" }), ...cited, delta(index, { type: "text_delta", text })];
}

function blocksIn({ messages }: Body): (Block & { role: string; place: number })[] {
  return messages.flatMap(({ role, content }, place) => content.map((block) => ({ ...block, role, place })));
}

function signatureAfter(body: Body, length: number): string {
  const prefix = JSON.stringify([body.system, body.tools, blocksIn(body).slice(0, length)]);
  return createHash("sha256").update(prefix).digest("base64");
}

function problemIn(body: Body, paused: boolean): string | undefined {
  if (body.messages.at(-1)?.role === "assistant" && !paused)
    return "This model does not support assistant message prefill";
  if (body.messages.some(({ content }) => content.at(-1)?.type === "thinking")) return "A message ends in thinking";
  const blocks = blocksIn(body);
  for (const [at, { type, id, tool_use_id: callId, caller, place, signature }] of blocks.entries()) {
    const [before, after] = [blocks.slice(0, at), blocks.slice(at + 1)];
    const needed = type.endsWith("_tool_result") ? callId : (caller as { tool_id?: string } | undefined)?.tool_id;
    if (needed && !before.some((block) => block.id === needed)) return `messages.${place}: unexpected id ${needed}`;
    const isOpen = type === "server_tool_use" && !after.some((block) => block.tool_use_id === id);
    if (isOpen && after.some((block) => block.role !== "assistant" && block.type !== "tool_result")) {
      return `messages.${place}: tool use with id ${id} was found without a corresponding result block`;
    }
    if (type === "thinking" && signature !== signatureAfter(body, at)) {
      return `messages.${place}.content.0: Invalid \`signature\` in \`thinking\` block`;
    }
  }
  return undefined;
}
