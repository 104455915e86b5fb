import { LoopError } from "../../core/errors.js";
import type { JsonValue } from "../../core/json.js";
import type { Run, StoppedRun, Waiting } from "../../core/run.js";
import { sliceText } from "../../core/text.js";
import type { Progress, WaitingCall } from "./protocol.js";

const MAX_ANSWER_CHARS = 32_000;
const MAX_DETAIL_CHARS = 2_000;
const MAX_WAITING = 50;

/** Sums up a slice's ending in a payload of bounded size. An error must be one that has a `run`. */
export function progressOf(
  ending: Run<unknown> | LoopError,
  answer: JsonValue | undefined,
  position: number,
): Progress {
  const run = ending instanceof LoopError ? (ending.run as StoppedRun) : ending;
  const { id: runId, turns, usage, text, finishReason } = run;
  const soFar = { position, runId, turns, usage };
  if (run.status === "paused") {
    const waiting = run.waiting.slice(0, MAX_WAITING).map(withoutLargeInput);
    return { ...soFar, status: waiting.length > 0 ? "paused" : "running", waiting };
  }
  const output = run.status === "completed" ? answer : undefined;
  const outputFits = output === undefined || JSON.stringify(output).length <= MAX_ANSWER_CHARS;
  const failed = ending instanceof LoopError && run.status === "failed";
  return {
    ...soFar,
    status: run.status,
    waiting: [],
    text: sliceText(text, 0, MAX_ANSWER_CHARS),
    finishReason,
    ...(outputFits && { output }),
    ...((!outputFits || text.length > MAX_ANSWER_CHARS) && { truncated: true }),
    ...(failed && { error: { code: ending.code, message: shortMessage(ending) } }),
  };
}

export function shortMessage({ message }: LoopError): string {
  return sliceText(message, 0, MAX_DETAIL_CHARS);
}

/** Part of an input could pass for all of it with someone who is asked to approve it. */
function withoutLargeInput({ input, problem, ...named }: Waiting): WaitingCall {
  const call = problem ? { ...named, problem: sliceText(problem, 0, MAX_DETAIL_CHARS) } : named;
  return JSON.stringify(input).length > MAX_DETAIL_CHARS ? call : { ...call, input };
}
