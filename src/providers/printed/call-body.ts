import type { ToolSpec } from "../../core/model.js";
import { offeredTool } from "../mend/tool-names.js";
import { type Cursor, type Draft, UNREADABLE } from "./cursor.js";
import { readJsonCall, readValue } from "./json-call.js";
import { readLiteral } from "./literal.js";
import { readTaggedArguments } from "./tagged-arguments.js";
import { CALL_END, GAP, NAMING_TAG, TRIM, WRAPPER } from "./tags.js";

/** How the arguments are written. Where that is open, it is JSON or a tag for each, by what comes. */
type Syntax = "open" | "python" | "gemma";

/** Kimi numbers its calls, as in `functions.weather:0`. */
const NAME = String.raw`([\w.:/-]{1,200}?)(?::\d{1,9})?`;
const SEPARATOR = `<${TRIM}(?:tool[_▁]sep|tool_call_argument_begin|tool_call:args)${TRIM}>`;

/** All that comes before the arguments, with the name as its group. The first that matches counts. */
const HEADS = (
  [
    // Qwen, Llama, Seed, Nemotron, MiniMax, DeepSeek from V3.2, Kimi K3
    [String.raw`${NAMING_TAG}["']?([^<>"'\n]{1,200})["']?(?:(?<=["']) [^<>\n]{0,64})?(?:>|<\|sep\|>)`, "open"],
    // Gemma
    [String.raw`call:${NAME}(?=\{)`, "gemma"],
    // gpt-oss
    [
      String.raw`(?:to=)?${NAME}(?: ?(?:<\|(?:channel|constrain)\|>|commentary|analysis|json|code)){0,6} ?<\|message\|>`,
      "open",
    ],
    // DeepSeek to V3.1, Kimi K2, Hunyuan, Solar
    [String.raw`(?:[\w-]{0,64}<\|tool_call:name\|>)?${NAME}\s?${SEPARATOR}`, "open"],
    // Mistral
    [String.raw`${NAME}(?:\[CALL_ID\]\w{0,64})?\[ARGS\]`, "open"],
    // ReAct
    [String.raw`Action: ?${NAME}\s{1,4}Action Input:`, "open"],
    // Llama, LFM, OLMo, Gemma 3
    [String.raw`(?:print\()?${NAME}(?:\.call)?(?=\()`, "python"],
    // GLM, Functionary, and any family whose server hides its special tokens
    [String.raw`(?:to=|>>>)?${NAME}(?: json)?(?=\s{0,16}(?:\{|\x60{3}|<${TRIM}arg_key)|${CALL_END.source})`, "open"],
  ] as const satisfies readonly (readonly [string, Syntax])[]
).map(([source, syntax]) => ({ pattern: new RegExp(`${GAP}${source}`, "y"), syntax }));

/** Muse addresses the tool, and then names it again in a whole call. */
const ADDRESS = /\s*to=[\w.-]{1,200}<\|message\|>(?=<[^|])/y;
/** DeepSeek's and Step's word for the kind of call. */
const KIND = new RegExp(`function${SEPARATOR}`, "y");
const ENVELOPE = /\s*(?:functools|\{\s*["'](?:tool_calls?|function_call)["']\s*:)/y;
const FENCE_OPEN = /\s*```[\w-]*/y;
const FENCE_CLOSE = /\s*```/y;
const OBJECT_NEXT = /\s*(?=\{)/y;
const LIST_OPEN = /\s*\[(?=\s*(?:\{|[\w.:/-]{1,200}\())/y;
const LIST_CLOSE = /[\s,]*\]/y;
const BETWEEN_OBJECTS = /[\s,;]*(?=\{)/y;
const BETWEEN_FUNCTIONS = /[\s,;]*(?=(?:print\()?[\w.:/-]{1,200}\()/y;
const PRINT_CLOSE = /\)/y;
const SURPLUS = /\s*[};]+/y;
const NOTHING_LEFT = /[\s,]*$/y;
/** After a call that closed too early, the rest of its arguments. */
const MORE_FIELDS = /\s*,\s*["'][\w-]+["']\s*:/y;

export interface Body {
  readonly drafts: readonly Draft[];
  /** The call after those could not be read: where it begins, and its name if that much was clear. */
  readonly failure?: { readonly at: number; readonly name: string | undefined };
}

/** Reads the calls that stand together after any wrappers. Models mix the forms, so any body may follow any wrapper. */
export function readBody(cursor: Cursor, tools: readonly ToolSpec[], wasCut: boolean): Body {
  const start = cursor.at;
  cursor.take(ADDRESS);
  let wrapped = false;
  while (cursor.take(WRAPPER)) wrapped = true;
  cursor.take(KIND);
  const fenced = wrapped && cursor.take(FENCE_OPEN) !== null;
  cursor.take(ENVELOPE);
  const listed = cursor.take(LIST_OPEN) !== null;
  const isJson = cursor.peek(OBJECT_NEXT) !== null;
  const drafts: Draft[] = [];
  do {
    const at = drafts.length === 0 ? start : cursor.at;
    const draft = isJson ? readJsonCall(cursor, wasCut) : readNamed(cursor, tools);
    if (draft?.name === undefined || draft.inputText === UNREADABLE || cursor.peek(MORE_FIELDS)) {
      return { drafts, failure: { at, name: draft?.name } };
    }
    drafts.push(draft);
  } while (cursor.take(isJson ? BETWEEN_OBJECTS : BETWEEN_FUNCTIONS));
  if (listed && !cursor.take(LIST_CLOSE)) cursor.take(NOTHING_LEFT);
  cursor.take(SURPLUS);
  if (fenced) cursor.take(FENCE_CLOSE);
  return { drafts };
}

function readNamed(cursor: Cursor, tools: readonly ToolSpec[]): Draft | undefined {
  for (const { pattern, syntax } of HEADS) {
    const [head, name] = cursor.take(pattern) ?? [];
    if (head === undefined || name === undefined) continue;
    const inputText = syntax === "open" ? readOpen(cursor, offeredTool(name, tools)) : readLiteral(cursor, syntax);
    if (head.includes("print(")) cursor.take(PRINT_CLOSE);
    return { name, inputText, unmistakable: true };
  }
  return undefined;
}

function readOpen(cursor: Cursor, tool: ToolSpec | undefined): string | undefined {
  const fenced = cursor.take(FENCE_OPEN) !== null;
  if (!cursor.take(OBJECT_NEXT)) return readTaggedArguments(cursor, tool);
  const inputText = readValue(cursor);
  if (fenced) cursor.take(FENCE_CLOSE);
  return inputText;
}
