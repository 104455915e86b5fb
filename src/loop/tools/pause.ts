// How a call that waits for the host gets its answer: from `resume`, or from `onApproval`.

import { type Answers, type Approval, approvalShape, type HostResult } from "../../agent/answers.js";
import { Cancellation } from "../../core/cancellation.js";
import { type JsonObject, toJson } from "../../core/json.js";
import { deniedResult, interruptedResult } from "../../core/messages.js";
import type { Waiting } from "../../core/run.js";
import * as s from "../../core/shape.js";
import type { Hold } from "../../machine/feeds.js";
import type { Slot } from "../../machine/state.js";
import { innerId } from "../../machine/steps.js";
import { GRACE_MS, Invocation } from "../../tools/invoke.js";
import type { RunScope } from "../flight.js";
import { settle, siteOf } from "./dispatch.js";
import { admit, toolOf } from "./gate.js";

/** Takes the answers that came with `resume`. The host's work is done, so a cancel leaves a moment to record it. */
export async function takeAnswers(scope: RunScope): Promise<void> {
  const { approvals = {}, results = {} } = scope.answers;
  scope.answers = {};
  const patience = new Cancellation();
  let stopTimer: (() => void) | undefined;
  const release = scope.cancellation.onCancel((reason) => {
    stopTimer = scope.runtime.clock.schedule(() => patience.cancel(reason), GRACE_MS);
  });
  try {
    for (const slot of [...(scope.run.batch?.slots ?? [])]) {
      if (slot.waitingFor === "approval" && Object.hasOwn(approvals, slot.callId))
        await decide(scope, slot, approvals[slot.callId] as Approval);
      if (slot.waitingFor === "result" && Object.hasOwn(results, slot.callId))
        await supply(scope, slot, results[slot.callId] as HostResult, patience);
      if (slot.inner && !slot.result) passDown(scope, slot, { approvals, results });
    }
  } finally {
    release();
    stopTimer?.();
  }
}

/** A paused sub-agent runs again if there is an answer for it, or an `onApproval` that it can ask. */
function passDown({ machine, runtime }: RunScope, { callId, inner = [] }: Slot, given: Required<Answers>): void {
  const pick = (kind: Waiting["kind"], all: Readonly<Record<string, unknown>>): JsonObject => {
    const asked = inner.filter((call) => call.kind === kind && Object.hasOwn(all, innerId(callId, call.callId)));
    // JSON would drop an `output` of undefined, and leave an answer that says nothing.
    const said = (answer: unknown): unknown =>
      kind === "result" && !("error" in (answer as object))
        ? { output: (answer as { output: unknown }).output ?? "Done." }
        : answer;
    return Object.fromEntries(asked.map((call) => [call.callId, toJson(said(all[innerId(callId, call.callId)]))]));
  };
  const answers = { approvals: pick("approval", given.approvals), results: pick("result", given.results) };
  const hasNews = inner.length === 0 || Object.keys({ ...answers.approvals, ...answers.results }).length > 0;
  if (hasNews || runtime.onApproval) machine.apply({ type: "agent_answers", callId, answers });
}

/** Asks `onApproval`. If the run must pause after that, it finds all that the host can answer now. */
export async function answerPause(scope: RunScope): Promise<void> {
  while (scope.machine.state === "paused") {
    const [first, ...later] = (scope.run.batch?.slots ?? []).filter((slot) => !slot.result) as [Slot, ...Slot[]];
    const approval = first.waitingFor === "approval" ? await askHost(scope, first) : undefined;
    if (approval === undefined) return lookAhead(scope, later);
    await decide(scope, first, approval);
  }
}

/** Records that calls wait for the host, and says so. */
export async function hold(scope: RunScope, holds: readonly Hold[]): Promise<void> {
  scope.machine.apply({ type: "pause", holds });
  await scope.runtime.journal?.flush();
  for (const { callId, name, input, waitingFor } of scope.run.batch?.slots ?? []) {
    if (waitingFor === "approval" && holds.some((held) => held.callId === callId))
      scope.emit({ type: "approval_required", callId, name, input });
  }
}

async function askHost(
  { runtime, cancellation, config }: RunScope,
  { callId, name, input }: Slot,
): Promise<Approval | undefined> {
  const { onApproval, accounts } = runtime;
  if (!onApproval) return undefined;
  accounts.countTime();
  try {
    const call = {
      kind: "approval",
      callId,
      name,
      input,
      context: config.context,
      signal: cancellation.signal,
    } as const;
    const approval = await cancellation.race(() => onApproval(call));
    s.check(approval, s.optional(approvalShape), "What onApproval returns");
    return approval;
  } finally {
    accounts.startClock();
  }
}

async function lookAhead(scope: RunScope, slots: readonly Slot[]): Promise<void> {
  const holds: Hold[] = [];
  for (const slot of slots) {
    const admission = slot.waitingFor || slot.records ? undefined : await admit(scope, slot, false);
    if (admission?.type === "hold") holds.push(admission.hold);
  }
  if (holds.length > 0) await hold(scope, holds);
}

async function decide(scope: RunScope, slot: Slot, approval: Approval): Promise<void> {
  const { callId, name } = slot;
  const reason = typeof approval === "object" ? approval.deny : undefined;
  if (approval === true) scope.machine.apply({ type: "approve", callId });
  scope.emit({
    type: "gate",
    gate: "approval",
    callId,
    name,
    decision: approval === true ? "allow" : "block",
    ...(reason && { reason }),
  });
  if (approval !== true) await settle(scope, slot, () => deniedResult(reason));
}

/** A host's result passes the pipeline like any other. The work is done, so there is nothing left to check or cache. */
function supply(scope: RunScope, slot: Slot, result: HostResult, cancellation: Cancellation): Promise<void> {
  const declared = toolOf(scope, slot.name)?.tool;
  const execute = (): unknown => ("error" in result ? Promise.reject(new Error(result.error)) : result.output);
  const tool = { ...declared, name: slot.name, command: undefined, paths: undefined, cacheable: false, execute };
  const call = { tool, input: slot.input, value: slot.input };
  const invocation = new Invocation(call, { ...siteOf(scope, slot, call), cancellation });
  return settle(scope, slot, async () => {
    const outcome = await invocation.run();
    // The pipeline takes a result that it never reached for a call that did not run.
    return invocation.state === "unstarted" && outcome.isError ? interruptedResult(slot.readOnly === true) : outcome;
  });
}
