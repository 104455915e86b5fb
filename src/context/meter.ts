import type { Message } from "../core/messages.js";
import type { ModelRequest } from "../core/model.js";
import type { ContextManager } from "./context-manager.js";

type Overhead = Pick<ModelRequest, "system" | "tools" | "outputSchema">;

const MIN_SCALE = 0.25;
const MAX_SCALE = 4;
/** Up to this much of the first report's surplus is taken for the chat template's own text, and not scaled. */
const MAX_TEMPLATE_TOKENS = 300;
/** Pulls the scale towards 1 while the sample is as small as this. */
const PRIOR_TOKENS = 100;
const TOOL_TOKENS = 10;

/**
 * The size of one loop's next request, kept as running totals. "Raw" counts are the counter's own. The figure is in
 * the provider's tokens, as far as its reports have revealed them.
 */
export class Meter {
  readonly #manager: ContextManager;
  #log: readonly Message[] = [];
  #counted = 0;
  #rawConversation = 0;
  #overhead: Overhead = { tools: [] };
  #rawOverhead: { readonly system: number; readonly tools: number } | undefined;
  #scale = 1;
  #templateTokens: number | undefined;
  /** A size that the provider reported, and the raw count of that same conversation. */
  #anchor: { readonly tokens: number; readonly raw: number } | undefined;

  constructor(manager: ContextManager) {
    this.#manager = manager;
  }

  /** Counts what is new since the last call. A new log or overhead drops the anchor. */
  follow(log: readonly Message[], overhead: Overhead): void {
    if (log !== this.#log) {
      this.#log = log;
      this.#counted = 0;
      this.#rawConversation = 0;
      this.dropAnchor();
    }
    for (; this.#counted < log.length; this.#counted++) {
      this.#rawConversation += this.#manager.count(log[this.#counted] as Message);
    }
    const { system, tools, outputSchema } = this.#overhead;
    if (overhead.system === system && overhead.tools === tools && overhead.outputSchema === outputSchema) return;
    this.#overhead = overhead;
    this.#rawOverhead = undefined;
    this.dropAnchor();
  }

  get rawOverhead(): { readonly system: number; readonly tools: number } {
    const { system, tools, outputSchema } = this.#overhead;
    const countJson = (value: unknown): number => TOOL_TOKENS + this.#manager.count(JSON.stringify(value));
    this.#rawOverhead ??= {
      system: system ? this.#manager.count(system) : 0,
      tools: tools.reduce((sum, tool) => sum + countJson(tool), outputSchema ? countJson(outputSchema) : 0),
    };
    return this.#rawOverhead;
  }

  get rawConversation(): number {
    return this.#rawConversation;
  }

  /** The system prompt, the tools and the template. */
  get overheadTokens(): number {
    return (this.#templateTokens ?? 0) + this.scaled(this.rawOverhead.system + this.rawOverhead.tools);
  }

  /** The next request, without its transients. */
  get figure(): number {
    if (this.#anchor) return this.#anchor.tokens + this.scaled(this.#rawConversation - this.#anchor.raw);
    return this.overheadTokens + this.scaled(this.#rawConversation);
  }

  scaled(raw: number): number {
    return Math.ceil(raw * this.#scale);
  }

  unscaled(tokens: number): number {
    return Math.max(0, Math.floor(tokens / this.#scale));
  }

  rawOf(messages: readonly Message[]): number {
    return messages.reduce((sum, message) => sum + this.#manager.count(message), 0);
  }

  /** Learns from the provider's count of the conversation that was last followed, sent with these transients. */
  report(inputTokens: number, transients: readonly Message[]): void {
    if (!(inputTokens > 0)) return;
    const rawTransients = this.rawOf(transients);
    const raw = this.rawOverhead.system + this.rawOverhead.tools + this.#rawConversation + rawTransients;
    this.#templateTokens ??= Math.max(0, Math.min(MAX_TEMPLATE_TOKENS, Math.round(inputTokens - raw)));
    const scale = (inputTokens - this.#templateTokens + PRIOR_TOKENS) / (raw + PRIOR_TOKENS);
    this.#scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, scale));
    this.#anchor = { tokens: Math.max(0, inputTokens - this.scaled(rawTransients)), raw: this.#rawConversation };
  }

  dropAnchor(): void {
    this.#anchor = undefined;
  }

  /** Another model has another tokenizer. */
  resetCalibration(): void {
    this.#scale = 1;
    this.#templateTokens = undefined;
    this.dropAnchor();
  }
}
