import {
  type GenerateOptions,
  type ModelClient,
  type ModelReply,
  type ModelRequest,
  ProviderError,
  type ReplyPart,
} from "steadyloop";
import { AGENTS, ON_PURPOSE } from "./facts.js";
import { type Life, never } from "./life.js";

const CHARS_PER_TOKEN = 4;

export function faultyModel(life: Life, model: string, window: number): ModelClient {
  const hasSchemaMode = life.random.chance(0.3);
  let refusals = 0;
  return {
    model,
    supportsOutputSchema: () => hasSchemaMode,
    async contextWindow() {
      life.moment();
      await (life.fault("probe hangs", 0.03) ? never() : life.dawdle(50));
      return window;
    },
    async generate(request, options = {}) {
      const { messages, system, tools } = request;
      life.record({ type: "request", messages, system, tools: tools.map(({ name }) => name), forSummary: false });
      const signal = await connect(life, options);
      if (life.fault("model overflows", 0.03)) refusals = life.random.int(1, 2);
      if (!life.world.calm && refusals-- > 0) throw new ProviderError("overflow", ON_PURPOSE);
      const reply = replyTo(life, request);
      if (options.onDelta) await stream(life, reply, options.onDelta, signal);
      life.moment();
      return reply;
    },
  };
}

export function faultySummariser(life: Life): ModelClient {
  return {
    model: "summariser",
    async generate({ messages }, options = {}) {
      life.record({ type: "request", messages, forSummary: true });
      await connect(life, options);
      life.count("summary");
      return { parts: [{ type: "text", text: say(life, "") }], finishReason: "stop" };
    },
  };
}

/** Returns the signal, unless this attempt is deaf to it. */
async function connect(life: Life, options: GenerateOptions): Promise<AbortSignal | undefined> {
  life.moment();
  if (life.fault("model hangs", 0.01)) return never();
  const signal = life.fault("model ignores its signal", 0.15) ? undefined : options.signal;
  await life.dawdle(3_000, signal);
  if (life.fault("model fails for good", 0.008)) throw new ProviderError("auth", ON_PURPOSE);
  if (life.fault("model fails", 0.05))
    throw new ProviderError(life.random.pick(["network", "rate_limit", "server"] as const), ON_PURPOSE);
  return signal;
}

async function stream(
  life: Life,
  { parts }: ModelReply,
  onDelta: NonNullable<GenerateOptions["onDelta"]>,
  signal: AbortSignal | undefined,
): Promise<void> {
  let index = 0;
  for (const part of parts) {
    if (part.type === "text") onDelta({ type: "text", text: part.text });
    if (part.type === "tool_call")
      onDelta({ type: "tool_input", index: index++, callId: part.callId, name: part.name, text: part.inputText ?? "" });
  }
  await life.dawdle(500, signal);
  if (life.fault("model fails in mid-stream", 0.03)) throw new ProviderError("network", ON_PURPOSE);
}

function replyTo(life: Life, request: ModelRequest): ModelReply {
  if (life.fault("model says nothing", 0.015)) return { parts: [], finishReason: "stop" };
  const parts = life.world.calm || life.random.chance(0.25) ? answer(life, request) : work(life, request);
  const finishReason = parts.at(-1)?.type === "tool_call" ? "tool_calls" : "stop";
  if (life.fault("model reports no usage", 0.1)) return { parts, finishReason };
  const inputTokens = Math.ceil(charsIn(request) / CHARS_PER_TOKEN);
  return { parts, finishReason, usage: { inputTokens, outputTokens: 20 * parts.length } };
}

function answer(life: Life, { tools, outputSchema }: ModelRequest): ReplyPart[] {
  const byTool = tools.some(({ name }) => name === "final_answer");
  if (!byTool && !outputSchema) return [{ type: "text", text: say(life) }];
  const text = JSON.stringify({ total: life.fault("answer has the wrong type", 0.35) ? "many" : life.world.serial() });
  if (!byTool || life.random.chance(0.3)) return [{ type: "text", text }];
  const others = !life.world.calm && life.random.chance(0.3) ? [call(life)] : [];
  return [{ type: "tool_call", name: "final_answer", inputText: text }, ...others];
}

function work(life: Life, { tools }: ModelRequest): ReplyPart[] {
  const next = tools.filter(({ name }) => AGENTS.includes(name));
  const calls = Array.from(
    { length: life.random.pick([1, 1, 2, 3, 5]) },
    (): ReplyPart =>
      next.length > 0 && life.fault("model hands off", 0.15)
        ? { type: "tool_call", name: life.random.pick(next).name, inputText: '{"ticket":0}' }
        : call(life),
  );
  return life.random.chance(0.3) ? [{ type: "text", text: say(life) }, ...calls] : calls;
}

function call(life: Life): ReplyPart {
  const { random, world } = life;
  const name = life.fault("call names no tool", 0.02) ? "wirte" : random.pick(life.tools);
  const serial = world.serial();
  // Few different look-ups, so that some are served from the cache.
  const input = name === "lookup" ? { ticket: -random.int(1, 2) } : { ticket: serial, risky: random.chance(0.3) };
  let inputText = JSON.stringify({ ...input, note: life.taboo("reply is taboo", 0.08) || undefined });
  if (life.fault("call is not valid", 0.02)) inputText = random.pick(['{"ticket":"\\ud800"}', "[]", "{}"]);
  else if (life.fault("call is cut off", 0.02)) inputText = inputText.slice(0, -2);
  const callId = life.fault("call id is reused", 0.1) ? random.pick(["call_0", "message_1", ""]) : `c${serial}`;
  return { type: "tool_call", callId, name, inputText };
}

function say(life: Life, taboo = life.taboo("reply is taboo", 0.2)): string {
  return `Reply ${life.world.serial()}${taboo}${life.fault("lone surrogate", 0.03) ? "\ud83d" : ""}`;
}

function charsIn({ messages, tools }: ModelRequest): number {
  let chars = tools.length * 200;
  for (const part of messages.flatMap((message) => message.parts)) {
    for (const piece of part.type === "tool_result" ? part.content : [part])
      chars += 60 + (piece.type === "text" ? piece.text.length : 0);
  }
  return chars;
}
