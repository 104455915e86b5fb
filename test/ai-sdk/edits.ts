import type * as v7 from "ai";
import { tool } from "steadyloop";
import { z } from "zod";

export const BLOCKED = "That was blocked by a content check. Try something else.";

export function payments() {
  const paid: number[] = [];
  const pay = tool({
    name: "pay",
    input: z.object({ amount: z.number().max(500) }),
    needsApproval: true,
    execute: ({ amount }) => paid.push(amount) && { paid: amount },
  });
  return { pay, paid, asked: { calls: [{ name: "pay", callId: "c", input: { amount: 250 } }] } };
}

export function cardOf(messages: readonly v7.UIMessage[], id = "c") {
  return messages
    .flatMap(({ parts }) => parts.filter((part) => "toolCallId" in part))
    .findLast((part) => part.toolCallId === id);
}

/** As in the manual. */
export async function approveWith(chat: v7.AbstractChat<v7.UIMessage>, id: string, input: unknown): Promise<void> {
  chat.messages = chat.messages.map((message) => ({
    ...message,
    parts: message.parts.map((part) => ("toolCallId" in part && part.toolCallId === id ? { ...part, input } : part)),
  }));
  await chat.addToolApprovalResponse({ id, approved: true });
}
