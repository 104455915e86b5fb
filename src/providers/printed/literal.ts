import { parseJson } from "../http/wire-json.js";
import { type Cursor, UNREADABLE } from "./cursor.js";

const SPACE = /\s*/y;
/** Gemma's and FunctionGemma's, between which nothing is escaped. */
const TOKEN_QUOTE = /<\|"\|>|<escape>/y;
const QUOTE = /([rR])?("""|'''|"|')/y;
const KEY = /([^\s"'<>()[\]{},:=]+)\s*[:=]/y;
const WORD = /[\w.+-]+/y;
/** A server that hides special tokens leaves Gemma's strings with no quotes at all. */
const UNQUOTED = /[^,<[\]{}]+/y;
const ESCAPE = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(00(?:0[\da-fA-F]|10)[\da-fA-F]{4})|([0-7]{1,3})|(.))/gs;
const ESCAPED: Readonly<Record<string, string>> = {
  ...{ n: "\n", r: "\r", t: "\t", b: "\b", f: "\f", v: "\v", a: "\x07" },
  ...{ "\n": "", "\\": "\\", "'": "'", '"': '"' },
};
const NUMBER = /^[+-]?(?:\d[\d_]*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const WORDS: ReadonlyMap<string, string> = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);
const CLOSING: ReadonlyMap<string, string> = new Map([
  ["(", ")"],
  ["[", "]"],
  ["{", "}"],
]);

/**
 * Reads Python's keyword arguments, list or dict, or Gemma's object, as JSON text. Nothing is evaluated or guessed:
 * anything but literals is `UNREADABLE`. Nothing, if the text ends first.
 */
export function readLiteral(cursor: Cursor, dialect: "python" | "gemma"): string | undefined {
  const pieces: string[] = [];
  const open: string[] = [];
  do {
    cursor.take(SPACE);
    if (cursor.ended) return undefined;
    const char = cursor.text.charAt(cursor.at);
    const closing = CLOSING.get(char);
    if (closing) {
      pieces.push(char === "{" || (char === "(" && open.length === 0) ? "{" : "[");
      open.push(closing);
    } else if (char === open.at(-1)) {
      open.pop();
      if (pieces.at(-1) === ",") pieces.pop();
      pieces.push(char === "}" || (char === ")" && open.length === 0) ? "}" : "]");
    } else if (char === "," || char === ":") pieces.push(char);
    else {
      const isValue = pieces.at(-1)?.endsWith(":") || open.at(-1) === "]";
      const piece = readString(cursor) ?? (isValue ? undefined : readKey(cursor)) ?? readWord(cursor, dialect);
      if (cursor.ended) return undefined;
      if (piece === undefined) return UNREADABLE;
      pieces.push(piece);
      continue;
    }
    cursor.at++;
  } while (open.length > 0);
  const json = pieces.join(" ");
  return parseJson(json) === undefined ? UNREADABLE : json;
}

/** The JSON for a number, a truth value or null, in JSON's spelling or in Python's. */
export function scalarJson(word: string): string | undefined {
  if (/^(?:true|false|null|-?(?:0|[1-9]\d*))$/.test(word)) return word;
  // With a leading zero it is a code, such as a postcode, and a number would lose that.
  const isNumber = NUMBER.test(word) && !/^[+-]?0\d/.test(word);
  if (isNumber && !/[.eE]/.test(word)) return word.replace(/[_+]/g, "");
  const number = isNumber ? Number(word.replaceAll("_", "")) : Number.NaN;
  return Number.isFinite(number) ? String(number) : WORDS.get(word);
}

function readKey(cursor: Cursor): string | undefined {
  const key = cursor.take(KEY)?.[1];
  return key && `${JSON.stringify(key)}:`;
}

function readWord(cursor: Cursor, dialect: "python" | "gemma"): string | undefined {
  const word = cursor.take(dialect === "gemma" ? UNQUOTED : WORD)?.[0].trimEnd();
  if (word === undefined) return undefined;
  return scalarJson(word) ?? (dialect === "gemma" ? JSON.stringify(word) : undefined);
}

/** A string that is never closed takes the cursor to the end. */
function readString(cursor: Cursor): string | undefined {
  const token = cursor.take(TOKEN_QUOTE)?.[0];
  if (token) return JSON.stringify(cursor.takeUntil(token));
  const [, raw, quote] = cursor.take(QUOTE) ?? [];
  if (!quote) return undefined;
  const { text, at: start } = cursor;
  let end = start;
  while (end < text.length && !text.startsWith(quote, end)) end += text[end] === "\\" ? 2 : 1;
  cursor.at = Math.min(end + quote.length, text.length);
  const written = text.slice(start, end);
  return JSON.stringify(raw ? written : written.replace(ESCAPE, unescaped));
}

/** As in Python, an escape that means nothing keeps its backslash. */
function unescaped(whole: string, x?: string, u?: string, long?: string, octal?: string, char?: string): string {
  if (char !== undefined) return ESCAPED[char] ?? whole;
  return String.fromCodePoint(octal ? Number.parseInt(octal, 8) : Number.parseInt(x ?? u ?? long ?? "", 16));
}
