import { AGENTS, HURRY, type Role } from "../facts.js";
import type { Checker } from "./checker.js";
import { discards, resultsIn } from "./conversation.js";

const BUILT_IN = ["final_answer", "read_cut_output"];

/** Each request has the prompt and tools of the agent that the last handoff chose, and a hook's change for it alone. */
export function activeAgent(): Checker {
  let roles: Readonly<Record<string, Role>> = {};
  let isChanged = false;
  /** Unknown once messages are taken back, until a request shows it. The first agent is "". */
  let active: string | undefined = "";
  /** The conversation cannot tell the agent once it has been compacted, or an agent has gone missing. */
  let isTelling = true;
  return (fact, ledger) => {
    if (fact.type === "boot") [roles, isChanged] = [fact.roles, false];
    if (fact.type === "request_hook") isChanged = fact.decision === "change";
    const what = fact.type === "durable" ? fact.feed : fact.type === "event" && !ledger.stored ? fact.event : undefined;
    if (what?.type === "tool_settled" && what.handoff) active = what.handoff.to;
    if (what?.type === "handoff" && what.to) active = what.to;
    else if (what?.type === "handoff" || what?.type === "agent_missing") {
      // If the missing agent's open batch has handed off, that still holds.
      if ((active ?? what.from) === what.from) active = "";
      isTelling = false;
    }
    if (what?.type === "compacted" || (what?.type === "compact" && what.messages)) isTelling = false;
    if (fact.type === "rewind" || (what && discards(what))) active = undefined;
    if (fact.type !== "request" || fact.forSummary) return undefined;

    const sender = Object.keys(roles).find((name) => fact.system?.startsWith(roles[name]?.system ?? ""));
    const last = [...resultsIn(fact.messages).values()].findLast(
      ({ name, isError }) => AGENTS.includes(name) && !isError,
    );
    if (isTelling && sender !== (last?.name ?? "")) return `"${sender}" serves after a handoff to "${last?.name}"`;
    active ??= sender;
    const role = roles[active ?? "none"];
    const expected = [role?.system + (isChanged ? HURRY : ""), ...(role?.tools ?? [])];
    const sent = [fact.system, ...(fact.tools ?? []).filter((name) => !BUILT_IN.includes(name))].join();
    return sent === expected.filter((name) => !isChanged || name !== "read").join()
      ? undefined
      : `"${active}" is active, and the request has ${sent}`;
  };
}
