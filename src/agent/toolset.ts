import { LoopError } from "../core/errors.js";
import type { JsonSchema, ModelClient, ToolSpec } from "../core/model.js";
import { type AnyTool, type CompiledTool, compile } from "../tools/tool.js";
import { ANSWER_TOOL, type TypedOutput } from "./typed-output.js";

/** The tools of one request. Its calls run on these, whatever happens to the registry in the meantime. */
export interface Toolset {
  /** Without the built-in ones. */
  readonly chosen: readonly AnyTool[];
  readonly specs: readonly ToolSpec[];
  readonly names: readonly string[];
  readonly byName: ReadonlyMap<string, CompiledTool>;
  /** Set if the provider's schema mode asks for the typed answer, and not a tool. */
  readonly outputSchema?: JsonSchema | undefined;
}

/** Builds a request's tools, and gives the same object for as long as they stay the same. */
export class Toolbox {
  readonly #builtIn: readonly AnyTool[];
  #last: { output: TypedOutput | undefined; client: ModelClient; toolset: Toolset } | undefined;

  constructor(builtIn: readonly AnyTool[]) {
    this.#builtIn = builtIn;
  }

  toolsetOf(chosen: readonly AnyTool[], client: ModelClient, output?: TypedOutput): Toolset {
    const last = this.#last;
    if (last && last.output === output && last.client === client && sameItems(last.toolset.chosen, chosen))
      return last.toolset;
    this.#last = { output, client, toolset: this.build(chosen, client, output) };
    return this.#last.toolset;
  }

  /** False for the toolset of another agent, which may have the same tools and other built-in ones. */
  isLatest(toolset: Toolset): boolean {
    return this.#last?.toolset === toolset;
  }

  build(chosen: readonly AnyTool[], client: ModelClient, output?: TypedOutput): Toolset {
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
    const outputSchema = bySchema ? output.json : undefined;
    return {
      chosen: Object.isFrozen(chosen) ? chosen : [...chosen],
      specs,
      names: [...byName.keys()],
      byName,
      outputSchema,
    };
  }
}

export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  return a === b || (a.length === b.length && a.every((item, index) => item === b[index]));
}
