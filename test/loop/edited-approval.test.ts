import { agentTool, type Hooks, memoryStore, readRequest, readTranscript, redact, tool } from "steadyloop";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { feedsIn, ID, named, openLoop, storeWith, watchedStore } from "../durability/stored.js";
import {
  calls,
  eventsOf,
  failureOf,
  makeClient,
  makeLoop,
  makeTool,
  outline,
  resultsIn,
  sent,
  snapshotOf,
  textIn,
} from "../support/harness.js";

const input = z.object({ euros: z.number().positive() });
const ask = (callId = "r") => ({ name: "refund", callId, input: { euros: 250 } });
const ASKS = { calls: [ask()] };
const edit = (euros: unknown, callId = "r") => ({ approvals: { [callId]: { input: { euros } } } });
const TOLD = 'These replaced yours: {"euros":50}';

function till(declared: { idempotent?: boolean } = {}) {
  const paid: number[] = [];
  const execute = ({ euros }: { euros: number }): string => `Payment ${paid.push(euros)}.`;
  return { paid, tools: [tool({ name: "refund", input, needsApproval: true, execute, ...declared })] };
}

test("the person's input is stored, shown, run and told to the model, whose own call stays as it was", async () => {
  const store = memoryStore();
  const { paid, tools } = till();
  const first = await openLoop(store, [ASKS], { tools });
  await first.loop.run("Refund me");
  await first.loop.close();
  const { loop, events } = await openLoop(store, ["Done."], { tools });
  await loop.resume(edit(50));
  expect(paid).toEqual([50]);
  expect(eventsOf(events, "gate")).toMatchObject([{ gate: "approval", decision: "allow", input: { euros: 50 } }]);
  expect(eventsOf(events, "tool_start")).toMatchObject([{ input: { euros: 50 } }]);
  const [, call, result] = sent(await readRequest(store, ID, { turn: 2 }));
  expect(call?.parts).toMatchObject([{ input: { euros: 250 } }]);
  expect(textIn(resultsIn([result ?? expect.fail()])[0]?.content ?? [])).toContain(TOLD);
  expect((await readTranscript(store, ID)).messages).toEqual(loop.conversation);
});

test.for([true, false])("after a crash at any record only the edit runs (idempotent: %s)", async (idempotent) => {
  const { store, durable } = watchedStore();
  const first = await openLoop(store, [ASKS, "Done."], { tools: till({ idempotent }).tools });
  await first.loop.run("Refund me");
  const paused = durable.length;
  await first.loop.resume(edit(50));
  for (let length = paused; length <= durable.length; length++) {
    const has = (type: string) => feedsIn(durable.slice(0, length)).some((feed) => feed.type === type);
    const { paid, tools } = till({ idempotent });
    const { loop } = await openLoop(await storeWith(durable.slice(0, length)), ["Done."], { tools });
    await loop.resume(has("approve") && length % 2 ? {} : edit(50));
    expect(paid).toEqual(has(idempotent ? "tool_settled" : "tool_started") ? [] : [50]);
    expect(outline(loop.conversation)[2]).toContain(TOLD);
  }
});

test("an edit holds while an earlier call waits, and no other answer can replace it", async () => {
  const { paid, tools } = till();
  const first = makeLoop([{ calls: [ask("a"), ask("b")] }], { tools });
  await first.loop.run("Refund me");
  await first.loop.resume(edit(50, "b"));
  const { loop } = makeLoop(["Done."], { tools, machine: snapshotOf(first.loop) });
  for (const other of [edit(60, "b"), { approvals: { b: true } }, { approvals: { b: false } }])
    expect((await failureOf(loop.resume(other))).message).toContain("approved already");
  await loop.resume({ approvals: { a: true, ...edit(50, "b").approvals } });
  await loop.resume(edit(60, "b"));
  expect(paid).toEqual([250, 50]);
});

test("a tool without execute then waits for the result of the edited call", async () => {
  const { loop } = makeLoop([ASKS, "Done."], { tools: [tool({ name: "refund", input, needsApproval: true })] });
  await loop.run("Refund me");
  expect(await loop.resume(edit(50))).toMatchObject({ waiting: [{ kind: "result", input: { euros: 50 } }] });
  await loop.resume({ results: { r: { output: "Paid." } } });
  expect(outline(loop.conversation)[2]).toContain(TOLD);
});

describe("an edit that does not fit", () => {
  test("rejects resume, and no answer beside it is taken", async () => {
    const { store, durable } = watchedStore();
    const { paid, tools } = till();
    const { loop } = await openLoop(store, [{ calls: [ask("a"), ask("b")] }, "Done."], { tools });
    await loop.run("Refund me");
    const records = durable.length;
    const both = { deny: "No.", input: { euros: 5 } };
    for (const b of [{ input: { euros: -5 } }, { input: {} }, { input: [] }, both])
      expect((await failureOf(loop.resume({ approvals: { a: true, b } }))).code).toBe("invalid_input");
    expect([durable.length, loop.waiting.length]).toEqual([records, 2]);
    await loop.resume({ approvals: { a: false, ...edit(50, "b").approvals } });
    expect(paid).toEqual([50]);
  });

  test("from onApproval leaves the call waiting, with the problem", async () => {
    const { paid, tools } = till();
    const { loop } = makeLoop([ASKS, "Done."], { tools, onApproval: () => ({ input: { euros: -5 } }) });
    const waiting = [{ callId: "r", input: { euros: 250 }, problem: expect.stringContaining("euros") }];
    expect(await loop.run("Refund me")).toMatchObject({ status: "paused", waiting });
    expect(snapshotOf(loop).waiting).toMatchObject(waiting);
    await loop.resume(edit(50));
    expect(paid).toEqual([50]);
  });
});

describe("a hook", () => {
  const run = async (hooks: Hooks) => {
    const { paid, tools } = till();
    const { loop } = makeLoop([ASKS, "Done."], { tools, managers: { hooks }, onApproval: () => edit(50).approvals.r });
    expect(await loop.run("Refund me")).toMatchObject({ status: "completed" });
    return { paid, result: outline(loop.conversation)[2] };
  };

  test("may block an edit", async () => {
    const { paid, result } = await run({
      beforeTool: ({ value }) => (input.parse(value).euros === 50 ? { block: "Too little." } : undefined),
    });
    expect([paid, result]).toEqual([[], expect.stringMatching(/did not run: Too little\..*"euros":50/s)]);
  });

  test("cannot rewrite an edit, or ask about it again", async () => {
    expect((await run({ beforeTool: () => ({ input: { euros: 100 }, ask: true }) })).paid).toEqual([50]);
  });
});

describe("through two sub-agents", () => {
  const PATH = "outer/inner/r";
  const delegate = (name: string) => ({ calls: [{ name, callId: name, input: { task: "Refund" } }] });
  const replying =
    (first: object) =>
    ({ messages }: { messages: Parameters<typeof resultsIn>[0] }) =>
      textIn(resultsIn(messages)[0]?.content ?? []) || first;

  function nested() {
    const { paid, tools } = till({ idempotent: true });
    const inner = agentTool({ name: "inner", description: "", options: { client: makeClient(replying(ASKS)), tools } });
    const options = { client: makeClient(replying(delegate("inner"))), tools: [inner] };
    return { paid, tools: [agentTool({ name: "outer", description: "", options })] };
  }

  test("a bad edit leaves the call waiting, and a good one runs after a crash at any record", async () => {
    const { store, durable } = watchedStore();
    const script = replying(delegate("outer"));
    const first = nested();
    const { loop, events } = await openLoop(store, script, { tools: first.tools });
    await loop.run("Refund me");
    expect(await loop.resume(edit(-5, PATH))).toMatchObject({
      waiting: [{ callId: PATH, input: { euros: 250 }, problem: expect.stringContaining("euros") }],
    });
    const paused = durable.length;
    expect((await loop.resume(edit(50, PATH))).text).toContain(TOLD);
    expect(first.paid).toEqual([50]);
    expect(eventsOf(events, "gate").at(-1)).toMatchObject({ callId: PATH, input: { euros: 50 } });
    for (let length = paused; length <= durable.length; length++) {
      const { paid, tools } = nested();
      const after = await openLoop(await storeWith(durable.slice(0, length)), script, { tools });
      expect((await after.loop.resume(edit(50, PATH))).text).toContain(TOLD);
      expect([[], [50]]).toContainEqual(paid);
    }
  });

  test("the parent's onApproval can edit", async () => {
    const { paid, tools } = nested();
    await makeLoop(replying(delegate("outer")), { tools, onApproval: () => edit(50).approvals.r }).loop.run(
      "Refund me",
    );
    expect(paid).toEqual([50]);
  });
});

describe("emitOutput", () => {
  const order = () => ({ id: 7, at: new Date(0) });
  const declared = { emitOutput: true, toModelOutput: () => "Found." };

  test("gives tool_end and the store what execute returned, and the model no more than before", async () => {
    const { store, durable } = watchedStore();
    const failing = makeTool("failing", () => Promise.reject(new Error("No.")), declared);
    const tools = [makeTool("find", order, declared), makeTool("plain", order), failing];
    const { loop, client, events } = await openLoop(store, [calls("find", "plain", "failing"), "Done."], { tools });
    await loop.run("Go");
    const outputs = [{ id: 7, at: "1970-01-01T00:00:00.000Z" }, undefined, undefined];
    expect(eventsOf(events, "tool_end").map(({ output }) => output)).toEqual(outputs);
    expect(feedsIn(durable).flatMap((feed) => (feed.type === "tool_settled" ? [feed.output] : []))).toEqual(outputs);
    expect(JSON.stringify(resultsIn(sent(client.requests[1]))[0])).not.toContain("1970");
  });

  test("holds for a result from the cache, from the host, and for none at all", async () => {
    const tools = [
      makeTool("find", () => ({ id: 7 }), { ...declared, readOnly: true, cacheable: true }),
      tool({ name: "pick", input: z.looseObject({}), emitOutput: true }),
      makeTool("quiet", () => undefined, declared),
    ];
    const find = { calls: [{ name: "find", input: {} }] };
    const { loop, events } = makeLoop([find, find, named("pick", "quiet"), "Done."], { tools });
    await loop.run("Go");
    await loop.resume({ results: { pick: { output: ["red"] } } });
    const ends = eventsOf(events, "tool_end");
    expect(ends.map(({ output }) => output ?? null)).toEqual([{ id: 7 }, { id: 7 }, ["red"], null]);
    expect(ends.some(({ isError }) => isError)).toBe(false);
  });

  test("passes the redaction of the pipeline", async () => {
    const tools = [makeTool("find", () => ({ keys: ["hunter2"] }), declared)];
    const managers = { pipeline: [redact({ secrets: ["hunter2"] })] };
    const { loop, events } = makeLoop([calls("find"), "Done."], { tools, managers });
    await loop.run("Go");
    expect(eventsOf(events, "tool_end")[0]?.output).toEqual({ keys: ["[redacted]"] });
  });
});

test("a waiting call shows its input as it will be coerced", async () => {
  const pay = tool({
    name: "pay",
    input: z.object({ amount: z.number() }),
    needsApproval: true,
    execute: () => "Paid",
  });
  const { loop } = makeLoop([{ calls: [{ name: "pay", input: { amount: "250" } }] }], { tools: [pay] });
  expect(await loop.run("Pay")).toMatchObject({ waiting: [{ input: { amount: 250 } }] });
});

test("a recovery strategy cannot correct what the person entered", async () => {
  const tried: unknown[] = [];
  const fail = ({ euros }: Record<string, unknown>) =>
    Promise.reject(new Error(`Attempt ${tried.push(euros)} failed.`));
  const { loop, clock } = makeLoop([ASKS, "Done."], {
    tools: [makeTool("refund", fail, { needsApproval: ({ euros }: { euros: number }) => euros > 100 })],
    onApproval: () => edit(50).approvals.r,
    managers: { recovery: { strategy: ({ retries }) => (retries ? undefined : { input: { euros: 99 }, delayMs: 0 }) } },
  });
  loop.on("retry", () => setImmediate(() => clock.advance(0)));
  await loop.run("Refund me");
  expect([tried, outline(loop.conversation)[2]]).toEqual([[50], expect.stringContaining(TOLD)]);
});

test("a schema that throws on an edit leaves the call waiting", async () => {
  const fussy = input.refine(({ euros }) => {
    if (euros !== 250) throw new Error("Offline");
    return true;
  });
  const { loop } = makeLoop([ASKS], { tools: [tool({ name: "refund", input: fussy, needsApproval: true })] });
  await loop.run("Refund me");
  expect([(await failureOf(loop.resume(edit(50)))).code, loop.waiting.length]).toEqual(["invalid_input", 1]);
});
