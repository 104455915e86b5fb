import type { Fact } from "../facts.js";
import { activeAgent } from "./agents.js";
import { approvals } from "./approvals.js";
import { backgroundCalls } from "./background.js";
import { delivery } from "./delivery.js";
import { effectsKnown } from "./effects-known.js";
import { soundEndings } from "./endings.js";
import { guardrails } from "./guardrails.js";
import { noLeaks } from "./leaks.js";
import { Ledger } from "./ledger.js";
import { nothingLost } from "./nothing-lost.js";
import { pairedEvents } from "./paired-events.js";
import { noRepeats } from "./repeats.js";
import { faithfulReplay } from "./replay.js";
import { validRequests } from "./requests.js";
import { subAgents } from "./sub-agents.js";
import { writeAhead } from "./write-ahead.js";

const CHECKERS = {
  requests: validRequests,
  repeats: noRepeats,
  "write-ahead": writeAhead,
  approvals,
  guardrails,
  agents: activeAgent,
  "nothing-lost": nothingLost,
  "effects-known": effectsKnown,
  delivery,
  background: backgroundCalls,
  "sub-agents": subAgents,
  "paired-events": pairedEvents,
  leaks: noLeaks,
  replay: faithfulReplay,
  endings: soundEndings,
};

export interface Violation {
  readonly checker: string;
  /** Of the fact that broke the rule. */
  readonly index: number;
  readonly problem: string;
}

/** The first broken rule in a seed's facts. */
export function check(facts: readonly Fact[]): Violation | undefined {
  const ledger = new Ledger();
  const checkers = Object.entries(CHECKERS).map(([checker, make]) => ({ checker, see: make() }));
  for (const [index, fact] of facts.entries()) {
    ledger.add(fact);
    for (const { checker, see } of checkers) {
      const problem = see(fact, ledger);
      if (problem) return { checker, index, problem };
    }
  }
  if (facts.some((fact) => fact.type === "done")) return undefined;
  return { checker: "endings", index: facts.length - 1, problem: "a run never settled, or the session is stuck" };
}
