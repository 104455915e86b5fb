import { type ErrorCode, LoopError } from "../core/errors.js";
import { sourcesOf, textOf } from "../core/messages.js";
import type { CompletedRun, StoppedRun } from "../core/run.js";
import type { Outcome } from "../machine/feeds.js";
import { discards } from "../machine/retention.js";
import { type RunState, uncommitted } from "../machine/state.js";

/** What a `run_end` event and every kind of `Run` have in common. */
export function runSummary({
  record,
  added,
  batch,
  turns,
  finishReason,
}: Readonly<RunState>): Pick<StoppedRun, "text" | "turns" | "usage" | "finishReason"> {
  const reply = batch?.reply ?? added.findLast((message) => message.role === "assistant");
  return { text: textOf(reply?.parts ?? []), turns, usage: record.usage, ...(finishReason && { finishReason }) };
}

export function runSoFar(run: Readonly<RunState>): Omit<StoppedRun, "status"> {
  const messages = run.added.concat(run.batch?.reply ?? []);
  return { id: run.record.id, ...runSummary(run), messages, sources: sourcesOf(messages) };
}

/** Nothing if the run completed. */
export function errorOf(
  { turns }: Readonly<RunState>,
  outcome: Outcome,
): { code: ErrorCode; message: string } | undefined {
  switch (outcome.type) {
    case "completed":
      return undefined;
    case "cancelled":
      return { code: "cancelled", message: "The run was cancelled." };
    case "max_turns":
      return {
        code: "max_turns",
        message: `The run reached its limit of ${turns} turns with no answer. Raise maxTurns, or run again to go on.`,
      };
    case "failed":
      return { code: outcome.code, message: outcome.message };
    default:
      return outcome satisfies never;
  }
}

export function statusOf({ type }: Outcome): "completed" | "cancelled" | "failed" {
  return type === "max_turns" ? "failed" : type;
}

/** What the caller of a finalized run gets. `cause` is the error or abort reason behind the ending, if it is known. */
export function resultOf(
  run: Readonly<RunState>,
  outcome: Outcome,
  cause?: unknown,
): CompletedRun<unknown> | LoopError {
  const error = errorOf(run, outcome);
  if (!error) return { ...runSoFar(run), status: "completed", output: undefined };
  const discarded = discards(run, outcome) ? uncommitted(run) : undefined;
  const status = outcome.type === "cancelled" ? "cancelled" : "failed";
  return new LoopError(error.code, error.message, { cause, discarded, run: { ...runSoFar(run), status } });
}
