// What a run has been told, or has learnt, holds through a pause and a reopen.
import {
  agentTool,
  BareLoop,
  type ModelClient,
  memoryStore,
  ProviderError,
  readSession,
  summarizingCompactor,
} from "steadyloop";
import { describe, expect, test } from "vitest";
import { calls, eventsOf, failureOf, makeClient, makeLoop, makeTool, outline, sent } from "../support/harness.js";
import { ID, named, openLoop, type StoredOptions, storeWith, watchedStore } from "./stored.js";

const tools = [makeTool("pay", undefined, { needsApproval: true }), makeTool("work")];
const approvals = { pay: true };
const usage = { inputTokens: 100, outputTokens: 10 };

describe.each(["the same loop", "a new loop"])("after a pause, in %s,", (where) => {
  /** One client serves both loops. */
  async function pausing(options: StoredOptions) {
    const store = memoryStore();
    const first = await openLoop(store, [], { tools, ...options });
    const next = async () => {
      if (where === "the same loop") return first;
      await first.loop.close();
      return openLoop(store, [], { tools, ...options });
    };
    return { ...first, next };
  }

  test("settings and answerOnLastTurn hold, and signal and pauseWhen do not", async () => {
    const client = makeClient([named("pay"), calls("work"), "done"]);
    const { loop, next } = await pausing({ client });
    const stop = new AbortController();
    const config = { settings: { temperature: 0.2 }, answerOnLastTurn: true, maxTurns: 3 };
    await loop.run("Pay.", { ...config, signal: stop.signal, pauseWhen: () => true });
    stop.abort();
    expect(await (await next()).loop.resume({ approvals })).toMatchObject({ status: "completed" });
    expect(client.requests.map(({ settings }) => settings)).toEqual([
      { temperature: 0.2 },
      { temperature: 0.2 },
      { temperature: 0.2, toolChoice: "none" },
    ]);
  });

  test("stopWhen holds, or the host is told to pass it again", async () => {
    const { loop, next } = await pausing({ client: makeClient([named("pay"), "went on"]) });
    await loop.run("Pay.", { stopWhen: () => true });
    const later = await next();
    const { turns } = await later.loop.resume({ approvals });
    const warnings = eventsOf(later.events, "warning").map(({ code }) => code);
    expect([turns, warnings]).toEqual(where === "the same loop" ? [1, []] : [2, ["config_missing"]]);
  });

  test("the fallback that took over still serves", async () => {
    const client = makeClient([new ProviderError("auth", "No key.")], "first");
    const { loop, next } = await pausing({ client, managers: { fallback: [makeClient([named("pay"), "done"])] } });
    await loop.run("Pay.");
    expect((await (await next()).loop.resume({ approvals })).text).toBe("done");
    expect(client.requests).toHaveLength(1);
  });

  test("a window that a refusal named still holds", async () => {
    const refusal = new ProviderError("overflow", "Too long.", { limitTokens: 3_000, promptTokens: 5_000 });
    const earlier = { role: "user", content: "word ".repeat(4_000) } as const;
    const messages = [earlier, { role: "assistant", content: "Noted." } as const];
    const { loop, next } = await pausing({ client: makeClient([refusal, named("pay"), "done"]), messages });
    await loop.run("Pay.");
    const later = await next();
    await later.loop.resume({ approvals });
    expect(later.loop.contextUsage.window).toBe(3_000);
  });

  test("steering that was accepted is delivered", async () => {
    const client = makeClient([named("pay"), "done"]);
    const { loop, next } = await pausing({ client });
    const accepted: boolean[] = [];
    loop.on("tool_call", () => accepted.push(loop.steering.push("In euros.")));
    await loop.run("Pay.");
    await (await next()).loop.resume({ approvals });
    expect(accepted).toEqual([true]);
    expect(outline(sent(client.requests[1])).slice(-2)).toEqual(["tool: pay done", "user: In euros."]);
  });

  test("each run_end has its own share of the usage", async () => {
    const { loop, events, next } = await pausing({
      client: makeClient([
        { ...named("pay"), usage },
        { text: "done", usage },
      ]),
    });
    await loop.run("Pay.");
    const later = await next();
    await later.loop.resume({ approvals });
    await later.loop.resume();
    const ends = eventsOf([...new Set([...events, ...later.events])], "run_end");
    expect(ends.map((end) => [end.usage.inputTokens, end.ownUsage.inputTokens])).toEqual([
      [100, 100],
      [200, 100],
      [200, 0],
    ]);
  });

  test("an approval for a call that a later run cancelled is refused", async () => {
    const { loop, next } = await pausing({ client: makeClient([named("pay"), "Something else."]) });
    await loop.run("Pay.");
    await loop.run("Never mind.");
    const error = await failureOf((await next()).loop.resume({ approvals }));
    expect(error).toMatchObject({ code: "invalid_input", message: expect.stringContaining("was cancelled") });
  });
});

test("a session that is opened for each message stays inside the window of a model that counts more tokens", async () => {
  const [store, window] = [memoryStore(), 6_000];
  const counter = (text: string) => Math.ceil(text.length / 4);
  const sizes: number[] = [];
  const client: ModelClient = {
    model: "dense",
    async generate({ messages }) {
      const texts = messages.flatMap(({ parts }) => parts.map((part) => (part.type === "text" ? part.text : "")));
      sizes.push(Math.ceil(1.4 * texts.reduce((sum, text) => sum + counter(text) + 4, 0)));
      const counted = { inputTokens: sizes.at(-1) as number, outputTokens: 2 };
      return { parts: [{ type: "text", text: `Reply ${sizes.length}.` }], finishReason: "stop", usage: counted };
    },
  };
  for (let index = 0; index < 150; index++) {
    const options = { client, store, sessionId: ID, contextWindow: window, managers: { context: { counter } } };
    const loop = await BareLoop.open(options);
    await loop.run(`Message ${index}. ${"word ".repeat(200)}`);
    await loop.close();
  }
  expect(sizes).toHaveLength(150);
  expect(Math.max(...sizes)).toBeGreaterThan(window * 0.6);
  expect(Math.max(...sizes)).toBeLessThan(window);
});

test("contextUsage is right during run_start, and reading it changes nothing", async () => {
  const figures = async (reads: boolean) => {
    const reply = { text: "ok", usage: { inputTokens: 5_000, outputTokens: 1 } };
    const { loop } = makeLoop([reply, "ok"], { tools, system: "Be brief." });
    await loop.run("One.");
    let seen: number | undefined;
    if (reads) loop.on("run_start", () => (seen = loop.contextUsage.tokens));
    await loop.run("Two.");
    return { seen, after: loop.contextUsage.tokens };
  };
  const [read, unread] = [await figures(true), await figures(false)];
  expect(read.seen).toBeGreaterThan(5_000);
  expect(read.seen).toBeLessThan(5_100);
  expect(read.after).toBe(unread.after);
});

test("what a manual summary costs is in the session's usage, also after a reopen", async () => {
  const store = memoryStore();
  const compactor = summarizingCompactor({ client: makeClient([{ text: "Notes.", usage }]) });
  const messages = Array.from({ length: 20 }, (_, index) => ({
    role: index % 2 ? ("assistant" as const) : ("user" as const),
    content: `${index} ${"word ".repeat(300)}`,
  }));
  const { loop } = await openLoop(store, [], { messages, managers: { context: { compactor } } });
  await loop.compact();
  expect(loop.session.usage).toMatchObject(usage);
  expect((await readSession(store, ID))?.session.usage).toMatchObject(usage);
});

describe("with sub-agents", () => {
  const task = (callId: string) => ({ name: "helper", callId, input: { task: callId } });

  function payingHelper(paid: string[]) {
    const pay = makeTool("pay", ({ for: name }) => paid.push(String(name)), { needsApproval: true });
    const client = makeClient(({ messages }) =>
      messages.length > 1
        ? "reported"
        : { calls: [{ name: "pay", callId: "pay", input: { for: outline(messages)[0] } }] },
    );
    return [agentTool({ name: "helper", description: "Helps.", options: { client, tools: [pay] } })];
  }

  test("a denial after an approval is refused, at whatever record the process died", async () => {
    const { store, durable } = watchedStore();
    const { loop } = await openLoop(store, [{ calls: [task("a"), task("b")] }], { tools: payingHelper([]) });
    await loop.run("Pay both.");
    const paused = durable.length;
    await loop.resume({ approvals: { "b/pay": true } });
    const approvedAt = durable.findIndex((record) => record.includes('"agent_answers"')) + 1;
    expect(approvedAt).toBeGreaterThan(paused);
    for (let length = paused; length <= durable.length; length++) {
      const paid: string[] = [];
      const later = await openLoop(await storeWith(durable.slice(0, length)), ["done"], { tools: payingHelper(paid) });
      const denial = await later.loop.resume({ approvals: { "b/pay": false } }).catch((error) => error);
      await later.loop.resume({ approvals: { "a/pay": true } });
      const expected = length >= approvedAt ? ["invalid_input", ["user: a", "user: b"]] : [undefined, ["user: a"]];
      expect([denial.code, paid.sort()], `after ${length} records`).toEqual(expected);
    }
  });

  test("a denial holds though the process died before the parent heard of the pause", async () => {
    const { store, durable } = watchedStore();
    const { loop } = await openLoop(store, [{ calls: [task("a")] }], { tools: payingHelper([]) });
    await loop.run("Pay.");
    const asked = durable.findIndex((record) => record.includes('"holds":[{')) + 1;
    expect(durable.slice(0, asked).join()).not.toContain("agent_pause");
    const paid: string[] = [];
    const later = await openLoop(await storeWith(durable.slice(0, asked)), ["done"], { tools: payingHelper(paid) });
    expect((await later.loop.resume({ approvals: { "a/pay": false } })).status).toBe("completed");
    expect(paid).toEqual([]);
  });

  test("a pauseWhen that counts on the turn's results does not fail a sub-agent", async () => {
    const options = { client: makeClient([calls("work"), "reported"]), tools };
    const helper = [agentTool({ name: "helper", description: "Helps.", options })];
    const { loop } = makeLoop([{ calls: [task("a")] }, "done"], { tools: helper });
    const run = await loop.run("Work.", { pauseWhen: ({ results }) => results[0].isError === true });
    expect(outline(run.messages).slice(2)).toEqual(["tool: reported", "assistant: done"]);
  });

  test("the parent's pauseWhen stops a sub-agent at its next boundary, and a new loop goes on with it", async () => {
    const store = memoryStore();
    let worked = 0;
    const client = makeClient(() => (worked < 20 ? calls("work") : "reported"));
    const options = { client, tools: [makeTool("work", () => ++worked)] };
    const helper = [agentTool({ name: "helper", description: "Helps.", options })];
    const { loop } = await openLoop(store, [{ calls: [task("a")] }], { tools: helper });
    expect(await loop.run("Work.", { pauseWhen: () => worked >= 3 })).toMatchObject({ status: "paused", waiting: [] });
    await loop.close();
    expect(worked).toBe(3);
    expect((await readSession(store, ID))?.state).toBe("awaiting_tools");
    const later = await openLoop(store, ["done"], { tools: helper });
    expect((await later.loop.resume()).text).toBe("done");
    expect([worked, client.requests.length]).toEqual([20, 21]);
  });

  test("each of eight can read all five of its cut outputs", async () => {
    const five = [1, 2, 3, 4, 5];
    const client = makeClient(({ messages }) => {
      const results = outline(messages.filter(({ role }) => role === "tool"));
      if (results.length === 0) return { calls: five.map((n) => ({ name: "big", callId: `big${n}`, input: { n } })) };
      if (results.length === 1)
        return { calls: five.map((n) => ({ name: "read_cut_output", input: { cut: `big${n}` } })) };
      const failed = messages.at(-1)?.parts.filter((part) => part.type === "tool_result" && part.isError);
      return `${failed?.length} failed`;
    });
    const big = makeTool("big", () => "word ".repeat(8_000), { readOnly: true });
    const helper = agentTool({ name: "helper", description: "Helps.", options: { client, tools: [big] } });
    const { loop } = await openLoop(memoryStore(), [{ calls: [..."abcdefgh"].map(task) }, "done"], { tools: [helper] });
    const { messages } = await loop.run("Read.");
    expect(outline(messages)[2]).toBe(`tool: ${Array(8).fill("0 failed").join(" | ")}`);
  });

  test("the deltas of two do not pile up behind a slow reader", async () => {
    const client: ModelClient = {
      model: "talkative",
      async generate(_, options) {
        for (let index = 0; index < 20_000; index++) await options?.onDelta?.({ type: "text", text: "a" });
        return { parts: [{ type: "text", text: "a" }], finishReason: "stop" };
      },
    };
    const helper = agentTool({ name: "helper", description: "Helps.", options: { client } });
    const loop = new BareLoop({ client: makeClient([{ calls: [task("a"), task("b")] }, "done"]), tools: [helper] });
    const stream = loop.stream("Talk.");
    await stream.result;
    const events = [];
    for await (const event of stream) events.push(event);
    const inner = eventsOf(events, "text_delta").filter((event) => event.parentCallId);
    expect(events.length).toBeLessThan(1_100);
    expect(inner.map(({ text }) => text).join("")).toHaveLength(40_000);
  });
});
