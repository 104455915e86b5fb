import {
  BareLoop,
  type BeforeTool,
  type Loop,
  LoopManagers,
  type Middleware,
  type ToolContext,
  ToolRegistry,
  tool,
  verifiedPipeline,
} from "steadyloop";
import { callTool, scriptedClient } from "steadyloop/testing";
import { expectTypeOf } from "vitest";
import { z } from "zod";

interface Account {
  readonly userId: string;
}

const client = scriptedClient([]);
const context: Account = { userId: "ada" };
const plain = tool({ name: "plain", execute: (_, given) => expectTypeOf(given.context).toBeUnknown() });
const orders = tool({
  name: "orders",
  input: z.object({ limit: z.number() }),
  execute(input, { context }: ToolContext<Account>) {
    expectTypeOf(input).toEqualTypeOf<{ limit: number }>();
    return context.userId;
  },
});

const declared = new BareLoop<Account>({
  client,
  tools: [
    plain,
    orders,
    tool({
      name: "inline",
      input: z.object({ id: z.number() }),
      execute(input, given) {
        expectTypeOf(input).toEqualTypeOf<{ id: number }>();
        expectTypeOf(given.context).toEqualTypeOf<Account>();
      },
    }),
  ],
});
export const asInterface: Loop<Account> = declared;
await declared.run("Hi.", { context });
await declared.resume({ context });
declared.toolRegistry.register(plain);
// @ts-expect-error: the loop needs its context
await declared.run("Hi.");
// @ts-expect-error: the loop needs its context
await declared.run("Hi.", { maxTurns: 1 });
// @ts-expect-error: the loop needs its context
await declared.resume();
// @ts-expect-error: the loop needs its context
declared.stream("Hi.");
// @ts-expect-error: the context is of another type
await declared.run("Hi.", { context: { userId: 7 } });

const inferred = new BareLoop({ client, tools: [plain, orders] });
await inferred.run("Hi.", { context });
// @ts-expect-error: one of the tools needs a context
await inferred.run("Hi.");

const fromRegistry = new BareLoop({ client, tools: new ToolRegistry([orders]) });
// @ts-expect-error: one of the tools needs a context
await fromRegistry.run("Hi.");

const free = new BareLoop({ client, tools: [plain] });
await free.run("Hi.");
// @ts-expect-error: this loop's runs may have no context
free.toolRegistry.register(orders);
// @ts-expect-error: the tool needs another context
new BareLoop<{ tenant: number }>({ client, tools: [orders] });

await callTool(orders, { limit: 1 }, { context });
// @ts-expect-error: the context is of another type
await callTool(orders, { limit: 1 }, { context: { userId: 7 } });
// @ts-expect-error: the tool needs its context
await callTool(orders, { limit: 1 });

export const guarded = new BareLoop<Account>({
  client,
  managers: {
    hooks: { beforeTool: ({ context }) => ({ ask: context.userId !== "ada" }) },
    contributors: [({ context }) => `The user is ${context.userId}.`],
  },
});

const hooked = new BareLoop({
  client,
  managers: { hooks: { beforeTool: ({ context }: BeforeTool<Account>) => ({ ask: !context }) } },
});
// @ts-expect-error: the hook needs an account, so a run needs one too
hooked.run("Hi");
new BareLoop<Account>({ client, managers: new LoopManagers({ retry: { maxRetries: 1 } }) });
new BareLoop({ client, managers: { hooks: [{ beforeTool: ({ name }) => ({ ask: name === "pay" }) }] } }).run("Hi");

new BareLoop({
  client,
  tools: [orders],
  managers: {
    toolSelector: ({ tools, context }) => (context.userId === "ada" ? [...tools, orders] : []),
    pipeline: [
      ...verifiedPipeline(),
      (call, next) => {
        expectTypeOf(call.context).toEqualTypeOf<Account>();
        return next();
      },
    ],
  },
});
declare const audit: Middleware<Account>;
// @ts-expect-error: the middleware needs an account, so a run needs one too
new BareLoop({ client, managers: { pipeline: [...verifiedPipeline(), audit] } }).run("Hi");
// @ts-expect-error: the middleware needs another context
new BareLoop<{ tenant: number }>({ client, managers: { pipeline: [audit] } });
// @ts-expect-error: the selector adds a tool that needs another context
new BareLoop<{ tenant: number }>({ client, managers: { toolSelector: () => [orders] } });
