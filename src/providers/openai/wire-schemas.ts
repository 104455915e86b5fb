import type { JsonSchema, ToolSpec } from "../../core/model.js";
import { describeAnswer, simplifySchema, toolAlias } from "../mend/index.js";
import type { Dialect } from "./dialect.js";
import { strictSchema } from "./strict-schema.js";

export interface AnswerFormat {
  readonly responseFormat: unknown;
  /** For the system prompt. Empty if the server itself shows the schema to the model. */
  readonly instruction: string;
}

export function wireTool(tool: ToolSpec, wantsStrict: boolean, dialect: Dialect): unknown {
  const { name, description, inputSchema, mayBeStrict } = dialect.quirks.tool(tool);
  const { schema, strict } = wireSchema(inputSchema, wantsStrict && mayBeStrict, dialect);
  return { type: "function", function: { name: toolAlias(name), description, parameters: schema, strict } };
}

export function answerFormat(schema: JsonSchema, dialect: Dialect): AnswerFormat {
  const responseFormat = dialect.quirks.has("noResponseFormat")
    ? undefined
    : { type: "json_schema", json_schema: { name: "answer", ...wireSchema(schema, dialect.official, dialect) } };
  if (dialect.official && responseFormat) return { responseFormat, instruction: "" };
  // A grammar limits what the model can write, but does not tell it what is wanted. Some servers ignore the field.
  return { responseFormat, instruction: describeAnswer(schema) };
}

function wireSchema(schema: JsonSchema, wantsStrict: boolean, dialect: Dialect): { schema: JsonSchema; strict?: true } {
  const strict = wantsStrict && !dialect.quirks.has("noStrictMode") ? strictSchema(schema) : undefined;
  if (!strict) return { schema: simplifySchema(schema, dialect.official ? "openai" : "grammar") };
  return { schema: dialect.official ? strict : simplifySchema(strict, "grammar"), strict: true };
}
