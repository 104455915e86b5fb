import type { JsonSchema, ToolSpec } from "../../core/model.js";
import { describeAnswer, simplifySchema, toolAlias } from "../mend/index.js";
import { propertiesOf } from "../mend/schema-walk.js";
import type { Fields } from "../refusals/index.js";
import type { Dialect } from "./dialect.js";
import { strictSchema } from "./strict-schema.js";

export interface AnswerFormat {
  /** Missing for a server that takes none. */
  readonly format: Fields | undefined;
  /** For the system prompt. Empty if the server itself shows the schema to the model. */
  readonly instruction: string;
}

export function toolDefinition(tool: ToolSpec, wantsStrict: boolean, dialect: Dialect): Fields {
  const { name, description, inputSchema, mayBeStrict } = dialect.quirks.tool(tool);
  const { schema, strict } = wireSchema(inputSchema, wantsStrict && mayBeStrict, dialect);
  return { name: toolAlias(name), description, parameters: schema, strict };
}

export function answerFormat(schema: JsonSchema, dialect: Dialect): AnswerFormat {
  // A tool without fields takes no input, but an answer without fields may be any object.
  const wantsStrict = dialect.official === true && Object.keys(propertiesOf(schema)).length > 0;
  const format = dialect.quirks.has("noResponseFormat")
    ? undefined
    : { name: "answer", ...wireSchema(schema, wantsStrict, dialect) };
  if (dialect.official && format) return { format, instruction: "" };
  // A grammar limits what the model can write, but does not tell it what is wanted. Some servers ignore the field.
  return { format, instruction: describeAnswer(schema) };
}

function wireSchema(schema: JsonSchema, wantsStrict: boolean, dialect: Dialect): { schema: JsonSchema; strict?: true } {
  const strict = wantsStrict && !dialect.quirks.has("noStrictMode") ? strictSchema(schema) : undefined;
  if (!strict) return { schema: simplifySchema(schema, dialect.official ? "openai" : "grammar") };
  return { schema: dialect.official ? strict : simplifySchema(strict, "grammar"), strict: true };
}
