// A support desk: triage hands off to two specialists, card numbers are masked, and a person edits a refund.
import type { AgentOptions, Hooks, ToolContext } from "steadyloop";
import { BareLoop, handoff, memoryStore, textOf, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

type Customer = { readonly name: string };

// For a real model: openai({ model: "gpt-4.1-mini" }), from "steadyloop/openai". Each agent may have its own.
const client = scriptedClient([
  { calls: [{ name: "billing" }] },
  { calls: [{ name: "refund", input: { order: 7, euros: 250 } }] },
  "I have refunded 50 euros.",
  { calls: [{ name: "shipping" }] },
  { calls: [{ name: "track", input: { order: 8 } }] },
  "Order 8 arrives on Friday.",
]);

const refundInput = z.object({ order: z.number(), euros: z.number().positive() });
const refund = tool({
  name: "refund",
  description: "Refund an order",
  input: refundInput,
  needsApproval: ({ euros }) => euros > 20,
  execute({ euros }, { context }: ToolContext<Customer>) {
    console.log(`  paying ${euros} euros to ${context.name}`);
    return `Paid ${euros} euros.`;
  },
});
const track = tool({
  name: "track",
  description: "Where an order is",
  input: z.object({ order: z.number() }),
  readOnly: true,
  execute: ({ order }) => `Order ${order} is due on Friday.`,
});

// The specialists name each other, so their options are functions.
const billing = handoff({
  name: "billing",
  description: "For refunds and invoices",
  options: (): AgentOptions<Customer> => ({
    system: ({ context }) => `You handle ${context.name}'s payments.`,
    tools: [refund, shipping],
  }),
});
const shipping = handoff({
  name: "shipping",
  description: "For parcels and delivery dates",
  options: (): AgentOptions<Customer> => ({ system: "You track parcels.", tools: [track, billing] }),
});

// The loop's hooks hold for every agent.
const maskCards: Hooks = {
  beforeInput: ({ messages }) => ({
    messages: messages.map(({ parts }) => ({
      role: "user",
      content: textOf(parts).replace(/\b\d(?:[ -]?\d){12,18}\b/g, "[card]"),
    })),
  }),
};

const store = memoryStore();
const context: Customer = { name: "ann" };

// Each step opens the session anew, as a request to a server would.
async function openDesk(): Promise<BareLoop<Customer>> {
  const triage = { client, system: "Pass the customer to the right colleague.", tools: [billing, shipping] };
  const loop = await BareLoop.open<Customer>({ ...triage, managers: { hooks: maskCards }, store, sessionId: "ann" });
  loop.on("input", ({ messages }) => console.log(`user: ${textOf(messages.flatMap(({ parts }) => parts))}`));
  loop.on("handoff", ({ to }) => console.log(`[${to} takes over]`));
  loop.on("run_end", ({ text }) => text && console.log(`${loop.agent}: ${text}`));
  return loop;
}

async function say(text: string): Promise<void> {
  await using loop = await openDesk();
  await loop.run(text, { context });
}

async function approve(euros: number): Promise<void> {
  await using loop = await openDesk();
  const [call] = loop.waiting;
  if (!call) return;
  console.log(`A person sees ${call.name} ${JSON.stringify(call.input)}, and enters ${euros} euros.`);
  const input = { ...refundInput.parse(call.input), euros };
  await loop.resume({ context, approvals: { [call.callId]: { input } } });
}

await say("Order 7 broke. Refund it to 4111 1111 1111 1111.");
await approve(50);
await say("And where is order 8?");
console.log(`The store has the card number: ${JSON.stringify(await store.read("ann")).includes("4111 1111")}`);
