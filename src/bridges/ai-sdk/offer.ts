import type { ModelRequest, ToolSpec } from "../../core/model.js";
import { chosenTool, simplifySchema, toolAlias } from "../../providers/mend/index.js";
import type { Dialect } from "./dialect.js";
import type { Quirks } from "./quirks.js";

/** A tool that a provider package defines, such as `anthropic.tools.webSearch_20250305()`. */
export interface AiSdkProviderTool {
  readonly type?: string | undefined;
  readonly id?: string | undefined;
  readonly args?: object | undefined;
}

interface Converted {
  readonly quirks: Quirks;
  readonly tools: readonly object[];
  /** The loop's tools that are sent with their schemas. */
  readonly described: readonly ToolSpec[];
}

/** The tools of a request and the choice among them, in the specification's form. */
export class Offer {
  readonly #dialect: Dialect;
  readonly #providerTools: readonly { readonly name: string }[];
  readonly #converted = new WeakMap<readonly ToolSpec[], Converted>();

  constructor(dialect: Dialect, providerTools: Readonly<Record<string, AiSdkProviderTool>>) {
    this.#dialect = dialect;
    this.#providerTools = Object.entries(providerTools).map(([name, { id, args }]) => ({
      type: "provider",
      name: toolAlias(name),
      id,
      args: args ?? {},
    }));
  }

  of(
    { tools: specs, settings: { toolChoice = "auto" } }: ModelRequest,
    quirks: Quirks,
  ): { described: readonly ToolSpec[]; tools?: object[]; toolChoice?: object } {
    let converted = this.#converted.get(specs);
    if (converted?.quirks !== quirks) converted = this.#convert(specs, quirks);
    this.#converted.set(specs, converted);
    const { tools, described } = converted;
    const choice =
      typeof toolChoice === "string"
        ? { type: toolChoice }
        : { type: "tool", toolName: toolAlias(chosenTool(toolChoice.name, specs).name) };
    return tools.length > 0 ? { described, tools: [...tools], toolChoice: choice } : { described };
  }

  /** A provider tool replaces the offer of a loop's tool of the same name, which still answers the calls. */
  #convert(specs: readonly ToolSpec[], quirks: Quirks): Converted {
    const { schemas, defaultsToStrict } = this.#dialect;
    const described = specs.filter((spec) => !this.#providerTools.some(({ name }) => name === toolAlias(spec.name)));
    const functions = described
      .map((spec) => quirks.tool(spec))
      .map(({ name, description, inputSchema }) => ({
        type: "function",
        name: toolAlias(name),
        ...(description && { description }),
        inputSchema: simplifySchema(inputSchema, schemas),
        ...(defaultsToStrict && { strict: false }),
      }));
    return { quirks, described, tools: [...functions, ...this.#providerTools] };
  }
}
