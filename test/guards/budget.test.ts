import { createBudget, type ManagerOptions, ProviderError, summarizingCompactor, type Usage } from "steadyloop";
import { describe, expect, it } from "vitest";
import { chat, sizedLoop } from "../context/sizes.js";
import {
  calls,
  eventsOf,
  failureOf,
  type HarnessOptions,
  instantRetries,
  makeClient,
  makeLoop,
  makeTool,
  outline,
  type Script,
  snapshotOf,
} from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";

const usageOf = (tokens: number): Usage => ({ inputTokens: tokens - 1, outputTokens: 1 });
const working = (tokens: number, name = "step") => ({ ...calls(name), usage: usageOf(tokens) });
const answering = (tokens: number) => ({ text: "done", usage: usageOf(tokens) });
const PRICES = { scripted: { input: 2, output: 10 } };

/** `slow` and `risky` take 400 ms, and `risky` needs approval. */
function limited(script: Script, budget: ManagerOptions["budget"], options: HarnessOptions = {}) {
  const clock = options.clock ?? new VirtualClock();
  const wait = () => new Promise<void>((resolve) => clock.schedule(resolve, 400));
  const tools = [makeTool("step"), makeTool("slow", wait), makeTool("risky", wait, { needsApproval: true })];
  return makeLoop(script, { tools, ...options, clock, managers: { ...options.managers, budget } });
}

describe("a token limit", () => {
  it("refuses the next request at the limit, after the last reply's calls have run", async () => {
    const { loop, client } = limited([working(500), working(498), working(2)], { tokens: 1_000 });
    const error = await failureOf(loop.run("Go."));
    expect(error).toMatchObject({ code: "budget_exhausted", message: expect.stringContaining("tokens") });
    expect(client.requests).toHaveLength(3);
    expect(outline(loop.conversation).at(-1)).toBe("tool: step done");
  });

  it("keeps an answer that passes the limit, and starts afresh with the next run", async () => {
    const { loop } = limited([answering(5_000), answering(5_000)], { tokens: 1_000 });
    expect((await loop.run("Go.")).status).toBe("completed");
    expect((await loop.run("Again.")).status).toBe("completed");
  });

  it("allows no request if it is 0", async () => {
    const { loop, client } = limited([], { tokens: 0 });
    expect((await failureOf(loop.run("Go."))).code).toBe("budget_exhausted");
    expect(client.requests).toEqual([]);
  });

  it("warns once, at 80%", async () => {
    const { loop, events } = limited([working(798), working(2), working(100), answering(50)], { tokens: 1_000 });
    await loop.run("Go.");
    expect(eventsOf(events, "budget_warning")).toMatchObject([{ kind: "tokens", spent: 800, limit: 1_000 }]);
  });

  it("holds across a resume in another loop, which does not warn again", async () => {
    const first = limited([working(900, "risky")], { tokens: 1_000 });
    await first.loop.run("Go.");
    const { loop, client, events, clock } = limited(
      [working(100)],
      { tokens: 1_000 },
      {
        machine: snapshotOf(first.loop),
        onApproval: () => true,
      },
    );
    expect((await failureOf(clock.run(loop.resume()))).code).toBe("budget_exhausted");
    expect(client.requests).toHaveLength(1);
    expect([first.events, events].map((seen) => eventsOf(seen, "budget_warning").length)).toEqual([1, 0]);
  });

  it("counts failed attempts, and refuses their retry", async () => {
    const fault = new ProviderError("bad_reply", "Garbled.", { usage: usageOf(600) });
    const { loop, client } = limited([fault, fault], { tokens: 1_000 }, instantRetries());
    const error = await failureOf(loop.run("Go."));
    expect(error).toMatchObject({ code: "budget_exhausted", run: { usage: { inputTokens: 1_198 } } });
    expect(client.requests).toHaveLength(2);
  });

  it("counts a summary, and refuses its next piece", async () => {
    const summariser = makeClient(() => answering(1_000));
    const { loop, client } = sizedLoop([], {
      messages: chat(9_000),
      context: { compactor: summarizingCompactor({ client: summariser, contextWindow: 2_000 }) },
      managers: { budget: { tokens: 2_000 } },
    });
    expect((await failureOf(loop.run("Go."))).code).toBe("budget_exhausted");
    expect(summariser.requests).toHaveLength(2);
    expect(client.requests).toEqual([]);
  });

  it("estimates usage that is missing, and marks it so", async () => {
    const { loop, client } = limited([{ text: "word ".repeat(1_000), ...calls("step") }], { tokens: 1_000 });
    const { code, run } = await failureOf(loop.run("word ".repeat(1_000)));
    expect(code).toBe("budget_exhausted");
    expect(run?.usage.estimated).toBe(true);
    expect(run?.usage.inputTokens).toBeGreaterThan(500);
    expect(run?.usage.outputTokens).toBeGreaterThan(500);
    expect(client.requests).toHaveLength(1);
  });
});

describe("a time limit", () => {
  it("warns, lets the running call finish, and refuses the next request", async () => {
    const { loop, client, clock, events } = limited(() => calls("slow"), { durationMs: 1_000 });
    expect((await failureOf(clock.run(loop.run("Go.")))).code).toBe("budget_exhausted");
    expect(client.requests).toHaveLength(3);
    expect(eventsOf(events, "tool_end").map(({ isError }) => isError)).toEqual([false, false, false]);
    expect(eventsOf(events, "budget_warning")).toMatchObject([{ kind: "durationMs", spent: 800 }]);
  });

  it("adds up the time on both sides of a pause, and not the pause", async () => {
    const { loop, client, clock } = limited([calls("slow"), calls("risky"), calls("slow")], { durationMs: 1_000 });
    await clock.advance(60_000);
    const paused = await clock.run(loop.run("Go."));
    await clock.advance(60_000);
    const approvals = paused.status === "paused" ? { [paused.waiting[0]?.callId ?? ""]: true } : {};
    expect((await failureOf(clock.run(loop.resume({ approvals })))).code).toBe("budget_exhausted");
    expect(client.requests).toHaveLength(3);
  });

  it("does not count the wait for onApproval", async () => {
    const clock = new VirtualClock();
    const onApproval = () => new Promise<boolean>((resolve) => clock.schedule(() => resolve(true), 60_000));
    const { loop } = limited([calls("risky"), "done"], { durationMs: 1_000 }, { clock, onApproval });
    expect((await clock.run(loop.run("Go."))).text).toBe("done");
  });
});

describe("a dollar limit", () => {
  it("refuses the next request at the limit, by the caller's prices", async () => {
    const reply = () => ({ ...calls("step"), usage: { inputTokens: 50_000, outputTokens: 15_000 } });
    const { loop, client } = limited(reply, { usd: 0.5, prices: PRICES });
    expect(await failureOf(loop.run("Go."))).toMatchObject({ code: "budget_exhausted", run: { usage: { usd: 0.5 } } });
    expect(client.requests).toHaveLength(2);
  });

  it("prices cached tokens apart, and as input if they have no price", async () => {
    const usage = { inputTokens: 100_000, cachedInputTokens: 60_000, cacheWriteTokens: 30_000, outputTokens: 1_000 };
    const costAt = async (cache: object) => {
      const { loop } = limited([{ text: "done", usage }], { prices: { scripted: { ...PRICES.scripted, ...cache } } });
      return (await loop.run("Go.")).usage.usd;
    };
    expect(await costAt({ cachedInput: 0.5, cacheWrite: 3 })).toBeCloseTo(0.02 + 0.03 + 0.09 + 0.01, 9);
    expect(await costAt({})).toBeCloseTo(0.2 + 0.01, 9);
  });

  it("takes the cost that a provider reports, and warns once though dollars round", async () => {
    const costing = (usd: number) => ({ ...calls("step"), usage: { ...usageOf(10), usd } });
    const { loop, events } = limited([costing(0.8), costing(0.6)], { usd: 1, prices: PRICES });
    expect((await failureOf(loop.run("Go."))).code).toBe("budget_exhausted");
    expect(eventsOf(events, "budget_warning")).toMatchObject([{ kind: "usd", spent: 0.8 }]);
  });

  it.each(["gpt-4o", "openai/gpt-4o"])("finds the published price of %s", async (model) => {
    const client = makeClient([{ text: "done", usage: { inputTokens: 10_000, outputTokens: 1_000 } }], model);
    const { loop } = limited([], { usd: 1 }, { client });
    expect((await loop.run("Go.")).usage.usd).toBeCloseTo(0.025 + 0.01, 9);
  });

  it("is an error before the first request if the model or a fallback has no price", async () => {
    const fallback = [makeClient([], "home-made")];
    for (const [{ loop, client }, model] of [
      [limited([], { usd: 1 }), "scripted"],
      [limited([], { usd: 1, prices: PRICES }, { managers: { fallback } }), "home-made"],
    ] as const) {
      const error = await failureOf(loop.run("Go."));
      expect(error).toMatchObject({ code: "invalid_input", message: expect.stringContaining(`"${model}"`) });
      expect(client.requests).toEqual([]);
    }
  });
});

describe("a shared budget", () => {
  it("adds up all runs of all loops, and warns once among them", async () => {
    const budget = createBudget({ tokens: 1_000 });
    const a = limited([answering(400), answering(400)], budget);
    const b = limited([answering(200)], budget);
    await a.loop.run("One.");
    await a.loop.run("Two.");
    await b.loop.run("Three.");
    for (const { loop } of [a, b]) expect((await failureOf(loop.run("More."))).code).toBe("budget_exhausted");
    expect(budget.spent.tokens).toBe(1_000);
    expect(eventsOf([...a.events, ...b.events], "budget_warning")).toHaveLength(1);
  });

  it("counts a summary between runs, and what the host charges", async () => {
    const budget = createBudget({ tokens: 1_000 });
    const context = { compactor: summarizingCompactor() };
    const { loop } = sizedLoop([answering(300)], { messages: chat(4_000), context, managers: { budget } });
    await loop.compact();
    budget.charge({ tokens: 700 });
    expect(budget.spent.tokens).toBe(1_000);
    expect((await failureOf(loop.run("Go."))).code).toBe("budget_exhausted");
  });

  it.each([{ tokens: -1 }, { usd: Number.NaN }, { dollars: 5 }, { prices: { m: { input: 1 } } }])(
    "refuses the limits %o",
    async (limits) => {
      expect((await failureOf(() => createBudget(limits as never))).code).toBe("invalid_input");
    },
  );
});
