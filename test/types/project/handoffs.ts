import { type AgentOptions, BareLoop, handoff, type ToolContext, tool, type Waiting } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { expectTypeOf } from "vitest";
import { z } from "zod";

interface Account {
  readonly userId: string;
}

const client = scriptedClient([]);
const refund = tool({
  name: "refund",
  input: z.object({ amount: z.number() }),
  execute: (_, { context }: ToolContext<Account>) => context.userId,
});
const find = tool({ name: "find", input: z.object({ query: z.string() }) });

const billing = handoff({ name: "billing", description: "", options: () => ({ tools: [refund] }) });
const chat = handoff({ name: "chat", description: "", options: { system: "Be kind." } });
const desk = new BareLoop({ client, tools: [find, billing, chat] });
// @ts-expect-error: a tool of the other agent needs a context
desk.run("Hi.");
for (const call of desk.waiting) if (call.name === "refund") expectTypeOf(call.input.amount).toBeNumber();

declare const options: AgentOptions;
const vague = handoff({ name: "vague", description: "", options });
expectTypeOf(new BareLoop({ client, tools: [find, vague] }).waiting).toEqualTypeOf<readonly Waiting[]>();

handoff({
  name: "guarded",
  description: "",
  options: {
    tools: [refund],
    system: ({ context }) => context.userId,
    managers: { hooks: { beforeTool: (call) => ({ ask: call.name === "refund" && call.value.amount > 50 }) } },
  },
});

// Agents that name each other need one annotation.
const toSales = handoff({ name: "sales", description: "", options: (): AgentOptions<Account, typeof refund> => sales });
const toTriage = handoff({ name: "triage", description: "", options: { tools: [toSales, find] } });
const sales = { tools: [refund, toTriage] };
for (const call of new BareLoop({ client, tools: [toSales, find] }).waiting) {
  if (call.name === "refund") expectTypeOf(call.input.amount).toBeNumber();
}
