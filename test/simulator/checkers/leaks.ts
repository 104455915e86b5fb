import type { Checker } from "./checker.js";

/** An idle loop has no timer and no listener on the caller's signal, a closed one does nothing, and no rejection goes unhandled. */
export function noLeaks(): Checker {
  return (fact, ledger) => {
    if (fact.type === "after_close") return `a closed loop is still at work (${fact.what})`;
    if (fact.type === "unhandled") return `an error was not handled: ${fact.message}`;
    // The background calls of a paused run have their deadlines.
    if (fact.type !== "rest" || (ledger.running.size > 0 ? 0 : fact.timers) + fact.listeners === 0) return undefined;
    return `the idle loop has ${fact.timers} timers and ${fact.listeners} listeners on the caller's signal`;
  };
}
