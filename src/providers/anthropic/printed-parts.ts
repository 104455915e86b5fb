import { textPart } from "../../core/messages.js";
import type { ReplyPart } from "../../core/model.js";
import { mergeCalls, type Printed } from "../printed/index.js";

/** Replaces the text with what the filter made of it. If it found nothing, the parts stay as they came. */
export function withPrinted(parts: readonly ReplyPart[], printed: Printed, wasCut: boolean): readonly ReplyPart[] {
  if (parts.map((part) => (part.type === "text" ? part.text : "")).join("") === printed.text) return parts;
  const calls = parts.filter((part) => part.type === "tool_call");
  return [
    ...parts.filter((part) => part.type !== "text" && part.type !== "tool_call"),
    ...(printed.reasoning === "" ? [] : [{ type: "reasoning", text: printed.reasoning } as const]),
    ...(printed.text === "" ? [] : [textPart(printed.text)]),
    ...mergeCalls(calls, printed.calls, wasCut),
  ];
}
