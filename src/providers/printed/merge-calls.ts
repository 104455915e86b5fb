import { canonicalJson, isObject, type JsonObject } from "../../core/json.js";
import type { ReplyCall } from "../../core/model.js";
import { parseJson } from "../http/wire-json.js";

export interface PrintedCall extends ReplyCall {
  /** It could not be read, or stood in reasoning, so it counts only if the server parsed no call. */
  readonly doubtful?: boolean;
}

/**
 * The calls of a reply: those that the server parsed, whose deltas have fixed their places, and then the printed ones.
 * Some servers parse a call and leave its markup in the text too, and it must not run twice.
 */
export function mergeCalls(
  parsed: readonly ReplyCall[],
  printed: readonly PrintedCall[],
  wasCut: boolean,
): ReplyCall[] {
  if (parsed.length === 0) return printed.map(({ doubtful: _, ...call }) => call);
  // The loop distrusts only the last call of a cut reply, so that must stay the server's.
  if (printed.length === 0 || wasCut) return [...parsed];
  const made = new Set(parsed.map(identity));
  return [...parsed, ...printed.filter((call) => !call.doubtful && !made.has(identity(call)))];
}

/** The same however the arguments are spaced or ordered. */
function identity({ name, input, inputText }: ReplyCall): string {
  const value = inputText ? parseJson(inputText) : (input ?? {});
  if (!isObject(value)) return `${name} ${inputText}`;
  try {
    return `${name} ${canonicalJson(value as JsonObject)}`;
  } catch {
    // Too deep to write out. The loop refuses such arguments.
    return name;
  }
}
