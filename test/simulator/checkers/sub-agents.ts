import type { Checker } from "./checker.js";

/** Each of a call's sub-agents goes on with its own conversation, in whatever order they start. */
export function subAgents(): Checker {
  return (fact) =>
    fact.type === "sub_agent" && fact.answer !== fact.task
      ? `a sub-agent of ${fact.callId} was given "${fact.task}", and did "${fact.answer}"`
      : undefined;
}
