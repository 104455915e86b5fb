import { isObject, type JsonObject } from "../../core/json.js";
import type { ModelSettings } from "../../core/model.js";
import { extraFields } from "../mend/index.js";
import type { Dialect } from "./dialect.js";

/** What the rest of the request means for its settings. */
interface Circumstances {
  readonly forcesCall: boolean;
  /** The model is answering tool results, in a turn whose first reply has no thinking to send back. */
  readonly continuesWithoutThinking: boolean;
}

const OWN_FIELDS = ["model", "system", "messages", "tools", "stream"];
const MIN_BUDGET_TOKENS = 1_024;
const MIN_TOP_P_WHILE_THINKING = 0.95;

export function providerOptionsOf(settings: ModelSettings): JsonObject {
  return extraFields(settings, "anthropic", OWN_FIELDS);
}

/** The body's fields for the settings. A field that is `undefined` is not sent. */
export function settingsFields(
  settings: ModelSettings,
  dialect: Dialect,
  circumstances: Circumstances,
): Record<string, unknown> {
  const { thinking: wanted, max_tokens: ownLimit, ...extra } = providerOptionsOf(settings);
  const budget = isObject(wanted) && typeof wanted.budget_tokens === "number" ? wanted.budget_tokens : 0;
  const asked = typeof ownLimit === "number" ? ownLimit : settings.maxOutputTokens;
  const maxTokens = Math.min(asked ?? defaultLimit(dialect, budget), dialect.outputLimit);
  const thinking = isObject(wanted) ? allowedThinking(wanted, budget, maxTokens, dialect, circumstances) : wanted;
  // The API refuses a stop sequence of white space alone.
  const stops = settings.stopSequences?.filter((stop) => (dialect.isClaude ? stop.trim() : stop) !== "");
  const fields: Record<string, unknown> = {
    max_tokens: maxTokens,
    ...sampling(settings, dialect, isObject(thinking) && thinking.type !== "disabled"),
    stop_sequences: stops?.length ? stops : undefined,
    thinking,
    ...extra,
  };
  for (const field of Object.keys(fields)) fields[field] ??= undefined;
  return fields;
}

/** Thinking counts against the limit, so a large budget must still leave room for an answer. */
function defaultLimit({ defaultOutputTokens }: Dialect, budget: number): number {
  return Math.max(defaultOutputTokens, budget + Math.ceil(defaultOutputTokens / 4));
}

function allowedThinking(
  wanted: Record<string, unknown>,
  budget: number,
  maxTokens: number,
  { isClaude }: Dialect,
  { forcesCall, continuesWithoutThinking }: Circumstances,
): unknown {
  if (wanted.type === "adaptive") return forcesCall ? undefined : wanted;
  if (wanted.type !== "enabled") return wanted;
  if (forcesCall || (isClaude && continuesWithoutThinking)) return undefined;
  if (budget < maxTokens) return wanted;
  // The loop lowers the limit as the window fills, and the budget must stay below it.
  const half = Math.floor(maxTokens / 2);
  return half >= MIN_BUDGET_TOKENS ? { ...wanted, budget_tokens: half } : undefined;
}

function sampling({ temperature, topP }: ModelSettings, dialect: Dialect, thinks: boolean): Record<string, unknown> {
  if (!dialect.takesSampling) return {};
  if (thinks) return { top_p: topP !== undefined && topP >= MIN_TOP_P_WHILE_THINKING ? Math.min(topP, 1) : undefined };
  if (!dialect.isClaude) return { temperature, top_p: topP };
  // Claude takes only one of the two, and neither above 1. Settings may have been written for a fallback client.
  return temperature === undefined ? { top_p: topP && Math.min(topP, 1) } : { temperature: Math.min(temperature, 1) };
}
