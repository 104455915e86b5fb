import { isObject } from "../../core/json.js";
import type { ModelSettings } from "../../core/model.js";
import type { ThinkingType } from "./dialect.js";

type Level = NonNullable<ModelSettings["reasoning"]>;

/** The request's `thinking`, and its `output_config.effort`. */
export interface Thinking {
  readonly thinking?: Readonly<Record<string, unknown>>;
  readonly effort?: Exclude<Level, "none">;
  /** Set if the model cannot do as it was asked. */
  readonly warning?: string;
}

export const BUDGET_TOKENS = { low: 2_048, medium: 8_192, high: 24_000 } as const;
const MIN_BUDGET_TOKENS = 1_024;

/** A level of reasoning, in the best of the types that the model takes. */
export function thinkingFor(level: Level, types: readonly ThinkingType[]): Thinking {
  if (level === "none") {
    const off = types.find((type) => type === "disabled" || type === "between_tools");
    if (off) return { thinking: { type: off } };
    return types.includes("adaptive") ? { effort: "low" } : {};
  }
  // Newer models show none of their thinking unless a summary is asked for.
  if (types.includes("adaptive")) return { thinking: { type: "adaptive", display: "summarized" }, effort: level };
  if (types.includes("enabled")) return { thinking: { type: "enabled", budget_tokens: BUDGET_TOKENS[level] } };
  return { warning: "The model cannot think, so the setting reasoning is left out." };
}

export function budgetOf(thinking: unknown): number {
  return isObject(thinking) && typeof thinking.budget_tokens === "number" ? thinking.budget_tokens : 0;
}

/** The loop lowers the output limit as the window fills, and a budget must stay below it. */
export function withinLimit(thinking: Readonly<Record<string, unknown>>, maxTokens: number): unknown {
  if (budgetOf(thinking) < maxTokens) return thinking;
  const half = Math.floor(maxTokens / 2);
  return half >= MIN_BUDGET_TOKENS ? { ...thinking, budget_tokens: half } : undefined;
}
