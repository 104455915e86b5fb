import { agentTool, type BareLoop, createBudget, type LoopError, ProviderError } from "steadyloop";
import { describe, expect, it } from "vitest";
import { calls, eventsOf, failureOf, type HarnessOptions, makeClient, makeLoop, never } from "../support/harness.js";
import { settled, VirtualClock } from "../support/virtual-clock.js";

const PRICES = { scripted: { input: 2, output: 10 } };
const costing = (outputTokens: number, inputTokens = 10) => ({ text: "done", usage: { inputTokens, outputTokens } });

/** Loops on one model, which takes `delayMs` for each reply. */
function batch(reply: (index: number) => object, delayMs: (index: number) => number = () => 1_000) {
  const clock = new VirtualClock();
  const seen = { requests: 0, inFlight: 0, mostInFlight: 0 };
  const client = makeClient(async () => {
    const index = seen.requests++;
    seen.mostInFlight = Math.max(seen.mostInFlight, ++seen.inFlight);
    await new Promise<void>((resolve) => clock.schedule(resolve, delayMs(index)));
    seen.inFlight--;
    return reply(index);
  });
  const loopWith = (options: HarnessOptions) => makeLoop([], { client, clock, ...options }).loop;
  const endings = (loops: BareLoop[]) => clock.run(Promise.all(loops.map((loop) => endingOf(loop.run("Go.")))));
  const run = (count: number, options: HarnessOptions) =>
    endings(Array.from({ length: count }, () => loopWith(options)));
  return { clock, client, seen, loopWith, endings, run };
}

function endingOf(run: Promise<{ status: string }>): Promise<string> {
  return run.then(
    ({ status }) => status,
    ({ code }: LoopError) => code,
  );
}

const times = (count: number, ending: string): string[] => Array(count).fill(ending);

describe("a batch on a shared budget", () => {
  it.each([
    ["replies", costing(990), 10],
    ["prompts that the server counts higher", costing(10, 990), 10],
    ["replies that do not divide it", costing(690), 14],
  ])("stays within it, with %s, and serves the first to come", async (_, reply, served) => {
    const budget = createBudget({ tokens: 10_000 });
    const endings = await batch(() => reply).run(200, { managers: { budget } });
    expect(endings).toEqual([...times(served, "completed"), ...times(200 - served, "budget_exhausted")]);
    expect(budget.spent.tokens).toBe(served * (reply.usage.inputTokens + reply.usage.outputTokens));
  });

  it("stays within a dollar limit", async () => {
    const budget = createBudget({ usd: 1, prices: PRICES });
    const { run, seen } = batch(() => costing(2_998));
    await run(200, { managers: { budget } });
    expect(budget.spent.usd).toBeCloseTo(0.99, 9);
    expect(seen.mostInFlight).toBeGreaterThan(10);
  });

  it("is not misled by a short first reply", async () => {
    const budget = createBudget({ tokens: 50_000 });
    await batch((index) => costing(index === 0 ? 1 : 3_000)).run(200, { managers: { budget } });
    expect(budget.spent.tokens).toBeGreaterThan(45_000);
    expect(budget.spent.tokens).toBeLessThanOrEqual(50_000);
  });

  it.each([1, 2, 3, 4, 5])("never passes it with maxOutputTokens, whatever the replies (%i)", async (seed) => {
    const budget = createBudget({ tokens: 60_000 });
    const scatter = (index: number) => ((index + seed) ** 2 * 7_919 * seed) % 6_000;
    const { run } = batch((index) => costing(1 + scatter(index), 1), scatter);
    await run(100, { settings: { maxOutputTokens: 6_000 }, managers: { budget } });
    expect(budget.spent.tokens).toBeGreaterThan(53_900);
    expect(budget.spent.tokens).toBeLessThanOrEqual(60_000);
  });

  it("waits for reservations to settle, outside the deadline and the time limit", async () => {
    const budget = createBudget({ tokens: 3_000, durationMs: 21_000 });
    const { run, seen } = batch(() => costing(10));
    const retry = { firstTokenTimeoutMs: 1_500, maxRetries: 0 };
    expect(await run(20, { managers: { budget, retry } })).toEqual(times(20, "completed"));
    expect(seen.mostInFlight).toBe(1);
    expect(budget.spent.durationMs).toBe(20_000);
  });

  it.each([{ tokens: 10_000_000 }, { usd: Infinity, prices: PRICES }])("runs all at once under %o", async (limits) => {
    const { run, seen } = batch(() => costing(990));
    await run(200, { managers: { budget: createBudget(limits) } });
    expect(seen.mostInFlight).toBe(200);
  });
});

describe("a request that a contended budget has no room for", () => {
  it("is sent to no model, and a smaller one still is", async () => {
    const fallback = makeClient([], "other");
    const managers = { budget: createBudget({ tokens: 1_000 }), fallback: [fallback] };
    await batch(() => costing(90)).run(2, { managers });
    const { loop, client, events } = makeLoop([costing(1)], { managers });
    const error = await failureOf(loop.run("word ".repeat(2_000)));
    expect(error).toMatchObject({ code: "budget_exhausted", message: expect.stringContaining("200 of 1000") });
    expect([client.requests, fallback.requests, eventsOf(events, "retry")]).toEqual([[], [], []]);
    loop.rewindHistoryTo(0);
    expect((await loop.run("Go.")).text).toBe("done");
  });
});

describe("a reservation", () => {
  it("is freed by a cancel, in flight or in the queue", async () => {
    const managers = { budget: createBudget({ tokens: 1_000 }) };
    const [flying, queued, last] = [never, never, () => costing(1)].map((reply) => makeLoop(reply, { managers }));
    const endings = [flying, queued, last].map(({ loop }) => endingOf(loop.run("Go.")));
    await settled();
    queued.loop.cancel();
    expect(await endings[1]).toBe("cancelled");
    expect([queued.client.requests, last.client.requests]).toEqual([[], []]);
    flying.loop.cancel();
    expect(await Promise.all(endings)).toEqual(["cancelled", "cancelled", "completed"]);
  });

  it("is freed by a failed attempt, during its back-off", async () => {
    const managers = { budget: createBudget({ tokens: 1_000 }) };
    const failing = makeLoop([new ProviderError("server", "Down."), costing(1)], { managers });
    const retried = failing.loop.run("Go.");
    expect((await makeLoop([costing(1)], { managers }).loop.run("Go.")).text).toBe("done");
    expect(failing.client.requests).toHaveLength(1);
    expect((await failing.clock.run(retried)).text).toBe("done");
  });

  it("is not freed before the cost of a failed attempt is charged", async () => {
    const budget = createBudget({ tokens: 1_000 });
    const { run, seen } = batch(() => new ProviderError("bad_reply", "Garbled.", { usage: costing(990).usage }));
    expect(await run(5, { managers: { budget } })).toEqual(times(5, "budget_exhausted"));
    expect(seen.requests).toBe(1);
  });

  it("is freed if the run fails before its reply is recorded", async () => {
    const budget = createBudget({ tokens: 1_000 });
    const counter = (text: string) => (text === "poison" ? -1 : 1);
    await failureOf(makeLoop(["poison"], { managers: { budget, context: { counter } } }).loop.run("Go."));
    expect((await makeLoop([costing(1)], { managers: { budget } }).loop.run("Go.")).text).toBe("done");
  });
});

describe("sub-agents that run together", () => {
  const delegating = (count: number) => ({
    calls: Array.from({ length: count }, (_, index) => ({ name: "helper", input: { task: `Part ${index}.` } })),
    usage: costing(1).usage,
  });

  it.each([
    ["shared", () => createBudget({ tokens: 10_000 })],
    ["own", () => ({ tokens: 9_000 })],
  ])("do not all spend the rest of their parent's %s budget", async (_, budget) => {
    const { client, clock, seen } = batch(() => costing(2_990));
    const helper = agentTool({ name: "helper", description: "Helps.", options: { client }, parallel: true });
    const { loop } = makeLoop([delegating(8), calls("helper")], {
      clock,
      tools: [helper],
      managers: { budget: budget() },
    });
    expect((await failureOf(clock.run(loop.run("Go.")))).code).toBe("budget_exhausted");
    expect(seen.requests).toBe(3);
  });

  it("do not wait for each other for ever if they take two budgets in opposite orders", async () => {
    const budgets = [createBudget({ tokens: 3_000 }), createBudget({ tokens: 3_000 })];
    const { client, clock, endings } = batch(() => costing(1));
    const loops = [0, 1].map((index) => {
      const options = { client, managers: { budget: budgets[1 - index] } };
      const tools = [agentTool({ name: "helper", description: "Helps.", options, parallel: true })];
      return makeLoop([delegating(3), costing(1)], { clock, tools, managers: { budget: budgets[index] } }).loop;
    });
    expect(await endings(loops)).toEqual(times(2, "completed"));
    expect(client.requests).toHaveLength(6);
  });
});
