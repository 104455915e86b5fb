import { isObject, type JsonValue } from "../../core/json.js";
import type { ToolCallPart } from "../../core/messages.js";
import { toolAlias } from "../mend/index.js";
import { CALL_TAG, END_CALL_TAG } from "./wording.js";

const LISTS_TOOLS = /\.Tools\b|\{%[^%]{0,200}\btools\b/;
const SHOWS_CALLS = /\.ToolCalls\b|[.'"]tool_calls\b/;
const ASKS_FOR_TAGGED_JSON = /<tool_call>(?:\s|\\n)*\{\\?["'](?:name|arguments)/;

/**
 * Whether a chat template, in Jinja or Go, lists tools and asks for `<tool_call>` JSON, but drops calls from the
 * history. With `writtenCall` there, it can present the tools itself. One that asks for another form, or would drop
 * the results too, is left to prompted tools, whose form a grammar can enforce.
 */
export function needsWrittenCalls(template: unknown): boolean {
  if (typeof template !== "string") return false;
  const dropsResults = /["']user["']/.test(template) && !/["']tool["']/.test(template);
  return (
    LISTS_TOOLS.test(template) && ASKS_FOR_TAGGED_JSON.test(template) && !SHOWS_CALLS.test(template) && !dropsResults
  );
}

/** A call as such a template asks for it. */
export function writtenCall({ name, input }: ToolCallPart): string {
  return `${CALL_TAG}\n${spaced({ name: toolAlias(name), arguments: isObject(input) ? input : {} })}\n${END_CALL_TAG}`;
}

/** With the spaces of Python's `json.dumps`, as models write it, so that the server's cache still has its tokens. */
function spaced(value: JsonValue): string {
  return JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
}
