import { setTimeout } from "node:timers/promises";
import { type ModelClient, textOf, tool } from "steadyloop";
import { type ScriptedReplier, scriptedClient } from "steadyloop/testing";
import { z } from "zod";

export const system =
  "You are a shop's support agent. Use the refund tool when a customer asks for a refund. Be brief.";

export const refund = tool({
  name: "refund",
  description: "Refund an order",
  input: z.object({
    order: z.number().int().describe("The order's number"),
    amount: z.number().positive().max(500).describe("In euros"),
  }),
  needsApproval: true,
  execute: ({ order, amount }) => {
    // A real shop would call its payment service here, with the context's `idempotencyKey`.
    console.log(`Refunded ${amount} euros for order ${order}.`);
    return { order, amount, refunded: true };
  },
});

const WORD_MS = 70;
const HELP = `I am a **script**, not a model, so I only understand requests like \`Refund order 7\`. Here is what to try:

- Reload the page, or press **Stop**, while I write.
- Ask for a refund, change its amount, and approve it in another tab.
- Restart the server before you approve it.`;

const script: ScriptedReplier = ({ messages }) => {
  const parts = messages.at(-1)?.parts ?? [];
  const result = parts.find((part) => part.type === "tool_result");
  if (result) return result.isError ? "The order was not refunded." : "The refund is on its way.";
  const order = /refund\D*(\d+)/i.exec(textOf(parts))?.[1];
  if (!order) return HELP;
  return {
    text: "That needs your approval.",
    calls: [{ name: "refund", input: { order: Number(order), amount: 250 } }],
  };
};

/** Stands in for a model, at about its pace, so that the example runs with no key and no download. */
export function scriptedModel(): ModelClient {
  return {
    model: "scripted",
    async generate(request, { signal, onDelta } = {}) {
      const reply = await scriptedClient(script).generate(request);
      const text = reply.parts.find((part) => part.type === "text")?.text ?? "";
      for (const [word] of text.matchAll(/\S+\s*/g)) {
        await setTimeout(WORD_MS, undefined, { signal });
        onDelta?.({ type: "text", text: word });
      }
      return reply;
    },
  };
}
