import { type AgentOptions, type AnyTool, BareLoop, type LoopOptions, memoryStore, tool } from "steadyloop";
import { type ReplayOptions, replaySession, type ScriptedReply, scriptedClient } from "steadyloop/testing";
import { z } from "zod";

export const call = (name: string, input: object = {}, callId?: string) => ({ calls: [{ name, input, callId }] });

export const find = tool({
  name: "find",
  description: "Finds an order by its number.",
  input: z.object({ order: z.number() }),
  readOnly: true,
  execute: ({ order }) => `Order ${order} costs 900 euros.`,
});
export const refund = tool({
  name: "refund",
  description: "Pays money back.",
  input: z.object({ euros: z.number() }),
  execute: () => "Refunded.",
});

export const shop = {
  system: "You work for a shop. Be brief, and never guess at the state of an order. Answer in the customer's language.",
  tools: [find, refund] as AnyTool[],
} satisfies AgentOptions;

export const REFUND = [call("find", { order: 7 }), call("refund", { euros: 900 }, "pay"), "It is refunded."];

/** Stores a session, and gives the function that replays it with some options changed. */
export async function record(
  script: Parameters<typeof scriptedClient>[0] | readonly ScriptedReply[],
  options: Partial<LoopOptions> = {},
  play: (loop: BareLoop) => Promise<unknown> = (loop) => loop.run("Refund order 7."),
) {
  const store = memoryStore();
  const own = { ...shop, ...options };
  const loop = await BareLoop.open({ client: scriptedClient(script), ...own, store, sessionId: "chat" });
  await play(loop).finally(() => loop.close());
  const replay = (changes: ReplayOptions = {}) => replaySession(store, "chat", { ...own, ...changes });
  const differences = async (changes?: ReplayOptions) => (await replay(changes)).differences;
  return { store, loop, replay, differences };
}
