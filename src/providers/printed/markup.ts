import type { ToolSpec } from "../../core/model.js";
import { offeredTool } from "../mend/tool-names.js";
import { HEAD_CHARS, opensBareCall } from "./bare-call.js";
import { readBody } from "./call-body.js";
import { Cursor, type Draft, UNREADABLE } from "./cursor.js";
import { CALL_KEYS, INPUT_KEYS } from "./json-call.js";
import type { PrintedCall } from "./merge-calls.js";
import { BOUNDARY, CALL_END, CLOSER, OPENER, WRAPPER } from "./tags.js";

const SPACE = /\s*/y;
const FENCE_OPEN = /```[\w-]*\s*/y;
const FENCE_CLOSE = /\s*```/y;
const HALF_CLOSER = /\s*(?:<[^\s<>]*|<\|close\|>[\w<|]*|<\|start\|>\w*|\](?:<[\w[\]>]*(?:<[\w/]*)?)?|`{1,2})$/y;
const FIRST_TAG = new RegExp(`(?:${WRAPPER.source}){1,8}|[^>]{0,${HEAD_CHARS}}>|`, "y");
/** What follows an opening tag that is used. After one that is only mentioned, a sentence goes on. */
const MARKUP_NEXT = /^\s*(?:[<[\]{`"']|[\w.:/=-]+(?:\s*[<[{(]|[">\n]|\s+\w+\s*[=:]|\s*$)|$)/;
const LINE_ENDS = /[ \t]*(?:[\r\n<]|$)/y;
const PARAGRAPH_END = new RegExp(String.raw`\n[ \t]*\r?\n|\x60{3}|${BOUNDARY.source}`, "g");
const WORDS = /[\w.-]+/g;
const HAS_INPUT = new RegExp(`["'](?:${INPUT_KEYS.join("|")})["']\\s*:`);
/** Arguments that stop inside an object never run, and the loop tells the model that they were cut off. */
const CUT_OFF = "{";

export interface Markup {
  /** Where it ends. Even if it is no call, the reader has been through it, and must not go through it again. */
  readonly end: number;
  /** Missing if it is only text after all. Empty if it broke off before it named a tool. */
  readonly calls: readonly PrintedCall[] | undefined;
}

interface Reply {
  readonly tools: readonly ToolSpec[];
  readonly wasCut: boolean;
}

/** Reads the tagged calls that follow each other at the start of `text`, which runs to the end of the reply. */
export function readTagged(text: string, reply: Reply): Markup {
  const cursor = new Cursor(text, 0);
  const drafts: Draft[] = [];
  let end = 0;
  do {
    const more = readTaggedOnce(cursor, reply);
    if (!more) break;
    for (const draft of more) drafts.push(draft);
    end = cursor.at;
  } while (cursor.peek(OPENER));
  if (end === 0) return { end: cursor.at, calls: undefined };
  const brokeOff = end === text.length && drafts.every(({ name }) => name === undefined);
  return { end, calls: brokeOff ? [] : callsOf(drafts, reply) };
}

/** The same from where `opensBareCall` said yes. With no tag to show the intent, any doubt leaves it text. */
export function readBare(text: string, reply: Reply): Markup {
  const cursor = new Cursor(text, 0);
  const drafts: Draft[] = [];
  let end = 0;
  let fenced = false;
  for (;;) {
    fenced ||= cursor.take(FENCE_OPEN) !== null;
    const more = cursor.peek(OPENER) ? readTaggedOnce(cursor, reply) : readBareOnce(cursor, reply);
    if (!more) break;
    for (const draft of more) drafts.push(draft);
    fenced &&= !cursor.take(FENCE_CLOSE);
    end = cursor.at;
    cursor.take(SPACE);
    const sign = opensBareCall(text.slice(cursor.at, cursor.at + HEAD_CHARS), reply.tools);
    if (cursor.peek(OPENER) ? fenced : sign === "yes") continue;
    // The reply was cut at the very start of another call.
    if (sign === "maybe" && reply.wasCut && text.length - cursor.at < HEAD_CHARS) end = text.length;
    // A block that holds more than calls is a listing.
    const isListing = fenced && !cursor.ended && end < text.length;
    return { end, calls: isListing ? undefined : callsOf(drafts, reply) };
  }
  return { end: Math.max(cursor.at, 1), calls: undefined };
}

/** Nothing, if the tag is only mentioned. Markup that cannot be read is stepped over, and gives the tool that it names. */
function readTaggedOnce(cursor: Cursor, { tools, wasCut }: Reply): readonly Draft[] | undefined {
  const { text, at: start } = cursor;
  const opened = start + (cursor.peek(FIRST_TAG)?.[0].length ?? 0);
  const { drafts, failure } = readBody(cursor, tools, wasCut);
  if (!failure) return skipClosers(cursor, drafts);

  const reached = Math.max(cursor.at, opened, start + 1);
  cursor.at = reached;
  const end = cursor.peek(BOUNDARY)?.index ?? text.length;
  cursor.at = end;
  const closed = cursor.take(CALL_END) !== null;
  if (drafts.length === 0 && !(closed && cursor.peek(LINE_ENDS)) && !MARKUP_NEXT.test(text.slice(opened, end))) {
    cursor.at = reached;
    return undefined;
  }
  // Only what broke off may be dropped for want of a name. Anything else has the name of no tool, and stays text.
  const noName = closed || (!wasCut && end - start > HEAD_CHARS) ? "" : undefined;
  const name = failure.name ?? toolNamedIn(text.slice(failure.at, end), tools) ?? noName;
  return skipClosers(cursor, [...drafts, { name, inputText: UNREADABLE, unmistakable: true }]);
}

function readBareOnce(cursor: Cursor, { tools, wasCut }: Reply): readonly Draft[] | undefined {
  const { drafts, failure } = readBody(cursor, tools, wasCut);
  if (!drafts.every(({ inputText, unmistakable }) => unmistakable || inputText === undefined)) return undefined;
  if (!failure) return skipClosers(cursor, drafts);

  const end = cursor.peek(PARAGRAPH_END)?.index ?? cursor.text.length;
  const written = cursor.text.slice(failure.at, end).trimEnd();
  cursor.at = Math.max(cursor.at, failure.at + written.length);
  if (wasCut && cursor.ended && drafts.length > 0) return drafts;
  // A tool's definition has `name` and `parameters` too.
  const hasFormOfCall = HAS_INPUT.test(written) && !written.includes('"description"');
  const name = failure.name ?? (hasFormOfCall ? toolNamedIn(written, tools) : undefined);
  if (name === undefined || !/[}\])]$/.test(written)) return undefined;
  return skipClosers(cursor, [...drafts, { name, inputText: UNREADABLE, unmistakable: true }]);
}

function skipClosers(cursor: Cursor, drafts: readonly Draft[]): readonly Draft[] {
  while (cursor.take(CLOSER));
  cursor.take(HALF_CLOSER);
  return drafts;
}

/** The first offered tool among the words. A tool may be named like a field of the markup, so those come last. */
function toolNamedIn(text: string, tools: readonly ToolSpec[]): string | undefined {
  const offered = text.match(WORDS)?.filter((word) => offeredTool(word, tools)) ?? [];
  return offered.find((word) => !CALL_KEYS.includes(word)) ?? offered[0];
}

/** Beside a call to an offered tool, one to an unknown tool goes to the loop too, which tells the model. */
function callsOf(drafts: readonly Draft[], { tools, wasCut }: Reply): PrintedCall[] | undefined {
  if (!drafts.some(({ name }) => name && offeredTool(name, tools))) return undefined;
  return drafts.flatMap(({ name, inputText = CUT_OFF }): PrintedCall | [] => {
    if (!name) return [];
    const call = { type: "tool_call", name: offeredTool(name, tools)?.name ?? name, inputText } as const;
    return inputText === UNREADABLE ? { ...call, inputText: wasCut ? CUT_OFF : inputText, doubtful: true } : call;
  });
}
