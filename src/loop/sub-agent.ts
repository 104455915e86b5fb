import type { Answers, ApprovalHandler } from "../agent/answers.js";
import { type LoopOptions, type OutputOf, optionsShape, type RunConfig, type RunInput } from "../agent/options.js";
import { LoopError } from "../core/errors.js";
import type { LoopEvent } from "../core/events.js";
import type { CompletedRun } from "../core/run.js";
import type { Schema } from "../core/schema.js";
import * as s from "../core/shape.js";
import type { SessionWriter } from "../core/store.js";
import { innerId } from "../machine/steps.js";
import { takeOver } from "../session/read.js";
import { CALL_HOST, Suspension } from "../tools/invoke.js";
import type { ToolContext } from "../tools/tool.js";
import { Runtime } from "./driver.js";
import { resumeRun, startRun } from "./run-start.js";
import type { CallHost } from "./tools/dispatch.js";

/** The records of a sub-agent nest inside its parent's, and JSON has a depth limit. */
const MAX_DEPTH = 4;

/** A sub-agent's signal and context are those of the call that runs it. */
export type SubAgentConfig<S extends Schema | undefined = undefined> = Omit<
  RunConfig<unknown, S>,
  "signal" | "context"
>;

/**
 * Runs a loop of its own inside a tool call, at most once a call. It shares the parent's budget, cancel and `context`.
 * When it pauses, this throws, and the parent pauses too; after that or a crash the tool is called again, and this goes
 * on where it was. So the tool must let that throw pass, and do nothing before it that cannot be done twice.
 */
export async function runSubAgent<Context, S extends Schema | undefined = undefined>(
  call: ToolContext<Context>,
  options: LoopOptions<Context>,
  input: RunInput,
  config: SubAgentConfig<S> = {},
): Promise<CompletedRun<OutputOf<S>>> {
  const host = (call as { [CALL_HOST]?: CallHost })[CALL_HOST];
  if (!host) throw new LoopError("invalid_input", "A sub-agent needs the context of a call that a loop made.");
  if (host.child) throw new LoopError("invalid_input", "One call can run one sub-agent. Give each its own call.");
  if (host.scope.runtime.depth === MAX_DEPTH) {
    throw new LoopError("invalid_input", `Sub-agents nest at most ${MAX_DEPTH} deep. Do this task without another.`);
  }
  s.check(options, optionsShape, "The sub-agent's options");
  call.signal.throwIfAborted();
  const running = drive(host, options as LoopOptions, input, { ...config, signal: call.signal, context: call.context });
  host.child = running.catch(() => undefined);
  return running as Promise<CompletedRun<OutputOf<S>>>;
}

async function drive(
  host: CallHost,
  options: LoopOptions,
  input: RunInput,
  config: RunConfig,
): Promise<CompletedRun<unknown>> {
  const { scope, callId } = host;
  const parent = scope.runtime;
  const { records = [], answers } = scope.run.batch?.slots.find((slot) => slot.callId === callId) ?? {};
  const sessionId = `${scope.machine.view.sessionId}:${callId}`;
  const origin = await takeOver(sessionId, writerIn(host, records));
  const own = {
    ...options,
    clock: options.clock ?? parent.clock,
    ids: options.ids ?? ((kind) => parent.ids.next(kind)),
    random: options.random ?? parent.random,
    onApproval: options.onApproval ?? askingParent(parent.onApproval, callId),
  } satisfies LoopOptions;
  const runtime = new Runtime(own, { ...origin, parent });
  const forward = (event: LoopEvent): void => parent.events.forward(seenFromParent(event, callId));
  try {
    const fresh = runtime.machine.state === "start";
    const run = await (fresh
      ? startRun(runtime, input, config, forward)
      : resumeRun(runtime, { ...config, ...(answers as Answers) }, forward));
    if (run.status === "completed") return run;
    host.waiting = run.waiting;
    throw new Suspension();
  } finally {
    runtime.closedBy = "close()";
    await runtime.release();
  }
}

/** The sub-agent's store is its call's slot in the parent, so it lasts through whatever the parent lasts through. */
function writerIn({ scope, callId }: CallHost, records: readonly unknown[]): SessionWriter {
  const { outputs } = scope.runtime.pipeline.session;
  return {
    records: records.map((record) => JSON.stringify(record)),
    async append(_, more) {
      scope.machine.apply({ type: "agent_records", callId, records: more.map((record) => JSON.parse(record)) });
      await scope.runtime.journal?.flush();
    },
    saveOutput: (id, text) => outputs.saveOutput(innerId(callId, id), text),
    loadOutput: (id) => outputs.loadOutput(innerId(callId, id)),
    async close() {},
  };
}

function askingParent(onApproval: ApprovalHandler | undefined, callId: string): ApprovalHandler | undefined {
  return onApproval && ((call) => onApproval({ ...call, callId: innerId(callId, call.callId) }));
}

function seenFromParent(event: LoopEvent, callId: string): LoopEvent {
  const parentCallId = event.parentCallId === undefined ? callId : innerId(callId, event.parentCallId);
  const seen = { ...event, parentCallId };
  if ("callId" in seen && seen.callId !== undefined) return { ...seen, callId: innerId(callId, seen.callId) };
  if (seen.type !== "run_end" || !seen.waiting) return seen;
  return { ...seen, waiting: seen.waiting.map((waiting) => ({ ...waiting, callId: innerId(callId, waiting.callId) })) };
}
