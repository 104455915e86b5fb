import type { ModelRequest, ToolSpec } from "../../core/model.js";
import { chosenTool, simplifySchema, toolAlias } from "../../providers/mend/index.js";
import type { Dialect } from "./dialect.js";

/** A tool that a provider package defines, such as `anthropic.tools.webSearch_20250305()`. */
export interface AiSdkProviderTool {
  readonly type?: string | undefined;
  readonly id?: string | undefined;
  readonly args?: object | undefined;
}

/** The tools of a request and the choice among them, in the specification's form. */
export class Offer {
  readonly #dialect: Dialect;
  readonly #providerTools: readonly { readonly name: string }[];
  readonly #converted = new WeakMap<readonly ToolSpec[], readonly object[]>();

  constructor(dialect: Dialect, providerTools: Readonly<Record<string, AiSdkProviderTool>>) {
    this.#dialect = dialect;
    this.#providerTools = Object.entries(providerTools).map(([name, { id, args }]) => ({
      type: "provider",
      name: toolAlias(name),
      id,
      args: args ?? {},
    }));
  }

  of({ tools: specs, settings: { toolChoice = "auto" } }: ModelRequest): { tools?: object[]; toolChoice?: object } {
    const tools = this.#converted.get(specs) ?? this.#convert(specs);
    this.#converted.set(specs, tools);
    if (typeof toolChoice === "string")
      return tools.length > 0 ? { tools: [...tools], toolChoice: { type: toolChoice } } : {};
    return {
      tools: [...tools],
      toolChoice: { type: "tool", toolName: toolAlias(chosenTool(toolChoice.name, specs).name) },
    };
  }

  /** A provider tool replaces the offer of a loop's tool of the same name, which still answers the calls. */
  #convert(specs: readonly ToolSpec[]): object[] {
    const { schemas, defaultsToStrict } = this.#dialect;
    const functions = specs
      .filter((spec) => !this.#providerTools.some(({ name }) => name === toolAlias(spec.name)))
      .map(({ name, description, inputSchema }) => ({
        type: "function",
        name: toolAlias(name),
        ...(description && { description }),
        inputSchema: simplifySchema(inputSchema, schemas),
        ...(defaultsToStrict && { strict: false }),
      }));
    return [...functions, ...this.#providerTools];
  }
}
