import { LoopError, messageOf } from "../core/errors.js";
import type { CompletedRun, Run, StoppedRun, Waiting } from "../core/run.js";
import type { Outcome } from "../machine/feeds.js";
import type { LoopMachine } from "../machine/machine.js";
import type { RunState } from "../machine/state.js";
import type { Journal } from "../session/journal.js";
import { report, runSoFar } from "../views/run-result.js";
import type { Runtime } from "./driver.js";
import type { RunScope } from "./flight.js";
import { consolidate } from "./memory.js";

/** Tells the machine why the run must stop, and returns the outcome that it has decided on. */
function stop(machine: LoopMachine, error: unknown): Outcome {
  if (error === undefined) machine.cancel();
  else machine.fail({ code: error instanceof LoopError ? error.code : "failed", message: messageOf(error) });
  return (machine.view.run as RunState).outcome as Outcome;
}

export function recordError(scope: RunScope, error: unknown): Outcome {
  // Once a run is cancelled, what its parts throw is only an echo of that.
  if (!scope.cancellation.cancelled) scope.failure = error ?? new Error("Something threw with no error.");
  return stop(scope.machine, scope.failure);
}

/** The only exit of a run. All up to the first await is one step, so no cancel or guidance can fall into a gap. */
export async function finalize(scope: RunScope, outcome: Outcome): Promise<Run<unknown>> {
  fixOutcome(scope);
  const cause = outcome.type === "cancelled" ? scope.cancellation.reason : causeOf(scope.failure);
  const result = conclude(scope.runtime, outcome, cause);
  scope.endTurn();
  const { journal, managers, detection } = scope.runtime;
  if (journal) await secure(scope, journal);
  if (managers.memory && !scope.hurry.cancelled) await consolidate(scope.runtime, managers.memory, scope.hurry);
  detection.clear();
  return result instanceof LoopError
    ? reject(scope, result)
    : announce(scope, { ...result, output: scope.outputValue });
}

/** An ending that is not durable is no ending: the store still has an open run, and the caller must hear that. */
async function secure(scope: RunScope, journal: Journal): Promise<void> {
  try {
    await journal.flush();
  } catch (error) {
    const { code, message, cause } = error as LoopError;
    scope.runtime.lastError = new LoopError(code, message, {
      cause,
      run: { ...runSoFar(scope.run), status: "failed" },
    });
    reject(scope, scope.runtime.lastError);
  }
}

export function reject(scope: RunScope, error: LoopError): never {
  announce(scope, error.run as StoppedRun, error);
  throw error;
}

/** Leaves the run open for a later `resume`. */
export async function suspend(scope: RunScope, waiting: readonly Waiting[]): Promise<Run<unknown>> {
  fixOutcome(scope);
  scope.endTurn();
  if (scope.runtime.journal) await secure(scope, scope.runtime.journal);
  return announce(scope, { ...runSoFar(scope.run), status: "paused", waiting });
}

/** Finalizes a run that is open and not in flight. It had its `run_end`, so there is no event. */
export function giveUp(runtime: Runtime, error?: unknown): void {
  if (runtime.machine.hasOpenRun) conclude(runtime, stop(runtime.machine, error), causeOf(error));
}

function fixOutcome(scope: RunScope): void {
  scope.outcomeFixed = true;
  scope.runtime.steering.close();
  scope.runtime.accounts.countTime();
}

function conclude(runtime: Runtime, outcome: Outcome, cause: unknown): CompletedRun<unknown> | LoopError {
  runtime.machine.apply({ type: "finalize", outcome });
  const result = report(runtime.machine.view.run as RunState, outcome, cause);
  runtime.lastError = result instanceof LoopError ? result : undefined;
  return result;
}

/** The run's error repeats a `LoopError`'s code and message, so the cause worth keeping is the one beneath it. */
function causeOf(error: unknown): unknown {
  return error instanceof LoopError && error.name === "LoopError" ? error.cause : error;
}

export function announce<T extends Run<unknown> | StoppedRun>(scope: RunScope, run: T, error?: LoopError): T {
  const { status, text, turns, usage, finishReason } = run;
  // A switch that came too late for this run still holds for the next.
  if (scope.nextClient?.reason === "host")
    scope.emit({ type: "model_switched", from: scope.client.model, to: scope.nextClient.client.model, reason: "host" });
  scope.emit({
    type: "run_end",
    status,
    text,
    turns,
    usage,
    ...(finishReason && { finishReason }),
    ...("waiting" in run && { waiting: run.waiting }),
    ...(error && { error: { code: error.code, message: error.message } }),
  });
  return run;
}
