import { isObject } from "../../core/json.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import { tokenCount } from "../http/wire-json.js";

/** Adds up a reply's usage. Reports may come early, late, in part or often, and each is a running total. */
export class UsageTally {
  #uncached = 0;
  #read = 0;
  #written = 0;
  #output = 0;
  #reasoning = 0;
  #extras: Extras = {};
  #summaries: Usage = NO_USAGE;
  readonly #cachesLong: boolean;

  constructor(cachesLong: boolean) {
    this.#cachesLong = cachesLong;
  }

  add(report: unknown): void {
    if (!isObject(report)) return;
    const uncached = tokenCount(report.input_tokens);
    const read = tokenCount(report.cache_read_input_tokens) ?? 0;
    const written = tokenCount(report.cache_creation_input_tokens) ?? 0;
    // A gateway may open with the whole prompt as uncached, and split it only at the end. A zero alone is a filler.
    const isSplitAnew = read > this.#read || written > this.#written;
    if (uncached !== undefined && (uncached > 0 || isSplitAnew)) this.#uncached = uncached;
    this.#read = Math.max(this.#read, read);
    this.#written = Math.max(this.#written, written);
    this.#output = Math.max(this.#output, tokenCount(report.output_tokens) ?? 0);
    const details = isObject(report.output_tokens_details) ? report.output_tokens_details : {};
    this.#reasoning = Math.max(this.#reasoning, tokenCount(details.thinking_tokens) ?? 0);
    this.#extras = { ...this.#extras, ...extrasIn(report) };
    if (Array.isArray(report.iterations)) this.#summaries = this.#summariesIn(report.iterations);
  }

  get total(): Usage | undefined {
    // The API's `input_tokens` leaves out what was read from the cache or written to it.
    const inputTokens = this.#uncached + this.#read + this.#written;
    if (inputTokens + this.#output === 0) return undefined;
    const { longCacheWriteTokens: long, webSearches } = this.#extras;
    // A gateway may not split the writes by lifetime.
    const longWritten = Math.min(long ?? (this.#cachesLong ? Infinity : 0), this.#written);
    return addUsage(this.#summaries, {
      inputTokens,
      outputTokens: this.#output,
      ...(this.#read > 0 && { cachedInputTokens: this.#read }),
      ...(this.#written > 0 && { cacheWriteTokens: this.#written }),
      ...(longWritten > 0 && { longCacheWriteTokens: longWritten }),
      ...(this.#reasoning > 0 && { reasoningTokens: this.#reasoning }),
      ...(webSearches && { webSearches }),
    });
  }

  /** What the server spent on summarising the conversation is billed, and is not in the report's own counts. */
  #summariesIn(iterations: readonly unknown[]): Usage {
    return iterations.reduce<Usage>((sum, iteration) => {
      if (!isObject(iteration) || iteration.type !== "compaction") return sum;
      const tally = new UsageTally(this.#cachesLong);
      tally.add(iteration);
      return addUsage(sum, tally.total ?? NO_USAGE);
    }, NO_USAGE);
  }
}

type Extras = Pick<Usage, "longCacheWriteTokens" | "webSearches">;

/** The counts in a report that have a price of their own. The AI SDK bridge finds them in its raw usage. */
export function extrasIn({ cache_creation: writes, server_tool_use: tools }: Record<string, unknown>): Extras {
  const long = isObject(writes) ? tokenCount(writes.ephemeral_1h_input_tokens) : undefined;
  const short = isObject(writes) ? tokenCount(writes.ephemeral_5m_input_tokens) : undefined;
  const webSearches = isObject(tools) ? tokenCount(tools.web_search_requests) : undefined;
  return { ...((long || short) && { longCacheWriteTokens: long ?? 0 }), ...(webSearches && { webSearches }) };
}
