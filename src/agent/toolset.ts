import { LoopError } from "../core/errors.js";
import { callsOf } from "../core/messages.js";
import type { JsonSchema, ModelClient, ToolSpec } from "../core/model.js";
import * as s from "../core/shape.js";
import type { RunScope } from "../loop/flight.js";
import type { ToolSelector } from "../tools/selector.js";
import { type AnyTool, type CompiledTool, compile } from "../tools/tool.js";
import { ANSWER_TOOL, type TypedOutput } from "./typed-output.js";

/** The tools of one request. Its calls run on these, whatever happens to the registry in the meantime. */
export interface Toolset {
  readonly specs: readonly ToolSpec[];
  readonly names: readonly string[];
  readonly byName: ReadonlyMap<string, CompiledTool>;
  /** Set if the provider's schema mode asks for the typed answer, and not a tool. */
  readonly outputSchema?: JsonSchema | undefined;
}

/** Builds a request's tools, and gives the same object for as long as they stay the same. */
export class Toolbox {
  readonly #builtIn: readonly AnyTool[];
  #last:
    | { chosen: readonly AnyTool[]; output: TypedOutput | undefined; client: ModelClient; toolset: Toolset }
    | undefined;

  constructor(builtIn: readonly AnyTool[]) {
    this.#builtIn = builtIn;
  }

  /** The best guess between runs. What a selector will choose is not known, so its last choice stands in. */
  between(tools: readonly AnyTool[], client: ModelClient, selector: ToolSelector | undefined): Toolset {
    return this.toolsetOf(selector ? (this.#last?.chosen ?? []) : tools, client);
  }

  toolsetOf(chosen: readonly AnyTool[], client: ModelClient, output?: TypedOutput): Toolset {
    const last = this.#last;
    if (last && last.output === output && last.client === client && sameItems(last.chosen, chosen)) return last.toolset;
    const tools = chosen.length > 0 ? [...chosen, ...this.#builtIn].map(compile) : [];
    const bySchema = output && client.supportsOutputSchema?.({ withTools: tools.length > 0 });
    // Also in schema mode: the name must mean one thing in a typed run, whichever model takes over.
    if (output) tools.push(output.tool);
    const byName = new Map(tools.map((tool) => [tool.spec.name, tool]));
    const clash = tools.find((tool) => byName.get(tool.spec.name) !== tool);
    if (clash)
      throw new LoopError(
        "invalid_input",
        `The name "${clash.spec.name}" is taken by another tool, perhaps a built-in one. Rename yours.`,
      );
    if (bySchema) byName.delete(ANSWER_TOOL);
    const specs = Object.freeze(Array.from(byName.values(), ({ spec }) => spec));
    const toolset = { specs, names: [...byName.keys()], byName, outputSchema: bySchema ? output.json : undefined };
    this.#last = { chosen: Object.isFrozen(chosen) ? chosen : [...chosen], output, client, toolset };
    return toolset;
  }
}

export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  return a === b || (a.length === b.length && a.every((item, index) => item === b[index]));
}

export async function selectTools(
  scope: RunScope,
  selector: ToolSelector,
  tools: readonly AnyTool[],
): Promise<readonly AnyTool[]> {
  const { run, cancellation } = scope;
  const lastReply = run.added.findLast((message) => message.role === "assistant");
  const chosen = await cancellation.race(() =>
    selector({
      tools,
      offered: scope.machine.view.offered,
      task: scope.task,
      turn: run.record.turns.length + 1,
      calls: lastReply ? callsOf(lastReply) : [],
      context: scope.config.context,
      signal: cancellation.signal,
    }),
  );
  s.check(chosen, s.array(s.anyObject), "What managers.toolSelector returns");
  return chosen;
}
