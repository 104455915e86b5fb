import { type SchemaDraft, Validator } from "@cfworker/json-schema";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { JsonSchema } from "../../index.js";
import type { Fields } from "./fields.js";

/** These only say that something further down failed, which is listed too. */
const SUMMARIES = ["properties", "items", "$ref", "allOf"];

/**
 * Checks input here, so that the loop can coerce it and nobody is asked to approve a bad call. Where the schema itself
 * is at fault, as with a Python pattern or a dangling reference, the server is left to judge.
 */
export function forgivingSchema(schema: JsonSchema): StandardSchemaV1<unknown, Fields> {
  const draft = (/draft-0([47])/.exec(String(schema.$schema))?.[1] ?? "2020-12") as SchemaDraft;
  let validator: Validator | undefined;
  const issuesOf = (value: unknown): StandardSchemaV1.Issue[] => {
    try {
      // The library writes to the schema that it is given.
      validator ??= new Validator(structuredClone(schema) as object, draft, false);
      return validator
        .validate(value)
        .errors.filter(({ keyword }) => !SUMMARIES.includes(keyword))
        .map(({ instanceLocation, error }) => ({
          path: decodeURI(instanceLocation).split("/").slice(1),
          message: error,
        }));
    } catch {
      return [];
    }
  };
  const validate = (value: unknown): StandardSchemaV1.Result<Fields> => {
    const issues = issuesOf(value);
    return issues.length > 0 ? { issues } : { value: value as Fields };
  };
  return { "~standard": { version: 1, vendor: "steadyloop", validate } };
}
