// Code that knows nothing of narrowing compiles beside it.
import {
  type AnyTool,
  type ApprovalHandler,
  BareLoop,
  type BeforeTool,
  type Hooks,
  type Loop,
  LoopManagers,
  type LoopOptions,
  type ManagerOptions,
  type Middleware,
  type PausedRun,
  type Run,
  type RunConfig,
  type RunStream,
  type StopCondition,
  searchSelector,
  type Tool,
  type ToolContext,
  type ToolSelector,
  tool,
  verifiedPipeline,
  type Waiting,
} from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

interface Account {
  readonly userId: string;
}

const client = scriptedClient([]);
const context: Account = { userId: "ada" };
const pay = tool({
  name: "pay",
  input: z.object({ amount: z.number(), to: z.array(z.string()).optional(), note: z.unknown() }),
  execute: (_, { context }: ToolContext<Account>) => context.userId,
});
export const annotated: Tool<{ amount: number; note: unknown }, string, Account> = pay;

const first = tool({ name: "first", execute: () => "One." });
const list = [first];
list.push(tool({ name: "second", execute: () => "Two." }));
export let either = first;
if (first.name === "other") either = { name: "by_hand", execute: () => "Three." };

declare const onApproval: ApprovalHandler<Account>;
declare const hooks: Hooks<Account>;
declare const stopWhen: StopCondition;
declare const config: RunConfig<Account, undefined> & { context: Account };
declare const toolSelector: ToolSelector;
declare const anyName: string;
declare function finish(loop: Loop<Account>, run: Run): Promise<Run>;
declare function show(waiting: readonly Waiting[], run: PausedRun): void;

let loop = new BareLoop({
  client,
  tools: [pay, first],
  onApproval,
  managers: { hooks: [hooks, { beforeTool: (_: BeforeTool<Account>) => {} }], toolSelector },
});
export const widened: BareLoop<Account> = loop;
loop = new BareLoop<Account>({ client, managers: { toolSelector: searchSelector(), pipeline: verifiedPipeline() } });
let run = await loop.run("Hi.", { context, stopWhen });
run = await finish(loop, run);
run = await loop.run("Hi.", config);
if (run.status === "paused") show(loop.waiting, run);
export const stream: RunStream<Run> = loop.stream("Hi.", { context });
export const double: RunStream<Run> = { result: stream.result, async *[Symbol.asyncIterator]() {} };
export const pipeline: readonly Middleware[] | undefined = loop.managers.pipeline;
export const selector: ToolSelector | undefined = loop.managers.toolSelector;
await (anyName ? loop : new BareLoop<Account>({ client })).run("Hi.", { context });

for (const call of loop.waiting) {
  if (call.name === anyName) console.log((call.input as { path: string }).path);
  if (call.name === "added_later") console.log((call.input as { path: string }).path);
  if (call.name === "pay") console.log((call.input as { to: string[] }).to);
  if (["pay"].includes(call.name) || call.name.startsWith("mcp_")) console.log(call.input as { id: number });
  switch (call.name) {
    case "pay":
    case "other":
      break;
    default:
      console.log(call.input as { id: number });
  }
}

declare const loaded: AnyTool[];
new BareLoop({
  client,
  tools: [...loaded, first],
  onApproval: ({ name, input }) =>
    name === "write_file" && typeof input === "object" && input !== null && "path" in input && input.path === "a",
});

declare const options: LoopOptions<Account>;
export const managers: LoopManagers<Account> | ManagerOptions<Account> | undefined = options.managers;
new BareLoop({ ...options, tools: [pay] }).run("Hi.", { context });
// @ts-expect-error: the bundle needs an account, so a run needs one too
new BareLoop({ client, managers: new LoopManagers<Account>() }).run("Hi.");
export function generic<Context>(tools: AnyTool<Context>[], given: Hooks<Context>): BareLoop<Context> {
  const made = new BareLoop({ client, tools, managers: { hooks: given } });
  for (const { name, input } of made.waiting) console.log(name.length, input);
  return made;
}
export function genericTool<S extends z.ZodObject>(input: S): AnyTool[] {
  const made = tool({ name: "generic", input, execute: (value) => value });
  const inner: Loop = new BareLoop({ client, tools: [made], onApproval: ({ name }) => name === "generic" });
  return [made, ...inner.tools];
}

const odd = tool({
  name: "odd",
  input: z.looseObject({
    json: z.json(),
    byNumber: z.record(z.number(), z.string()),
    pair: z.tuple([z.string(), z.bigint()]),
    either: z.discriminatedUnion("kind", [z.object({ kind: z.literal("a") }), z.object({ kind: z.literal("b") })]),
    fixed: z.array(z.string()).readonly().nullish(),
    coerced: z.coerce.number(),
  }),
});
const oddRun = await new BareLoop({ client, tools: [odd] }).run("Hi.", { stopWhen });
if (oddRun.status === "paused") show(oddRun.waiting, oddRun);
