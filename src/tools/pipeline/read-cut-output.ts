import type { JsonSchema } from "../../core/model.js";
import { sliceText } from "../../core/text.js";
import type { ToolSession } from "../middleware.js";
import type { AnyTool, Tool } from "../tool.js";
import { allowanceIn, fits, mostThatFits } from "./allowance.js";
import { detached } from "./cut-content.js";

const NAME = "read_cut_output";

const INPUT: JsonSchema = {
  type: "object",
  properties: { cut: { type: "string" }, offset: { type: "integer" } },
  required: ["cut"],
};

interface PageRequest {
  /** The id of the call whose result was cut. */
  readonly cut: string;
  readonly offset?: number;
}

/** Loop detection strips the JSON in exactly this form, so that equal outputs of different calls compare equal. */
export function howToRead(id: string, offset: number): string {
  return `${NAME} ${JSON.stringify({ cut: id, offset })}`;
}

/**
 * Its spec rides every request, so each word of it is paid for on every turn. A small model would take a field named
 * `id` for one of its own ids, and call the tool when nothing was cut.
 */
export function readCutOutput(session: ToolSession, maxChars: number): AnyTool {
  const reader: Tool<PageRequest, string> = {
    name: NAME,
    description: 'Only for a result that says "characters cut".',
    input: INPUT,
    readOnly: true,
    // A page is made to fit, and a cut page would send the model after the rest of the rest.
    maxOutputChars: Infinity,
    execute: (request) => readPage(session, maxChars, request),
  };
  return Object.freeze(reader);
}

async function readPage(session: ToolSession, maxChars: number, { cut: id, offset = 0 }: PageRequest): Promise<string> {
  const text = await session.outputs.loadOutput(id);
  if (text === undefined) {
    return "No such output is kept: it is gone, or was never cut. Copy the input from the marker, or ask the original tool for less.";
  }
  if (offset < 0 || offset >= text.length) return `There is nothing at that offset. Give 0 to ${text.length - 1}.`;
  const allowance = allowanceIn(session.window, maxChars);
  const rest = sliceText(text, offset);
  if (fits(rest, allowance)) return detached(rest);
  const page = (chars: number): string => {
    const shown = sliceText(rest, 0, chars);
    const left = rest.length - shown.length;
    return left === 0 ? shown : `${shown}\n[${left} more characters: ${howToRead(id, text.length - left)}]`;
  };
  // Two units hold any code point, so every page gets further.
  return detached(page(Math.max(2, mostThatFits(allowance, rest.length, page))));
}
