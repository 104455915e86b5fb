import { memoryStore, type ToolContext, tool } from "steadyloop";
import { createHost, type Host } from "steadyloop/host";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

type User = { userId: string };
const input = z.object({ euros: z.number() });
const refund = tool({ name: "refund", input, execute: (_, { context }: ToolContext<User>) => context.userId });

const host = createHost<User, typeof refund>({
  store: memoryStore(),
  setup: () => ({
    client: scriptedClient([]),
    tools: [refund],
    config: { context: { userId: "ada" } },
    managers: { hooks: { beforeTool: (call) => ({ ask: call.name === "refund" && call.value.euros > 50 }) } },
  }),
});
const run = await host.result("chat", "key");
export const euros: number[] =
  run.status === "paused" ? run.waiting.map((call) => (call.name === "refund" ? call.input.euros : 0)) : [];
export const plain: Host = host;
