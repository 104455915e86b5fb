// The loop says some things about a call only in words, mostly to the model. This reads them back for a page.

import { LoopError } from "../../../core/errors.js";
import type { JsonValue } from "../../../core/json.js";
import { type Message, sourceOf, type ToolResult, textOf } from "../../../core/messages.js";
import { withEdit } from "../../../machine/batch.js";

/** The result as the tool gave it, and the arguments that the user put in place of the model's, if any. */
export function withoutEdit(result: ToolResult): { readonly result: ToolResult; readonly edit?: JsonValue } {
  const { content } = result;
  const note = content.length > 1 ? textOf(content.slice(-1)) : "";
  if (!note.startsWith("\n[")) return { result };
  try {
    const edit: JsonValue = JSON.parse(note.slice(note.indexOf("{"), -1));
    const expected = withEdit({ callId: "", name: "", input: edit, edited: true }, { content: [] });
    return textOf(expected.content) === note
      ? { result: { ...result, content: content.slice(0, -1) }, edit }
      : { result };
  } catch {
    return { result };
  }
}

/** Whether this result only says that the call has started. */
export function isInBackground(callId: string, { content }: ToolResult): boolean {
  return textOf(content.slice(0, 1)).startsWith(`The call "${callId}" has started in the background,`);
}

/** The real results that these messages deliver, by call id. */
export function backgroundResults(messages: readonly Message[]): Map<string, ToolResult> {
  const results = new Map<string, ToolResult>();
  for (const message of messages) {
    const callId = sourceOf(message) === "note" && message.metadata?.backgroundCall;
    if (typeof callId !== "string") continue;
    const [heading, ...content] = message.parts.filter(
      (part) => part.type === "text" || part.type === "image" || part.type === "file",
    );
    results.set(callId, { content, isError: heading?.type === "text" && heading.text.includes("ended with an error") });
  }
  return results;
}

/** The call whose edit `resume` has turned down, if that is what this error says. */
export function refusedEdit(error: unknown): { readonly callId: string; readonly problem: string } | undefined {
  if (!(error instanceof LoopError) || error.code !== "invalid_input") return undefined;
  const [, callId, problem] = /^The call "([^"]+)" still waits\. (.+)$/s.exec(error.message) ?? [];
  return callId && problem ? { callId, problem } : undefined;
}
