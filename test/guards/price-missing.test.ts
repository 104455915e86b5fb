import { agentTool, createBudget, type LoopEvent, ProviderError, tool } from "steadyloop";
import { expect, it } from "vitest";
import { eventsOf, makeClient, makeLoop } from "../support/harness.js";

const prices = { priced: { input: 1, output: 2 } };
const usage = { inputTokens: 100, outputTokens: 10 };
const look = tool({ name: "look", execute: () => "Seen." });
const call = (name: string, input = {}) => ({ calls: [{ name, input }], usage });

function unpricedIn(events: readonly LoopEvent[]): (string | undefined)[] {
  return eventsOf(events, "warning")
    .filter(({ code }) => code === "price_missing")
    .map(({ message }) => /"(.*)"/.exec(message)?.[1]);
}

it("warns of a model with no price once in each run, also across a pause", async () => {
  const script = [call("look"), call("look"), "Done.", "Again."];
  const { loop, events } = makeLoop(script, { tools: [look], managers: { budget: { prices } } });
  await loop.run("Go.", { pauseWhen: ({ turn }) => turn === 1 });
  expect((await loop.resume()).usage.usd).toBeUndefined();
  expect(unpricedIn(events)).toEqual(["scripted"]);
  await loop.run("Once more.");
  expect(unpricedIn(events)).toEqual(["scripted", "scripted"]);
});

it("warns of a fallback when it is used, and not of a model that cost nothing", async () => {
  const fallback = [makeClient(["Done."], "second"), makeClient([], "third")];
  const refusal = new ProviderError("auth", "No.");
  const { loop, events } = makeLoop([refusal], { managers: { fallback, budget: { prices } } });
  await loop.run("Go.");
  expect(unpricedIn(events)).toEqual(["second"]);
});

it("warns once for all sub-agents, and still counts the models that have a price", async () => {
  const options = { client: makeClient(() => "Found.", "small"), managers: { budget: { prices } } };
  const tools = [agentTool({ name: "ask", description: "", options })];
  const client = makeClient(
    [call("ask", { task: "a" }), call("ask", { task: "b" }), { text: "Done.", usage }],
    "priced",
  );
  const { loop, events } = makeLoop([], { client, tools, managers: { budget: { prices } } });
  expect((await loop.run("Go.")).usage.usd).toBeCloseTo(360e-6, 9);
  expect(unpricedIn(events)).toEqual(["small"]);
});

it("is silent without prices, and where the client reports the cost", async () => {
  const plain = makeLoop(["Done."], { managers: { budget: { tokens: 1_000 } } });
  const budget = createBudget({ tokens: 100_000, prices });
  const billed = makeLoop([{ text: "Done.", usage: { ...usage, usd: 0 } }], { managers: { budget } });
  await plain.loop.run("Go.");
  await billed.loop.run("Go.");
  expect(unpricedIn([...plain.events, ...billed.events])).toEqual([]);
});
