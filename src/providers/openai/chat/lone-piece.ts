import { isObject } from "../../../core/json.js";
import { filled } from "../../http/wire-json.js";
import { REASONING_FIELDS } from "../provider-data.js";

type Fields = Record<string, unknown>;

interface LonePiece {
  /** The field of the delta that holds it. */
  readonly field: string;
  readonly text: string;
  /** For arguments, their entry of `tool_calls`. */
  readonly entry?: Fields;
}

/** What a chunk brings, if that is one piece of text, reasoning or arguments, and no ending, usage or anything else. */
export function lonePiece(chunk: unknown): LonePiece | undefined {
  if (!isObject(chunk) || chunk.usage || isObject(chunk.x_groq)) return undefined;
  const choice = onlyItem(chunk.choices);
  if (!isObject(choice) || !isObject(choice.delta)) return undefined;
  if (choice.index || choice.finish_reason || choice.usage || choice.message) return undefined;
  const { role: _, ...delta } = choice.delta;
  const field = onlyItem(Object.keys(delta).filter((name) => delta[name] !== null && delta[name] !== "")) as string;
  if (field === "tool_calls") {
    const entry = onlyItem(delta.tool_calls);
    const text = isObject(entry) && isObject(entry.function) && filled(entry.function.arguments);
    return text ? { field, text, entry: entry as Fields } : undefined;
  }
  const text = (field === "content" || REASONING_FIELDS.includes(field)) && filled(delta[field]);
  return text ? { field, text } : undefined;
}

function onlyItem(list: unknown): unknown {
  return Array.isArray(list) && list.length === 1 ? list[0] : undefined;
}
