// The provider options that the bridge sets itself. The caller's are laid over them.

import { isObject, type JsonObject, toJson } from "../../core/json.js";
import type { ModelSettings } from "../../core/model.js";
import { dialectOf } from "../../providers/anthropic/dialect.js";
import { BUDGET_TOKENS, thinkingFor } from "../../providers/anthropic/thinking.js";
import type { Author } from "./provider-data.js";
import type { Metadata } from "./spec.js";

type Level = NonNullable<ModelSettings["reasoning"]>;

/**
 * By default the packages for the Responses API send earlier replies as references to items that the provider stores.
 * Those expire, and then every request of the conversation fails. A caller who chains responses there keeps them.
 */
export function withoutStorage({ provider, modelId }: Author, given: Metadata | undefined): Metadata | undefined {
  if (!provider.endsWith(".responses") && !(provider === "gateway" && modelId.startsWith("openai/"))) return undefined;
  // OpenAI's package reads the options under its provider's name if there are any, and else those under "openai".
  const own = namespaceOf(provider);
  const names = own === "xai" || given?.[own] ? ["openai", own] : ["openai"];
  const chains = names.some((name) => given?.[name]?.previousResponseId ?? given?.[name]?.conversation);
  return chains ? undefined : Object.fromEntries(names.map((name) => [name, { store: false }]));
}

/** Specification v3 has no setting for reasoning, so each package gets it as an option of its own. */
export function reasoningOptions({ provider, modelId }: Author, level: Level): Metadata | undefined {
  // The gateway passes options on to the package of the model's maker.
  const maker = provider === "gateway" ? modelId.replace(/\/.*/, "") : namespaceOf(provider);
  if (maker === "anthropic" || provider.endsWith(".messages")) {
    const { thinking, effort } = thinkingFor(level, dialectOf(modelId, false).thinkingTypes);
    const { budget_tokens: budgetTokens, ...rest } = thinking ?? {};
    return { anthropic: toJson({ thinking: thinking && { ...rest, budgetTokens }, effort }) as JsonObject };
  }
  if (maker === "google") {
    const thinkingConfig: JsonObject = /gemini-2/.test(modelId)
      ? { thinkingBudget: level === "none" ? 0 : BUDGET_TOKENS[level] }
      : { thinkingLevel: level === "none" ? "minimal" : level };
    return { google: { thinkingConfig } };
  }
  if (maker === "amazon-bedrock") return undefined;
  if (maker === "openrouter") return { openrouter: { reasoning: { effort: level } } };
  const isOpenAI = maker === "azure" || (provider.endsWith(".responses") && maker !== "xai");
  return { [isOpenAI ? "openai" : maker]: { reasoningEffort: level } };
}

/** Claude's code runs on in the container that an earlier reply named, unless the caller names another. */
export function withContainer(options: Metadata | undefined, id: string | undefined): Metadata | undefined {
  if (id === undefined) return options;
  const own = options?.anthropic?.container;
  return { ...options, anthropic: { ...options?.anthropic, container: { id, ...(isObject(own) && own) } } };
}

function namespaceOf(provider: string): string {
  return provider.replace(/\..*/, "");
}
