import type { Answers, ApprovalHandler } from "../agent/answers.js";
import { type LoopOptions, type OutputOf, optionsShape, type RunConfig, type RunInput } from "../agent/options.js";
import { LoopError } from "../core/errors.js";
import type { LoopEvent } from "../core/events.js";
import type { CompletedRun } from "../core/run.js";
import type { Schema } from "../core/schema.js";
import * as s from "../core/shape.js";
import { innerId } from "../machine/steps.js";
import { innerJournal, replayInner } from "../session/inner.js";
import { CALL_HOST, Suspension } from "../tools/invoke.js";
import type { ToolContext } from "../tools/tool.js";
import { asksToPause } from "./answer/judge.js";
import { Driver } from "./driver.js";
import { resume, run } from "./entry.js";
import type { CallHost } from "./tools/dispatch.js";

/** The records of a sub-agent nest inside its parent's, and JSON has a depth limit. */
const MAX_DEPTH = 4;

/** A sub-agent's signal and context are those of the call that runs it. */
export type SubAgentConfig<S extends Schema | undefined = undefined> = Omit<
  RunConfig<unknown, S>,
  "signal" | "context" | "key"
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
  if (host.driver.depth === MAX_DEPTH) {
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
  const { driver: parent, callId } = host;
  const { session, agent } = parent;
  const { records = [], answers } = parent.run.batch?.slots.find((slot) => slot.callId === callId) ?? {};
  const replay = replayInner(session.state.sessionId, callId, records);
  const journal = innerJournal(session, callId, replay, agent.pipeline.session.outputs);
  const own = {
    ...options,
    clock: options.clock ?? agent.clock,
    ids: options.ids ?? ((kind) => session.ids.next(kind)),
    random: options.random ?? agent.random,
    onApproval: options.onApproval ?? askingParent(agent.onApproval, callId),
  } satisfies LoopOptions;
  const driver = new Driver(own, { machine: replay.machine, journal, parent });
  const forward = (event: LoopEvent): void => session.events.forward(seenFromParent(event, callId));
  const pauseWhen = parent.flight.config.pauseWhen
    ? [config.pauseWhen ?? [], () => asksToPause(parent)].flat()
    : config.pauseWhen;
  try {
    const result = await (replay.machine.state === "start"
      ? run(driver, input, { ...config, pauseWhen }, forward)
      : resume(driver, { ...config, pauseWhen, ...(answers as Answers) }, forward));
    if (result.status === "completed") return result;
    host.waiting = result.waiting;
    throw new Suspension();
  } finally {
    driver.closedBy = "close()";
    await driver.session.close();
  }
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
