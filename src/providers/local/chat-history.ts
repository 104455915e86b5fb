import type { Message } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import { describeAnswer, partText } from "../mend/index.js";
import type { ChatItem } from "./peer.js";

/** A prompted request as alternating turns that begin with the user's, which every template takes. */
export function chatHistory({ system, messages, outputSchema }: ModelRequest): ChatItem[] {
  const turns: { readonly role: Message["role"]; text: string }[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (last?.role === message.role) last.text += `\n\n${messageText(message)}`;
    else turns.push({ role: message.role, text: messageText(message) });
  }
  if (turns[0]?.role !== "user") turns.unshift({ role: "user", text: "Continue." });
  if (turns.at(-1)?.role !== "user") turns.push({ role: "user", text: "Continue." });

  const instructions = [system, outputSchema && describeAnswer(outputSchema)].filter(Boolean).join("\n\n");
  return [
    ...(instructions ? [{ type: "system", text: instructions.toWellFormed() } as const] : []),
    ...turns.map(
      ({ role, text }): ChatItem => (role === "user" ? { type: "user", text } : { type: "model", response: [text] }),
    ),
    { type: "model", response: [] },
  ];
}

function messageText({ parts }: Message): string {
  const content = parts.filter((part) => part.type === "text" || part.type === "image" || part.type === "file");
  return content.map(partText).join("\n").toWellFormed() || "(empty)";
}
