import type { JsonSchema } from "../../core/model.js";

/** A grammar holds the model to a schema, but does not show it what the fields mean. */
export function describeAnswer(schema: JsonSchema): string {
  const shown = JSON.stringify({ ...schema, $schema: undefined });
  return `Give your final answer as JSON alone, to fit this JSON Schema:\n${shown}`;
}
