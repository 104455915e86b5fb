import {
  type AnyTool,
  agentTool,
  BareLoop,
  type Hooks,
  type JsonValue,
  type Loop,
  memoryStore,
  type StopCondition,
  type ToolContext,
  ToolRegistry,
  tool,
  type Waiting,
} from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { expectTypeOf } from "vitest";
import { z } from "zod";

interface Account {
  readonly userId: string;
}

const client = scriptedClient([]);
const context: Account = { userId: "ada" };
const refund = tool({
  name: "refund",
  input: z.object({ amount: z.number(), on: z.date(), reason: z.string().default("none") }),
  execute: (_, { context }: ToolContext<Account>) => context.userId,
});
const find = tool({ name: "find", input: z.object({ query: z.string() }), execute: () => "Found." });
type Refund = { readonly amount: number; readonly on: string; readonly reason?: string };
type Find = { readonly query: string };

const loop = new BareLoop({
  client,
  tools: [refund, find, tool({ name: "inline", input: z.object({ id: z.number() }), execute: ({ id }) => id })],
  onApproval(call) {
    expectTypeOf(call.context).toEqualTypeOf<Account>();
    if (call.name === "inline") expectTypeOf(call.input.id).toBeNumber();
    return call.name === "refund" && call.input.amount > 50 ? { input: { ...call.input, amount: 50 } } : true;
  },
  managers: {
    hooks: [
      {
        beforeTool({ name, input, value }) {
          if (name !== "refund") return;
          expectTypeOf(input).toEqualTypeOf<Refund>();
          expectTypeOf(value).toEqualTypeOf<{ amount: number; on: Date; reason: string }>();
        },
        beforeInput: ({ context }) => ({ reply: context.userId }),
        beforeModel: ({ context }) => ({ system: context.userId, tools: [refund, "find"] }),
        afterModel: ({ context }) => ({ retry: context.userId }),
      },
    ],
  },
});

const run = await loop.run("Hi.", {
  context,
  stopWhen: ({ calls }) => calls.some((call) => call.name === "find" && call.input.query === "done"),
  // @ts-expect-error: a condition also sees calls that lack a required field
  pauseWhen: [({ calls }) => calls.some((call) => call.name === "find" && call.input.query.length > 0)],
});
for (const call of run.status === "paused" ? run.waiting : loop.waiting) {
  expectTypeOf(call).toExtend<Waiting>();
  expectTypeOf<JsonValue>().toExtend<typeof call.input>();
  if (call.name === "refund") expectTypeOf(call.input).toEqualTypeOf<Refund>();
  if (call.name === "find") expectTypeOf(call.input).toEqualTypeOf<Find>();
  // @ts-expect-error: that is another tool's field
  if (call.name === "find") call.input.amount;
  // @ts-expect-error: the name has not been tested
  call.input.amount;
}

declare function inputOf<Tools>(loop: Loop<Account, Tools>): Loop<Account, Tools>["waiting"][number];

const opened = inputOf(await BareLoop.open({ client, store: memoryStore(), tools: [refund] }));
if (opened.name === "refund") expectTypeOf(opened.input).toEqualTypeOf<Refund>();
const moved = inputOf(BareLoop.fromMachine(loop.intoMachine(), { client, tools: [{ ...refund, timeoutMs: 1 }] }));
if (moved.name === "refund") expectTypeOf(moved.input).toEqualTypeOf<Refund>();

// The calls of sub-agents wait on the same loop, and may share a name.
const otherFind = tool({ name: "find", input: z.object({ id: z.number() }) });
const clerk = agentTool({
  name: "clerk",
  description: "",
  options: { client, tools: [otherFind], onApproval: (call) => call.name === "find" && call.input.id > 0 },
});
const billing = agentTool({ name: "billing", description: "", options: { client, tools: [refund, clerk] } });
const writer = agentTool({ name: "writer", description: "", options: { client } });
const desk = new BareLoop({ client, tools: [find, billing, writer] });
// @ts-expect-error: a tool of the sub-agent needs a context
desk.run("Hi.");
for (const call of desk.waiting) {
  if (call.name === "refund") expectTypeOf(call.input).toEqualTypeOf<Refund>();
  if (call.name === "writer") expectTypeOf(call.input.task).toBeString();
  if (call.name === "find") expectTypeOf(call.input).toEqualTypeOf<Find | { readonly id: number }>();
}

// Where a name is unknown, any call may be that tool's.
declare const loaded: AnyTool[];
declare const name: string;
const vague = agentTool({ name: "vague", description: "", options: { client, tools: new ToolRegistry([find]) } });
const declared = agentTool<Account>({ name: "declared", description: "", options: { client, tools: [find] } });
expectTypeOf(new BareLoop({ client, tools: [refund, ...loaded] }).waiting).toEqualTypeOf<readonly Waiting[]>();
expectTypeOf(new BareLoop({ client, tools: [refund, tool({ name })] }).waiting).toEqualTypeOf<readonly Waiting[]>();
expectTypeOf(new BareLoop({ client, tools: [{ ...refund, name: "pay" }] }).waiting).toEqualTypeOf<readonly Waiting[]>();
expectTypeOf(new BareLoop({ client, tools: [refund, vague] }).waiting).toEqualTypeOf<readonly Waiting[]>();
expectTypeOf(new BareLoop({ client, tools: [refund, declared] }).waiting).toEqualTypeOf<readonly Waiting[]>();
expectTypeOf(new BareLoop({ client, tools: [] }).waiting).toEqualTypeOf<readonly Waiting[]>();

// There the user can name the tools.
const named = inputOf(new BareLoop<Account, typeof refund>({ client, tools: [refund, ...loaded] }));
if (named.name === "refund") expectTypeOf(named.input).toEqualTypeOf<Refund>();
const hooks: Hooks<Account, typeof refund> = {
  beforeTool: (call) => ({ ask: call.name === "refund" && call.value.amount > 50 }),
};
const stopWhen: StopCondition<typeof find> = ({ calls }) =>
  calls.some((call) => call.name === "find" && !call.input.query);
new BareLoop({ client, tools: [refund, find], managers: { hooks } }).run("Hi.", { context, stopWhen });
new BareLoop({ client, tools: [refund, ...loaded], managers: { hooks } }).run("Hi.", { context, stopWhen });
