import type { Feed, LoopEvent, Message } from "steadyloop";
import type { Checker } from "./checker.js";
import { discards, prunes, resultsIn, rewrites, textIn } from "./conversation.js";

interface Owed {
  /** A compaction, prune, rewind or discard may have taken it since it was last seen. */
  excused: boolean;
}

/** A reply or result that was durable or announced is in every later request, until something may remove it. */
export function nothingLost(): Checker {
  const replies = new Map<string, Owed & { unanswered: boolean }>();
  const results = new Map<string, Owed & { text: string }>();
  const excuseAll = (): void => {
    for (const owed of [...replies.values(), ...results.values()]) owed.excused = true;
  };
  // A run that ends before any call of its last reply has begun drops that reply.
  const excuseUnanswered = (): void => {
    for (const reply of replies.values()) reply.excused ||= reply.unanswered;
  };
  const addReply = ({ id, parts }: Message): unknown =>
    replies.set(id, { excused: false, unanswered: parts.some((part) => part.type === "tool_call") });

  function note(what: Feed | LoopEvent): void {
    if (what.type === "reply" || what.type === "response") addReply(what.message);
    if (what.type === "tool_settled") results.set(what.callId, { excused: false, text: textIn(what.result.content) });
    if (what.type === "tool_end" && !what.paused)
      results.set(what.callId, { excused: false, text: textIn(what.content) });
    if (what.type === "input" || (what.type === "run_start" && !what.resumed)) excuseUnanswered();
    if (rewrites(what) || prunes(what) || discards(what)) excuseAll();
  }

  function compare(messages: readonly Message[]): string | undefined {
    const ids = new Set(messages.map((message) => message.id));
    for (const [id, owed] of replies) {
      if (ids.has(id)) Object.assign(owed, { excused: false, unanswered: false });
      else if (owed.excused) replies.delete(id);
      else return `the reply ${id} is lost`;
    }
    const shown = resultsIn(messages);
    for (const [callId, owed] of results) {
      const result = shown.get(callId);
      const text = result && textIn(result.content);
      if (text !== owed.text && !owed.excused) return `the result of ${callId} is lost. In its place: ${text}`;
      if (text === undefined) results.delete(callId);
      else Object.assign(owed, { excused: false, text });
    }
    return undefined;
  }

  return (fact, ledger) => {
    if (fact.type === "durable") note(fact.feed);
    if (fact.type === "rewind") excuseAll();
    if (ledger.broken) return undefined;
    if (fact.type === "event") note(fact.event);
    if (fact.type === "request" && !fact.forSummary) return compare(fact.messages);
    if (fact.type !== "rest" || !fact.conversation) return undefined;
    excuseUnanswered();
    return compare(fact.conversation);
  };
}
