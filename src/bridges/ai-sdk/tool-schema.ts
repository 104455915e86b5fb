import type { StandardSchemaV1 } from "@standard-schema/spec";
import { LoopError, messageOf } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { JsonSchema } from "../../core/model.js";
import type { Schema } from "../../core/schema.js";
import { isStandard } from "../../core/schema.js";

type Verdict =
  { readonly success: true; readonly value: unknown } | { readonly success: false; readonly error: unknown };

/** What the AI SDK's `jsonSchema()` and `zodSchema()` return. */
interface SdkSchema {
  readonly jsonSchema: JsonSchema;
  readonly validate?: (value: unknown) => Verdict | PromiseLike<Verdict>;
}

/** The `input` and `jsonSchema` of a tool, from any form of `inputSchema`. */
export function inputOf(given: unknown, name: string): { input: Schema; jsonSchema?: JsonSchema } {
  const schema = resolved(given);
  const refuse = (problem: string): LoopError => new LoopError("invalid_input", `The tool "${name}" ${problem}`);
  if (isStandard(schema)) {
    if ("jsonSchema" in schema["~standard"]) return { input: schema };
    throw refuse("has a schema that gives no JSON Schema. Wrap it in zodSchema(), or use jsonSchema().");
  }
  if (!isSdkSchema(schema)) throw refuse("has no inputSchema. Give it a zod schema or one from jsonSchema().");
  const { jsonSchema } = schema;
  if (typeof jsonSchema.then === "function") {
    throw refuse("has a schema that is still a promise. Await it, and pass the result to jsonSchema().");
  }
  return schema.validate ? { input: standardOf(schema), jsonSchema } : { input: jsonSchema };
}

/** The context after the tool's `contextSchema`, if it has one. */
export async function checkedContext(given: unknown, context: unknown, name: string): Promise<unknown> {
  const schema = resolved(given);
  const standard = isStandard(schema) ? schema : isSdkSchema(schema) ? standardOf(schema) : undefined;
  if (!standard) return context;
  const result = await standard["~standard"].validate(context);
  if (!result.issues) return result.value;
  const problems = result.issues.map(({ message }) => message).join("; ");
  throw new LoopError("invalid_input", `The run's context.${name} does not match the contextSchema: ${problems}`);
}

/** A lazy schema is a function, and so is one from arktype. */
function resolved(schema: unknown): unknown {
  return typeof schema === "function" && !isStandard(schema) ? schema() : schema;
}

function isSdkSchema(schema: unknown): schema is SdkSchema {
  return isObject(schema) && isObject(schema.jsonSchema);
}

function standardOf(schema: SdkSchema): StandardSchemaV1 {
  const validate = async (value: unknown): Promise<StandardSchemaV1.Result<unknown>> => {
    const verdict = (await schema.validate?.(value)) ?? { success: true, value };
    if (verdict.success) return { value: verdict.value };
    // The message of a zod error is its issues as indented JSON.
    const { error } = verdict;
    return { issues: isObject(error) && Array.isArray(error.issues) ? error.issues : [{ message: messageOf(error) }] };
  };
  return { "~standard": { version: 1, vendor: "ai-sdk", validate } };
}
