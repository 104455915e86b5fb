import { isObject } from "../../core/json.js";
import type { Usage } from "../../core/usage.js";
import { tokenCount } from "../http/wire-json.js";

/** Reports may come early, late, in part or on every chunk. Each is a running total, so the highest count stands. */
export function mergeUsage(known: Usage | undefined, report: Record<string, unknown>): Usage | undefined {
  const prompt = [report.prompt_tokens_details, report.input_tokens_details].find(isObject) ?? {};
  const completion = [report.completion_tokens_details, report.output_tokens_details].find(isObject) ?? {};
  const input = tokenCount(report.prompt_tokens ?? report.input_tokens);
  // Gemini and xAI count reasoning in the total, but not in `completion_tokens`.
  const beyondInput = input ? (tokenCount(report.total_tokens) ?? 0) - input : undefined;

  const inputTokens = highest(known?.inputTokens, input);
  const outputTokens = highest(known?.outputTokens, report.completion_tokens, report.output_tokens, beyondInput);
  if (inputTokens + outputTokens === 0) return undefined;
  const cachedInputTokens = highest(
    known?.cachedInputTokens,
    prompt.cached_tokens,
    report.prompt_cache_hit_tokens,
    report.cached_tokens,
    report.num_cached_tokens,
  );
  const cacheWriteTokens = highest(known?.cacheWriteTokens, prompt.cache_write_tokens);
  const reasoningTokens = highest(known?.reasoningTokens, completion.reasoning_tokens, report.reasoning_tokens);
  const tools = [report.server_tool_use_details, report.server_tool_use].find(isObject) ?? {};
  const webSearches = highest(known?.webSearches, tools.web_search_requests);
  return {
    inputTokens,
    outputTokens,
    ...(cachedInputTokens > 0 && { cachedInputTokens }),
    ...(cacheWriteTokens > 0 && { cacheWriteTokens }),
    ...(reasoningTokens > 0 && { reasoningTokens }),
    ...(webSearches > 0 && { webSearches }),
  };
}

function highest(...counts: readonly unknown[]): number {
  return counts.reduce<number>((most, count) => Math.max(most, tokenCount(count) ?? 0), 0);
}
