import { isObject, type JsonObject } from "../../core/json.js";
import type { Part } from "../../core/messages.js";

/** Who wrote a part. `adapter` is the key under `providerData`, such as `"anthropic"`. */
interface Author {
  readonly adapter: string;
  readonly model: string;
}

/** The `providerData` for a part of a reply: what is needed to send it back, marked with its author. */
export function stamp({ adapter, model }: Author, data: JsonObject = {}): JsonObject {
  return { [adapter]: { model, ...data } };
}

/** What `stamp` kept, or nothing if another adapter or model wrote the part: its signatures would be refused. */
export function stampOf(part: Part, { adapter, model }: Author): JsonObject | undefined {
  const data = part.providerData?.[adapter];
  return isObject(data) && data.model === model ? (data as JsonObject) : undefined;
}

/** The parts that may go to this author: all but reasoning that it did not stamp. None may be left. */
export function withoutForeignReasoning(parts: readonly Part[], author: Author): Part[] {
  return parts.filter((part) => part.type !== "reasoning" || stampOf(part, author) !== undefined);
}
