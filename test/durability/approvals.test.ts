import {
  ConstrainedProfile,
  LoopMachine,
  memoryStore,
  type Run,
  readSession,
  type SessionStore,
  tool,
} from "steadyloop";
import { fileStore } from "steadyloop/node";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { scratchDirectory } from "../memory/processes.js";
import type { Harness, Script } from "../support/harness.js";
import { eventsOf, failureOf, makeLoop, makeTool, orderOf, outline, resultsIn, textIn } from "../support/harness.js";
import { ID, named, openLoop, type StoredOptions, storeWith, watchedStore } from "./stored.js";

/** Each call ends the last loop, and makes the next one as another process would. */
type Restart = (script: Script, options?: StoredOptions) => Promise<Harness>;

function throughStore(store: SessionStore): Restart {
  let last: Harness | undefined;
  return async (script, options) => {
    await last?.loop.close();
    last = await openLoop(store, script, options);
    return last;
  };
}

function throughSnapshot(): Restart {
  let last: Harness | undefined;
  return async (script, options) => {
    const machine = last && LoopMachine.fromJSON(JSON.stringify(last.loop.intoMachine()));
    last = makeLoop(script, { ...options, machine, profile: ConstrainedProfile });
    return last;
  };
}

function bank() {
  const ran: string[] = [];
  const make = (name: string, needsApproval: boolean) =>
    makeTool(name, () => ran.push(name) && `${name} done`, { needsApproval });
  const ask = tool({ name: "ask", description: "Asks the user.", input: z.looseObject({}) });
  return { ran, tools: [make("before", false), make("pay", true), make("wire", true), make("after", false), ask] };
}

const waitingIn = (run: Run) =>
  run.status === "paused" ? run.waiting.map((call) => `${call.kind} ${call.callId}`) : [];
const resultTexts = (run: Run) => resultsIn(run.messages).map((result) => textIn(result.content));

describe.each<[string, () => Restart]>([
  ["memoryStore", () => throughStore(memoryStore())],
  ["fileStore", () => throughStore(fileStore(scratchDirectory()))],
  ["intoMachine", throughSnapshot],
])("through %s", (_, makeRestart) => {
  async function paused(...names: string[]) {
    const { ran, tools } = bank();
    const restart = makeRestart();
    const first = await restart([named(...names)], { tools });
    const run = await first.loop.run("go");
    const next = (script: Script = ["done"], options: StoredOptions = {}) => restart(script, { tools, ...options });
    return { ran, run, first, next };
  }

  test("calls before an approval finish, later ones wait, and another process lets them go on", async () => {
    const { ran, run, first, next } = await paused("before", "pay", "after");
    const call = { callId: "pay", name: "pay", input: { for: "pay" } };
    expect(run).toMatchObject({ status: "paused", waiting: [{ kind: "approval", ...call }] });
    expect(eventsOf(first.events, "approval_required")).toMatchObject([call]);
    expect(ran).toEqual(["before"]);
    const { loop, events } = await next();
    expect(loop.state).toBe("paused");
    expect(await loop.resume({ approvals: { pay: true } })).toMatchObject({ id: run.id, text: "done", turns: 2 });
    expect(ran).toEqual(["before", "pay", "after"]);
    for (const seen of [first.events, events])
      expect(orderOf(seen, "run_start", "run_end")).toEqual(["run_start", "run_end"]);
  });

  test("a denial reaches the model with its reason, and later calls run", async () => {
    const { ran, next } = await paused("pay", "wire", "after");
    const run = await (await next()).loop.resume({ approvals: { pay: false, wire: { deny: "too much" } } });
    expect(resultTexts(run)).toEqual([
      expect.stringMatching(/denied/),
      expect.stringMatching(/denied.*too much/),
      "after done",
    ]);
    expect(resultsIn(run.messages).map(({ denied }) => denied)).toEqual([{}, { reason: "too much" }, undefined]);
    expect(ran).toEqual(["after"]);
  });

  test("answers may come in parts and in any order, and each holds until its call settles", async () => {
    const { ran, run, next } = await paused("pay", "ask", "wire");
    expect(waitingIn(run)).toEqual(["approval pay", "result ask", "approval wire"]);
    expect(waitingIn(await (await next([])).loop.resume())).toEqual(waitingIn(run));
    expect(waitingIn(await (await next([])).loop.resume({ approvals: { wire: true } }))).toEqual([
      "approval pay",
      "result ask",
    ]);
    expect(waitingIn(await (await next([])).loop.resume({ results: { ask: { output: "blue" } } }))).toEqual([
      "approval pay",
    ]);
    expect(ran).toEqual([]);
    const done = await (await next()).loop.resume({ approvals: { pay: true } });
    expect(resultTexts(done)).toEqual(["pay done", "blue", "wire done"]);
  });

  test("an answer that comes twice does nothing more", async () => {
    const { ran, next } = await paused("pay");
    const run = await (await next()).loop.resume({ approvals: { pay: true } });
    expect(await (await next([])).loop.resume({ approvals: { pay: true } })).toEqual(run);
    expect(ran).toEqual(["pay"]);
  });

  test("an old answer does not approve a new call to which the model gave the same id", async () => {
    const { ran, next } = await paused("pay");
    const second = await (await next([named("pay")])).loop.resume({ approvals: { pay: true } });
    expect(waitingIn(second)).toEqual([expect.not.stringMatching(/^approval pay$/)]);
    expect(waitingIn(await (await next([])).loop.resume({ approvals: { pay: true } }))).toEqual(waitingIn(second));
    expect(ran).toEqual(["pay"]);
  });

  test("an answer that fits no waiting call is refused, along with those beside it", async () => {
    const { ran, run, next } = await paused("pay", "ask");
    const { loop } = await next([]);
    for (const answers of [
      { approvals: { pay: true, other: true } },
      { approvals: { pay: true, ask: true } },
      { results: { pay: { output: "forged" } } },
      { approvals: { pay: "no" as never } },
    ])
      expect((await failureOf(loop.resume(answers))).code).toBe("invalid_input");
    expect(waitingIn(await loop.resume())).toEqual(waitingIn(run));
    expect(ran).toEqual([]);
  });

  test.each([
    [{ output: { colour: "blue" } }, /^{"colour":"blue"}$/, false],
    [{ error: "the user left" }, /the user left/, true],
    [{ output: "word ".repeat(10_000) }, /read_cut_output/, false],
  ])("a tool without execute gets its result from the host (%#)", async (result, text, isError) => {
    const { ran, next } = await paused("ask", "after");
    expect(ran).toEqual([]);
    const run = await (await next()).loop.resume({ results: { ask: result } });
    expect(resultTexts(run)).toEqual([expect.stringMatching(text), "after done"]);
    expect(resultsIn(run.messages)[0]?.isError ?? false).toBe(isError);
  });

  test("a tool without execute that needs approval waits for one and then for its result", async () => {
    const restart = makeRestart();
    const tools = [tool({ name: "ask", description: "Asks.", input: z.looseObject({}), needsApproval: true })];
    expect(waitingIn(await (await restart([named("ask")], { tools })).loop.run("go"))).toEqual(["approval ask"]);
    expect(waitingIn(await (await restart([], { tools })).loop.resume({ approvals: { ask: true } }))).toEqual([
      "result ask",
    ]);
    const run = await (await restart(["done"], { tools })).loop.resume({ results: { ask: { output: "yes" } } });
    expect(resultTexts(run)).toEqual(["yes"]);
  });

  test("exactly the input that was shown runs, whatever the hooks would say now", async () => {
    const restart = makeRestart();
    const input = z.object({ euros: z.number().transform((euros) => euros * 100) });
    const tools = [tool({ name: "pay", description: "Pays.", input, execute: ({ euros }) => `${euros} cents` })];
    const hooked = (euros: number) => ({
      tools,
      managers: { hooks: { beforeTool: () => ({ input: { euros }, ask: true }) } },
    });
    const first = await restart([{ calls: [{ name: "pay", callId: "pay", input: { euros: 900 } }] }], hooked(5));
    expect(await first.loop.run("go")).toMatchObject({ waiting: [{ input: { euros: 5 } }] });
    const run = await (await restart(["done"], hooked(7))).loop.resume({ approvals: { pay: true } });
    expect(resultTexts(run)).toEqual(["500 cents"]);
  });

  test("a call goes on waiting though the next process's tool needs no approval", async () => {
    const { run, next } = await paused("pay");
    expect(waitingIn(await (await next([], { tools: [makeTool("pay")] })).loop.resume())).toEqual(waitingIn(run));
  });

  test("onApproval answers in place of a pause, and leaves waiting what it does not answer", async () => {
    const { ran, next } = await paused("pay", "wire");
    const some = await next([], { onApproval: ({ name }) => (name === "pay" ? true : undefined) });
    expect(waitingIn(await some.loop.resume())).toEqual(["approval wire"]);
    const all = await next([named("pay"), "done"], { onApproval: async () => true });
    expect((await all.loop.resume()).status).toBe("completed");
    expect(ran).toEqual(["pay", "wire", "pay"]);
  });

  test("days spent paused do not count against the budget", async () => {
    const { next } = await paused("pay");
    const { loop, clock } = await next(["done"], { managers: { budget: { durationMs: 1_000 } } });
    await loop.resume();
    await clock.advance(3 * 24 * 3_600_000);
    expect((await loop.resume({ approvals: { pay: true } })).status).toBe("completed");
  });

  test("a paused run refuses compact and rewind, and stays open", async () => {
    const { next } = await paused("pay");
    const { loop } = await next([]);
    for (const work of [() => loop.compact(), () => loop.rewindHistoryTo(0)])
      expect((await failureOf(work)).code).toBe("busy");
    expect((await next([])).loop.state).toBe("paused");
  });

  test.each(["cancel", "run"])("%s ends a paused run for good, and a late approval runs nothing", async (how) => {
    const { ran, next } = await paused("before", "pay");
    const second = await next();
    await (how === "cancel" ? second.loop.cancel() : second.loop.run("never mind"));
    const { loop } = await next([]);
    await loop.resume({ approvals: { pay: true } }).catch(() => {});
    expect(loop.session.runs[0]?.ending).toEqual({ type: "cancelled" });
    expect(outline(loop.conversation)[2]).toMatch(/^tool: before done \| .*not start/i);
    expect(ran).toEqual(["before"]);
  });
});

test("an approval outlives a crash that came before its call started", async () => {
  const { store, durable } = watchedStore();
  await (await openLoop(store, [named("pay"), "done"], { tools: bank().tools, onApproval: () => true })).loop.run("go");
  const after = await storeWith(durable.slice(0, durable.findIndex((record) => record.includes('"approve"')) + 1));
  const { ran, tools } = bank();
  expect((await (await openLoop(after, ["done"], { tools })).loop.resume()).status).toBe("completed");
  expect(ran).toEqual(["pay"]);
});

test("closing a loop while onApproval waits for a person runs nothing", async () => {
  const store = memoryStore();
  const { ran, tools } = bank();
  const onApproval = () => loop.close().then(() => true);
  const { loop } = await openLoop(store, [named("pay")], { tools, onApproval });
  expect((await failureOf(loop.run("go"))).code).toBe("cancelled");
  expect([(await readSession(store, ID))?.waiting, ran]).toEqual([[], []]);
});
