import { sourceOf } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import { messagesOf } from "../../core/transcript.js";
import { propertiesOf } from "../mend/schema-walk.js";

/**
 * Whether a request with an `outputSchema` can only be met by the answer. Outside OpenAI `response_format` becomes a
 * grammar for the whole reply, which leaves no room for a call, so until then only the prompt asks for the answer.
 * A tool for the answer would not do: llama.cpp lets a model write prose for ever before a call that is required.
 */
export function isAnswerDue(request: ModelRequest): boolean {
  if (!request.outputSchema) return false;
  const { toolChoice = "auto" } = request.settings;
  if (request.tools.length === 0 || toolChoice === "none") return true;
  const { log, length } = messagesOf(request);
  // The model has tried to answer, and was told that the form was wrong.
  return toolChoice === "auto" && sourceOf(log[length - 1]) === "correction";
}

/** Whether JSON that looks like a bare call may be the answer, and must be left alone. */
export function answerMayLookLikeCall(request: ModelRequest): boolean {
  if (!request.outputSchema) return false;
  const fields = Object.keys(propertiesOf(request.outputSchema));
  return isAnswerDue(request) || fields.length === 0 || fields.some((field) => /^(name|tool|function)/.test(field));
}
