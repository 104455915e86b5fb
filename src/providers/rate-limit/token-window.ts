import { ContextManager } from "../../context/context-manager.js";
import { Meter } from "../../context/meter.js";
import type { Message } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import { messagesOf } from "../../core/transcript.js";

/** A minute, and a second for the way to the server. */
const WINDOW_MS = 61_000;
const FIRST_GUESS_TOKENS = 1_000;
const SINK_RATE = 0.1;

export interface RequestSize {
  readonly promptTokens: number;
  readonly maxOutputTokens: number;
}

/** The tokens of the last minute's requests: estimated when one leaves, and corrected when its usage is known. */
export class TokenWindow {
  readonly #limit: number;
  /** Oldest first. */
  readonly #entries = new Set<{ readonly expiresAt: number; tokens: number }>();
  readonly #counter = new ContextManager();
  /** One for each conversation, so that only its new messages are counted. */
  readonly #meters = new WeakMap<readonly Message[], Meter>();
  #total = 0;
  /** What requests have lately used beyond the estimate of their prompts. */
  #beyondTokens = FIRST_GUESS_TOKENS;

  constructor(tokensPerMinute: number) {
    this.#limit = tokensPerMinute;
  }

  sizeOf(request: ModelRequest): RequestSize {
    const { log, transients } = messagesOf(request);
    const meter = this.#meters.get(log) ?? new Meter(this.#counter);
    this.#meters.set(log, meter);
    const { system, tools, outputSchema, settings } = request;
    const promptTokens = meter.follow(log, { system, tools, outputSchema }, undefined).figure + meter.rawOf(transients);
    return { promptTokens, maxOutputTokens: settings.maxOutputTokens ?? 0 };
  }

  /** The time to ask again, or nothing if there is room. A request above the whole limit gets a minute to itself. */
  fullUntil(now: number, size: RequestSize): number | undefined {
    for (const entry of this.#entries) {
      if (entry.expiresAt > now) {
        const fits = this.#total === 0 || this.#total + this.#estimateOf(size) <= this.#limit;
        return fits ? undefined : entry.expiresAt;
      }
      this.#entries.delete(entry);
      this.#total -= entry.tokens;
    }
    return undefined;
  }

  /** Returns the function that replaces the estimate by what was used. */
  sent(now: number, size: RequestSize): (usedTokens: number) => void {
    const entry = { expiresAt: now + WINDOW_MS, tokens: this.#estimateOf(size) };
    this.#entries.add(entry);
    this.#total += entry.tokens;
    return (usedTokens) => {
      const tokens = Math.ceil(usedTokens);
      if (this.#entries.has(entry)) this.#total += tokens - entry.tokens;
      entry.tokens = tokens;
      if (tokens === 0) return;
      // The shortest replies come back first, so the guess rises at once and sinks slowly.
      const beyond = tokens - size.promptTokens;
      this.#beyondTokens = Math.max(beyond, this.#beyondTokens + (beyond - this.#beyondTokens) * SINK_RATE);
    };
  }

  #estimateOf({ promptTokens, maxOutputTokens }: RequestSize): number {
    return Math.ceil(promptTokens + Math.max(maxOutputTokens, this.#beyondTokens));
  }
}
