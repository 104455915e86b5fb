import { randomInt } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type Message, readTranscript, textOf } from "steadyloop";
import type { HostEvent } from "steadyloop/host";
import { postgresStore } from "steadyloop/postgres";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { hostConformance } from "../host/conformance.js";
import { scratchDirectory } from "../memory/processes.js";
import { type Fault, type Instance, type Settings, startInstance } from "./fleet/start-instance.js";
import { type Postgres, startPostgres } from "./servers/postgres.js";

let server: Postgres;
let pool: pg.Pool;
let schemas = 0;

const newSchema = () => `test_${++schemas}`;
const range = (length: number) => Array.from({ length }, (_, index) => index);

beforeAll(async () => {
  server = await startPostgres();
  pool = new pg.Pool({ connectionString: server.url }).on("error", () => {});
});

afterAll(async () => {
  await pool?.end();
  await server?.stop();
});

/** Processes on one new schema, each on the machine of that name. */
async function startFleet(machines: readonly string[], timing: Pick<Settings, "leaseMs" | "sweepMs">) {
  const [schema, effectsFile] = [newSchema(), join(scratchDirectory(), "effects")];
  writeFileSync(effectsFile, "");
  const faults: Fault[] = [];
  const started: Promise<Instance>[] = [];
  onTestFinished(async () => {
    for (const instance of started.splice(0)) await (await instance).kill();
  });
  const start = (machine: string): Promise<Instance> => {
    const settings = { url: server.url, schema, effectsFile, machine, ...timing };
    const starting = startInstance(settings, (fault) => faults.push(fault));
    started.push(starting);
    return starting;
  };
  const instances = await Promise.all(machines.map(start));
  const store = postgresStore(pool, { schema });
  return {
    instances,
    faults,
    store,
    effects: () => readFileSync(effectsFile, "utf8").split("\n").slice(0, -1),
    transcript: async (sessionId: string) => (await readTranscript(store, sessionId)).messages,
    async killAndReplace(index: number) {
      await instances[index].kill();
      instances[index] = await start(machines[index]);
    },
  };
}

/** What a page would show of these events: the messages, each reply's text as its deltas gave it, and the runs. */
function shownOf(events: readonly HostEvent[]) {
  const shown = { messages: [] as Message[], texts: [] as string[], results: [] as string[], runs: [] as string[] };
  let draft = "";
  for (const event of events) {
    if (event.type === "input") shown.messages.push(...event.messages);
    else if (event.type === "text_delta") draft += event.text;
    else if (event.type === "attempt_reset") draft = "";
    else if (event.type === "tool_end") shown.results.push(textOf(event.content));
    else if (event.type === "run_start") shown.runs.push(`${event.key} started`);
    else if (event.type === "run_end") shown.runs.push(`${event.key} ${event.status}`);
    else if (event.type === "response") {
      shown.messages.push(event.message);
      shown.texts.push(draft);
      draft = "";
    }
  }
  return { ...shown, draft };
}

function resultsIn(messages: readonly Message[]): string[] {
  return messages.flatMap(({ parts }) =>
    parts.flatMap((part) => (part.type === "tool_result" ? textOf(part.content) : [])),
  );
}

describe("a host on Postgres", () => hostConformance(() => postgresStore(pool, { schema: newSchema() })));

describe("another process", () => {
  const ID = "chat";

  /** No sweep comes during a test, so only the channel can bring the news. */
  async function pair() {
    const fleet = await startFleet(["a", "b"], { leaseMs: 30_000, sweepMs: 3_600_000 });
    const [runner, other] = fleet.instances;
    const events: HostEvent[] = [];
    const readTo = (type: HostEvent["type"]) =>
      other.read(ID, events.at(-1)?.cursor, (event) => events.push(event) > 0 && event.type === type);
    return { ...fleet, runner, other, events, readTo };
  }

  it("reads text in mid-reply, whether it joined before or after, and steers the run", async () => {
    const { runner, other, events, readTo, transcript, faults } = await pair();
    const early = readTo("text_delta");
    await other.call("cursors", ID);
    await runner.call("send", ID, "hold on", { key: "a" });
    await early;
    expect(shownOf(events).draft).toBe("Re hold on: ");
    events.length = 0;
    await readTo("text_delta");
    expect(shownOf(events).draft).toBe("Re hold on: ");

    await other.call("send", ID, "shorter", { key: "b", mode: "steer" });
    const letters = `SELECT 1 FROM test_${schemas}.steadyloop_inbox WHERE taken`;
    await expect.poll(async () => (await pool.query(letters)).rowCount, { timeout: 30_000 }).toBe(2);
    await runner.call("letGo");
    await readTo("run_end");
    const said = (await transcript(ID)).map(({ parts }) => textOf(parts));
    expect(said.map((text) => text.split(":")[0])).toEqual(["hold on", "Re hold on", "shorter", "Re shorter"]);
    expect(shownOf(events)).toMatchObject({ texts: [said[1], said[3]], runs: ["a started", "a completed"] });
    expect(faults).toEqual([]);
  });

  it("cancels a reply, whose text so far stays, and answers an approval", async () => {
    const { runner, other, events, readTo, transcript, effects, faults } = await pair();
    await runner.call("send", ID, "hold on", { key: "a" });
    await readTo("text_delta");
    await other.call("cancel", ID);
    await readTo("appended");
    expect((await transcript(ID)).at(-1)).toMatchObject({
      parts: [{ text: "Re hold on: " }],
      metadata: { stopped: true },
    });

    await runner.call("send", ID, "pay bill", { key: "b" });
    await readTo("run_end");
    const { waiting } = events.at(-1) as Extract<HostEvent, { type: "run_end" }>;
    expect(effects()).toEqual([]);
    await other.call("answer", ID, { approvals: { [waiting[0].callId]: true } });
    expect(await runner.call("result", ID, "b")).toMatchObject({ status: "completed" });
    await readTo("run_end");
    expect(shownOf(events).runs.join()).toBe("a started,a cancelled,b started,b paused,b started,b completed");
    expect([effects(), faults]).toEqual([["bill"], []]);
  });
});

describe("three processes", () => {
  const [SESSIONS, MESSAGES, KILLS] = [200, 10, 20];
  const keysOf = (sessionId: string) => range(MESSAGES).map((index) => `${sessionId}/${index}`);

  it("run 2,000 messages once each, through 20 SIGKILLs and a restart of the database", {
    timeout: 300_000,
  }, async () => {
    const fleet = await startFleet(["a", "a", "b"], { leaseMs: 3_000, sweepMs: 2_000 });
    const sessionIds = range(SESSIONS).map((index) => `s${index}`);
    const progress = new EventEmitter().setMaxListeners(0);
    const count = { sent: 0, ended: 0, faults: 0, joins: 0 };
    const until = async (name: keyof typeof count, least: number) => {
      while (count[name] < least) await once(progress, name);
    };
    const add = (name: keyof typeof count) => progress.emit(name, ++count[name]);
    // Faults and messages wait for each other, so that each fault comes amid work on a machine of any speed.
    const share = Math.floor((SESSIONS * MESSAGES) / (KILLS + 3));
    let isOver = false;
    onTestFinished(() => {
      isOver = true;
    });

    /** As a client behind a load balancer would. */
    async function anywhere(work: (instance: Instance) => Promise<unknown>): Promise<unknown> {
      for (;;) {
        try {
          return await work(fleet.instances[randomInt(fleet.instances.length)]);
        } catch (error) {
          if (isOver || !["gone", "store"].includes((error as Fault).code)) throw error;
          await sleep((error as Fault).code === "store" ? 200 : 10);
        }
      }
    }

    async function sendAll(sessionId: string): Promise<void> {
      const repeats: Promise<unknown>[] = [];
      for (const key of keysOf(sessionId)) {
        await until("faults", Math.floor(count.sent++ / share) - 2);
        const send = () => anywhere((instance) => instance.call("send", sessionId, `act ${key}`, { key }));
        // A repeat comes at once, or after the run has ended.
        repeats.push(randomInt(2) ? send() : once(progress, key).then(send));
        await send();
        if (randomInt(2)) await Promise.all(repeats);
      }
      await Promise.all(repeats);
    }

    async function readAll(sessionId: string): Promise<HostEvent[]> {
      const events: HostEvent[] = [];
      let ends = 0;
      const onEvent = (event: HostEvent): boolean => {
        events.push(event);
        if (event.type === "run_end") {
          ends++;
          add("ended");
          progress.emit(event.key);
        }
        return ends === MESSAGES || randomInt(event.type === "text_delta" ? 6 : 25) === 0;
      };
      while (ends < MESSAGES) {
        await anywhere((instance) => instance.read(sessionId, events.at(-1)?.cursor, onEvent));
        add("joins");
      }
      return events;
    }

    async function causeFaults(): Promise<void> {
      for (const index of range(KILLS + 1)) {
        await until("ended", (index + 1) * share);
        await (index === KILLS / 2 ? server.restart() : fleet.killAndReplace(index % fleet.instances.length));
        add("faults");
      }
    }

    const [logs] = await Promise.all([Promise.all(sessionIds.map(readAll)), causeFaults(), ...sessionIds.map(sendAll)]);
    await expect.poll(() => fleet.store.inbox.due(), { timeout: 30_000 }).toEqual([]);

    const effects = new Set(fleet.effects());
    expect(fleet.effects()).toHaveLength(effects.size);
    let unknown = 0;
    for (const [index, sessionId] of sessionIds.entries()) {
      const [keys, transcript] = [keysOf(sessionId), await fleet.transcript(sessionId)];
      const textsOf = (role: string) => transcript.filter((one) => one.role === role).map(({ parts }) => textOf(parts));
      expect(textsOf("user")).toEqual(keys.map((key) => `act ${key}`));
      expect(transcript.map(({ role }) => role)).toEqual(
        keys.flatMap(() => ["user", "assistant", "tool", "assistant"]),
      );
      expect(shownOf(logs[index])).toEqual({
        messages: transcript.filter(({ role }) => role !== "tool"),
        texts: textsOf("assistant"),
        results: resultsIn(transcript),
        runs: keys.flatMap((key) => [`${key} started`, `${key} completed`]),
        draft: "",
      });
      for (const [place, result] of resultsIn(transcript).entries()) {
        if (result.includes("effects unknown")) unknown++;
        else expect([result, effects.has(keys[place])]).toEqual([`Did ${keys[place]}.`, true]);
      }
      expect(await fleet.store.inbox.list(sessionId)).toEqual([]);
    }
    expect(fleet.faults.filter(({ code }) => code !== "store" && code !== "session_locked")).toEqual([]);

    // Without these, the faults would have missed what they are meant to hit.
    const resets = logs.flat().filter(({ type }) => type === "attempt_reset").length;
    expect(Math.min(unknown, resets)).toBeGreaterThan(0);
    console.log({ effects: effects.size, unknown, resets, joins: count.joins, reported: fleet.faults.length });
  });
});
