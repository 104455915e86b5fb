// Whether the answers that come with `resume` fit the pause. A sub-agent's calls follow the same rules as any other.
import { type Answers, editIn } from "../agent/answers.js";
import { LoopError } from "../core/errors.js";
import type { JsonValue } from "../core/json.js";
import type { Waiting } from "../core/run.js";
import type { AgentAnswers } from "../machine/feeds.js";
import { slotOf } from "../machine/jobs.js";
import type { State } from "../machine/state.js";
import { mark } from "../machine/used-ids.js";
import { CHILD, replayInner } from "../session/inner.js";

/** Where a call stands. It waits for one of the two answers, or is `approved` and has no result yet. */
type Standing = Waiting["kind"] | Approved | "done" | "cancelled" | "unasked";
/** With the host's own arguments as JSON, if it gave any. */
type Approved = `approved${string}`;

function approvedWith(edit: JsonValue | undefined): Approved {
  return `approved${JSON.stringify(edit) ?? ""}`;
}

/** An answer that comes twice is harmless. One that fits no pause is refused, before any is taken. `ahead` are those on their way. */
export function checkAnswers(state: Readonly<State>, { approvals = {}, results = {} }: Answers, ahead?: Answers): void {
  for (const [callId, approval] of Object.entries(approvals)) {
    const standing = standingOf(state, callId.split("/"), [[ahead as AgentAnswers | undefined, callId]]);
    refuseUnless(standing !== "unasked", callId, standing, "an approval");
    if (standing.startsWith("approved") && !(approves(approval) && standing === approvedWith(editIn(approval)))) {
      throw new LoopError("invalid_input", `The call "${callId}" is approved already. To stop it, cancel the run.`);
    }
  }
  for (const callId of Object.keys(results)) {
    const standing = standingOf(state, callId.split("/"), [], "result");
    refuseUnless(standing === "result" || standing === "done", callId, standing, "a result");
  }
}

/** A loop tells this by giving the cancelled run's ending again. */
export function refuseCancelled({ run }: Readonly<State>, { approvals, results }: Answers): void {
  for (const callId of Object.keys({ ...approvals, ...results }))
    if (run?.cancelledCalls.includes(callId.split("/")[0] as string)) refuseUnless(false, callId, "cancelled", "");
}

/** Whether this call, perhaps of a sub-agent, still lacks this kind of answer. */
export function awaits(state: Readonly<State>, callId: string, kind: Waiting["kind"]): boolean {
  return standingOf(state, callId.split("/"), [], kind) === kind;
}

function approves(approval: unknown): boolean {
  return approval === true || editIn(approval) !== undefined;
}

function refuseUnless(fits: boolean, callId: string, standing: Standing, answer: string): void {
  if (standing === "cancelled") {
    throw new LoopError(
      "invalid_input",
      `The call "${callId}" was cancelled when its run ended, so it takes no answer. Ask for it again in a new run.`,
    );
  }
  if (!fits)
    throw new LoopError(
      "invalid_input",
      `No call "${callId}" is waiting for ${answer}. See the paused run's \`waiting\`.`,
    );
}

/** `untaken` are the answers that each loop above holds for this one, with the path that they know the call by. */
function standingOf(
  state: Readonly<State>,
  [callId = "", ...inner]: readonly string[],
  untaken: readonly (readonly [AgentAnswers | undefined, string])[],
  asked: Waiting["kind"] = "approval",
): Standing {
  const { usedIds, sessionId } = state;
  const slot = slotOf(state, callId);
  if (!slot || slot.result) {
    if (usedIds.has(mark("cancelled", callId))) return "cancelled";
    return usedIds.has(callId) ? "done" : "unasked";
  }
  if (inner.length > 0) {
    if (!slot.records) return "unasked";
    const child = inner[0]?.startsWith(CHILD) ? inner[0] : "";
    const replay = replayInner(sessionId, callId, child, slot.records);
    return standingOf(replay.state, inner.slice(child ? 1 : 0), [...untaken, [slot.answers, inner.join("/")]], asked);
  }
  const given = (kind: keyof AgentAnswers): unknown =>
    untaken
      .map(([answers, path]) => (answers && Object.hasOwn(answers[kind], path) ? answers[kind][path] : undefined))
      .find((answer) => answer !== undefined);
  if (slot.waitingFor === "approval" && given("approvals") !== undefined)
    return approves(given("approvals")) ? approvedWith(editIn(given("approvals"))) : "done";
  if (slot.waitingFor === "approval") return "approval";
  if (slot.waitingFor === "result" && asked === "result") return given("results") === undefined ? "result" : "done";
  return slot.approved ? approvedWith(slot.edited ? slot.input : undefined) : "unasked";
}
