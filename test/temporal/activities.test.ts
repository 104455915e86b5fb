// The activity alone, with no server: these tests play Temporal's part, which is to repeat a request until it succeeds.
import { asyncLocalStorage, type Context } from "@temporalio/activity";
import {
  agentTool,
  BareLoop,
  handoff,
  LoopError,
  type ModelRequest,
  memoryStore,
  type SessionStore,
  tool,
} from "steadyloop";
import { type AgentActivitiesOptions, type AgentSetup, agentActivities } from "steadyloop/temporal";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import type { SliceActivities, SliceRequest } from "../../src/bridges/temporal/protocol.js";
import { ask, call, heldTool, note, silence, stored, textsOf } from "./agent.js";

const START = { start: { id: "start", input: "Go." } };

function worker(setup: AgentSetup, options: Partial<AgentActivitiesOptions> = {}) {
  const { store = memoryStore() } = options;
  const { advanceAgentRun } = agentActivities({ store, setup: () => setup, ...options }) as SliceActivities;
  let stop = (_details: object) => {};
  const slice = (request: Partial<SliceRequest>) => {
    const controller = new AbortController();
    const context = { info: {}, heartbeat() {}, cancellationSignal: controller.signal };
    stop = (cancellationDetails) => {
      Object.assign(context, { cancellationDetails });
      controller.abort();
    };
    return asyncLocalStorage.run(context as unknown as Context, () =>
      advanceAgentRun({ sessionId: "s", position: 0, steering: [], cancel: false, ...request }),
    );
  };
  return { store, slice, interrupt: (details: object) => stop(details) };
}

/** Fails one append, after storing this many of its records. */
function failingOnce(store: SessionStore, failAt: number, kept: number) {
  let appends = 0;
  const open: SessionStore["open"] = async (id) => {
    const writer = await store.open(id);
    const append: typeof writer.append = async (position, records) => {
      if (++appends !== failAt) return writer.append(position, records);
      await writer.append(position, records.slice(0, kept));
      throw new Error("The connection broke.");
    };
    return { ...writer, append };
  };
  return { store: { ...store, open }, hasFailed: () => appends >= failAt };
}

describe("a slice", () => {
  it.each([{ sliceTurns: 1 }, { sliceMs: Number.MIN_VALUE }])("ends at a turn boundary under %o", async (bound) => {
    const { slice, store } = worker({ client: scriptedClient([call("note"), "Done."]), tools: [note] }, bound);
    const { progress } = await slice(START);
    expect(progress).toMatchObject({ status: "running", turns: 1, position: (await stored(store, "s")).position });
    expect((await slice({ runId: progress.runId })).progress).toMatchObject({ status: "completed", text: "Done." });
  });

  it("that is repeated after its run has ended tells the same ending", async () => {
    const { slice } = worker({ client: scriptedClient(["Done."]) });
    const request = { ...START, steering: [{ id: "advice", text: "Be brief." }] };
    const first = await slice(request);
    expect(first.delivered).toEqual(["advice"]);
    expect(await slice(request)).toEqual(first);
  });

  it.each([0, 1, Infinity])("loses and repeats nothing, whichever write fails with %d records stored", async (kept) => {
    for (let failAt = 1; ; failAt++) {
      let refunds = 0;
      const refund = tool({ name: "refund", input: z.object({}), needsApproval: true, execute: () => ++refunds });
      const reply = ({ messages }: ModelRequest) =>
        messages.some(({ role }) => role === "tool") ? "Done." : { calls: [{ name: "refund" }, { name: "ask" }] };
      const { store, hasFailed } = failingOnce(memoryStore(), failAt, kept);
      const { slice } = worker({ client: scriptedClient(Array(4).fill(reply)), tools: [refund, ask] }, { store });
      const retried = (request: Partial<Request>) =>
        slice(request).catch((error) => {
          expect(error).toMatchObject({ type: "store", nonRetryable: false });
          return slice(request);
        });

      const { waiting, position, runId } = (await retried(START)).progress;
      const { progress, delivered } = await retried({
        position,
        runId,
        approvals: { [waiting[0].callId]: true },
        results: { [waiting[1].callId]: { output: "Blue." } },
        steering: ["One.", "Two."].map((text) => ({ id: text, text })),
      });
      expect([progress.text, delivered]).toEqual(["Done.", ["One.", "Two."]]);
      const { said, results, endings } = await stored(store, "s");
      expect([said, endings, results[1]]).toEqual([["Go.", "One.", "Two."], ["completed"], "Blue."]);
      expect(refunds).toBeLessThanOrEqual(1);
      expect(results[0]).toMatch(/^1$|unknown/);
      if (!hasFailed()) return expect(failAt).toBeGreaterThan(8);
    }
  });

  it("leaves a call waiting after an edit that does not fit", async () => {
    const pay = tool({
      name: "pay",
      input: z.object({ euros: z.number() }),
      needsApproval: true,
      execute: ({ euros }) => euros,
    });
    const { slice, store } = worker({ client: scriptedClient([call("pay", { euros: 250 }), "Done."]), tools: [pay] });
    const [{ callId }] = (await slice(START)).progress.waiting;
    const edit = async (euros: unknown) => (await slice({ approvals: { [callId]: { input: { euros } } } })).progress;
    expect(await edit("all")).toMatchObject({
      status: "paused",
      waiting: [{ problem: expect.stringContaining("euros") }],
    });
    expect((await edit(50)).status).toBe("completed");
    expect((await stored(store, "s")).results[0]).toBe("50");
  });

  it("that is repeated after its input was blocked tells the same ending, and the next input runs", async () => {
    const beforeInput = ({ messages }) => (textsOf(messages, "user")[0] === "Go." ? { block: "No." } : undefined);
    const { slice, store } = worker({ client: scriptedClient(["Hello."]), managers: { hooks: { beforeInput } } });
    const first = await slice(START);
    expect(first.progress).toMatchObject({ status: "failed", error: { code: "blocked" } });
    expect(await slice(START)).toEqual(first);
    await slice({ start: { id: "next", input: "Hi." } });
    expect(await stored(store, "s")).toMatchObject({ said: ["Hi."], endings: ["failed", "completed"] });
  });

  it("waits for a hook that holds steering, and is done with what the hook drops", async () => {
    const beforeInput = async ({ messages }) => {
      await new Promise(setImmediate);
      return textsOf(messages, "user")[0] === "Bad." ? { block: "No." } : undefined;
    };
    const client = scriptedClient([call("note"), call("note"), "Done."]);
    const { slice, store } = worker({ client, tools: [note], managers: { hooks: { beforeInput } } }, { sliceTurns: 1 });
    await slice(START);
    const { delivered } = await slice({ steering: ["Bad.", "Good."].map((text) => ({ id: text, text })) });
    expect([delivered, (await stored(store, "s")).said]).toEqual([
      ["Bad.", "Good."],
      ["Go.", "Good."],
    ]);
  });

  it("goes on under the agent that the one before it handed over to", async () => {
    const billing = handoff({
      name: "billing",
      description: "Bills",
      options: { client: scriptedClient(["Billing here."]) },
    });
    const { slice } = worker({ client: scriptedClient([call(billing.name)]), tools: [billing] }, { sliceTurns: 1 });
    await slice(START);
    expect((await slice({})).progress.text).toBe("Billing here.");
  });

  it.each(["result", "cancel"])("outlasts its background call, up to its %s", async (how) => {
    const held = heldTool();
    const client = scriptedClient([call("hold"), "Done."]);
    const { slice, store, interrupt } = worker(
      { client, tools: [{ ...held.hold, background: true }] },
      { sliceTurns: 1 },
    );
    const first = slice(START);
    await held.started;
    await expect.poll(async () => (await store.read("s"))?.records.join()).toContain('"suspends"');
    if (how === "result") held.release();
    else interrupt({ cancelRequested: true });
    await first;
    const { progress } = await slice({ cancel: how === "cancel" });
    expect([progress.status, held.runs]).toEqual([how === "result" ? "completed" : "cancelled", 1]);
  });

  it("lets the model go on while a background call waits for its result", async () => {
    const client = scriptedClient([call("ask"), "Asked.", "Thanks."]);
    const { slice } = worker({ client, tools: [{ ...ask, background: true }] }, { sliceTurns: 1 });
    expect((await slice(START)).progress.status).toBe("running");
    const { status, waiting } = (await slice({})).progress;
    expect(status).toBe("paused");
    expect((await slice({ results: { [waiting[0].callId]: { output: "Yes." } } })).progress.text).toBe("Thanks.");
  });

  it("passes an answer down to a sub-agent", async () => {
    const client = scriptedClient([call("ask"), "It is blue."]);
    const helper = agentTool({ name: "helper", description: "Helps", options: { client, tools: [ask] } });
    const { slice } = worker({
      client: scriptedClient([call("helper", { task: "Colour?" }), "Done."]),
      tools: [helper],
    });
    const [{ callId }] = (await slice(START)).progress.waiting;
    expect((await slice({ results: { [callId]: { output: "Blue." } } })).progress.text).toBe("Done.");
    expect(textsOf(client.requests[1].messages, "tool")).toEqual(["Blue."]);
  });

  it("that cancels keeps a result which the host has supplied, and runs no approved call", async () => {
    const refund = tool({ name: "refund", input: z.object({}), needsApproval: true, execute: () => "Refunded." });
    const client = scriptedClient([{ calls: [{ name: "ask" }, { name: "refund" }] }]);
    const { slice, store } = worker({ client, tools: [ask, refund] });
    const [result, approval] = (await slice(START)).progress.waiting;
    const answers = { results: { [result.callId]: { output: "Blue." } }, approvals: { [approval.callId]: true } };
    expect((await slice({ cancel: true, ...answers })).progress.status).toBe("cancelled");
    expect((await stored(store, "s")).results).toEqual(["Blue.", expect.stringContaining("not started")]);
  });
});

describe("an interrupted slice", () => {
  it.each(["workerShutdown", "timedOut", "notFound", "paused"])(
    "drops its request on %s, and not its run",
    async (why) => {
      const { asked, reply } = silence();
      const { slice, interrupt, store } = worker({ client: scriptedClient([reply, "Done."]) });
      const first = slice(START);
      await asked;
      interrupt({ [why]: true });
      await expect(first).rejects.toMatchObject({ nonRetryable: false });
      expect((await stored(store, "s")).endings).toEqual(["open"]);
      expect((await slice(START)).progress.text).toBe("Done.");
    },
  );

  it("lets a running call finish, and asks the model no more", async () => {
    const held = heldTool();
    const { slice, interrupt, store } = worker({ client: scriptedClient([call("hold")]), tools: [held.hold] });
    const first = slice(START);
    await held.started;
    interrupt({ workerShutdown: true });
    held.release();
    expect((await first).progress.status).toBe("running");
    expect(await stored(store, "s")).toMatchObject({ endings: ["open"], results: ["Released."] });
  });
});

describe("a slice's result stays small", () => {
  it("with many waiting calls, which come in pages", async () => {
    const calls = Array.from({ length: 60 }, (_, n) => ({ name: "ask", input: { n } }));
    const { slice } = worker({ client: scriptedClient([{ calls }]), tools: [ask] });
    const { waiting } = (await slice(START)).progress;
    expect(waiting).toHaveLength(50);
    const results = Object.fromEntries(waiting.map(({ callId }, n) => [callId, { output: n }]));
    expect((await slice({ results })).progress.waiting).toHaveLength(10);
  });

  it("with a large typed answer, and its text is cut between code points", async () => {
    const client = scriptedClient([JSON.stringify({ a: "😀".repeat(20_000) }).replace(":", ": ")]);
    const { progress } = await worker({ client, config: { output: z.object({ a: z.string() }) } }).slice(START);
    expect(progress).toMatchObject({ status: "completed", truncated: true });
    expect(progress.text?.length).toBe(31_999);
    expect(progress.output).toBeUndefined();
  });
});

describe("a slice is retried", () => {
  it("while another writer has the session", async () => {
    const { slice, store } = worker({ client: scriptedClient([]) });
    await store.open("s");
    await expect(slice(START)).rejects.toMatchObject({ type: "session_locked", nonRetryable: false });
  });

  it("not for a run's own failure, even one with a store's code", async () => {
    const onApproval = () => Promise.reject(new LoopError("store", "Another store is down."));
    const tools = [tool({ name: "refund", input: z.object({}), needsApproval: true, execute: () => "" })];
    const { progress } = await worker({ client: scriptedClient([call("refund")]), tools, onApproval }).slice(START);
    expect(progress).toMatchObject({ status: "failed", error: { code: "store" } });
  });

  it("not if the store has less than the workflow has seen", async () => {
    const { slice, store } = worker({ client: scriptedClient([]) });
    await expect(slice({ position: 9 })).rejects.toMatchObject({ type: "corrupt_session", nonRetryable: true });
    expect(await store.list()).toEqual([]);
  });

  it("not if another run has taken the session, which it leaves alone", async () => {
    const setup = { client: scriptedClient([call("ask"), call("ask")]), tools: [ask] };
    const { slice, store } = worker(setup);
    const { runId } = (await slice(START)).progress;
    const other = await BareLoop.open({ ...setup, store, sessionId: "s" });
    await other.run("Something else.");
    await other.close();
    for (const request of [START, { runId, cancel: true }])
      await expect(slice(request)).rejects.toMatchObject({ type: "invalid_state", nonRetryable: true });
    expect((await stored(store, "s")).endings).toEqual(["cancelled", "open"]);
  });

  it("not for a bad setup", async () => {
    const config = { signal: new AbortController().signal } as object;
    const failure = { type: "invalid_input", nonRetryable: true, message: expect.stringContaining("config.signal") };
    await expect(worker({ client: scriptedClient([]), config }).slice(START)).rejects.toMatchObject(failure);
    expect(() => worker({ client: scriptedClient([]) }, { sliceTurns: 0 })).toThrow("options.sliceTurns");
  });
});
