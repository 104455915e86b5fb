import {
  agentTool,
  memoryStore,
  ProviderError,
  runSubAgent,
  type SessionStore,
  summarizingCompactor,
  textOf,
} from "steadyloop";
import { describe, expect, it } from "vitest";
import { ID, named, openLoop, storeWith } from "../durability/stored.js";
import { calls, failureOf, heldTool, makeClient, makeTool } from "../support/harness.js";
import { inspect, linesOf, turnsIn } from "./site.js";

const session = ID;

describe("the sample", () => {
  const { get } = inspect(memoryStore());
  const sample = { session: "sample", sample: 1 } as const;

  it("is listed only when it is asked for", async () => {
    expect((await get("sessions", {})).sessions).toEqual([]);
    expect((await get("sessions", { sample: 1 })).sessions).toMatchObject([{ id: "sample", status: "completed" }]);
  });

  it("has a retry, a sub-agent, a rewind, a handoff, an approval and a compaction, with their durations", async () => {
    const { entries } = await get("timeline", sample);
    const turns = turnsIn(entries);
    const call = (name: string) => turns.flatMap(({ calls }) => calls).find((call) => call.name === name);
    expect(linesOf(entries.filter(({ kind }) => kind === "event"))).toEqual(["rewind", "handoff", "compaction"]);
    expect(linesOf(entries.filter(({ isRewound }) => isRewound)).map((line) => line.slice(0, 6))).toEqual([
      "run co",
      "turn 5",
      "turn 6",
    ]);
    expect(turns[1]?.retries).toMatchObject([{ kind: "rate_limit" }]);
    expect(turns[1]?.durationMs).toBeGreaterThan(2_000);
    expect(turns.at(-1)?.agentName).toBe("billing");
    expect(call("find_order")).toMatchObject({ durationMs: 180, readOnly: true });
    expect(call("refund")).toMatchObject({ status: "unknown", approval: { decision: "approved", durationMs: 90_000 } });
    expect(call("refund")?.pauses).toMatchObject([{ durationMs: 90_000 }]);
    const inner = await get("timeline", { ...sample, agent: call("investigate")?.agents[0]?.agent });
    expect(linesOf(inner.entries)).toEqual([
      "run completed",
      "turn 1 replied, read_depot_log succeeded",
      "turn 2 replied, open_claim succeeded",
      "turn 3 replied",
    ]);
    const { record } = await get("entry", { ...sample, index: linesOf(entries).indexOf("compaction") });
    expect(JSON.stringify(record)).toContain("was lost at Motherwell");
  });

  it("has a window whose parts add up to the provider's count, with each cache break and its cause", async () => {
    const [{ turns }, { entries }] = [await get("window", sample), await get("timeline", sample)];
    expect(
      turns.map(({ system, tools, conversation, transients }) => system + tools + conversation + transients),
    ).toEqual(turnsIn(entries).map(({ usage }) => usage?.inputTokens));
    expect(turns.slice(0, 4).map(({ transients }) => transients > 0)).toEqual([false, true, false, true]);
    expect(turns.every(({ system, tools, usd = 0 }) => system > 0 && tools > system && usd > 0)).toBe(true);
    expect(turns.flatMap(({ cacheBreak }) => cacheBreak?.cause ?? [])).toEqual([
      "rewind",
      "provider",
      "tools",
      "compaction",
    ]);
    expect((await get("window", { ...sample, from: 15 })).turns).toEqual(turns.slice(14));
  });

  it("has an effect whose outcome is unknown", async () => {
    const { effects } = await get("effects", sample);
    expect(effects.map(({ name }) => name)).toContain("open_claim");
    expect(effects.filter(({ outcome }) => outcome === "unknown")).toMatchObject([{ name: "refund", turn: 13 }]);
    expect(await get("tally", sample)).toEqual({ all: effects.length, unknown: 1, running: 0 });
  });
});

describe("a turn", () => {
  it("says what changed since the one before, and why the cache broke", async () => {
    const store = memoryStore();
    const [a, b] = [makeTool("a"), makeTool("b")];
    const visits = [
      { system: "Be brief.", tools: [a] },
      { system: "Be brief.", tools: [a], settings: { temperature: 0 } },
      { system: "Be kind.", tools: [a] },
      { system: "Be kind.", tools: [b] },
      { system: "Be kind.", tools: [b], client: makeClient(["Yes."], "other") },
    ];
    for (const options of visits) {
      const { loop } = await openLoop(store, ["Yes."], options);
      await loop.run("Well?");
      await loop.close();
    }
    const { get } = inspect(store);
    const turns = await Promise.all([1, 2, 3, 4, 5].map((turn) => get("turn", { session, turn })));
    expect(turns.map(({ entry }) => entry.cacheBreak?.cause)).toEqual([
      undefined,
      undefined,
      "system",
      "tools",
      "model",
    ]);
    const [first, second, third, fourth, fifth] = turns.map(({ changes }) => changes);
    expect(first).toBeUndefined();
    expect(second).toEqual({
      since: 1,
      tools: [],
      settings: [{ name: "temperature", before: "", after: "0" }],
      kept: 1,
      added: turns[1]?.request?.messages.slice(1).map(({ id }) => id),
      removed: [],
      rewritten: [],
    });
    expect(third?.system).toEqual({ before: "Be brief.", after: "Be kind." });
    expect(fourth?.tools).toMatchObject([
      { name: "a", after: "" },
      { name: "b", before: "" },
    ]);
    expect(fifth?.model).toEqual({ before: "scripted", after: "other" });
  });

  it("shows a pruned result as it was, and has whole what the timeline cuts", async () => {
    const store = memoryStore();
    const text = "word ".repeat(700);
    const managers = { context: { window: 4_000, prune: { spareTokens: 0 } } };
    const script = [...Array.from({ length: 5 }, () => calls("read")), "Done."];
    await (await openLoop(store, script, { tools: [makeTool("read", () => text)], managers })).loop.run("Read.");
    const { get } = inspect(store);
    const turns = turnsIn((await get("timeline", { session })).entries);
    const pruned = turns.find(({ cacheBreak }) => cacheBreak?.cause === "prune");
    const { changes } = await get("turn", { session, turn: pruned?.turn ?? 0 });
    expect(changes?.rewritten[0]?.parts).toMatchObject([{ content: [{ text }] }]);
    expect(turns[0]?.calls[0]?.result).toBe(`${text.slice(0, 300)}…`);
    expect(textOf((await get("turn", { session, turn: 1 })).calls[0]?.result?.content ?? [])).toBe(text);
  });

  it("puts a break down to the failed run that took its messages out, and not to the compaction that it tried", async () => {
    const store = memoryStore();
    const overflow = () => new ProviderError("overflow", "Too long.");
    const script = [calls("read"), calls("read"), overflow(), overflow(), "Hello."];
    const { loop } = await openLoop(store, script, { tools: [makeTool("read", () => "word ".repeat(2_000))] });
    expect((await failureOf(loop.run("Read."))).code).toBe("context_exceeded");
    await loop.run("Hi.");
    const { entries } = await inspect(store).get("timeline", { session });
    expect(linesOf(entries)).toContain("compaction");
    expect(turnsIn(entries).slice(2)).toMatchObject([
      { status: "unanswered", retries: [{ kind: "overflow" }, { kind: "overflow" }] },
      { status: "replied", cacheBreak: { cause: "discard" } },
    ]);
  });

  it("breaks no cache by asking the same again after a rewind", async () => {
    const store = memoryStore();
    const { loop } = await openLoop(store, ["One.", "Two."]);
    await loop.run("Count.");
    loop.rewindHistoryTo(0);
    await loop.run("Count.");
    expect((await inspect(store).get("timeline", { session })).session).toMatchObject({ turns: 2, cacheBreaks: 0 });
  });

  it("that got no reply keeps its request, also once another has its number", async () => {
    const store = memoryStore();
    const { loop } = await openLoop(store, [new ProviderError("auth", "Bad key."), "Hello."]);
    const { get } = inspect(store);
    await failureOf(loop.run("Hi."));
    expect(await get("turn", { session, turn: 1 })).toMatchObject({
      entry: { status: "unanswered" },
      request: { model: "scripted" },
    });
    await loop.retry();
    const { entries } = await get("timeline", { session });
    expect(linesOf(entries)).toEqual(["run failed", "turn 1 unanswered", "run completed", "turn 1 replied"]);
    expect((await get("entry", { session, index: 1 })).request?.messages).toHaveLength(1);
    expect(entries[0]).toMatchObject({ error: { code: "provider", message: expect.stringContaining("Bad key.") } });
  });
});

describe("a call", () => {
  it("shows an edited approval, a denial, and what a cancel left", async () => {
    const store = memoryStore();
    const slow = heldTool("slow");
    const tools = [
      ...["pay", "wipe"].map((name) => makeTool(name, undefined, { needsApproval: true })),
      slow.tool,
      makeTool("last"),
    ];
    const { loop } = await openLoop(store, [named("pay", "wipe"), named("slow", "last")], { tools });
    const { get } = inspect(store);
    await loop.run("Go.");
    expect(linesOf((await get("timeline", { session })).entries)).toEqual([
      "run paused",
      "turn 1 replied, pay waiting, wipe waiting",
    ]);
    const resumed = failureOf(loop.resume({ approvals: { pay: { input: { amount: 5 } }, wipe: false } }));
    await slow.started;
    loop.cancel();
    await resumed;
    const [first, second] = turnsIn((await get("timeline", { session })).entries);
    expect(first?.calls).toMatchObject([
      { status: "succeeded", input: '{"amount":5}', approval: { decision: "edited" } },
      { status: "denied", approval: { decision: "denied" } },
    ]);
    expect(second?.calls.map(({ status }) => status)).toEqual(["unknown", "skipped"]);
  });

  it("has a timeline for each of its sub-agents, and for theirs", async () => {
    const store = memoryStore();
    const deeper = makeTool(
      "deeper",
      async (_, call) => (await runSubAgent(call, { client: makeClient(["Deep."]) }, "C")).text,
    );
    const both = makeTool("both", async (_, call) => {
      await runSubAgent(call, { client: makeClient(["First."]) }, "A");
      return (await runSubAgent(call, { client: makeClient([named("deeper"), "Second."]), tools: [deeper] }, "B")).text;
    });
    await (await openLoop(store, [named("both"), "Done."], { tools: [both] })).loop.run("Go.");
    const { get } = inspect(store);
    const textsUnder = async (agent?: string): Promise<unknown[]> => {
      const turns = turnsIn((await get("timeline", { session, agent })).entries);
      const inner = turns.flatMap(({ calls }) =>
        calls.flatMap(({ agents }) => agents.map(({ agent }) => textsUnder(agent))),
      );
      return [...(await Promise.all(inner)), turns.at(-1)?.text];
    };
    expect(await textsUnder()).toEqual([["First."], [["Deep."], "Second."], "Done."]);
  });

  it("gives a sub-agent's requests, whose prompts and tools only the session's own journal defines", async () => {
    const store = memoryStore();
    const sub = (name: string, options: Parameters<typeof runSubAgent>[1]) =>
      makeTool(name, async (_, call) => (await runSubAgent(call, options, "Go on.")).text);
    const deeper = sub("deeper", { client: makeClient(["Deep."]), system: "The second." });
    const inner = sub("inner", {
      client: makeClient([named("deeper"), "Back."]),
      system: "The first.",
      tools: [deeper],
    });
    await (await openLoop(store, [named("inner"), "Done."], { tools: [inner] })).loop.run("Go.");
    const { get } = inspect(store);
    const under = async (agent?: string) =>
      (await get("turn", { session, agent, turn: 1 })).entry.calls[0]?.agents[0]?.agent;
    const agent = await under();
    const { request } = await get("turn", { session, agent, turn: 2 });
    expect(request?.system).toBe("The first.");
    expect(request?.tools.map(({ name }) => name)).toContain("deeper");
    expect((await get("window", { session, agent })).turns).toHaveLength(2);
    expect((await get("turn", { session, agent: await under(agent), turn: 1 })).request?.system).toBe("The second.");
  });
});

describe("what came with no reply", () => {
  const costing = (usd: number) => ({ inputTokens: 1_000 * usd, outputTokens: usd, usd });
  const read = makeTool("read", () => "word ".repeat(900));

  it.each([false, true])("is in the chart, and a summary's on its row (background: %s)", async (background) => {
    const store = memoryStore();
    const client = makeClient([{ text: "Looked.", usage: costing(2) }]);
    const tools = [read, agentTool({ name: "clerk", description: "Looks.", options: { client }, background })];
    const summariser = makeClient([{ text: "Notes.", usage: costing(4) }]);
    const context = { compactor: summarizingCompactor({ client: summariser }) };
    const script = [
      new ProviderError("server", "Cut.", { usage: costing(1) }),
      { calls: [{ name: "clerk", input: { task: "Look." } }], usage: { inputTokens: 100, outputTokens: 1, usd: 8 } },
      ...[calls("read"), calls("read"), "Done.", "Done."],
    ];
    const { loop, clock } = await openLoop(store, script, { tools, managers: { context } });
    await clock.run(loop.run("Go."));
    await loop.compact({ targetTokens: 600 });
    const { get } = inspect(store);
    const [{ turns }, { entries, session: whole }] = [
      await get("window", { session }),
      await get("timeline", { session }),
    ];
    expect([turns.reduce((sum, { usd = 0 }) => sum + usd, 0), whole.usage.usd]).toEqual([15, 15]);
    expect(Object.assign({}, ...turns.map(({ otherCosts }) => otherCosts))).toEqual({
      attempts: 1,
      subAgents: 2,
      summaries: 4,
    });
    expect(entries.at(-1)).toMatchObject({ type: "compaction", usage: costing(4) });
    expect(entries.at(-1)).not.toHaveProperty("durationMs");
  });

  it("is shown for a summariser that failed, with its time and the fallback", async () => {
    const store = memoryStore();
    const client = makeClient(async () => {
      await clock.advance(700);
      return new ProviderError("server", "Down.", { usage: costing(1) });
    });
    const managers = { context: { window: 3_000, compactor: summarizingCompactor({ client }) } };
    const { loop, clock } = await openLoop(store, [...Array.from({ length: 6 }, () => calls("read")), "Done."], {
      tools: [read],
      managers,
    });
    await loop.run("Go.");
    const { entries } = await inspect(store).get("timeline", { session });
    expect(entries[linesOf(entries).indexOf("compaction")]).toMatchObject({
      fellBack: true,
      usage: costing(1),
      durationMs: 700,
    });
  });
});

it.each([
  ["request", false, "turn 1 replied, pay succeeded"],
  ["tool_started", false, "turn 1 replied, pay unknown"],
  ["tool_started", true, "turn 1 replied, pay succeeded"],
])("gives no duration to what a crash after %s cut short (idempotent: %s)", async (type, idempotent, line) => {
  const [source, tools, script] = [
    memoryStore(),
    [makeTool("pay", undefined, { idempotent })],
    [named("pay"), "Done."],
  ];
  await (await openLoop(source, script, { tools })).loop.run("Pay.");
  const { records = [] } = (await source.read(ID)) ?? {};
  const store = await storeWith(records.slice(0, records.findIndex((record) => JSON.parse(record).type === type) + 1));
  const { loop, clock } = await openLoop(store, script.slice(type === "request" ? 0 : 1), { tools });
  await clock.advance(5_000);
  await loop.resume();
  const { entries } = await inspect(store).get("timeline", { session });
  expect(linesOf(entries)).toEqual(["run completed", line, "stop", "turn 2 replied"]);
  expect(entries[2]).toMatchObject({ title: "The process stopped during turn 1", durationMs: 5_000 });
  const [turn] = turnsIn(entries);
  expect([turn?.durationMs, turn?.calls[0]?.durationMs]).toEqual(type === "request" ? [undefined, 0] : [0, undefined]);
});

describe("a long session", () => {
  async function longSession(store: SessionStore) {
    const held = heldTool("held");
    const script = [...Array.from({ length: 30 }, () => calls("step")), calls("held"), "Done."];
    const { loop } = await openLoop(store, script, { tools: [makeTool("step", ({ serial }) => serial), held.tool] });
    const running = loop.run("Go.");
    await held.started;
    const finish = () => {
      held.result.resolve("ok");
      return running;
    };
    return { loop, finish };
  }

  it("comes in pages, from the end, the start or a turn", async () => {
    const store = memoryStore();
    await (await longSession(store)).finish();
    const { get } = inspect(store);
    const page = async (query: object) =>
      (await get("timeline", { session, limit: 3, ...query })).entries.map(({ index }) => index);
    expect(await page({})).toEqual([30, 31, 32]);
    expect(await page({ before: 2 })).toEqual([0, 1]);
    expect(await page({ from: 31 })).toEqual([31, 32]);
    expect(await page({ turn: 7 })).toEqual([6, 7, 8]);
  });

  it("is followed while its writer has the lock, by reading only what is new", async () => {
    const inner = memoryStore();
    let recordsRead = 0;
    const read: SessionStore["read"] = async (id) => {
      const { records = [] } = (await inner.read(id)) ?? {};
      const page = async (from: number, to: number) => {
        recordsRead += to - from;
        return records.slice(from, to);
      };
      return { records: [], pages: { length: records.length, read: page } };
    };
    const { get } = inspect({ ...inner, read });
    const { finish } = await longSession(inner);
    const before = await get("timeline", { session });
    expect(linesOf(before.entries).at(-1)).toBe("turn 31 replied, held running");
    const since = before.session.position;
    expect((await get("timeline", { session, since })).entries).toEqual([]);
    await finish();
    const after = await get("timeline", { session, since });
    expect(linesOf(after.entries)).toEqual(["run completed", "turn 31 replied, held succeeded", "turn 32 replied"]);
    expect(after.session.effectsRevision).not.toBe(before.session.effectsRevision);
    expect((await get("effects", { session })).effects.at(-1)).toMatchObject({ name: "held", outcome: "succeeded" });
    // Each later request reads the last record again, to see that the journal is still the same.
    expect(recordsRead).toBe(after.session.position + 3);
  });

  it("is read anew when another takes its id", async () => {
    const store = memoryStore();
    const { get } = inspect(store);
    const { loop, finish } = await longSession(store);
    await finish();
    const since = (await get("timeline", { session })).session.position;
    await loop.close();
    await store.delete(ID);
    await (await openLoop(store, ["Hello."])).loop.run("Hi.");
    const { entries, isReset } = await get("timeline", { session, since });
    expect([linesOf(entries), isReset]).toEqual([["run completed", "turn 1 replied"], true]);
  });
});
