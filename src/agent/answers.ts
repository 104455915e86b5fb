// What the host may say about a call that waits, and whether that fits the pause.

import { LoopError } from "../core/errors.js";
import type { Waiting } from "../core/run.js";
import * as s from "../core/shape.js";
import type { State } from "../machine/state.js";
import { waitingIn } from "../machine/steps.js";

/** `false` and `{ deny }` refuse the call, and the model is told the reason. */
export type Approval = boolean | { readonly deny: string };

/** The result of a call to a tool with no `execute`. `output` is what `execute` would have returned. */
export type HostResult = { readonly output: unknown } | { readonly error: string };

/** Return nothing to leave the call unanswered, so that the run pauses. If it throws, the run fails. */
export type ApprovalHandler<Context = unknown> = (
  call: Waiting & { readonly context: Context; readonly signal: AbortSignal },
) => Approval | undefined | PromiseLike<Approval | undefined>;

/** What the host says about the calls of a paused run. */
export interface Answers {
  /** By call id. A call that is left out goes on waiting. */
  readonly approvals?: Readonly<Record<string, Approval>> | undefined;
  readonly results?: Readonly<Record<string, HostResult>> | undefined;
}

const denial = s.options({ deny: s.string });
export const approvalShape: s.Shape = (value) =>
  typeof value === "object"
    ? denial(value)
    : s.is("true, false or { deny }", (given) => typeof given === "boolean")(value);
const hostResultShape = s.all(
  s.options({}, { output: s.anything, error: s.string }),
  s.is("either { output } or { error }", (value) => Object.keys(value as object).length === 1),
);
export const answerFields = { approvals: s.record(approvalShape), results: s.record(hostResultShape) };

/** An answer that comes twice is harmless. One that fits no pause is refused, before any is taken. */
export function checkAnswers({ run, usedIds }: Readonly<State>, { approvals = {}, results = {} }: Answers): void {
  const waiting = run?.batch ? waitingIn(run.batch) : [];
  for (const [kind, answers] of [
    ["approval", approvals],
    ["result", results],
  ] as const) {
    for (const callId of Object.keys(answers)) {
      const outerId = callId.split("/", 1)[0] as string;
      const slot = run?.batch?.slots.find((candidate) => candidate.callId === outerId);
      // Only the sub-agent knows which of its calls have been answered before.
      const answered = slot
        ? slot.result || (outerId === callId ? kind === "approval" && slot.approved : slot.records)
        : usedIds.has(outerId);
      if (kind === "approval" && approvals[callId] !== true && slot?.approved && !slot.result && outerId === callId) {
        throw new LoopError("invalid_input", `The call "${callId}" is approved already. To stop it, cancel the run.`);
      }
      const awaited = waiting.find((call) => call.callId === callId);
      // An approval may come again after its call has gone on to wait for a result, but not the other way round.
      if (awaited?.kind === kind || (answered && awaited?.kind !== "approval")) continue;
      throw new LoopError(
        "invalid_input",
        `No call "${callId}" is waiting for ${kind === "approval" ? "an approval" : "a result"}. See the paused run's \`waiting\`.`,
      );
    }
  }
}
