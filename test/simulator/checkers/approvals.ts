import { isDeepStrictEqual } from "node:util";
import type { Fact } from "../facts.js";
import type { Checker } from "./checker.js";
import { textIn } from "./conversation.js";

type Of<Type> = Extract<Fact, { type: Type }>;

/** Only approved input runs, and the model is told of an edit. Nothing denied or blocked runs, and nobody is asked twice. */
export function approvals(): Checker {
  const verdicts = new Map<string, Of<"verdict">>();
  const hooks: Of<"hook">[] = [];
  const ran = new Set<string>();
  const asked = new Set<string>();
  const misedited = new Set<string>();
  return (fact, ledger) => {
    if (fact.type === "verdict") verdicts.set(fact.callId, fact);
    if (fact.type === "bad_edit") misedited.add(fact.callId);
    // The next process has hooks of its own, and asks them about whatever is not on record.
    if (fact.type === "boot") hooks.length = 0;
    if (fact.type === "hook") hooks.push(fact);
    if (fact.type === "asked" && (ledger.approved.has(fact.callId) || ledger.settled.has(fact.callId)))
      return `${fact.callId} is asked about again after a durable answer`;
    if (fact.type === "event" && fact.event.type === "approval_required") {
      const { callId } = fact.event;
      if (asked.size === asked.add(callId).size && !misedited.has(callId))
        return `the approval of ${callId} is required twice`;
    }
    if (
      fact.type === "event" &&
      fact.event.type === "tool_end" &&
      (ran.has(fact.event.callId) || fact.event.background) &&
      !fact.event.paused &&
      !ledger.broken
    ) {
      const { callId, content } = fact.event;
      const verdict = verdicts.get(callId);
      if (verdict?.edited && !textIn(content).includes(JSON.stringify(verdict.input)))
        return `the model is not told of the edit of ${callId}`;
    }
    if (fact.type !== "execute") return undefined;
    const { callId, input } = fact;
    const isFirst = ran.size < ran.add(callId).size;
    const verdict = verdicts.get(callId);
    if (verdict?.approved === false) return `${callId} runs, and was denied`;
    const hook = hooks.findLast((seen) => seen.callId === callId && isDeepStrictEqual(seen.input, input));
    if (hook?.decision === "block" && isFirst) return `${callId} runs, and a hook blocked it`;
    // A retry may correct the input of an approved call, if it was no edit and the new input needs no approval.
    const needsOne =
      verdict?.edited || fact.needsApproval || hook?.decision === "ask" || (isFirst && asked.has(callId));
    return needsOne && !isDeepStrictEqual(verdict?.input, input)
      ? `${callId} runs with ${JSON.stringify(input)}, and what was approved is ${JSON.stringify(verdict?.input)}`
      : undefined;
  };
}
