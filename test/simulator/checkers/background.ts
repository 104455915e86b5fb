import type { Message } from "steadyloop";
import type { Checker } from "./checker.js";
import { discards, notesIn, resultsIn, rewrites, textIn } from "./conversation.js";

interface Ended {
  readonly text: string;
  /** A turn boundary has passed since. */
  isDue?: boolean;
  /** A compaction may have taken or cut its note. */
  excused?: boolean;
  /** A discard may have taken its result, or the call with its note. */
  isDiscarded?: boolean;
}

/** A background call ends once, before its run does, and the model gets one note with that result. */
export function backgroundCalls(): Checker {
  const ended = new Map<string, Ended>();
  const rewound = new Set<string>();
  /** The calls that each rewind removed, and how many of those rewinds the store has. */
  const rewinds: string[][] = [];
  let storedRewinds = 0;
  const announced = new Set<string>();
  /** In this flight. */
  const aborted = new Set<string>();
  let mayStopEarly = false;

  function compare(messages: readonly Message[]): string | undefined {
    const notes = notesIn(messages);
    if (notes.length + ended.size === 0) return undefined;
    const results = resultsIn(messages);
    const told = new Map<string, string>();
    for (const { callId, text } of notes) {
      if (told.has(callId)) return `the model gets two notes for ${callId}`;
      if (!ended.has(callId)) return `the model gets a note for ${callId}, which has not ended`;
      told.set(callId, text);
    }
    for (const [callId, call] of ended) {
      const text = told.get(callId);
      // A crash may have undone the rewind.
      if (results.has(callId)) rewound.delete(callId);
      if (rewound.has(callId) && text === undefined) continue;
      if (rewound.has(callId)) return `the model is told of ${callId}, which a rewind removed`;
      if (text?.endsWith(call.text)) Object.assign(call, { isDue: true, excused: false, isDiscarded: false });
      else if (call.isDiscarded && (text !== undefined || !results.has(callId))) continue;
      else if ((call.isDue || text !== undefined) && !call.excused)
        return `${callId} has ended, and the model is told ${text ?? "nothing"}`;
    }
    return undefined;
  }

  return (fact, ledger) => {
    switch (fact.type) {
      case "stop_when":
        mayStopEarly = true;
        return undefined;
      case "aborted":
        if (ledger.running.has(fact.callId)) aborted.add(fact.callId);
        return undefined;
      case "returned":
        return ended.has(fact.callId) ? `${fact.callId} has ended, and its signal never fired` : undefined;
      case "rewind":
        rewinds.push([...resultsIn(fact.removed).keys()]);
        for (const callId of rewinds.at(-1) ?? []) rewound.add(callId);
        return undefined;
      case "boot":
        // A crash has undone these, which a compaction can keep the next request from showing.
        for (const callId of ledger.stored ? rewinds.splice(storedRewinds).flat() : []) rewound.delete(callId);
        return undefined;
      case "request":
        return fact.forSummary ? undefined : compare(fact.messages);
      case "durable":
      case "event":
        break;
      default:
        return undefined;
    }
    // With a store, the journal tells what has happened.
    const what = fact.type === "durable" ? fact.feed : fact.event;
    if (fact.type === "durable" && what.type === "rewind") storedRewinds++;
    if (what.type === "background_end" && announced.size === announced.add(what.callId).size)
      return `${what.callId} ends twice`;
    if (what.type === "run_start") {
      aborted.clear();
      mayStopEarly &&= what.resumed;
    }
    // An input that is blocked beside an open run leaves that run as it is.
    if (what.type === "run_end" && !ledger.broken && !what.error?.message.startsWith("A hook blocked the input")) {
      const [open] = what.status === "paused" ? [] : ledger.running;
      if (open) return `the run ends, and ${open} has not`;
      const [cut] = what.status === "completed" && !mayStopEarly ? aborted : [];
      if (cut) return `the run completes, and did not wait for ${cut}`;
    }
    if (fact.type === "event" && ledger.stored) return undefined;
    if (what.type === "job" && what.feed.type === "tool_settled")
      ended.set(what.feed.callId, { text: textIn(what.feed.result.content) });
    if (what.type === "background_end") ended.set(what.callId, { text: textIn(what.content) });
    const isBoundary = ["input", "reply", "response"].includes(what.type);
    for (const call of ended.values()) {
      call.isDue ||= isBoundary;
      call.isDiscarded ||= discards(what);
      call.excused ||= rewrites(what) && what.type !== "rewind";
    }
    return undefined;
  };
}
