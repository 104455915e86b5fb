import {
  type JsonObject,
  type ModelClient,
  type ModelReply,
  type ModelRequest,
  ProviderError,
  type ReplyPart,
} from "steadyloop";
import { AGENTS, ON_PURPOSE } from "../facts.js";
import { Random } from "../random.js";
import type { Plan } from "./plan.js";

/** Sees each request as JSON text, and the name of the model that got it. */
export type Listener = (text: string) => void;

/** The parts of a request that `readRequest` gives back, in a fixed order. */
export function requestText(model: string, request: Omit<ModelRequest, "settings"> & { settings: object }): string {
  const { system, tools, messages, settings, strictTools, outputSchema } = request;
  const ordered = Object.entries(settings).sort();
  return JSON.stringify({ model, system, tools, settings: ordered, strictTools, outputSchema, messages });
}

/** All that it does follows from the request, so twins that send the same requests get the same replies. */
export function pureModel(plan: Plan, model: string, listen: Listener): ModelClient {
  return {
    model,
    contextWindow: plan.has.probe ? async () => plan.realWindow + 300 : undefined,
    supportsToolConstraints: () => model === "fallback",
    async generate(request) {
      const text = requestText(model, request);
      listen(text);
      const random = new Random(hashOf(text) ^ plan.seed);
      const inputTokens = Math.ceil((text.length / 5) * plan.tokenRatio);
      if (inputTokens > plan.realWindow) {
        const named = random.chance(0.7) && { limitTokens: plan.realWindow, promptTokens: inputTokens };
        throw new ProviderError("overflow", ON_PURPOSE, { ...named });
      }
      if (plan.has.refusals && text.includes("<2>")) throw new ProviderError("bad_request", ON_PURPOSE);
      if (plan.has.refusals && text.length > 9_000) throw new ProviderError("too_large", ON_PURPOSE);
      if (random.chance(0.04)) throw new ProviderError(random.pick(["server", "auth"] as const), ON_PURPOSE);
      return { ...replyTo(request, random), usage: { inputTokens, outputTokens: 20 } };
    },
  };
}

function replyTo({ tools, settings: { toolChoice } }: ModelRequest, random: Random): ModelReply {
  if (random.chance(0.04)) return { parts: [], finishReason: random.pick(["stop", "length"] as const) };
  const mayCall = tools.length > 0 && toolChoice !== "none";
  if (!mayCall || (toolChoice === undefined && random.chance(0.22))) {
    return { parts: [{ type: "text", text: `Answer ${random.int(1, 3)}.` }], finishReason: "stop" };
  }
  const call = (): ReplyPart => {
    const name = typeof toolChoice === "object" ? toolChoice.name : random.pick(tools).name;
    // Few tickets, so that calls repeat and loop detection has a say.
    const input: JsonObject =
      AGENTS.includes(name) || random.chance(0.05) ? {} : { ticket: random.int(1, 6), total: 7 };
    return { type: "tool_call", name, input };
  };
  return { parts: Array.from({ length: random.pick([1, 1, 2, 3]) }, call), finishReason: "tool_calls" };
}

export function hashOf(text: string): number {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}
