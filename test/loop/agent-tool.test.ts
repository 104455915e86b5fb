import { agentTool, BareLoop, createBudget, LoopError, memoryStore, readSession, type SessionStore } from "steadyloop";
import { callTool, scriptedClient } from "steadyloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import {
  calls,
  deferred,
  eventsOf,
  failureOf,
  heldTool,
  makeClient,
  makeLoop,
  makeTool,
  outline,
  type Script,
  snapshotOf,
} from "../support/harness.js";

type Options = Parameters<typeof agentTool>[0];

function helper(script: Script, options: Partial<Options["options"]> = {}, more: Partial<Options> = {}) {
  const client = makeClient(script, "child");
  return {
    client,
    tool: agentTool({ name: "helper", description: "Helps", options: { client, ...options }, ...more }),
  };
}

const delegate = (...callIds: string[]) => ({
  calls: callIds.map((callId) => ({ callId, name: "helper", input: { task: `task ${callId}` } })),
});
const pay = { calls: [{ callId: "pay", name: "pay", input: {} }] };

/** Pays once, and then answers, whichever loop and process asks. */
const payThenAnswer: Script = ({ messages }) => (messages.some(({ role }) => role === "tool") ? "paid" : pay);
const delegateThenAnswer: Script = ({ messages }) => (messages.length > 1 ? "done" : delegate("a"));

function payments(declarations = {}) {
  const keys: string[] = [];
  return { keys, tool: makeTool("pay", (_, { idempotencyKey }) => keys.push(idempotencyKey), declarations) };
}

test("the sub-agent sees only its task, and the parent only its answer", async () => {
  const child = helper([calls("look"), "found"], { tools: [makeTool("look", (_, { context }) => context)] });
  const { loop, events } = makeLoop([delegate("a"), "done"], { tools: [child.tool] });
  const run = await loop.run("secret", { context: "host data" });
  expect(outline(run.messages)).toEqual(["user: secret", "assistant: helper()", "tool: found", "assistant: done"]);
  expect(outline(child.client.requests[1]?.messages ?? [])).toEqual([
    "user: task a",
    "assistant: look()",
    "tool: host data",
  ]);
  expect(eventsOf(events, "text_delta").map(({ text, parentCallId }) => [text, parentCallId])).toEqual([
    ["found", "a"],
    ["done", undefined],
  ]);
});

test("a stream ends with the parent's run_end, after the sub-agent's", async () => {
  const { loop } = makeLoop([delegate("a"), "done"], { tools: [helper(["found"]).tool] });
  const ends = [];
  for await (const event of loop.stream("go")) if (event.type === "run_end") ends.push(event.text);
  expect(ends).toEqual(["found", "done"]);
});

test("a typed answer is the result", async () => {
  const child = helper(['{"year": "1932"}'], {}, { config: { output: z.object({ year: z.number() }) } });
  const { loop } = makeLoop([delegate("a"), "done"], { tools: [child.tool] });
  expect(outline((await loop.run("go")).messages)[2]).toBe('tool: {"year":1932}');
});

test("sub-agents run beside each other, and past the usual deadline", async () => {
  const both = deferred();
  const release = deferred<string>();
  let waiting = 0;
  const child = helper(() => {
    if (++waiting === 2) both.resolve();
    return release.promise;
  });
  const { loop, clock } = makeLoop([delegate("a", "b"), "done"], { tools: [child.tool] });
  const run = loop.run("go");
  await both.promise;
  await clock.advance(600_000);
  release.resolve("late");
  expect(outline((await run).messages)[2]).toBe("tool: late | late");
});

test("a cancel reaches the sub-agent's tool, and its events end before the parent's", async () => {
  const held = heldTool("slow");
  const { loop, events } = makeLoop([delegate("a"), "next"], {
    tools: [helper([calls("slow")], { tools: [held.tool] }).tool],
  });
  const run = failureOf(loop.run("go"));
  const { signal } = await held.started;
  loop.cancel();
  expect((await run).code).toBe("cancelled");
  expect(signal.aborted).toBe(true);
  expect(eventsOf(events, "run_end").map(({ parentCallId }) => parentCallId)).toEqual(["a", undefined]);
  expect(outline(loop.conversation)[2]).toContain("effects unknown");
  expect((await loop.run("again")).text).toBe("next");
});

test.each(["own", "shared"])("it spends the parent's %s budget, once, and stops at its limit", async (kind) => {
  const usage = { inputTokens: 30, outputTokens: 10 };
  const shared = createBudget({ tokens: 100 });
  const budget = kind === "shared" ? shared : { tokens: 100 };
  const child = helper(() => ({ ...calls("look"), usage }), {
    tools: [makeTool("look")],
    managers: kind === "shared" ? { budget } : {},
  });
  const { loop } = makeLoop([{ ...delegate("a"), usage }], { tools: [child.tool], managers: { budget } });
  const error = await failureOf(loop.run("go"));
  expect(error.code).toBe("budget_exhausted");
  expect(child.client.requests).toHaveLength(2);
  expect(error.run?.usage).toEqual({ inputTokens: 90, outputTokens: 30 });
  expect(shared.spent.tokens).toBe(kind === "shared" ? 120 : 0);
});

test("its usage is priced by the parent's prices", async () => {
  const usage = { inputTokens: 1_000_000, outputTokens: 1 };
  const prices = { child: { input: 2, output: 0 }, scripted: { input: 0, output: 0 } };
  const tools = [helper([{ text: "found", usage }]).tool];
  const { loop } = makeLoop([delegate("a"), "done"], { tools, managers: { budget: { usd: 10, prices } } });
  expect((await loop.run("go")).usage.usd).toBe(2);
});

test("a failure goes to the parent's model, with what had been called", async () => {
  const child = helper([pay, new Error("no more")], { tools: [payments().tool] });
  const { loop } = makeLoop([delegate("a"), "done"], { tools: [child.tool] });
  expect(outline((await loop.run("go")).messages)[2]).toMatch(/did not finish: .*no more.*had called pay/);
});

test("the parent's onApproval answers for it", async () => {
  const { keys, tool } = payments({ needsApproval: true });
  const asked: string[] = [];
  const onApproval = ({ callId }: { callId: string }) => asked.push(callId) > 0;
  const { loop } = makeLoop(delegateThenAnswer, { tools: [helper(payThenAnswer, { tools: [tool] }).tool], onApproval });
  expect((await loop.run("go")).text).toBe("done");
  expect([asked, keys.length]).toEqual([["a/pay"], 1]);
});

test("its pause is the parent's, holds back later calls, and survives a snapshot", async () => {
  const { keys, tool } = payments({ needsApproval: true });
  const child = helper(payThenAnswer, { tools: [tool] });
  const order: string[] = [];
  const tools = [child.tool, makeTool("after", () => order.push(`after ${keys.length}`))];
  const first = makeLoop([{ calls: [...delegate("a").calls, ...calls("after").calls] }], { tools });
  expect(await first.loop.run("go")).toMatchObject({
    status: "paused",
    waiting: [{ kind: "approval", callId: "a/pay", name: "pay" }],
  });
  expect(eventsOf(first.events, "approval_required").map(({ callId }) => callId)).toEqual(["a/pay"]);

  const { loop } = makeLoop(["done"], { tools, machine: snapshotOf(first.loop) });
  expect((await failureOf(loop.resume({ results: { "a/pay": { output: 1 } } }))).code).toBe("invalid_input");
  expect((await loop.resume()).status).toBe("paused");
  for (const _click of [1, 2]) expect((await loop.resume({ approvals: { "a/pay": true } })).text).toBe("done");
  expect([order, child.client.requests.length]).toEqual([["after 1"], 2]);
});

test("an answer for the second of two paused sub-agents holds until the first has one", async () => {
  const { keys, tool } = payments({ needsApproval: true });
  const tools = [helper(payThenAnswer, { tools: [tool] }).tool];
  const first = makeLoop([delegate("a", "b")], { tools });
  expect(await first.loop.run("go")).toMatchObject({ waiting: [{ callId: "a/pay" }, { callId: "b/pay" }] });
  expect(await first.loop.resume({ approvals: { "b/pay": true } })).toMatchObject({ waiting: [{ callId: "a/pay" }] });
  const { loop } = makeLoop(["done"], { tools, machine: snapshotOf(first.loop) });
  expect((await loop.resume({ approvals: { "a/pay": { deny: "no" } } })).text).toBe("done");
  expect(keys).toEqual([expect.stringContaining("%3Ab:")]);
});

test("a host's result reaches a sub-agent of a sub-agent", async () => {
  const inner = helper(payThenAnswer, { tools: [{ name: "pay" }] });
  const { loop } = makeLoop(delegateThenAnswer, { tools: [helper(delegateThenAnswer, { tools: [inner.tool] }).tool] });
  expect(await loop.run("go")).toMatchObject({ waiting: [{ kind: "result", callId: "a/a/pay" }] });
  expect((await loop.resume({ results: { "a/a/pay": { output: "receipt" } } })).text).toBe("done");
  expect(outline(inner.client.requests[1]?.messages ?? [])[2]).toBe("tool: receipt");
});

/** A store whose process dies once this many records are written. */
function dyingAfter(store: SessionStore, limit: number): SessionStore {
  return {
    ...store,
    async open(id) {
      const writer = await store.open(id);
      const append = async (position: number, records: readonly string[]) => {
        await writer.append(position, records.slice(0, limit - position));
        if (position + records.length >= limit) throw new LoopError("session_locked", "killed");
      };
      return { ...writer, append };
    },
  };
}

test("after a crash at any record it goes on, and never pays twice", async () => {
  const outcomes = new Set<string>();
  for (let limit = 2; ; limit++) {
    const { keys, tool } = payments();
    const store = memoryStore();
    const options = {
      client: scriptedClient(delegateThenAnswer),
      tools: [helper(payThenAnswer, { tools: [tool] }).tool],
      sessionId: "s",
    };
    const doomed = await BareLoop.open({ ...options, store: dyingAfter(store, limit) });
    const survived = await doomed.run("go").then(
      () => true,
      () => false,
    );
    await doomed.close();
    if (survived) break;
    const before = keys.length;
    const loop = await BareLoop.open({ ...options, store });
    const run = await loop.resume();
    await loop.close();
    expect([run.text, outline(run.messages)[2]], `record ${limit}`).toEqual(["done", "tool: paid"]);
    expect(keys.length, `record ${limit}`).toBeLessThanOrEqual(1);
    expect((await readSession(store, "s"))?.conversation).toEqual(run.messages);
    outcomes.add(`${before} then ${keys.length}`);
  }
  expect([...outcomes]).toEqual(expect.arrayContaining(["0 then 1", "1 then 1"]));
});

test("a sub-agent that calls itself is stopped at the nesting limit", async () => {
  const tools: ReturnType<typeof agentTool>[] = [];
  const child = helper(delegateThenAnswer, { tools });
  tools.push(child.tool);
  const { loop, events } = makeLoop(delegateThenAnswer, { tools });
  expect((await loop.run("go")).text).toBe("done");
  expect(JSON.stringify(eventsOf(events, "tool_end")[0]?.content)).toContain("at most 4 deep");
});

test("bad options are refused when the tool is made, and a call outside a loop says what it needs", async () => {
  expect(() => agentTool({ name: "x", description: "", options: {} as never })).toThrow(/options\.client/);
  expect((await callTool(helper([]).tool, { task: "x" })).text).toContain("a call that a loop made");
});

test("pauseWhen leaves a run open, and each resume takes it one slice further", async () => {
  const { loop, client } = makeLoop([calls("look"), calls("look"), "done"], { tools: [makeTool("look")] });
  const config = { pauseWhen: () => true };
  expect(await loop.run("go", config)).toMatchObject({ status: "paused", turns: 1, waiting: [] });
  expect(await loop.resume(config)).toMatchObject({ status: "paused", turns: 2 });
  expect(await loop.resume(config)).toMatchObject({ status: "completed", text: "done" });
  expect(client.requests).toHaveLength(3);
});
