import { checkAnswers } from "../agent/answers.js";
import {
  type ResumeConfig,
  type RunConfig,
  type RunInput,
  resumeConfigShape,
  runConfigShape,
} from "../agent/options.js";
import { LoopError } from "../core/errors.js";
import type { Observer } from "../core/events.js";
import type { Run } from "../core/run.js";
import * as s from "../core/shape.js";
import type { Outcome } from "../machine/feeds.js";
import { report } from "../views/run-result.js";
import type { Runtime } from "./driver.js";
import { announce, giveUp, reject } from "./finalize.js";
import { RunScope } from "./flight.js";
import { toUserMessages } from "./input.js";
import { runLoop } from "./run-loop.js";

export async function startRun(
  runtime: Runtime,
  input: RunInput,
  config: RunConfig = {},
  sink?: Observer,
): Promise<Run<unknown>> {
  runtime.assertReady("start a run");
  s.check(config, runConfigShape, "config");
  const messages = runtime.ids.freed(toUserMessages(input, () => runtime.ids.next("message")));
  refuseIfAborted(config);
  const runId = runtime.ids.next("run", new Set(messages.map((message) => message.id)));
  const scope = new RunScope(runtime, config, 1);
  giveUp(runtime);
  const maxTurns = config.maxTurns && Math.min(config.maxTurns, Number.MAX_SAFE_INTEGER);
  runtime.machine.apply({ type: "input", runId, messages, maxTurns, typed: scope.output && true });
  return fly(scope, false, sink);
}

export async function resumeRun(runtime: Runtime, config: ResumeConfig = {}, sink?: Observer): Promise<Run<unknown>> {
  runtime.assertReady("resume");
  s.check(config, resumeConfigShape, "config");
  const { run } = runtime.machine.view;
  if (!run) throw new LoopError("invalid_input", "There is no run to resume. Start one with run().");
  if (run.typed !== (config.output !== undefined)) {
    const message = run.typed
      ? "The run has an output schema. Pass the same one as config.output."
      : "The run began without an output schema, so config.output cannot be added now.";
    throw new LoopError("invalid_input", message);
  }
  checkAnswers(runtime.machine.view, config);
  refuseIfAborted(config);
  const scope = new RunScope(runtime, config, run.record.turns.length + 1);
  if (run.record.ending) return retell(scope, run.record.ending, sink);
  if (runtime.machine.state === "awaiting_model") runtime.machine.apply({ type: "refit" });
  return fly(scope, true, sink);
}

/** With nothing to continue, a resume tells the last ending again, and records nothing. */
function retell(scope: RunScope, ending: Outcome, sink: Observer | undefined): Promise<Run<unknown>> {
  const { runtime, machine, run } = scope;
  return runtime.occupy(async () => {
    const last = await lastEnding(scope, ending);
    runtime.events.run = { id: run.record.id, sink };
    scope.emit({ type: "run_start", sessionId: machine.view.sessionId, resumed: true });
    return last instanceof LoopError ? reject(scope, last) : announce(scope, last);
  });
}

async function lastEnding({ run, output, runtime }: RunScope, ending: Outcome): Promise<Run<unknown> | LoopError> {
  // A `cancel()` of an open run cannot wait for its own write.
  if (runtime.journal) await runtime.journal.flush();
  const last = report(run, ending);
  if (last instanceof LoopError) return last;
  const parsed = await output?.parse(run.answer ?? null);
  if (parsed?.ok === false)
    throw new LoopError("invalid_output", `The run's answer does not fit this output schema:\n${parsed.problems}`);
  return { ...last, output: parsed?.value };
}

function refuseIfAborted({ signal }: ResumeConfig): void {
  if (signal?.aborted)
    throw new LoopError("cancelled", "The signal was aborted before the run began.", { cause: signal.reason });
}

function fly(scope: RunScope, resumed: boolean, sink: Observer | undefined): Promise<Run<unknown>> {
  const { runtime, machine, config } = scope;
  const onAbort = (): void => scope.cancel(config.signal?.reason);
  return runtime.occupy(async () => {
    runtime.scope = scope;
    runtime.lastConfig = Object.freeze({ ...config, maxTurns: scope.run.maxTurns });
    runtime.lastError = undefined;
    runtime.events.run = { id: scope.run.record.id, sink };
    runtime.steering.open();
    config.signal?.addEventListener("abort", onAbort);
    try {
      scope.emit({ type: "run_start", sessionId: machine.view.sessionId, resumed });
      runtime.accounts.startClock();
      runtime.detection.startRun(scope.run.added);
      for (const [code, message] of runtime.earlyWarnings.splice(0)) runtime.events.warn(code, message);
      return await runLoop(scope);
    } finally {
      config.signal?.removeEventListener("abort", onAbort);
    }
  });
}
