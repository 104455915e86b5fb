// In a reply, the result of a call that the provider ran stands apart from the call: after other calls, or at the start
// of a later reply. A `provider_tool` part holds both. The AI SDK bridge has the same need, and shares this file.

import type { Message, Part, ProviderToolPart } from "../../core/messages.js";
import type { ReplyPart } from "../../core/model.js";
import { filled } from "../http/wire-json.js";

/** Collects the parts of one reply. */
export class PartList {
  readonly parts: ReplyPart[] = [];
  readonly #history: readonly Pick<Message, "parts">[];
  readonly #cited = new Set<string>();
  #results = 0;

  constructor(history: readonly Pick<Message, "parts">[]) {
    this.#history = history;
  }

  /** A reply cites the same page for many sentences, and gets one part for it. */
  addSource(address: unknown, name: unknown): void {
    const [url, title] = [filled(address), filled(name)];
    const key = url ?? title;
    if (key === undefined || this.#cited.has(key)) return;
    this.#cited.add(key);
    this.parts.push({ type: "source", ...(url && { url }), ...(title && { title }) });
  }

  /**
   * Replaces the call's part with what `answered` makes of it. A call of an earlier reply gets a new part here, and a
   * result with no call is left out. `at` is for `withResults`.
   */
  addResult(callId: unknown, answered: (call: ProviderToolPart, at: number) => ProviderToolPart): void {
    const isCall = (part: Part | ReplyPart): part is ProviderToolPart =>
      part.type === "provider_tool" && part.callId === callId;
    if (!this.parts.some(isCall)) {
      const earlier = this.#history.findLast(({ parts }) => parts.some(isCall))?.parts.find(isCall);
      if (!earlier) return;
      this.parts.push({ type: "provider_tool", callId: earlier.callId, name: earlier.name, input: earlier.input });
    }
    const index = this.parts.findLastIndex(isCall);
    const call = this.parts[index] as ProviderToolPart;
    if (call.result === undefined) this.parts[index] = answered(call, this.parts.length + this.#results++);
  }
}

/** What one part becomes in a request: its own block, and the block of its result with the place that this had. */
export interface Replayed<Block> {
  readonly block?: Block | undefined;
  readonly result?: Block | undefined;
  readonly resultAt?: number | undefined;
}

/** The blocks of a reply in the order in which they came. It takes one item for each part, also for those left out. */
export function withResults<Block>(items: readonly Replayed<Block>[]): Block[] {
  const ordered = [...items];
  const answered = items.filter(({ result }) => result).sort((a, b) => (a.resultAt ?? 0) - (b.resultAt ?? 0));
  for (const item of answered) {
    ordered.splice(Math.max(item.resultAt ?? 0, ordered.indexOf(item) + 1), 0, { block: item.result });
  }
  return ordered.flatMap(({ block }) => (block ? [block] : []));
}
