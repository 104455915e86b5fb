import { isObject, type JsonValue } from "../../core/json.js";
import type { ToolCallPart } from "../../core/messages.js";
import { toolAlias } from "../mend/index.js";
import { CALL_TAG, END_CALL_TAG } from "./wording.js";

/** How a chat template tells the model to write its calls. */
export interface CallForm {
  /** What the template's own instructions hold. */
  readonly sign: RegExp;
  write(calls: readonly ToolCallPart[]): string;
}

/** SmolLM3, and others in the tradition of Hermes. `replyGrammar` describes this form too. */
export const CALL_PER_TAG: CallForm = {
  sign: /<tool_call>(?:\s|\\n)*\{\\?["'](?:name|arguments)/,
  write: (calls) => calls.map((call) => `${CALL_TAG}\n${callJson(call)}\n${END_CALL_TAG}`).join("\n"),
};

/** Granite 3. */
const LIST_AFTER_TAG: CallForm = {
  sign: /<\|tool_call\|>[^\n]{0,40}JSON list/,
  write: (calls) => `<|tool_call|>[${calls.map(callJson).join(", ")}]`,
};

/**
 * The form in which to write earlier calls for a template, in Jinja or Go, that lists tools and drops calls from the
 * history. Nothing for any other template, or if it names no known form, or would drop the results as well.
 */
export function formOfDroppedCalls(template: unknown): CallForm | undefined {
  if (typeof template !== "string") return undefined;
  const listsTools = /\.Tools\b|\{%[^%]{0,200}\btools\b/.test(template);
  const showsCalls = /\.ToolCalls\b|[.'"]tool_calls\b/.test(template);
  const dropsResults = /["']user["']/.test(template) && !/["']tool["']/.test(template);
  if (!listsTools || showsCalls || dropsResults) return undefined;
  return [CALL_PER_TAG, LIST_AFTER_TAG].find(({ sign }) => sign.test(template));
}

function callJson({ name, input }: ToolCallPart): string {
  return spaced({ name: toolAlias(name), arguments: isObject(input) ? input : {} });
}

/** With the spaces of Python's `json.dumps`, as the model wrote it, so that the server's cache still has its tokens. */
function spaced(value: JsonValue): string {
  return JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
}
