import { LoopError } from "../../core/errors.js";
import { toJson } from "../../core/json.js";
import { bareResult, interruptedResult, type ToolResult, textOf, textPart } from "../../core/messages.js";
import type { Waiting } from "../../core/run.js";
import { excerpt } from "../../core/text.js";
import type { Slot } from "../../machine/state.js";
import { type CallSite, Invocation, type ValidCall } from "../../tools/invoke.js";
import type { ToolOutcome } from "../../tools/middleware.js";
import { MAX_RECOVERY_ATTEMPTS } from "../../tools/recovery.js";
import type { RunScope } from "../flight.js";
import { planRetry, prepareRetry } from "./recover-tool.js";

/** The loop's handle on one attempt at a call, for a sub-agent that the call may run. */
export interface CallHost {
  readonly scope: RunScope;
  readonly callId: string;
  /** Settles when the sub-agent's last event and record are in. */
  child?: Promise<unknown>;
  /** Set if it paused. */
  waiting?: readonly Waiting[];
}

type Settlement = ToolOutcome | { readonly waiting: readonly Waiting[] };

/** Gives a call its result or parks it, between a `tool_start` and a `tool_end`. `work` must not reject. */
export async function settle(
  scope: RunScope,
  { callId, name, input }: Slot,
  work: () => Settlement | Promise<Settlement>,
): Promise<void> {
  const { clock, journal } = scope.runtime;
  const startedAt = clock.now();
  scope.emit({ type: "tool_start", callId, name, input });
  const settlement = await work();
  const paused = "waiting" in settlement;
  const result: ToolResult = paused ? { content: [] } : bareResult(withNotes(settlement));
  if (paused) scope.machine.apply({ type: "agent_pause", callId, waiting: settlement.waiting });
  else scope.machine.apply({ type: "tool_settled", callId, result });
  const durationMs = clock.now() - startedAt;
  try {
    if (journal) await journal.flush();
  } finally {
    scope.emit({ type: "tool_end", callId, name, isError: false, ...result, durationMs, ...(paused && { paused }) });
  }
}

function withNotes(outcome: ToolOutcome): ToolResult {
  if (!outcome.notes?.length) return outcome;
  return { ...outcome, content: [...outcome.content, ...outcome.notes.map((note) => textPart(`\n${note}`))] };
}

/** Runs an admitted call, again if recovery asks for it, and records its one result. */
export async function dispatch(scope: RunScope, slot: Slot, first: ValidCall): Promise<void> {
  scope.cancellation.throwIfCancelled();
  recordStart(scope, slot, first);
  const { journal } = scope.runtime;
  if (journal) await journal.flush();
  let exhausted: LoopError | undefined;
  await settle(scope, { callId: slot.callId, name: slot.name, input: first.input }, async () => {
    // An attempt that never reaches the tool says "did not run", which must not hide an earlier one that did.
    let ran: ToolOutcome | undefined = slot.started && !slot.readOnly ? interruptedResult(false) : undefined;
    for (let call = first, retries = 0; ; retries++) {
      const host: CallHost = { scope, callId: slot.callId };
      const invocation = new Invocation(call, siteOf(scope, slot, call, host));
      const latest = await invocation.run();
      if (host.child) await host.child;
      if (host.waiting && !scope.cancellation.cancelled) return { waiting: host.waiting };
      if (invocation.state !== "unstarted" || !latest.isError) ran = latest;
      const outcome = ran ?? latest;
      const retry = latest.fault && (await planRetry(scope, slot, call, latest.fault, retries));
      if (!retry) return outcome;
      if (retries === MAX_RECOVERY_ATTEMPTS) {
        const message = `The tool "${slot.name}" still failed after ${retries} retries: ${excerpt(textOf(outcome.content), 500)}`;
        exhausted = new LoopError("recovery_exhausted", message, { cause: latest.fault?.error });
        return outcome;
      }
      const next = await prepareRetry(scope, slot, call, { ...retry, retries, invocation, outcome });
      if (!next) return outcome;
      if (next.input !== call.input) recordStart(scope, slot, next);
      // If this write fails, the result's write will fail too and stop the run.
      if (journal && (await journal.flush().catch(() => true))) return outcome;
      call = next;
    }
  });
  if (exhausted) throw exhausted;
}

function recordStart({ machine }: RunScope, slot: Slot, { tool, input }: ValidCall): void {
  const rewritten = input === slot.input ? undefined : input;
  machine.apply({ type: "tool_started", callId: slot.callId, readOnly: tool.readOnly === true, input: rewritten });
}

export function siteOf(scope: RunScope, { callId, name }: Slot, { tool }: ValidCall, host?: CallHost): CallSite {
  const { runtime, cancellation } = scope;
  return {
    callId,
    idempotencyKey: scope.idempotencyKey(callId),
    context: scope.config.context,
    host,
    cancellation,
    clock: runtime.clock,
    pipeline: tool === scope.output?.tool.tool ? undefined : runtime.pipeline,
    tempDir: () => runtime.tempDir,
    progress: (value) => scope.emit({ type: "tool_progress", callId, name, progress: toJson(value) }),
    onLateResult: () =>
      runtime.events.warn(
        "late_result",
        `The call "${callId}" to ${name} returned after it was given up. The model has not seen its result.`,
      ),
  };
}
