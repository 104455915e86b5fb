import { isObject } from "../../core/json.js";
import { dialectOf } from "../../providers/anthropic/dialect.js";
import type { CallOptions, Metadata, PromptMessage } from "./spec.js";

/**
 * The call as Claude accepts it. It refuses a thinking budget together with a forced call, and in a tool turn that
 * does not open with its own thinking, such as one that another model began.
 */
export function withAllowedThinking(call: CallOptions, modelId: string, forcesCall: boolean): CallOptions {
  const options = call.providerOptions as Metadata | undefined;
  const { thinking, ...anthropic } = options?.anthropic ?? {};
  const { reasoning = "none", ...rest } = call;
  const hasBudget = isObject(thinking)
    ? thinking.type === "enabled"
    : reasoning !== "none" && !dialectOf(modelId, false).thinkingTypes.includes("adaptive");
  if (!hasBudget || !(forcesCall || continuesWithoutThinking(call.prompt))) return call;
  return { ...rest, ...(options && { providerOptions: { ...options, anthropic } }) };
}

function continuesWithoutThinking(prompt: readonly PromptMessage[]): boolean {
  const lastAnswer = prompt.findLastIndex(({ role }, at) => role === "assistant" && prompt[at + 1]?.role === "user");
  const opener = prompt.slice(lastAnswer + 1).find(({ role }) => role === "assistant")?.content;
  return Array.isArray(opener) && !opener.some((part) => part.type === "reasoning");
}
