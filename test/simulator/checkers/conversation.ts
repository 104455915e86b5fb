// How the checkers read a conversation, and tell what may shorten it.
import type { Feed, LoopEvent, Message, Part, ToolResultPart } from "steadyloop";

export function textIn(parts: readonly Part[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function resultsIn(messages: readonly Message[]): Map<string, ToolResultPart> {
  const results = new Map<string, ToolResultPart>();
  for (const { parts } of messages)
    for (const part of parts) if (part.type === "tool_result") results.set(part.callId, part);
  return results;
}

/** The notes that bring the results of background calls. */
export function notesIn(messages: readonly Message[]): { callId: string; text: string }[] {
  return messages.flatMap(({ metadata, parts }) =>
    typeof metadata?.backgroundCall === "string" ? { callId: metadata.backgroundCall, text: textIn(parts) } : [],
  );
}

export function rewrites(what: Feed | LoopEvent): boolean {
  return (
    what.type === "compacted" || what.type === "rewind" || (what.type === "compact" && what.messages !== undefined)
  );
}

export function discards(what: Feed | LoopEvent): boolean {
  const failure = what.type === "finalize" && what.outcome.type === "failed" ? what.outcome : undefined;
  const error = what.type === "run_end" ? what.error : failure;
  // A discard also undoes a compaction that no reply has followed.
  return error?.code === "context_exceeded" || error?.message.startsWith("A hook blocked the request") === true;
}

export function prunes(what: Feed | LoopEvent): boolean {
  return what.type === "pruned" || (what.type === "prune" && what.results.length > 0);
}
