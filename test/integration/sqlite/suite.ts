// Run by ../sqlite.test.ts, once for each driver.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Inbox } from "steadyloop";
import { type SqliteDatabase, sqliteStore } from "steadyloop/sqlite";
import { storeConformance } from "steadyloop/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { hostConformance } from "../../host/conformance.js";
import { scratchDirectory, startChild } from "../../memory/processes.js";
import { builtInChecks, numbered, PAGED, withCheckpoint } from "../../stores/built-in.js";
import { killInboxUsers } from "../killed-inbox-users.js";
import { killLoops } from "../killed-loops.js";

const MODULE = new URL("../../fixtures/sqlite-store.mjs", import.meta.url).href;
const { Database } = await import(MODULE);
const [A, B] = ['{"a":1}', '{"b":2}'];
const LOCKED = { code: "session_locked" };
const WAL = "PRAGMA journal_mode = WAL";

const newPath = () => join(scratchDirectory(), "store.db");
const failure = (code: string, text: string) => ({ code, message: expect.stringContaining(text) });
const cellOf = (database: SqliteDatabase, query: string) => Object.values(database.prepare(query).all()[0] ?? {})[0];

function connect(path = newPath(), setup = WAL, options = {}): SqliteDatabase {
  const database = new Database(path, options);
  database.exec(`PRAGMA busy_timeout = 0; ${setup}`);
  onTestFinished(() => void database.close());
  return database;
}

function withOddRows(): SqliteDatabase {
  const isBuiltIn = process.env.SQLITE_DRIVER === "node:sqlite";
  const database = new Database(":memory:", isBuiltIn ? { readBigInts: true, returnArrays: true } : {});
  return isBuiltIn ? database : database.defaultSafeIntegers();
}

describe.each([
  ["with a write-ahead log", () => connect()],
  ["with a rollback journal", () => connect(newPath(), "")],
  ["in memory, on a handle that gives bigints", withOddRows],
])("%s", (_, makeDatabase) => {
  for (const { name, run } of storeConformance(() => sqliteStore(makeDatabase()))) test(name, run);
});

builtInChecks(() => sqliteStore(connect()));
describe("a host", () => hostConformance(() => sqliteStore(connect())));

describe("the tables", () => {
  test("of a newer version are refused and left untouched", async () => {
    const path = newPath();
    const database = connect(path, "");
    await withCheckpoint(sqliteStore(database), [A], 1);
    database.exec("UPDATE steadyloop_version SET version = 2");
    const [store, before] = [sqliteStore(database), readFileSync(path)];
    const put = () => store.inbox?.put("s", { id: "a", text: A }, 1);
    for (const use of [() => store.open("s"), () => store.read("s"), () => store.delete("s"), store.list, put])
      await expect(use()).rejects.toMatchObject(failure("store", "have version 2"));
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test("of version 1 open with their records, checkpoint, output and letters", async () => {
    const database = connect();
    database.exec(readFileSync(new URL("../../fixtures/formats/sqlite-v1.sql", import.meta.url), "utf8"));
    const store = sqliteStore(database);
    const writer = await store.open("sample", PAGED);
    await writer.append(1, [B]);
    expect([writer.pages?.checkpoint, await writer.loadOutput?.("call"), await store.read("sample")]).toEqual([
      { position: 1, text: "Tromsø" },
      "a\0b",
      { records: [A, B] },
    ]);
    await writer.close();
    expect(await store.inbox?.list("sample")).toEqual([{ id: "first", text: A, taken: true, parked: false }]);
  });

  test("can be read through a read-only handle", async () => {
    const path = newPath();
    await withCheckpoint(sqliteStore(connect(path)), [A], 1);
    const store = sqliteStore(
      connect(path, "", Database.name === "DatabaseSync" ? { readOnly: true } : { readonly: true }),
    );
    expect([await store.read("s"), await store.list()]).toMatchObject([{ records: [A] }, [{ id: "s" }]]);
    await expect(store.open("s")).rejects.toMatchObject(failure("store", "readonly"));
  });

  test("report a missing record, and pass over a damaged checkpoint", async () => {
    const database = connect();
    const store = await withCheckpoint(sqliteStore(database), numbered(5, 10), 3);
    database.exec("DELETE FROM steadyloop_records WHERE position = 2; UPDATE steadyloop_checkpoints SET position = 4");
    const { pages } = (await store.read("s", PAGED)) ?? {};
    expect(pages).toMatchObject({ length: 5, checkpoint: undefined });
    for (const use of [() => pages?.read(0, 5), () => store.read("s"), () => store.open("s")])
      await expect(use()).rejects.toMatchObject(failure("corrupt_session", "position 2"));
    expect(await store.delete("s")).toBe(true);
    for (const table of ["sessions", "records", "checkpoints"])
      expect(cellOf(database, `SELECT count(*) FROM steadyloop_${table}`)).toBe(0);
  });

  test("give sessions of one millisecond by id, and page through them", async () => {
    const database = connect();
    const store = sqliteStore(database);
    const ids = ["B", "a", "b", "\uff5e", "🙂"];
    for (const id of ids.toReversed()) {
      const writer = await store.open(id);
      await writer.append(0, [A]).finally(writer.close);
    }
    database.exec("UPDATE steadyloop_sessions SET updated_at = 1000");
    const all = await store.list();
    expect(all.map(({ id }) => id)).toEqual(ids);
    for (const [index, after] of all.entries())
      expect(await store.list({ after, limit: 2 })).toEqual(all.slice(index + 1, index + 3));
  });

  test("are not made in a database whose text is UTF-16", async () => {
    const store = sqliteStore(connect(newPath(), "PRAGMA encoding = 'UTF-16le'"));
    await expect(store.list()).rejects.toMatchObject(failure("store", "UTF-8"));
  });
});

describe("a handle that the application uses too", () => {
  test.each(["its own", "another"])("lets writes wait in order for a transaction on %s connection", async (which) => {
    const path = newPath();
    const database = connect(path, `${WAL}; CREATE TABLE orders (id)`);
    const store = sqliteStore(database);
    const writer = await store.open("s");
    const application = which === "another" ? connect(path) : database;
    application.exec("BEGIN IMMEDIATE; INSERT INTO orders VALUES (1)");
    const onDone = vi.fn();
    const writes = [writer.append(0, [A]), writer.append(1, [B]), writer.close()].map((write) => write.then(onDone));
    await setImmediate();
    expect([onDone.mock.calls.length, cellOf(application, "SELECT count(*) FROM orders")]).toEqual([0, 1]);
    application.exec("ROLLBACK");
    await Promise.all(writes);
    expect(await store.read("s")).toEqual({ records: [A, B] });
  });

  test.each([
    [WAL, 1, [3, 3, 1]],
    [WAL, 2, [3, 3, 1]],
    [WAL, 0, [0, 0, 0]],
    ["", 2, [3, 3, 2]],
  ])("syncs what must be durable, and keeps its own setting (%#)", async (setup, own, expected) => {
    const database = connect(newPath(), setup);
    const store = sqliteStore(database);
    const writer = await store.open("s", PAGED);
    database.exec(`PRAGMA synchronous = ${own}; CREATE TABLE levels (level); PRAGMA trusted_schema = ON`);
    for (const table of ["records", "letters", "checkpoints"]) {
      database.exec(`CREATE TEMP TRIGGER on_${table} AFTER INSERT ON steadyloop_${table}
        BEGIN INSERT INTO levels SELECT * FROM pragma_synchronous; END`);
    }
    await writer.append(0, [A]);
    await store.inbox?.put("s", { id: "a", text: A }, 1);
    await writer.pages?.saveCheckpoint?.({ position: 1, text: "" });
    await writer.close();
    expect(
      database
        .prepare("SELECT level FROM levels")
        .all()
        .flatMap(Object.values as never),
    ).toEqual(expected);
    expect(cellOf(database, "PRAGMA synchronous")).toBe(own);
  });

  test("takes an append again after the database was full, and stores it once", async () => {
    const database = connect();
    const store = sqliteStore(database);
    const writer = await store.open("s");
    const records = numbered(10, 50_000);
    database.exec("PRAGMA max_page_count = 50");
    await expect(writer.append(0, records)).rejects.toMatchObject(failure("store", "full"));
    expect(await store.read("s")).toBeUndefined();
    database.exec("PRAGMA max_page_count = 5000");
    await writer.append(0, records).finally(writer.close);
    expect(await store.read("s")).toEqual({ records });
  });

  test("can open a session again whose close failed", async () => {
    const database = connect();
    const store = sqliteStore(database);
    const writer = await store.open("s");
    database.exec("PRAGMA query_only = ON");
    await expect(writer.close()).rejects.toMatchObject({ code: "store" });
    database.exec("PRAGMA query_only = OFF");
    const next = await store.open("s");
    await writer.close();
    await next.append(0, [A]).finally(next.close);
  });

  test("is refused if it is none, as is input that could not come back unchanged", async () => {
    const invalid = expect.objectContaining({ code: "invalid_input" });
    expect(() => sqliteStore("store.db" as never)).toThrow(invalid);
    expect(() => sqliteStore(connect(), { leaseMs: Infinity })).toThrow(invalid);
    const store = sqliteStore(connect());
    const [writer, inbox] = [await store.open("s"), store.inbox as Inbox];
    for (const use of [() => writer.append(0, [A, "\0"]), () => inbox.put("s", { id: "a", text: "\ud800" }, 1)])
      await expect(use()).rejects.toEqual(invalid);
    await expect(inbox.list("")).rejects.toEqual(invalid);
    await writer.append(0, [B]).finally(writer.close);
  });
});

describe("between processes", () => {
  const WRITER = `
    const store = (await import(${JSON.stringify(MODULE)})).storeIn(process.argv[1], { leaseMs: Number(process.argv[2]) });
    let writer;
    const acts = {
      ping: async () => {},
      open: async () => void (writer = await store.open("s", { paged: true })),
      append: () => writer.append(writer.pages.length, ['"' + process.pid + '"']),
      output: () => writer.saveOutput("call", "late"),
      checkpoint: () => writer.pages.saveCheckpoint({ position: 1, text: "late" }),
      close: () => writer.close(),
      // Freezing between transactions leaves the database free.
      freeze: async () => void process.kill(process.pid, "SIGSTOP"),
    };
    for await (const order of orders) console.log(await acts[order]().then(() => "ok", (error) => error.code));`;

  function startWriter(directory: string, leaseMs: number) {
    const child = startChild(WRITER, directory, String(leaseMs));
    const tell = (order: string) => {
      child.send(order);
      return child.nextLine();
    };
    return { ...child, tell };
  }

  test("one of five racers becomes the writer, of a new database, a dead writer's session and a closed one", async () => {
    const directory = scratchDirectory();
    const store = sqliteStore(connect(join(directory, "store.db")));
    const racers = Array.from({ length: 6 }, () => startWriter(directory, 3_600_000));
    await Promise.all(racers.map((racer) => racer.tell("ping")));
    const records = [];
    for (const ending of ["kill", "close", "kill"]) {
      const answers = await Promise.all(racers.slice(0, 5).map((racer) => racer.tell("open")));
      expect(answers.toSorted()).toEqual(["ok", ...Array(4).fill("session_locked")]);
      const winner = racers[answers.indexOf("ok")] as (typeof racers)[number];
      await expect(store.delete("s")).rejects.toMatchObject(failure("session_locked", `process ${winner.pid}`));
      expect(await winner.tell("append")).toBe("ok");
      records.push(`"${winner.pid}"`);
      await (ending === "kill" ? racers.splice(racers.indexOf(winner), 1)[0]?.kill() : winner.tell("close"));
    }
    expect([await store.read("s"), await store.delete("s")]).toEqual([{ records }, true]);
  });

  test("an idle writer renews its lease, a frozen one loses it, and can write nothing when it wakes", async () => {
    const directory = scratchDirectory();
    const database = connect(join(directory, "store.db"));
    const store = await withCheckpoint(sqliteStore(database), [A], 1);
    const sleeper = startWriter(directory, 400);
    expect(await sleeper.tell("open")).toBe("ok");
    const leaseEnd = () => cellOf(database, "SELECT lease_until FROM steadyloop_sessions") as number;
    const first = leaseEnd();
    await vi.waitFor(() => expect(leaseEnd()).toBeGreaterThan(first + 400), 30_000);

    const thawed = sleeper.tell("freeze");
    const isFrozen = () => expect(readFileSync(`/proc/${sleeper.pid}/stat`, "utf8")).toMatch(/\) T /);
    await vi.waitFor(isFrozen, 30_000);
    await vi.waitFor(() => expect(leaseEnd()).toBeLessThan(Date.now()), 30_000);
    const writer = await store.open("s");
    process.kill(sleeper.pid as number, "SIGCONT");
    await thawed;
    for (const order of ["append", "output", "checkpoint"]) expect(await sleeper.tell(order)).toBe("session_locked");
    expect(await sleeper.tell("close")).toBe("ok");
    await expect(store.open("s")).rejects.toMatchObject(LOCKED);
    await writer.append(1, [B]).finally(writer.close);
    expect(await store.read("s")).toEqual({ records: [A, B] });
  });

  test("a loop that is killed 20 times finishes its task, repeats no side effect and loses no result", async () => {
    await killLoops(MODULE, 20);
  });

  test("users of one inbox that are killed 15 times lose, repeat and reorder no letter", async () => {
    await killInboxUsers(MODULE, 5);
  });
});
