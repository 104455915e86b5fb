import type { JsonSchema, ModelRequest, ToolSpec } from "../../core/model.js";
import { wireJson } from "../http/wire-json.js";
import { chosenTool, simplifySchema, toolAlias } from "../mend/index.js";
import type { Dialect } from "./dialect.js";
import { grammarRoom, strictSchema } from "./strict-schema.js";

/** How a request steers the model towards a call, or away from one. */
export interface Choice {
  readonly tools: readonly ToolSpec[];
  readonly field?: { readonly type: "auto" | "none" | "any" | "tool"; readonly name?: string };
  /** Words in place of the field, for a model that refuses to be forced. */
  readonly instruction?: string;
}

/** The tools and the output schema, which share the limits of one grammar. */
interface Offer {
  /** The list of tools without its brackets. */
  readonly toolBytes: Uint8Array;
  /** Missing if the server cannot enforce the output schema. */
  readonly answerSchema: JsonSchema | undefined;
}

const MAX_STRICT_TOOLS = 20;
const NO_TOOLS: readonly ToolSpec[] = [];
const utf8 = new TextEncoder();

/** llama.cpp ignores "none" and the name of a forced tool, so any model but Claude is offered only what it may call. */
export function choiceOf({ tools, settings: { toolChoice } }: ModelRequest, dialect: Dialect): Choice {
  const { isClaude, takesForcedChoice } = dialect;
  if (typeof toolChoice === "object") {
    const chosen = chosenTool(toolChoice.name, tools);
    const name = toolAlias(chosen.name);
    if (!takesForcedChoice) return { tools, instruction: `[Reply by calling the tool ${name}.]` };
    return { tools: isClaude ? tools : [chosen], field: { type: "tool", name } };
  }
  if (toolChoice === undefined || tools.length === 0) return { tools };
  if (toolChoice === "none" && !isClaude) return { tools: NO_TOOLS };
  if (toolChoice !== "required") return { tools, field: { type: toolChoice } };
  return takesForcedChoice ? { tools, field: { type: "any" } } : { tools, instruction: "[Reply by calling a tool.]" };
}

/** Encodes a list of tools once, for as long as it is offered in the same way. */
export class OfferCache {
  readonly #dialect: Dialect;
  readonly #offers = new WeakMap<readonly ToolSpec[], Offer & { strict: boolean; output: JsonSchema | undefined }>();

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
  }

  get(tools: readonly ToolSpec[], { strictTools, outputSchema }: ModelRequest): Offer {
    const { takesGrammar } = this.#dialect;
    const strict = takesGrammar && strictTools === true;
    const output = takesGrammar ? outputSchema : undefined;
    let offer = this.#offers.get(tools);
    if (offer?.strict !== strict || offer.output !== output) {
      offer = { ...encodeOffer(tools, strict, output, this.#dialect), strict, output };
      this.#offers.set(tools, offer);
    }
    return offer;
  }
}

function encodeOffer(
  tools: readonly ToolSpec[],
  strict: boolean,
  output: JsonSchema | undefined,
  dialect: Dialect,
): Offer {
  const room = grammarRoom();
  const answerSchema = output && strictSchema(simplifySchema(output, "anthropic"), room);
  let strictLeft = strict ? MAX_STRICT_TOOLS : 0;
  const wire = tools.map(({ name, description, inputSchema }) => {
    const simple = simplifySchema(inputSchema, dialect.isClaude ? "anthropic" : "grammar");
    const compiled = strictLeft > 0 ? strictSchema(simple, room) : undefined;
    if (compiled) strictLeft--;
    return {
      name: toolAlias(name),
      description,
      input_schema: compiled ?? simple,
      ...(compiled && { strict: true }),
      // Otherwise the API holds back each argument until it is whole, and a long one looks like a stalled stream.
      ...(dialect.atAnthropic && { eager_input_streaming: true }),
    };
  });
  return { toolBytes: utf8.encode(wireJson(wire).slice(1, -1)), answerSchema };
}
