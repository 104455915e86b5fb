import type { FinishReason } from "../../core/model.js";

/** Gateways pass on the words of the provider behind them. `"failed"` is a fault, and `"none"` no ending at all. */
const WORDS: Record<FinishReason | "failed" | "none", readonly string[]> = {
  stop: ["stop", "end", "eos", "eos_token", "end_turn", "stop_sequence", "complete"],
  tool_calls: ["tool_calls", "tool_call", "tool_use", "function_call"],
  length: ["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"],
  content_filter: [
    "content_filter",
    "content_filtered",
    "refusal",
    "safety",
    "sensitive",
    "recitation",
    "prohibited_content",
    "blocklist",
    "spii",
    "guardrail_intervened",
  ],
  failed: [
    "error",
    "abort",
    "network_error",
    "insufficient_system_resource",
    "malformed_function_call",
    "malformed_response",
    "schema_enforcement_failed",
  ],
  none: ["null", "none"],
  other: [],
};

type Ending = keyof typeof WORDS;

const ENDINGS = new Map(
  Object.entries(WORDS).flatMap(([ending, words]) => words.map((word) => [word, ending as Ending])),
);

export function endingOf(word: string): Ending {
  // Gemini puts its own word behind a general one, as in "content_filter: SAFETY".
  const endings = word
    .toLowerCase()
    .split(/: ?/, 2)
    .map((one) => ENDINGS.get(one));
  return endings[1] ?? endings[0] ?? "other";
}

/** Whether the reply did not end by the model's choice. */
export function isCut(reason: FinishReason | undefined): boolean {
  return reason === "length" || reason === "content_filter";
}
