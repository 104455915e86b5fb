import type { FinishReason } from "../../core/model.js";
import { endingOf } from "../mend/finish-reasons.js";
import type { Endpoint } from "./endpoint.js";
import { refusal } from "./failures.js";
import { filled } from "./wire-json.js";

/** The ending that a field of a reply names, if any. Throws a `ProviderError` if it says that generation failed. */
export function finishReasonIn(endpoint: Endpoint, field: string, value: unknown): FinishReason | undefined {
  const word = filled(value);
  if (!word) return undefined;
  const ending = endingOf(word);
  if (ending === "failed") throw refusal(endpoint, `generation stopped with ${field} "${word}"`);
  return ending === "none" ? undefined : ending;
}
