import { ANSWER_TOOL } from "../../agent/typed-output.js";
import { LoopError } from "../../core/errors.js";
import { type Message, sourceOf } from "../../core/messages.js";
import type { ModelRequest, ToolChoice } from "../../core/model.js";
import { requestOver } from "../../core/transcript.js";
import type { Feed } from "../../machine/feeds.js";
import { mustAnswer } from "../../machine/steps.js";
import type { Driver } from "../driver.js";
import { fitOutputTokens } from "./fit.js";

export function buildRequest(driver: Driver, turn: number, transients: readonly Message[]): ModelRequest {
  const { log } = driver.session.state;
  const { system, strictTools } = driver.agent;
  const { specs, outputSchema } = driver.toolset;
  const { toolChoice: _, ...base } = driver.flight.settings;
  const toolChoice = toolChoiceFor(driver, turn);
  const maxOutputTokens = fitOutputTokens(driver, transients);
  return requestOver(
    { log, length: log.length, transients },
    {
      ...(system && { system }),
      tools: specs,
      settings: { ...base, ...(toolChoice && { toolChoice }), ...(maxOutputTokens && { maxOutputTokens }) },
      ...(strictTools && specs.length > 0 && driver.client.supportsToolConstraints?.() && { strictTools }),
      ...(outputSchema && { outputSchema }),
    },
  );
}

/** The feed from which `readRequest` can make this request again. */
export function requestFeed(
  { session, flight }: Driver,
  { system, tools, outputSchema, strictTools, settings: all }: ModelRequest,
): Feed {
  if (!session.isStored) return { type: "request" };
  const { providerOptions: _, ...settings } = all ?? {};
  const head = {
    system: system && session.define(system),
    tools: session.define(tools),
    outputSchema: outputSchema && session.define(outputSchema),
    strictTools,
    settings,
  };
  const before = flight.head;
  flight.head = JSON.stringify(head);
  return flight.head === before ? { type: "request" } : { type: "request", head };
}

/** A forced call holds for one turn, from the `run` or `resume` that first asks for it, or the model could never answer. */
function toolChoiceFor({ run, toolset, flight: { settings, output } }: Driver, turn: number): ToolChoice | undefined {
  const { toolChoice } = settings;
  if (mustAnswer(run) && toolset.specs.length > 0)
    return output && !toolset.outputSchema ? { name: ANSWER_TOOL } : "none";
  // A weak model that answered in prose would only do so again.
  if (toolChoice !== "none" && output && !toolset.outputSchema && sourceOf(run.added.at(-1)) === "correction")
    return { name: ANSWER_TOOL };
  if (toolChoice === undefined || toolChoice === "auto" || toolChoice === "none") return toolChoice;
  if (turn > run.forcedTurn) return undefined;
  if (toolChoice === "required" ? toolset.specs.length > 0 : toolset.byName.has(toolChoice.name)) return toolChoice;
  const wanted =
    toolChoice === "required" ? "a call, and there are no tools" : `"${toolChoice.name}", and there is no such tool`;
  throw new LoopError("invalid_input", `settings.toolChoice forces ${wanted}.`);
}
