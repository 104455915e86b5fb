// Unit tests of a tool and an agent, with node:test and no network.
import assert from "node:assert/strict";
import { test } from "node:test";
import { BareLoop, type ModelClient, ProviderError, type ToolContext, ToolError, textOf, tool } from "steadyloop";
import { callTool, scriptedClient } from "steadyloop/testing";
import { z } from "zod";

type Shop = { openOrders: Set<number> };

const cancelOrder = tool({
  name: "cancel_order",
  description: "Cancel an open order",
  input: z.object({ id: z.number().int() }),
  needsApproval: true,
  execute({ id }, { context }: ToolContext<Shop>) {
    if (!context.openOrders.delete(id)) throw new ToolError(`Order ${id} is not open.`);
    return { cancelled: id };
  },
});

// For a real model: supportAgent(openai({ model: "gpt-4.1-mini" })), from "steadyloop/openai".
function supportAgent(client: ModelClient): BareLoop<Shop> {
  return new BareLoop({ client, tools: [cancelOrder] });
}

test("the tool cancels an order only once", async () => {
  const context = { openOrders: new Set([7]) };
  // callTool validates the input, and asks for no approval.
  assert.deepEqual((await callTool(cancelOrder, { id: 7 }, { context })).output, { cancelled: 7 });
  const again = await callTool(cancelOrder, { id: 7 }, { context });
  assert.deepEqual([again.isError, again.text], [true, "Order 7 is not open."]);
});

test("a denied call does not run, and the model is told why", async () => {
  const context = { openOrders: new Set([7]) };
  const client = scriptedClient([{ calls: [{ name: "cancel_order", input: { id: 7 }, callId: "c1" }] }, "Too late."]);
  await using agent = supportAgent(client);

  assert.equal((await agent.run("Cancel order 7.", { context })).status, "paused");
  const run = await agent.resume({ approvals: { c1: { deny: "It has shipped." } }, context });

  assert.equal(run.text, "Too late.");
  assert.ok(context.openOrders.has(7));
  const sent = client.requests.at(-1)?.messages.flatMap(({ parts }) => parts);
  const result = sent?.find((part) => part.type === "tool_result");
  assert.ok(result);
  assert.match(textOf(result.content), /It has shipped/);
});

test("a refused key fails the run, with no retry", async () => {
  const client = scriptedClient([new ProviderError("auth", "Bad key.")]);
  await using agent = supportAgent(client);

  await assert.rejects(agent.run("Hello", { context: { openOrders: new Set() } }), { code: "provider" });
  assert.equal(client.requests.length, 1);
});
