import { isObject } from "../../core/json.js";
import type { ToolCallPart } from "../../core/messages.js";
import type { JsonSchema, ToolSpec } from "../../core/model.js";
import { simplifySchema, toolAlias } from "../mend/index.js";

/** How the model is told to write. Its earlier turns are shown in the same way, since small models copy them. */
export interface Wording {
  /** For the system prompt, after the list of tools. */
  readonly rules: string;
  call(call: ToolCallPart): string;
  answer(text: string): string;
}

export const CALL_TAG = "<tool_call>";
export const END_CALL_TAG = "</tool_call>";

const SAMPLE_CALL = '{"name": "TOOL_NAME", "arguments": {"PARAMETER": "VALUE"}}';
const AFTER_A_CALL = "You then get its result. Never make up a result.";

/** The tags that most open models met in training, whatever their template. */
export const TAGGED: Wording = {
  rules: `To use a tool, reply with one call in this form, and stop:
${CALL_TAG}${SAMPLE_CALL}${END_CALL_TAG}
${AFTER_A_CALL}
When you need no tool, or have the results that you need, answer in plain text.`,
  call: (call: ToolCallPart): string => CALL_TAG + callJson(call) + END_CALL_TAG,
  answer: (text: string): string => text,
};

/** For a server that takes only a JSON Schema, which can express neither tags nor free text. */
export const ALL_JSON: Wording = {
  rules: `Each reply is one JSON object. To use a tool, reply:
${SAMPLE_CALL}
${AFTER_A_CALL}
When you need no tool, or have the results that you need, reply:
{"answer": "YOUR ANSWER"}`,
  call: callJson,
  answer: (text: string): string => `{"answer": ${JSON.stringify(text)}}`,
};

/** A plain answer in `ALL_JSON`. A weak model would leave it empty if it could. */
export const ANSWER_SCHEMA: JsonSchema = {
  type: "object",
  properties: { answer: { type: "string", minLength: 1 } },
  required: ["answer"],
  additionalProperties: false,
};

export function describeTools(tools: readonly ToolSpec[], { rules }: Wording): string {
  const lines = tools.map(({ name, description, inputSchema }) =>
    JSON.stringify({ name: toolAlias(name), description, parameters: simplifySchema(inputSchema, "grammar") }),
  );
  return `You have these tools:\n${lines.join("\n")}\n\n${rules}`;
}

function callJson({ name, input }: ToolCallPart): string {
  return `{"name": "${toolAlias(name)}", "arguments": ${JSON.stringify(isObject(input) ? input : {})}}`;
}
