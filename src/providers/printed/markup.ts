import type { ReplyCall, ToolSpec } from "../../core/model.js";
import { offeredTool } from "../mend/tool-names.js";
import { Cursor, type Draft } from "./cursor.js";
import { CALL_KEYS, type JsonDraft, readJsonCall, readValue } from "./json-call.js";
import { readTaggedArguments } from "./tagged-arguments.js";

const WRAPPERS = ["<tool_call>", "<tool_calls>", "<function_call>", "<|tool_call|>", "<|python_tag|>", "[TOOL_CALLS]"];
/** What a printed call begins with, unless it is the whole reply. */
export const CALL_OPENERS: readonly string[] = [...WRAPPERS, "<function=", "<function name="];

const WRAPPER = /\s*(?:<(?:tool_calls?|function_call|\|tool_call\||\|python_tag\|)>|\[TOOL_CALLS\])/y;
const CLOSER = /\s*(?:<\/(?:tool_calls?|function_call|function|s)>|<\|(?:eom_id|eot_id|im_end|\/tool_call)\|>)/y;
const HALF_CLOSER = /\s*(?:<[\w/|]*|`{1,2})$/y;
const FENCE_OPEN = /\s*```[\w-]*/y;
const FENCE_CLOSE = /\s*```/y;
const FUNCTION = /\s*<function(?:=| name=)["']?([^<>"'\n]+)["']?>/y;
const NAME = /\s*([\w.:/-]+)(?:\[CALL_ID\]\w*)?(?:\[ARGS\]|(?=\s*(?:\{|<arg_key>|<\/tool_call>)))/y;
const HALF_HEAD = /\s*(?:[\w.:/-]+\s*)?(?:<[^<>]*|\[[\w[\]]*\s*|`{1,2})?$/y;
const OBJECT_NEXT = /\s*(?=\{)/y;
const LIST_OPEN = /\s*\[(?=\s*\{)/y;
const LIST_CLOSE = /[\s,]*\]/y;
const ANOTHER_OBJECT = /[\s,;]*(?=\{)/y;
const SURPLUS = /\s*[};]+/y;
const NOTHING_LEFT = /[\s,]*$/y;

const BARE_HEAD = new RegExp(`^(?:\\[\\s*)?\\{\\s*["']?(${CALL_KEYS.join("|")})["']?\\s*:\\s*(?:["']([^"']*)["'])?`);
/** Arguments that stop inside an object never run, and the loop tells the model that they were cut off. */
const CUT_OFF = "{";

interface Markup {
  /** Where it ends. Even if it is no call, the reader has been through it, and must not go through it again. */
  readonly end: number;
  /** Missing if it is only text after all. Empty if it broke off before it named a tool. */
  readonly calls: readonly ReplyCall[] | undefined;
}

/** Reads from one of `CALL_OPENERS` on. `text` runs to the end of the reply. */
export function readTagged(text: string, start: number, tools: readonly ToolSpec[], wasCut: boolean): Markup {
  const cursor = new Cursor(text, start);
  const drafts = readDrafts(cursor, tools, wasCut);
  const calls = drafts.flatMap((draft) => callOf(draft, tools) ?? []);
  const brokeOff = drafts.length > 0 && cursor.ended && drafts.every(isNameless);
  return { end: Math.max(cursor.at, start + 1), calls: calls.length > 0 || brokeOff ? calls : undefined };
}

/** Whether a reply that begins so may be nothing but calls, bare or in a code fence. */
export function opensBareCall(head: string, tools: readonly ToolSpec[]): boolean {
  const unfenced = head.replace(/^```[\w-]*\s*/, "");
  if (unfenced !== head && CALL_OPENERS.some((opener) => unfenced.startsWith(opener))) return true;
  const [, key, value] = BARE_HEAD.exec(unfenced) ?? [];
  return key !== undefined && (key !== "name" || value === undefined || offeredTool(value, tools) !== undefined);
}

/** The calls of a reply that is nothing else. With no tag to show the intent, any doubt leaves it text. */
export function readBare(text: string, tools: readonly ToolSpec[], wasCut: boolean): ReplyCall[] | undefined {
  const cursor = new Cursor(text, 0);
  const calls: ReplyCall[] = [];
  while (!cursor.take(NOTHING_LEFT)) {
    const fenced = cursor.take(FENCE_OPEN) !== null;
    const tagged = cursor.peek(WRAPPER) !== null || cursor.peek(FUNCTION) !== null;
    const drafts = readDrafts(cursor, tools, wasCut);
    if (drafts.length === 0) return undefined;
    for (const draft of drafts) {
      const call = callOf(draft, tools);
      const plain = tagged || draft.inputText === undefined || ("unmistakable" in draft && draft.unmistakable);
      if (call && plain) calls.push(call);
      else if (!isNameless(draft) || calls.length === 0) return undefined;
    }
    if (fenced || tagged) cursor.take(FENCE_CLOSE);
  }
  return calls;
}

function readDrafts(cursor: Cursor, tools: readonly ToolSpec[], wasCut: boolean): (Draft | JsonDraft)[] {
  let wrapped = false;
  while (cursor.take(WRAPPER)) wrapped = true;
  const fenced = wrapped && cursor.take(FENCE_OPEN) !== null;
  const name = (cursor.take(FUNCTION) ?? (wrapped ? cursor.take(NAME) : null))?.[1];
  const drafts = name === undefined ? readObjects(cursor, wasCut) : [readNamed(cursor, name, tools)];
  if (drafts.length === 0) return cursor.take(HALF_HEAD) ? [{ name: undefined, inputText: undefined }] : [];
  cursor.take(SURPLUS);
  if (fenced) cursor.take(FENCE_CLOSE);
  while (cursor.take(CLOSER));
  cursor.take(HALF_CLOSER);
  return drafts;
}

function readNamed(cursor: Cursor, name: string, tools: readonly ToolSpec[]): Draft {
  const inputText = cursor.take(OBJECT_NEXT)
    ? readValue(cursor)
    : readTaggedArguments(cursor, offeredTool(name, tools));
  // Prose that follows a name shows that the tag was only mentioned.
  const mentioned = inputText === undefined && !cursor.ended && !cursor.peek(CLOSER);
  return mentioned ? { name: "", inputText } : { name, inputText };
}

function readObjects(cursor: Cursor, wasCut: boolean): JsonDraft[] {
  const listed = cursor.take(LIST_OPEN) !== null;
  const drafts: JsonDraft[] = [];
  do {
    const draft = readJsonCall(cursor, wasCut);
    if (!draft) return [];
    drafts.push(draft);
  } while (cursor.take(ANOTHER_OBJECT));
  if (listed && !cursor.take(LIST_CLOSE)) cursor.take(NOTHING_LEFT);
  return drafts;
}

function callOf({ name, inputText = CUT_OFF }: Draft, tools: readonly ToolSpec[]): ReplyCall | undefined {
  const tool = name === undefined ? undefined : offeredTool(name, tools);
  return tool && { type: "tool_call", name: tool.name, inputText };
}

function isNameless({ name, inputText }: Draft): boolean {
  return name === undefined && inputText === undefined;
}
