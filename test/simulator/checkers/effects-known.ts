import type { Message } from "steadyloop";
import { INNER } from "../facts.js";
import type { Checker } from "./checker.js";
import { discards, notesIn, resultsIn, rewrites, textIn } from "./conversation.js";

const denies = (text: string): boolean =>
  /not started|did not run|no effects/.test(text) && !text.includes("effects unknown");

/** The model learns of every side effect: by a result that does not deny it, or by the note that a discard leaves. */
export function effectsKnown(): Checker {
  const effects = new Map<string, { name: string; rewritten?: boolean; discarded?: boolean }>();
  const ran = new Set<string>();

  function compare(messages: readonly Message[]): string | undefined {
    const results = resultsIn(messages);
    for (const { callId, text } of notesIn(messages))
      if (ran.has(callId) && denies(text)) return `${callId} ran in the background, and the model is told: ${text}`;
    for (const [callId, { name, rewritten, discarded }] of effects) {
      const result = results.get(callId);
      if (result) {
        const text = textIn(result.content);
        if (denies(text)) return `${name} ran for ${callId}, and the model is told: ${text}`;
        effects.set(callId, { name });
        continue;
      }
      const isNoted = ({ metadata, parts }: Message): boolean =>
        metadata?.source === "note" && textIn(parts).includes(name);
      if (!rewritten && !(discarded && messages.some(isNoted)))
        return `${name} ran for ${callId}, and the model is told nothing`;
      effects.delete(callId);
    }
    return undefined;
  }

  function add({ callId, name }: { callId: string; name: string }, inBackground: boolean): void {
    // A compaction may have taken a background call before it runs.
    if (inBackground) ran.add(callId);
    else effects.set(callId, { name });
  }

  return (fact, ledger) => {
    // A sub-agent's effects are those of the call that runs it.
    if (fact.type === "execute" && fact.effect !== "none" && !fact.callId.startsWith(INNER))
      add(fact, ledger.running.has(fact.callId));
    // A host may do the work from the moment that it is asked for a result.
    if (fact.type === "resolved" && fact.run.status === "paused") {
      for (const call of fact.run.waiting) if (call.kind === "result") add(call, ledger.running.has(call.callId));
    }
    const what = fact.type === "durable" ? fact.feed : fact.type === "event" ? fact.event : undefined;
    if (fact.type === "rewind" || (what && rewrites(what)))
      for (const effect of effects.values()) effect.rewritten = true;
    if (what && discards(what)) for (const effect of effects.values()) effect.discarded = true;
    if (ledger.broken) return undefined;
    if (fact.type === "request" && !fact.forSummary) return compare(fact.messages);
    return fact.type === "rest" && fact.conversation ? compare(fact.conversation) : undefined;
  };
}
