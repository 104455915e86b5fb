import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { BareLoop, readSession, tool } from "steadyloop";
import { type PostgresPool, postgresStore } from "steadyloop/postgres";
import { scriptedClient, storeConformance } from "steadyloop/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { allIn, builtInChecks, numbered, PAGED, withCheckpoint } from "../stores/built-in.js";
import { type Postgres, startPgBouncer, startPostgres } from "./servers/postgres.js";

const [A, B] = ['{"a":1}', '{"b":2}'];
const LOCKED = { code: "session_locked" };
const sessionId = "s";

let server: Postgres;
let pool: pg.Pool;
let schemas = 0;

const newSchema = () => `test_${++schemas}`;
const poolTo = (connectionString: string, max = 10) => new pg.Pool({ connectionString, max }).on("error", () => {});
const step = (n: number) => ({ calls: [{ name: "step", input: { n } }] });
const stepTool = (execute: (n: number) => string | Promise<string>) =>
  tool({
    name: "step",
    description: "Has a side effect",
    input: { type: "object" },
    execute: (input) => execute((input as { n: number }).n),
  });

/** A pool on which `after` runs between the commit of an append and its acknowledgement. */
function afterAppends(after: (records: string) => unknown): PostgresPool {
  return {
    async query(text, values) {
      const result = await pool.query(text, values);
      const records = values?.find(Array.isArray);
      if (records) await after(records.join("\n"));
      return result;
    },
  };
}

async function leaseRunsOut(schema: string): Promise<void> {
  const live = `SELECT 1 FROM ${schema}.steadyloop_sessions WHERE lease_until > clock_timestamp()`;
  await vi.waitFor(async () => expect((await pool.query(live)).rowCount).toBe(0), { timeout: 10_000 });
}

beforeAll(async () => {
  server = await startPostgres();
  pool = poolTo(server.url);
});

afterAll(async () => {
  await pool?.end();
  await server?.stop();
});

describe("the store's contract", () => {
  for (const { name, run } of storeConformance(() => postgresStore(pool, { schema: newSchema() }))) it(name, run);
  builtInChecks(() => postgresStore(pool, { schema: newSchema() }));
});

// conda-forge has no PgBouncer, so this needs one on PATH, such as Debian's.
describe.skipIf(spawnSync("pgbouncer", ["--version"]).error)("the store's contract behind a transaction pooler", () => {
  let pooled: pg.Pool;
  beforeAll(async () => {
    const pooler = await startPgBouncer(server.url);
    pooled = poolTo(pooler.url);
    return () => pooled.end().then(pooler.stop);
  });
  const listen = () => new pg.Client(server.url);
  for (const { name, run } of storeConformance(() => postgresStore(pooled, { schema: newSchema(), listen })))
    it(name, run);
});

describe("pages", () => {
  const RECORDS = numbered(5_000, 500);

  async function sample() {
    const schema = newSchema();
    return { schema, store: await withCheckpoint(postgresStore(pool, { schema }), RECORDS, 4_990) };
  }

  it("take two statements to open, one to read, and fetch nothing from before the checkpoint", async () => {
    const { schema } = await sample();
    const rowCounts: number[] = [];
    const query: PostgresPool["query"] = async (text, values) => {
      const result = await pool.query(text, values);
      rowCounts.push(result.rows.length);
      return result;
    };
    const store = postgresStore({ query }, { schema });
    await store.list();
    rowCounts.length = 0;
    const writer = await store.open(sessionId, PAGED);
    for (const stored of [writer, await store.read(sessionId, PAGED)])
      expect(await stored?.pages?.read(4_989, 5_000)).toEqual(RECORDS.slice(4_989));
    // The lease; then twice the length, the checkpoint and 11 records.
    expect(rowCounts).toEqual([1, 13, 13]);
    await writer.close();
  });

  it.each([
    ["is damaged", "UPDATE $.steadyloop_checkpoints SET checkpoint = 'other'", 5_000],
    ["has another position", "UPDATE $.steadyloop_checkpoints SET position = 7", 5_000],
    ["was deleted", "TRUNCATE $.steadyloop_checkpoints", 5_000],
    ["is of other records", "UPDATE $.steadyloop_records SET record = '{}' WHERE position = 4989", 5_000],
    [
      "is ahead of a session that was cut",
      "DELETE FROM $.steadyloop_records WHERE position >= 100; UPDATE $.steadyloop_sessions SET length = 100",
      100,
    ],
  ])("come without a checkpoint that %s", async (_, statement, length) => {
    const { schema, store } = await sample();
    await pool.query(statement.replaceAll("$", schema));
    const { pages } = (await store.read(sessionId, PAGED)) ?? {};
    expect(pages).toMatchObject({ length, checkpoint: undefined });
    expect(await allIn(pages)).toEqual((await store.read(sessionId))?.records);
  });

  it("name a record that has gone missing", async () => {
    const { schema, store } = await sample();
    await pool.query(`DELETE FROM ${schema}.steadyloop_records WHERE position = 3000`);
    const corrupt = { code: "corrupt_session", message: expect.stringContaining("position 3000") };
    await expect(allIn((await store.read(sessionId, PAGED))?.pages)).rejects.toMatchObject(corrupt);
  });

  it("take no checkpoint from a writer whose lease has run out", async () => {
    const { schema, store } = await sample();
    const writer = await store.open(sessionId, PAGED);
    await pool.query(`UPDATE ${schema}.steadyloop_sessions SET lease_until = clock_timestamp()`);
    await expect(writer.pages?.saveCheckpoint?.({ position: 1, text: "late" })).rejects.toMatchObject(LOCKED);
    await writer.close();
    expect((await store.read(sessionId, PAGED))?.pages?.checkpoint?.position).toBe(4_990);
  });
});

describe("the list", () => {
  it("orders sessions of one millisecond by id, and pages through them", async () => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema });
    const ids = ["B", "a", "b", "\uff5e", "🙂"];
    for (const id of ids.toReversed()) {
      const writer = await store.open(id);
      await writer.append(0, [A]).finally(writer.close);
    }
    await pool.query(`UPDATE ${schema}.steadyloop_sessions SET updated_at = '2026-01-01 00:00:00.0001Z'::timestamptz
      + CASE WHEN id = 'b' THEN interval '0.5 ms' ELSE interval '0' END`);
    const all = await store.list();
    expect(all.map(({ id }) => id)).toEqual(ids);
    for (const [index, after] of all.entries()) expect(await store.list({ after })).toEqual(all.slice(index + 1));
    expect(await store.list({ prefix: "a\0" })).toEqual([]);
  });
});

describe("an append that failed", () => {
  it.each([[[A]], [[A, B]]])("is stored once when it is tried again, though it had committed (%#)", async (again) => {
    let losses = 1;
    const lossy = afterAppends(() => losses-- > 0 && Promise.reject(new Error("connection lost")));
    const store = postgresStore(lossy, { schema: newSchema() });
    const writer = await store.open(sessionId, PAGED);
    await expect(writer.append(0, [A])).rejects.toMatchObject({ code: "store" });
    await expect(writer.append(0, [B])).rejects.toMatchObject(LOCKED);
    await writer.append(0, again);
    await expect(writer.append(0, again)).rejects.toMatchObject(LOCKED);
    await writer.append(again.length, ["{}"]);
    expect(await writer.pages?.read(0, 9)).toEqual([...again, "{}"]);
    await writer.close();
  });

  it("goes through once Postgres has restarted, and the writer keeps its lock", async () => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema, leaseMs: 60_000 });
    const writer = await store.open(sessionId);
    await writer.append(0, [A]);
    await server.restart(() => expect(writer.append(1, [B])).rejects.toMatchObject({ code: "store" }));
    await expect(postgresStore(pool, { schema }).open(sessionId)).rejects.toMatchObject(LOCKED);
    await writer.append(1, [B]);
    await writer.close();
    expect(await store.read(sessionId)).toEqual({ records: [A, B] });
  });
});

describe("the tables", () => {
  it("are made once when many start at once", async () => {
    const wide = poolTo(server.url, 24);
    onTestFinished(() => wide.end());
    for (let round = 0; round < 5; round++) {
      const schema = newSchema();
      const lists = await Promise.all(Array.from({ length: 24 }, () => postgresStore(wide, { schema }).list()));
      expect(lists.flat()).toEqual([]);
      expect((await pool.query(`SELECT version FROM ${schema}.steadyloop_version`)).rows).toEqual([{ version: 1 }]);
    }
  });

  it("are refused if their version is newer", async () => {
    const schema = newSchema();
    await postgresStore(pool, { schema }).list();
    await pool.query(`UPDATE ${schema}.steadyloop_version SET version = 2`);
    await expect(postgresStore(pool, { schema }).open(sessionId)).rejects.toThrow(/version 2.*Upgrade steadyloop/);
  });

  it("go in a schema of any name, or in one that exists", async () => {
    for (const schema of [`Odd "name"; -- $1 'é`, "public"]) {
      const store = postgresStore(pool, { schema });
      const writer = await store.open(sessionId);
      await writer.append(0, [A]);
      await writer.close();
      expect(await store.read(sessionId)).toEqual({ records: [A] });
    }
    for (const schema of ["", "é".repeat(32), "a\0"]) expect(() => postgresStore(pool, { schema })).toThrow(/schema/);
  });

  it("serve a role that may not create anything", async () => {
    const schema = newSchema();
    await postgresStore(pool, { schema }).list();
    await pool.query(`CREATE ROLE app; GRANT USAGE ON SCHEMA ${schema} TO app;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schema} TO app`);
    const limited = new pg.Pool({ connectionString: server.url, options: "-c role=app" });
    onTestFinished(() => limited.end());
    const writer = await postgresStore(limited, { schema }).open(sessionId);
    await writer.append(0, [A]);
    await writer.saveOutput?.("call", "text");
    await writer.close();
  });

  it("name a record that has gone missing", async () => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema });
    const writer = await store.open(sessionId);
    await writer.append(0, [A, B]);
    await writer.close();
    await pool.query(`DELETE FROM ${schema}.steadyloop_records WHERE position = 1`);
    const corrupt = { code: "corrupt_session", message: expect.stringContaining("position 1") };
    await expect(store.open(sessionId)).rejects.toMatchObject(corrupt);
    expect(await store.delete(sessionId)).toBe(true);
  });
});

describe("a run", () => {
  it("keeps NUL characters in results and saved outputs", async () => {
    const store = postgresStore(pool, { schema: newSchema() });
    const client = scriptedClient([step(1), "a\0b"]);
    const loop = await BareLoop.open({ client, tools: [stepTool(() => "x\0".repeat(20_000))], store, sessionId });
    await loop.run("Go\0.");
    const { conversation } = loop;
    await loop.close();
    expect((await readSession(store, sessionId))?.conversation).toEqual(conversation);

    const writer = await store.open(sessionId);
    await writer.saveOutput?.("call\0", "a\0\ud800");
    expect(await writer.loadOutput?.("call\0")).toBe("a\0\ud800");
    await writer.close();
  });

  it("holds no connection while the model thinks", async () => {
    const single = poolTo(server.url, 1);
    onTestFinished(() => single.end());
    const store = postgresStore(single, { schema: newSchema() });
    const client = scriptedClient([async () => `${(await single.query("SELECT 1")).rowCount} row`]);
    const loop = await BareLoop.open({ client, store, sessionId });
    expect((await loop.run("Go.")).text).toBe("1 row");
    await loop.close();
  });

  it("repeats nothing after an append whose acknowledgement was lost", async () => {
    const schema = newSchema();
    const ran: number[] = [];
    const options = { tools: [stepTool((n) => `Did ${ran.push(n)}.`)], sessionId };
    const lossy = afterAppends((records) => records.includes("Did 1.") && Promise.reject(new Error("connection lost")));
    const client = scriptedClient([step(1), step(2), "Done."]);
    const first = await BareLoop.open({ ...options, client, store: postgresStore(lossy, { schema }) });
    await expect(first.run("Go.")).rejects.toMatchObject({ code: "store" });
    await first.close();

    const next = await BareLoop.open({ ...options, client, store: postgresStore(pool, { schema }) });
    const run = await next.resume();
    await next.close();
    expect(ran).toEqual([1, 2]);
    expect(JSON.stringify(run.messages).match(/Did \d/g)).toEqual(["Did 1", "Did 2"]);
  });

  it("loses nothing acknowledged when Postgres crashes, and resumes without waiting for its own lease", async () => {
    const store = postgresStore(pool, { schema: newSchema(), leaseMs: 600_000 });
    const ran: number[] = [];
    let restarted: Promise<void> | undefined;
    const crash = () =>
      new Promise<ReturnType<typeof step>>((reply) => {
        restarted = server.restart(async () => {
          reply(step(3));
          await expect(running).rejects.toMatchObject({ code: "store" });
          await first.close();
        });
      });
    const client = scriptedClient([step(1), step(2), crash, step(3), "Done."]);
    const options = { client, tools: [stepTool((n) => `Did ${ran.push(n)}.`)], store, sessionId };
    const first = await BareLoop.open(options);
    const running = first.run("Go.");
    await running.catch(() => {});
    await restarted;
    expect(ran).toEqual([1, 2]);

    const next = await BareLoop.open(options);
    const run = await next.resume();
    await next.close();
    expect(ran).toEqual([1, 2, 3]);
    expect(JSON.stringify(run.messages).match(/Did \d/g)).toEqual(["Did 1", "Did 2", "Did 3"]);
  });
});

describe("a lease", () => {
  /** Says "stopping" and freezes at the given point of its second turn. It prints each tool that it runs. */
  const WRITER = `
    import { writeSync } from "node:fs";
    import pg from "pg";
    import { BareLoop, tool } from "steadyloop";
    import { postgresStore } from "steadyloop/postgres";
    import { scriptedClient } from "steadyloop/testing";
    const { url, schema, leaseMs, point } = JSON.parse(process.argv[1]);
    const say = (line) => writeSync(1, line + "\\n");
    let turn = 0;
    const freezeAt = (here) => {
      if (here !== point || turn !== 2) return;
      say("stopping");
      process.kill(process.pid, "SIGSTOP");
    };
    const real = new pg.Pool({ connectionString: url });
    const query = async (text, values) => {
      const result = await real.query(text, values);
      if (String(values).includes('"tool_started"')) freezeAt("the start of its call is acknowledged");
      return result;
    };
    const client = scriptedClient(() => {
      turn++;
      freezeAt("the model replies");
      return turn > 3 ? "Done." : { calls: [{ name: "step", input: { n: turn } }] };
    });
    const step = tool({ name: "step", description: "Acts", input: { type: "object" }, execute: ({ n }) => say("ran " + n) });
    const store = postgresStore({ query }, { schema, leaseMs });
    const loop = await BareLoop.open({ client, tools: [step], store, sessionId: "s" });
    say(await loop.run("Go.").then((run) => run.status, (error) => error.code));
    await loop.close();
    await real.end();
  `;

  async function frozenWriter(settings: { schema: string; leaseMs: number; point: string }) {
    const args = ["--input-type=module", "--eval", WRITER, JSON.stringify({ url: server.url, ...settings })];
    const cwd = fileURLToPath(new URL("../..", import.meta.url));
    const child = spawn(process.execPath, args, { cwd, env: {}, stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const lines: string[] = [];
    const ended = once(child, "close");
    await new Promise<void>((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => (line === "stopping" ? resolve() : lines.push(line)));
      child.on("close", () => reject(new Error(`The writer ended before it froze: ${lines}`)));
    });
    return { child, lines, ended };
  }

  it.for([
    ["the model replies", "has taken over"],
    ["the model replies", "has not come"],
    ["the start of its call is acknowledged", "has taken over"],
  ] as const)("stops a writer that froze as %s, when another %s", async ([point, rival]) => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema });
    const { child, lines, ended } = await frozenWriter({ schema, leaseMs: 2_000, point });
    await expect(store.open(sessionId)).rejects.toMatchObject(LOCKED);
    await leaseRunsOut(schema);
    const next = rival === "has taken over" ? await store.open(sessionId) : undefined;
    const before = await store.read(sessionId);

    child.kill("SIGCONT");
    await ended;
    expect(lines).toEqual(["ran 1", "session_locked"]);
    expect(await store.read(sessionId)).toEqual(before);
    await next?.append(next.records.length, [A]);
    await next?.close();
  });

  it("is free at once when its writer has died on this host", async () => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema });
    const { child, ended } = await frozenWriter({ schema, leaseMs: 600_000, point: "the model replies" });
    await expect(store.open(sessionId)).rejects.toThrow(`process ${child.pid}`);
    child.kill("SIGKILL");
    await ended;
    const loop = await BareLoop.open({ client: scriptedClient(["Done."]), store, sessionId });
    expect((await loop.resume()).turns).toBe(2);
    await loop.close();
  });

  it("is refused without waiting for the holder's write", async () => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema });
    const writer = await store.open(sessionId);
    const writing = await pool.connect();
    onTestFinished(() => writing.release(true));
    await writing.query(`BEGIN; UPDATE ${schema}.steadyloop_sessions SET length = length`);
    await expect(store.open(sessionId)).rejects.toMatchObject(LOCKED);
    await writing.query("COMMIT");
    await writer.close();
  });

  it("is renewed while its writer is idle", async () => {
    const schema = newSchema();
    const store = postgresStore(pool, { schema, leaseMs: 1_500 });
    const writer = await store.open(sessionId);
    await pool.query(`SELECT pg_sleep_until(lease_until + interval '0.2 s') FROM ${schema}.steadyloop_sessions`);
    await expect(store.open(sessionId)).rejects.toMatchObject(LOCKED);
    await writer.append(0, [A]);
    await writer.close();
  });
});
