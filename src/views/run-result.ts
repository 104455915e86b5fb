import { LoopError } from "../core/errors.js";
import { sourcesOf, textOf } from "../core/messages.js";
import type { CompletedRun, StoppedRun } from "../core/run.js";
import type { Outcome } from "../machine/feeds.js";
import type { RunState } from "../machine/state.js";

/** What every kind of `Run` has. */
export function runSoFar({ record, added, batch }: Readonly<RunState>): Omit<StoppedRun, "status"> {
  const messages = added.concat(batch?.reply ?? []);
  const text = textOf(messages.findLast((message) => message.role === "assistant")?.parts ?? []);
  const finishReason = record.turns.at(-1)?.finishReason;
  return {
    id: record.id,
    text,
    messages,
    sources: sourcesOf(messages),
    turns: record.turns.length,
    usage: record.usage,
    ...(finishReason && { finishReason }),
  };
}

/** What the caller of a finalized run gets. `cause` is the error or abort reason behind the ending, if it is known. */
export function report(run: Readonly<RunState>, outcome: Outcome, cause?: unknown): CompletedRun<unknown> | LoopError {
  const soFar = runSoFar(run);
  switch (outcome.type) {
    case "completed":
      return { ...soFar, status: "completed", output: undefined };
    case "cancelled":
      return new LoopError("cancelled", "The run was cancelled.", { cause, run: { ...soFar, status: "cancelled" } });
    case "max_turns": {
      const message = `The run reached its limit of ${run.maxTurns} turns with no answer. Raise maxTurns, or run again to go on.`;
      return new LoopError("max_turns", message, { run: { ...soFar, status: "failed" } });
    }
    case "failed": {
      const discarded = outcome.code === "context_exceeded" ? run.added.slice(run.addedAtCommit) : undefined;
      return new LoopError(outcome.code, outcome.message, { cause, discarded, run: { ...soFar, status: "failed" } });
    }
    default:
      return outcome satisfies never;
  }
}
