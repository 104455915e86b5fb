import { LoopError } from "../../core/errors.js";
import type { ModelRequest, ToolSpec } from "../../core/model.js";

/** The tools that one reply may call, for a server with no `tool_choice`. */
export interface Offer {
  readonly tools: readonly ToolSpec[];
  readonly forced: boolean;
}

const NOTHING: Offer = { tools: [], forced: false };

export function offerFor({ tools, settings: { toolChoice } }: ModelRequest): Offer {
  if (toolChoice === "none") return NOTHING;
  if (typeof toolChoice !== "object") return { tools, forced: toolChoice === "required" && tools.length > 0 };
  return { tools: [chosenTool(toolChoice.name, tools)], forced: true };
}

/** The tool that `settings.toolChoice` names. Throws `invalid_input` if the request does not have it. */
export function chosenTool(name: string, tools: readonly ToolSpec[]): ToolSpec {
  const chosen = tools.find((tool) => tool.name === name);
  if (chosen) return chosen;
  throw new LoopError(
    "invalid_input",
    `settings.toolChoice names "${name}", which is not among the tools of the request. Add that tool, or name another.`,
  );
}
