import { type ErrorCode, LoopError } from "../../../core/errors.js";
import { type OnError, report } from "../../http/refusal.js";

export const STALE_TEXT = "This was answered already. Reload the conversation.";

const BUSY_TEXT = "This conversation is busy with another request. Try again in a moment.";

/** An error's own message may quote a provider, a path or a query, so a browser gets words that depend only on the code. */
const TEXTS: Partial<Record<ErrorCode, string>> = {
  busy: BUSY_TEXT,
  session_locked: BUSY_TEXT,
  invalid_input: "The request does not fit this conversation. Reload it.",
  blocked: "That was blocked by a content check. Try something else.",
  provider: "The model could not answer. Try again.",
  context_exceeded: "This is too long for the model.",
  max_turns: "The assistant reached its limit before it finished.",
  budget_exhausted: "The assistant reached its limit before it finished.",
};

export function textOfCode(code: ErrorCode | undefined): string {
  return (code && TEXTS[code]) || "Something went wrong.";
}

export function errorTextOf(error: unknown, onError: OnError | undefined): string {
  return report(error, onError) ?? textOfCode(error instanceof LoopError ? error.code : undefined);
}
