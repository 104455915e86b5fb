import type { LoopEvent } from "steadyloop";
import type { Checker } from "./checker.js";

const BETWEEN_RUNS: readonly LoopEvent["type"][] = ["compacted", "gate", "model_switched", "rewound"];

/** Every run, turn and call that starts ends exactly once, and before whatever contains it. */
export function pairedEvents(): Checker {
  let run: string | undefined;
  let turn: number | undefined;
  const calls = new Set<string>();

  function fits(event: LoopEvent): boolean {
    // A tool that was given up may return at any time, even when its loop is gone.
    if (event.type === "warning") return true;
    if (event.type === "run_start") {
      const wasIdle = run === undefined;
      run = event.runId;
      return wasIdle;
    }
    if (run === undefined) return BETWEEN_RUNS.includes(event.type);
    if (event.runId !== run) return false;
    switch (event.type) {
      case "run_end":
        run = undefined;
        return turn === undefined && calls.size === 0;
      case "turn_start":
      case "turn_end": {
        const expected = event.type === "turn_end" ? event.turn : undefined;
        const inOrder = turn === expected && calls.size === 0;
        turn = event.type === "turn_end" ? undefined : event.turn;
        return inOrder;
      }
      case "text_delta":
      case "tool_input_delta":
      case "attempt_reset":
      case "response":
        return turn !== undefined;
      case "tool_start":
        return calls.size < calls.add(event.callId).size;
      case "tool_progress":
        return calls.has(event.callId);
      case "tool_end":
        return calls.delete(event.callId);
      default:
        return true;
    }
  }

  return (fact) => {
    if (fact.type === "crash") {
      [run, turn] = [undefined, undefined];
      calls.clear();
    }
    if (fact.type === "rest" && run !== undefined) return `the run ${run} settled without a run_end`;
    if (fact.type === "execute" && !calls.has(fact.callId)) return `${fact.callId} runs outside its events`;
    return fact.type === "event" && !fits(fact.event) ? `${fact.event.type} is out of place` : undefined;
  };
}
