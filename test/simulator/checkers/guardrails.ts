import type { Message } from "steadyloop";
import { TABOO } from "../facts.js";
import type { Checker } from "./checker.js";

/** What a hook refused reaches no store, event, request, tool or result, and a blocked request reaches no model. */
export function guardrails(): Checker {
  const clean = new Set<Message>();
  let isGuarded = false;
  let isPassed = false;
  const leaks = (what: unknown): boolean => JSON.stringify(what).includes(TABOO);
  return (fact) => {
    if (fact.type === "boot") [isGuarded, isPassed] = [fact.guarded, false];
    if (!isGuarded) return undefined;
    switch (fact.type) {
      case "request_hook":
        isPassed = fact.decision !== "block";
        return undefined;
      case "request": {
        if (!fact.forSummary && !isPassed) return "a request goes out that beforeModel has not passed";
        isPassed &&= fact.forSummary;
        const leak = fact.messages.find((message) => clean.size < clean.add(message).size && leaks(message));
        return leak && `refused text is sent in ${leak.id}`;
      }
      case "durable":
      case "event":
      case "execute":
      case "resolved":
      case "rejected":
        return leaks(fact) ? `refused text got out (${fact.type})` : undefined;
      default:
        return undefined;
    }
  };
}
