import type { Cursor, Draft } from "./cursor.js";

export const NAME_KEYS: readonly string[] = ["name", "tool", "tool_name", "function"];
export const INPUT_KEYS: readonly string[] = ["arguments", "parameters", "args", "input", "params"];
export const CALL_KEYS: readonly string[] = [...NAME_KEYS, ...INPUT_KEYS, "id", "tool_call_id", "type", "index"];

const OPEN = /\s*\{/y;
const CLOSE = /[\s,]*\}/y;
const KEY = /[\s,]*["']?([\w.-]+)["']?\s*:\s*/y;
const HALF_KEY = /[\s,]*(?:["']?[\w.-]+["']?\s*|["'])?$/y;
const SCALAR = /[\w.+-]+/y;
const TAG = /\s*</y;

/**
 * Reads `{"name": …, "arguments": …}` and its variants. The arguments are cut out and not parsed, so that they get
 * the same repair, and the same refusal to complete them, as those of any call. Nothing, if this is no such object.
 */
export function readJsonCall(cursor: Cursor, wasCut: boolean, nested = false): Draft | undefined {
  if (!cursor.take(OPEN)) return undefined;
  const fields = new Map<string, string | undefined>();
  let inner: Draft | undefined;
  let whole = true;
  for (let key = cursor.take(KEY)?.[1]; key !== undefined; key = whole ? cursor.take(KEY)?.[1] : undefined) {
    if (key === "function" && !nested && cursor.peek(OPEN)) inner = readJsonCall(cursor, wasCut, true);
    else {
      const value = readValue(cursor);
      fields.set(key, value);
      whole = value !== undefined;
    }
  }
  const inputKey = INPUT_KEYS.find((key) => fields.has(key));
  if (!whole || !cursor.take(CLOSE)) {
    const atEnd = cursor.take(HALF_KEY) !== null;
    if (!atEnd && !cursor.peek(TAG)) return undefined;
    // Models forget the last brace. That is harmless only where the arguments are there, and closed.
    whole &&= (inputKey !== undefined || inner !== undefined) && !(atEnd && wasCut);
  }
  if (inner) return whole ? inner : { ...inner, inputText: undefined };

  const name = NAME_KEYS.map((key) => fields.get(key)).find((value) => value !== undefined);
  const foreign = [...fields].filter(([key]) => !CALL_KEYS.includes(key));
  // This is a tool's definition, which has `name` and `parameters` too.
  if (fields.has("description") && fields.has("parameters")) return undefined;
  const [onlyKey, onlyValue] = foreign[0] ?? [];
  // Apertus writes `{"NAME": {…}}`.
  if (fields.size === 1 && onlyValue?.startsWith("{"))
    return { name: onlyKey, inputText: onlyValue, unmistakable: false };
  const flat = `{${foreign.map(([key, value]) => `"${key}":${value}`).join(",")}}`;
  return {
    name: name?.replace(/^["']|["']$/g, ""),
    inputText: whole ? (inputKey ? fields.get(inputKey) : flat) : undefined,
    unmistakable: inputKey !== undefined && foreign.length === 0,
  };
}

/** The text of one value. Nothing, if the text ends or a tag begins before the value is closed. */
export function readValue(cursor: Cursor): string | undefined {
  const { text, at: start } = cursor;
  const scalar = cursor.take(SCALAR);
  if (scalar) return cursor.ended ? undefined : scalar[0];
  if (!/["'{[]/.test(text.charAt(start))) return undefined;
  let depth = 0;
  let quote: string | undefined;
  while (!cursor.ended) {
    const char = text[cursor.at];
    if (!quote && char === "<") return undefined;
    cursor.at++;
    if (quote) {
      if (char === "\\" && !cursor.ended) cursor.at++;
      else if (char === quote) quote = undefined;
    } else if (char === '"' || char === "'") quote = char;
    else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
    if (depth === 0 && !quote) return text.slice(start, cursor.at);
  }
  return undefined;
}
