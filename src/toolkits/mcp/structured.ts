import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../core/json.js";
import { fieldsOf } from "./fields.js";

/** Whether a result's blocks already say all that its structured content does. In doubt they do not. */
export function repeats(blocks: readonly unknown[], data: unknown): boolean {
  const readings = blocks.map(readingsOf);
  const has = (found: readonly unknown[], value: unknown): boolean =>
    found.some((reading) => isDeepStrictEqual(reading, value));
  const isHeld = (value: unknown): boolean =>
    has(readings.flat(), value) ||
    (Array.isArray(value) &&
      value.length === blocks.length &&
      value.every((item, index) => has(readings[index] ?? [], item)));
  // The protocol has wanted an object, so servers wrap anything else, as in `{ result }`.
  const values = isObject(data) ? Object.values(data) : [];
  return isHeld(data) || (values.length === 1 && isHeld(values[0]));
}

/** The block, its text, and the JSON that the text is or has after a caption. */
function readingsOf(block: unknown): unknown[] {
  const { text = fieldsOf(fieldsOf(block).resource).text } = fieldsOf(block);
  if (typeof text !== "string") return [block];
  const between = (open: string, close: string): string => text.slice(text.indexOf(open), text.lastIndexOf(close) + 1);
  return [block, text, ...[...new Set([text, between("{", "}"), between("[", "]")])].flatMap(parsed)];
}

function parsed(text: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}
