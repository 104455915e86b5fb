import { isDeepStrictEqual } from "node:util";
import type { LoopEvent } from "steadyloop";
import { withoutPath } from "../facts.js";
import type { Checker } from "./checker.js";
import type { Ledger } from "./ledger.js";

/** With a store, a feed is durable before anything that depends on it. */
export function writeAhead(): Checker {
  return (fact, ledger) => {
    if (!ledger.stored) return undefined;
    if (fact.type === "event") return announcedEarly(fact.event, ledger);
    if (fact.type === "asked" && !ledger.held.has(fact.callId)) return `onApproval comes before the pause is durable`;
    if (fact.type === "rejected" && fact.action === "resume" && fact.code === "cancelled" && ledger.runIsOpen)
      return "resume reports an ending that is not durable";
    if (fact.type === "execute" && fact.effect !== "none") {
      if (!ledger.started.has(fact.callId)) return `${fact.name} runs for ${fact.callId} without a durable start`;
      if (!isDeepStrictEqual(ledger.inputs.get(fact.callId), fact.input))
        return `${fact.callId} runs with other input than the journal has`;
    }
    if (fact.type !== "request" || fact.forSummary) return undefined;
    if (ledger.broken) return "a request goes out after a failed write";
    // The machine derives results messages and notes from other feeds.
    const early = fact.messages.find(
      ({ id, role, metadata }) =>
        role !== "tool" &&
        metadata?.source !== "transient" &&
        (metadata?.source !== "note" || (metadata.backgroundCall && !id.includes("_note"))) &&
        !ledger.messageIds.has(id),
    );
    return early && `${early.id} is sent before it is durable`;
  };
}

function announcedEarly(event: LoopEvent, ledger: Ledger): string | undefined {
  return isBacked(event, ledger) ? undefined : `${event.type} is announced before it is durable`;
}

function isBacked(event: LoopEvent, ledger: Ledger): boolean {
  switch (event.type) {
    case "response":
      return ledger.messageIds.has(event.message.id);
    case "tool_end":
      return ledger.broken || event.paused || ledger.settled.has(event.callId);
    case "background_end":
      return ledger.settled.has(event.callId) && !ledger.running.has(event.callId);
    case "approval_required":
      return ledger.held.has(event.callId);
    case "run_end":
      // An input that is blocked beside an open run is in no record.
      if (event.runId !== ledger.runId && event.error?.message.startsWith("A hook blocked the input")) return true;
      if (ledger.broken) return event.error?.code === "store" || event.error?.code === "session_locked";
      return event.waiting
        ? event.waiting.every(({ callId }) => ledger.held.has(withoutPath(callId)))
        : !ledger.runIsOpen;
    default:
      return true;
  }
}
