import { ANSWER_TOOL } from "../../agent/typed-output.js";
import { LoopError } from "../../core/errors.js";
import type { Message } from "../../core/messages.js";
import type { ModelRequest, ToolChoice } from "../../core/model.js";
import { requestOver } from "../../core/transcript.js";
import type { RunScope } from "../flight.js";
import { fitOutputTokens } from "./fit.js";

export function buildRequest(scope: RunScope, turn: number, transients: readonly Message[]): ModelRequest {
  const { log } = scope.machine.view;
  const { system, strictTools } = scope.runtime;
  const { specs, outputSchema } = scope.toolset;
  const { toolChoice: _, ...base } = scope.settings;
  const toolChoice = toolChoiceFor(scope, turn);
  const maxOutputTokens = fitOutputTokens(scope, transients);
  return requestOver(
    { log, length: log.length, transients },
    {
      ...(system && { system }),
      tools: specs,
      settings: { ...base, ...(toolChoice && { toolChoice }), ...(maxOutputTokens && { maxOutputTokens }) },
      ...(strictTools && specs.length > 0 && scope.client.supportsToolConstraints?.() && { strictTools }),
      ...(outputSchema && { outputSchema }),
    },
  );
}

/** A forced call holds for the first turn of a `run` or `resume` that asks for it, or the model could never answer. */
function toolChoiceFor(
  { run, settings, config, toolset, output, mustAnswer, firstTurn }: RunScope,
  turn: number,
): ToolChoice | undefined {
  const { toolChoice } = settings;
  if (mustAnswer && toolset.specs.length > 0) return output && !toolset.outputSchema ? { name: ANSWER_TOOL } : "none";
  // A weak model that answered in prose would only do so again.
  if (toolChoice !== "none" && output && !toolset.outputSchema && run.added.at(-1)?.metadata?.source === "correction")
    return { name: ANSWER_TOOL };
  if (toolChoice === undefined || toolChoice === "auto" || toolChoice === "none") return toolChoice;
  if (turn > (config.settings?.toolChoice ? firstTurn : 1)) return undefined;
  if (toolChoice === "required" ? toolset.specs.length > 0 : toolset.byName.has(toolChoice.name)) return toolChoice;
  const wanted =
    toolChoice === "required" ? "a call, and there are no tools" : `"${toolChoice.name}", and there is no such tool`;
  throw new LoopError("invalid_input", `settings.toolChoice forces ${wanted}.`);
}
