import { type LoopMachine, type Message, type ToolResultPart, textOf } from "../../index.js";
import { oneLine, printable } from "../terminal/escapes.js";
import type { Paint } from "../terminal/output.js";
import { callText, resultLine, typedText, userLine } from "./lines.js";
import { markdownLines } from "./markdown.js";

/** Some of a session's messages, as the chat showed them. A number means the conversation's last so many. */
export function historyLines(
  machine: LoopMachine,
  paint: Paint,
  columns: number,
  which: number | readonly Message[],
  isRendered = true,
): string[] {
  const messages = typeof which === "number" ? machine.conversation.slice(-which) : which;
  const next = nextCallOf(machine);
  let isAhead = false;
  const results = new Map<string, ToolResultPart>();
  for (const part of messages.flatMap(({ parts }) => parts))
    if (part.type === "tool_result") results.set(part.callId, part);

  return messages.flatMap(({ role, parts, metadata, fromHost }) => {
    const text = printable(textOf(parts)).trim();
    if (role === "user") {
      const isTyped = fromHost || metadata?.source === undefined || metadata.source === "steering";
      return isTyped ? ["", userLine(typedText(parts).trim(), paint), ""] : [paint("dim", noteLine(metadata, text))];
    }
    const calls = parts.flatMap((part) => {
      if (part.type !== "tool_call") return [];
      const result = results.get(part.callId);
      const call = callText(part.name, part.input);
      if (result) return resultLine(call, result, paint, columns);
      // A turn's results join the conversation together, so a call may have settled and have none there yet.
      isAhead ||= part.callId === next;
      return isAhead ? `${paint("yellow", "…")} ${call}` : `• ${call}${paint("dim", " · settled")}`;
    });
    if (!text) return calls;
    return [...(isRendered ? markdownLines(text, columns, paint) : [text]), ...calls];
  });
}

/** These notes are written for the model. */
function noteLine(metadata: Message["metadata"], text: string): string {
  if (metadata?.effects) return "The model was told of the calls that going back has not undone.";
  const isCompaction = metadata?.source === "summary" || metadata?.source === "compaction";
  return isCompaction ? "Earlier messages were compacted." : oneLine(text, 300);
}

function nextCallOf(machine: LoopMachine): string | undefined {
  if (!machine.hasOpenRun) return undefined;
  const step = machine.nextStep();
  return (step.type === "call_tools" ? step.calls : machine.waiting)[0]?.callId;
}
