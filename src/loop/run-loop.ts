import type { Run } from "../core/run.js";
import type { Step } from "../machine/steps.js";
import { crossBoundary, prepareBoundary } from "./boundary.js";
import { handleCompact } from "./compaction/handle-compact.js";
import { finalize, recordError, suspend } from "./finalize.js";
import type { RunScope } from "./flight.js";
import { handleModel } from "./model/handle-model.js";
import { handleTools } from "./tools/handle-tools.js";

/** The one loop. The machine picks each step, a handler does it, and an error is just another feed. */
export async function runLoop(scope: RunScope): Promise<Run<unknown>> {
  for (;;) {
    try {
      await prepareBoundary(scope);
      const step: Step = crossBoundary(scope);
      switch (step.type) {
        case "call_llm":
          await handleModel(scope, step.turn);
          break;
        case "call_tools":
          await handleTools(scope, step.calls);
          break;
        case "compact":
          await handleCompact(scope, step);
          break;
        case "pause":
          return suspend(scope, step.waiting);
        case "done":
          return finalize(scope, step.outcome);
        default:
          step satisfies never;
      }
    } catch (error) {
      return finalize(scope, recordError(scope, error));
    }
  }
}
