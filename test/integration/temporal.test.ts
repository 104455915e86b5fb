import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Context } from "@temporalio/activity";
import { CancelledFailure, type WorkflowHandle } from "@temporalio/client";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import pg from "pg";
import { readSession, type SessionStore, tool } from "steadyloop";
import { postgresStore } from "steadyloop/postgres";
import {
  type AgentRequest,
  type AgentSetup,
  type AgentStatus,
  agentActivities,
  temporalHost,
} from "steadyloop/temporal";
import { agentWorkflow, answerUpdate, cancelSignal, statusQuery, steerUpdate } from "steadyloop/temporal/workflows";
import { scriptedClient } from "steadyloop/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { hostConformance } from "../host/conformance.js";
import { ask, call, deferred, heldTool, note, silence, stored } from "../temporal/agent.js";
import { Fleet } from "../temporal/fleet.js";
import { type Postgres, startPostgres } from "./servers/postgres.js";
import { startTemporal, type Temporal } from "./servers/temporal.js";

const LONG_HISTORY_EVENTS = 60;

let temporal: Temporal;
let postgres: Postgres;
let pool: pg.Pool;
let store: SessionStore;
let connection: NativeConnection;
let scratch: string;
let codePath: string;

beforeAll(async () => {
  const logger = new DefaultLogger("ERROR");
  Runtime.install({ logger, telemetryOptions: { logging: { filter: "ERROR" } } });
  temporal = await startTemporal({ "limit.historyCount.suggestContinueAsNew": LONG_HISTORY_EVENTS });
  postgres = await startPostgres();
  pool = new pg.Pool({ connectionString: postgres.url }).on("error", () => {});
  store = postgresStore(pool);
  connection = await NativeConnection.connect({ address: temporal.address });
  scratch = await mkdtemp(join(tmpdir(), "steadyloop-workflows-"));
  codePath = join(scratch, "workflows.js");
  // Temporal's bundler gets the built entry point, as it does from a user.
  const workflowsPath = createRequire(import.meta.url).resolve("steadyloop/temporal/workflows");
  await writeFile(codePath, (await bundleWorkflowCode({ workflowsPath, logger })).code);
});

afterAll(async () => {
  await connection?.close();
  await pool?.end();
  await Promise.all([temporal?.stop(), postgres?.stop(), scratch && rm(scratch, { recursive: true })]);
});

async function startWorker(taskQueue: string, setup: () => AgentSetup | Promise<AgentSetup>, sliceTurns = 1) {
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: { codePath },
    maxHeartbeatThrottleInterval: "200ms",
    stickyQueueScheduleToStartTimeout: "1s",
    activities: agentActivities({ store, setup, sliceTurns }),
  });
  const running = worker.run();
  const stop = () => {
    if (worker.getState() === "RUNNING") worker.shutdown();
    return running;
  };
  onTestFinished(stop);
  return { stop };
}

function startWorkflow(taskQueue: string, request: AgentRequest) {
  return temporal.client.workflow.start(agentWorkflow, { taskQueue, workflowId: request.sessionId, args: [request] });
}

/** A session with a task queue and a worker of its own. */
async function startAgent(setup: AgentSetup, sliceTurns?: number) {
  const id = randomUUID();
  const worker = await startWorker(id, () => setup, sliceTurns);
  return { id, worker, handle: await startWorkflow(id, { sessionId: id, input: "Go." }) };
}

/** A query is the only way to see a pause from outside. */
function untilPaused(handle: WorkflowHandle, interval = 50): Promise<AgentStatus> {
  const check = async () => {
    const status = await handle.query(statusQuery);
    if (status.status !== "paused") throw new Error(`The run is ${status.status}.`);
    return status;
  };
  return vi.waitFor(check, { timeout: 240_000, interval });
}

async function executionsOf({ workflowId, firstExecutionRunId }: { workflowId: string; firstExecutionRunId: string }) {
  const histories = [];
  for (let runId: string | null | undefined = firstExecutionRunId; runId; ) {
    const history = await temporal.client.workflow.getHandle(workflowId, runId).fetchHistory();
    histories.push(history);
    runId = history.events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  return histories;
}

/** Maps with a few calls at a time, so as not to swamp the development server. */
async function inLanes<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: 20 }, lane));
  return results;
}

const refusal = (type: string, text: string) => ({ cause: { type, message: expect.stringContaining(text) } });

function refundTool() {
  const execute = vi.fn(() => "Refunded.");
  return { execute, refund: tool({ name: "refund", input: z.looseObject({}), needsApproval: true, execute }) };
}

describe("a run under Temporal", () => {
  it("gives its typed answer, and the next workflow goes on with the conversation", async () => {
    const client = scriptedClient(['{"n":1}', '{"n":2}']);
    const { id, handle } = await startAgent({ client, config: { output: z.object({ n: z.number() }) } });
    expect(await handle.result()).toMatchObject({ status: "completed", sessionId: id, turns: 1, output: { n: 1 } });
    const next = await (await startWorkflow(id, { sessionId: id, input: [{ type: "text", text: "More." }] })).result();
    expect(next.output).toEqual({ n: 2 });
    expect(await stored(store, id)).toMatchObject({ said: ["Go.", "More."], position: next.position });
  });

  it("fails with the code of the run's own failure, and is not retried", async () => {
    const client = scriptedClient([call("note"), call("note")]);
    const { handle } = await startAgent({ client, tools: [note], config: { maxTurns: 1 } });
    await expect(handle.result()).rejects.toMatchObject(refusal("max_turns", "limit of 1 turns"));
    expect(await handle.query(statusQuery)).toMatchObject({ status: "failed", error: { code: "max_turns" } });
    expect(client.requests).toHaveLength(1);
  });

  it.each([
    [{ sessionId: "misspelt", inptu: "Go." }, '"inptu"'],
    [{ sessionId: "blank", input: " " }, "empty"],
    [{ sessionId: "never-ran" }, "no run to resume"],
    [{ sessionId: "huge", input: "é".repeat(600_000) }, "its limit is 1000000"],
  ])("fails at once on a bad request (%#)", async (request, text) => {
    const queue = randomUUID();
    await startWorker(queue, () => ({ client: scriptedClient([]) }));
    await expect((await startWorkflow(queue, request)).result()).rejects.toMatchObject(refusal("invalid_input", text));
  });

  it("holds a conversation of over 5 MB, with small payloads and a history that continues as new", async () => {
    const page = "lorem ipsum ".repeat(25_000);
    const read = tool({ name: "read", input: z.looseObject({}), maxOutputChars: 1e6, execute: ({ n }) => n + page });
    const reads = Array.from({ length: 20 }, (_, n) => call("read", { n }));
    const client = scriptedClient([...reads, call("refund", { why: page.repeat(8) }), page.repeat(8)]);
    const { id, handle } = await startAgent({ client, tools: [read, refundTool().refund], contextWindow: 0 });

    const [waiting] = (await untilPaused(handle)).waiting;
    expect(waiting).toEqual({ kind: "approval", callId: expect.any(String), name: "refund" });
    await handle.executeUpdate(answerUpdate, { args: [{ approvals: { [waiting.callId]: true } }] });
    expect(await handle.result()).toMatchObject({ turns: 22, truncated: true, text: page.slice(0, 32_000) });

    const bytes = JSON.stringify((await stored(store, id)).conversation).length;
    expect(JSON.stringify(client.requests.at(-1)?.messages).length).toBeGreaterThan(5e6);
    const histories = await executionsOf(handle);
    const sizes = histories.flatMap(({ events }) => events ?? []).map((event) => JSON.stringify(event).length);
    console.info(`${bytes} bytes of conversation, ${histories.length} executions, largest event ${Math.max(...sizes)}`);
    expect(histories.length).toBeGreaterThan(1);
    expect(Math.max(...sizes)).toBeLessThan(200_000);
    for (const history of histories) await Worker.runReplayHistory({ workflowBundle: { codePath } }, history, id);
  });
});

describe("a paused run", () => {
  it("occupies no worker and no lock, and another worker takes its answers in parts", async () => {
    const { refund, execute } = refundTool();
    const batch = { calls: [{ name: "refund", input: { euros: 5 } }, { name: "ask" }] };
    const setup = { client: scriptedClient([batch, "Done."]), tools: [refund, ask] };
    const { id, handle, worker } = await startAgent(setup);
    const [approval, result] = (await untilPaused(handle)).waiting;
    expect(approval).toMatchObject({ kind: "approval", name: "refund", input: { euros: 5 } });
    expect((await handle.describe()).raw.pendingActivities).toEqual([]);
    await worker.stop();
    await (await store.open(id)).close();

    await startWorker(id, () => setup);
    await handle.executeUpdate(answerUpdate, { args: [{ results: { [result.callId]: { output: "Blue." } } }] });
    expect((await untilPaused(handle)).waiting).toEqual([approval]);
    await handle.executeUpdate(answerUpdate, { args: [{ approvals: { [approval.callId]: true } }] });
    expect((await handle.result()).text).toBe("Done.");
    expect(execute).toHaveBeenCalledOnce();
    expect((await stored(store, id)).results).toEqual(["Refunded.", "Blue."]);
  });

  it("refuses bad answers and steering, and is none the worse", async () => {
    const { refund, execute } = refundTool();
    const { id, handle } = await startAgent({ client: scriptedClient([call("refund"), "Fine."]), tools: [refund] });
    const [{ callId }] = (await untilPaused(handle)).waiting;
    for (const [update, argument, text] of [
      ["answer", { approvals: { [callId]: true, other: true } }, 'No call "other"'],
      ["answer", { results: { [callId]: { output: 1 } } }, "waiting for its result"],
      ["answer", { approvals: { [callId]: "yes" } }, "true, false or"],
      ["answer", { approval: {} }, '"approval"'],
      ["answer", null, "must be an object"],
      ["steer", " ", "not blank"],
      ["steer", "x".repeat(1_000_000), "its limit"],
    ] as const) {
      const sent = handle.executeUpdate<void, [unknown]>(update, { args: [argument] });
      await expect(sent).rejects.toMatchObject(refusal("invalid_input", text));
    }
    await handle.executeUpdate(answerUpdate, { args: [{ approvals: { [callId]: { deny: "Too late." } } }] });
    await handle.result();
    expect(execute).not.toHaveBeenCalled();
    expect((await stored(store, id)).results).toEqual([expect.stringContaining("Too late.")]);
  });

  it("asks again after an edit that does not fit, and runs one that does", async () => {
    const execute = vi.fn((_: unknown) => "Paid.");
    const pay = tool({ name: "pay", input: z.object({ euros: z.number().max(500) }), needsApproval: true, execute });
    const { handle } = await startAgent({
      client: scriptedClient([call("pay", { euros: 250 }), "Done."]),
      tools: [pay],
    });
    const [{ callId }] = (await untilPaused(handle)).waiting;
    const edit = (input: object) =>
      handle.executeUpdate(answerUpdate, { args: [{ approvals: { [callId]: { input } } }] });
    await expect(edit([50])).rejects.toMatchObject(refusal("invalid_input", "{ input }"));
    await expect(edit(JSON.parse(`${'{"a":'.repeat(200)}1${"}".repeat(200)}`))).rejects.toMatchObject(
      refusal("invalid_input", "deep"),
    );
    await edit({ euros: 900 });
    expect((await untilPaused(handle)).waiting).toMatchObject([
      { input: { euros: 250 }, problem: expect.stringContaining("euros") },
    ]);
    await edit({ euros: 50 });
    expect((await handle.result()).text).toBe("Done.");
    expect(execute.mock.calls.map(([input]) => input)).toEqual([{ euros: 50 }]);
  });

  it("keeps its steering, in order and once each, when it continues as new", async () => {
    const client = scriptedClient([call("refund"), "Done."]);
    const { id, handle } = await startAgent({ client, tools: [refundTool().refund] });
    const [{ callId }] = (await untilPaused(handle)).waiting;
    const advice = Array.from({ length: 20 }, (_, n) => `Advice ${n}.`);
    for (const text of [...advice, advice[0]])
      await handle.executeUpdate(steerUpdate, { args: [text], updateId: text });
    expect((await executionsOf(handle)).length).toBeGreaterThan(1);
    expect(await handle.query(statusQuery)).toMatchObject({ status: "paused", undelivered: advice });
    await handle.executeUpdate(answerUpdate, { args: [{ approvals: { [callId]: true } }] });
    expect((await handle.result()).undelivered).toEqual([]);
    expect((await stored(store, id)).said).toEqual(["Go.", ...advice]);
  });
});

describe("steering", () => {
  it("reaches the next slice, and is handed back if the run ends first", async () => {
    const held = heldTool();
    const [asked, reply] = [deferred(), deferred<string>()];
    const last = () => {
      asked.resolve();
      return reply.promise;
    };
    const { id, handle } = await startAgent({ client: scriptedClient([call("hold"), last]), tools: [held.hold] });
    await held.started;
    await handle.executeUpdate(steerUpdate, { args: ["In time."] });
    expect(await handle.query(statusQuery)).toMatchObject({ status: "running", undelivered: ["In time."] });
    held.release();
    await asked.promise;
    await handle.executeUpdate(steerUpdate, { args: ["Too late."] });
    reply.resolve("Done.");
    expect((await handle.result()).undelivered).toEqual(["Too late."]);
    expect((await stored(store, id)).said).toEqual(["Go.", "In time."]);
  });
});

describe("a cancel", () => {
  it("by signal aborts the running tool and ends the run", async () => {
    const held = heldTool();
    const { id, handle } = await startAgent({ client: scriptedClient([call("hold")]), tools: [held.hold] });
    await held.started;
    await handle.signal(cancelSignal);
    await held.aborted;
    expect((await handle.result()).status).toBe("cancelled");
    expect(await stored(store, id)).toMatchObject({
      endings: ["cancelled"],
      results: [expect.stringMatching(/unknown/)],
    });
  });

  it("of the workflow ends a paused run in the store too", async () => {
    const { id, handle } = await startAgent({ client: scriptedClient([call("ask")]), tools: [ask] });
    await untilPaused(handle);
    await handle.cancel();
    await expect(handle.result()).rejects.toMatchObject({ cause: expect.any(CancelledFailure) });
    expect((await handle.describe()).status.name).toBe("CANCELLED");
    expect((await stored(store, id)).endings).toEqual(["cancelled"]);
  });

  it("that comes before any worker starts no run", async () => {
    const id = randomUUID();
    const handle = await startWorkflow(id, { sessionId: id, input: "Go." });
    await handle.signal(cancelSignal);
    const client = scriptedClient(["Never."]);
    await startWorker(id, () => ({ client }));
    expect((await handle.result()).status).toBe("cancelled");
    expect(client.requests).toEqual([]);
  });
});

describe("no cancel comes of", () => {
  it("a worker's shutdown in the middle of a request", async () => {
    const { asked, reply } = silence();
    const setup = { client: scriptedClient([reply, "Done."]) };
    const { id, handle, worker } = await startAgent(setup);
    await asked;
    await worker.stop();
    expect((await stored(store, id)).endings).toEqual(["open"]);
    await startWorker(id, () => setup);
    expect((await handle.result()).text).toBe("Done.");
    expect(await stored(store, id)).toMatchObject({ endings: ["completed"], said: ["Go."] });
  });

  it("a worker's shutdown before its slice has begun", async () => {
    const id = randomUUID();
    const entered = deferred();
    const setup = { client: scriptedClient(["Done."]) };
    const worker = await startWorker(id, async () => {
      entered.resolve();
      await Context.current().cancelled.catch(() => {});
      return setup;
    });
    const handle = await startWorkflow(id, { sessionId: id, input: "Go." });
    await entered.promise;
    await worker.stop();
    await startWorker(id, () => setup);
    expect((await handle.result()).text).toBe("Done.");
  });

  it("a heartbeat timeout, and the call that was running keeps its result", async () => {
    const id = randomUUID();
    const held = heldTool();
    const client = scriptedClient([call("hold"), "Done."]);
    await startWorker(id, () => {
      const { info, cancellationSignal } = Context.current();
      // Stalls the whole process for longer than the timeout. The call ends only once Temporal has given it up.
      if (info.attempt === 1 && held.runs === 0) {
        void held.started.then(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3_500));
        cancellationSignal.addEventListener("abort", () => setImmediate(held.release));
      }
      return { client, tools: [held.hold] };
    });
    const handle = await startWorkflow(id, { sessionId: id, input: "Go.", heartbeatTimeoutMs: 1_500 });
    expect((await handle.result()).text).toBe("Done.");
    expect(held.runs).toBe(1);
    expect(await stored(store, id)).toMatchObject({ endings: ["completed"], results: ["Released."] });
  });

  it("a terminated workflow, whose run a new one takes over", async () => {
    const { asked, reply } = silence();
    const { id, handle } = await startAgent({ client: scriptedClient([reply, "Done."]) });
    await asked;
    await handle.terminate();
    expect(await (await startWorkflow(id, { sessionId: id })).result()).toMatchObject({ text: "Done." });
    expect((await stored(store, id)).endings).toEqual(["completed"]);
  });
});

describe("workers that are killed with SIGKILL", () => {
  it("finish 200 sessions, and repeat no side effect, steering or answer", { timeout: 400_000 }, async () => {
    const [sessions, steps, taskQueue] = [200, 4, "killed"];
    await pool.query("CREATE TABLE ledger (session text, step integer)");
    const settings = {
      address: temporal.address,
      databaseUrl: postgres.url,
      taskQueue,
      codePath,
      steps,
      leaseMs: 3_000,
    };
    const fleet = new Fleet(settings, 90);
    onTestFinished(() => fleet.stop());
    await Promise.race([fleet.failure, Promise.all([fleet.add(), fleet.add(), fleet.add()])]);

    const start = (sessionId: string) =>
      startWorkflow(taskQueue, { sessionId, input: "Go.", heartbeatTimeoutMs: 4_000 });
    const approve = async (handle: Awaited<ReturnType<typeof start>>) => {
      // Reading the store spares the workers a stream of queries.
      const findPause = async () => expect((await readSession(store, handle.workflowId))?.state).toBe("paused");
      await vi.waitFor(findPause, { timeout: 300_000, interval: 500 });
      const [{ callId }] = (await untilPaused(handle, 500)).waiting;
      // The server turns updates away while it retries a workflow task that killed workers have dropped.
      const send = (update: () => Promise<void>) => vi.waitFor(update, { timeout: 120_000, interval: 1_000 });
      await send(() => handle.executeUpdate(steerUpdate, { args: ["Be brief."], updateId: "steer" }));
      const approvals = { [callId]: true };
      await send(() => handle.executeUpdate(answerUpdate, { args: [{ approvals }], updateId: "answer" }));
      return handle;
    };
    const startedAt = performance.now();
    const ids = Array.from({ length: sessions }, (_, n) => `killed-${n}`);
    const finished = inLanes(ids, start)
      .then((handles) => inLanes(handles, approve))
      .then((handles) => inLanes(handles, (handle) => handle.result()));
    const results = await Promise.race([fleet.failure, finished]);
    const seconds = (performance.now() - startedAt) / 1000;

    const { rows } = await pool.query<{ session: string; step: number }>("SELECT * FROM ledger");
    const ledger = new Set(rows.map(({ session, step }) => `${session} ${step}`));
    expect(ledger.size).toBe(rows.length);
    let unknown = 0;
    for (const [index, id] of ids.entries()) {
      expect(results[index]).toMatchObject({ status: "completed", text: "Done.", turns: steps + 1, undelivered: [] });
      const session = await stored(store, id);
      expect(session).toMatchObject({ endings: ["completed"], said: ["Go.", "Be brief."], results: { length: steps } });
      for (const [before, text] of session.results.entries()) {
        if (/unknown/.test(text)) unknown++;
        else expect([text, ledger.has(`${id} ${before + 1}`)]).toEqual([`Charged ${before + 1}.`, true]);
      }
    }
    console.info(`${fleet.kills} kills, ${rows.length} effects, ${unknown} calls unknown, ${seconds.toFixed(0)} s`);
    expect(fleet.kills).toBeGreaterThanOrEqual(6);
    expect(unknown).toBeGreaterThan(0);
  });
});

describe("temporalHost", () => {
  const makeStore = async () => {
    const schema = `host_${randomUUID().slice(0, 8)}`;
    await pool.query(`CREATE SCHEMA ${schema}`);
    return postgresStore(pool, { schema });
  };
  const queues = new Map<SessionStore, string>();
  hostConformance(makeStore, async ({ setup, ...options }) => {
    const { store } = options;
    if (!queues.has(store)) {
      queues.set(store, randomUUID());
      const activities = agentActivities({ store, setup });
      const worker = await Worker.create({
        connection,
        taskQueue: queues.get(store),
        workflowBundle: { codePath },
        activities,
      });
      const running = worker.run();
      onTestFinished(() => {
        worker.shutdown();
        return running;
      });
    }
    return temporalHost({ ...options, sweepMs: 500, client: temporal.client, taskQueue: queues.get(store) });
  });
});
