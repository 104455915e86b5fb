import { messageOf } from "../../core/errors.js";
import type { CompactStep } from "../../machine/steps.js";
import type { RunScope } from "../flight.js";
import { compactOnce } from "./compact.js";

export async function handleCompact(scope: RunScope, step: CompactStep): Promise<void> {
  if (step.reason === "prune") return prune(scope, step.reserveTokens);
  const { runtime, client, task, transients = [] } = scope;
  // A refused request held its transients, deferred or not, and so will the next.
  const reserveTokens =
    step.reason === "overflow" ? runtime.meter.scaled(runtime.meter.rawOf(transients)) : step.reserveTokens;
  await compactOnce(runtime, { ...step, reason: step.reason, client, task, reserveTokens });
}

async function prune(scope: RunScope, reserveTokens: number): Promise<void> {
  const { machine, runtime, cancellation } = scope;
  const { window, clock } = runtime;
  const { prune: options, timeoutMs } = runtime.managers.context;
  const meter = scope.runtime.currentMeter();
  const tokensBefore = meter.figure;
  // Down to the line and then some, or the next turn would prune again.
  const wantedTokens = tokensBefore + reserveTokens - window * ((options?.at ?? 0) - (options?.minFree ?? 0));
  let chosen = runtime.pruner.choose(meter.unscaled(wantedTokens));
  try {
    const error = (): Error => new Error(`It did not finish within ${timeoutMs} ms (context.timeoutMs).`);
    await cancellation.within({ clock, timeoutMs, error }, () => options?.sink?.(chosen.map(({ result }) => result)));
  } catch (error) {
    cancellation.throwIfCancelled();
    runtime.events.warn("sink_failed", `The prune sink failed, so nothing was pruned: ${messageOf(error)}`);
    chosen = [];
  }
  machine.apply({
    type: "prune",
    results: chosen.map(({ messageId, result }) => ({ messageId, callId: result.callId })),
  });
  if (chosen.length === 0) return;
  const callIds = chosen.map(({ result }) => result.callId);
  scope.emit({ type: "pruned", callIds, tokensBefore, tokensAfter: scope.runtime.currentMeter().figure });
}
