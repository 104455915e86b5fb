import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import pg from "pg";
import type { Channel, Inbox, SessionStore } from "steadyloop";
import { type PostgresPool, type PostgresStoreOptions, postgresStore } from "steadyloop/postgres";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { type Postgres, startPgBouncer, startPostgres } from "./servers/postgres.js";
import { LOOPBACK } from "./servers/server.js";

let server: Postgres;
let pool: pg.Pool;
let schemas = 0;

const newSchema = () => `test_${++schemas}`;
const letter = (id: string) => ({ id, text: JSON.stringify({ id }) });
const inboxOf = (store: SessionStore) => store.inbox as Inbox;
const channelOf = (from: PostgresPool, options: PostgresStoreOptions) =>
  postgresStore(from, options).inbox?.channel as Channel;
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

function ownPool(config: pg.PoolConfig): pg.Pool {
  const own = new pg.Pool({ connectionString: server.url, ...config }).on("error", () => {});
  onTestFinished(async () => void (own.ending || (await own.end())));
  return own;
}

/** `heard` has each text, and "gap" for each gap. */
async function subscribe(channel: Channel) {
  const heard: string[] = [];
  const end = await channel.subscribe(
    (sessionId, text) => heard.push(`${sessionId}:${text}`),
    () => heard.push("gap"),
  );
  onTestFinished(end);
  return { heard, end };
}

async function connectionsOf(application: string): Promise<number | null> {
  const statement = "SELECT 1 FROM pg_stat_activity WHERE application_name = $1 AND query NOT LIKE '%NOTIFY%'";
  return (await pool.query(statement, [application])).rowCount;
}

function warnings() {
  const spy = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return spy;
}

beforeAll(async () => {
  server = await startPostgres();
  pool = new pg.Pool({ connectionString: server.url }).on("error", () => {});
});

afterAll(async () => {
  await pool?.end();
  await server?.stop();
});

describe("the inbox", () => {
  it("adds each letter once and keeps to the limit, when many stores put at once", async () => {
    const schema = newSchema();
    const inboxes = Array.from({ length: 4 }, () => inboxOf(postgresStore(pool, { schema })));
    const [first] = inboxes as [Inbox];
    for (let round = 0; round < 5; round++) {
      const puts = Array.from({ length: 12 }, (_, n) => inboxes.map((to) => to.put("s", letter(`${round}-${n}`), 7)));
      const outcomes = await Promise.all(puts.flat());
      const letters = await first.list("s");
      expect(outcomes.filter((outcome) => outcome === "added")).toHaveLength(round === 0 ? 7 : 3);
      expect(letters).toHaveLength(7);
      expect(letters.slice(4).every(({ id }) => id.startsWith(`${round}-`))).toBe(true);
      for (const { id } of letters.slice(1, 4)) await first.remove("s", id);
    }
  });

  it("lets either the taker or the withdrawer have a letter", async () => {
    const inbox = inboxOf(postgresStore(pool, { schema: newSchema() }));
    for (let n = 0; n < 30; n++) {
      await inbox.put("s", letter(`l${n}`), Infinity);
      const won = await Promise.all([
        inbox.mark("s", `l${n}`, { taken: true, parked: false }),
        inbox.remove("s", `l${n}`, { unlessTaken: true }),
      ]);
      expect(won.toSorted()).toEqual([false, true]);
    }
  });

  it("is added to older tables, and tells a role without the right what to do", async () => {
    const schema = newSchema();
    await postgresStore(pool, { schema }).list();
    const grant = `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schema} TO app`;
    await pool.query(`DROP TABLE ${schema}.steadyloop_inbox;
      CREATE ROLE app; GRANT USAGE ON SCHEMA ${schema} TO app; ${grant}`);
    const limited = postgresStore(ownPool({ options: "-c role=app" }), { schema });
    const worksWithoutInbox = async () => {
      await expect(inboxOf(limited).put("s", letter("a"), 9)).rejects.toThrow(/steadyloop_inbox.*grant this role/);
      const writer = await limited.open("s");
      await writer.append(0, ["{}"]).finally(writer.close);
      expect(await limited.delete("s")).toBe(true);
    };
    await worksWithoutInbox();
    await Promise.all(Array.from({ length: 8 }, () => inboxOf(postgresStore(pool, { schema })).due()));
    await worksWithoutInbox();

    await pool.query(grant);
    expect(await inboxOf(limited).put("s", letter("a"), 9)).toBe("added");
    expect(await inboxOf(limited).due()).toEqual(["s"]);
    await limited.delete("s");
    expect(await inboxOf(limited).list("s")).toEqual([]);
  });
});

describe("the channel", () => {
  it("carries any text, repeats too, in order and in few statements, within its schema", async () => {
    const schema = newSchema();
    const { heard } = await subscribe(channelOf(pool, { schema }));
    const otherSchema = channelOf(pool, { schema: newSchema() });
    const other = await subscribe(otherSchema);
    const query = vi.fn<PostgresPool["query"]>((text, values) => pool.query(text, values));
    const channel = channelOf({ query }, { schema, listen: () => new pg.Client(server.url) });
    const odd = ["", "\0".repeat(2_400), "🙂".repeat(1_200), "\ud83d", "語\u2028".repeat(1_200), "0 '\"\\"];
    const texts = [...odd, ...Array(50).fill("x".repeat(1_981)), ...Array.from({ length: 500 }, (_, n) => `${n}`)];
    const published: Promise<void>[] = [];
    for (const text of texts) {
      published.push(channel.publish("é s", text));
      await undefined;
    }
    await Promise.all(published);
    await otherSchema.publish("s", "own");
    await until(() => expect(heard).toEqual(["gap", ...texts.map((text) => `é s:${text}`)]));
    await until(() => expect(other.heard).toEqual(["gap", "s:own"]));
    expect(query).toHaveBeenCalledTimes(2);
  });

  it("has one connection while anyone subscribes, beside a pool of one", async () => {
    const single = ownPool({ max: 1, application_name: "single" });
    const channel = channelOf(single, { schema: newSchema() });
    expect(await connectionsOf("single")).toBe(0);
    for (let round = 0; round < 2; round++) {
      const early = await Promise.all([subscribe(channel), subscribe(channel)]);
      const late = await subscribe(channel);
      expect(await connectionsOf("single")).toBe(1);
      for (const { end } of [...early, ...early]) await end();
      await channel.publish("s", "a");
      await until(() => expect(late.heard).toEqual(["gap", "s:a"]));
      expect(early.map(({ heard }) => heard)).toEqual([["gap"], ["gap"]]);
      await single.query("NOTIFY nobody");
      await late.end();
      await until(async () => expect(await connectionsOf("single")).toBe(0));
    }
  });

  it("is missing if it is turned off, or the pool can only query", () => {
    expect(channelOf(pool, { listen: false })).toBeUndefined();
    expect(channelOf({ query: (text, values) => pool.query(text, values) }, {})).toBeUndefined();
    expect(() => channelOf(pool, { listen: true as never })).toThrow(/listen/);
  });

  it("serves the other subscribers when one throws", async () => {
    const warned = warnings();
    const channel = channelOf(pool, { schema: newSchema() });
    const fail = () => {
      throw new Error("mine");
    };
    onTestFinished(await channel.subscribe(fail, fail));
    const { heard } = await subscribe(channel);
    await channel.publish("s", "a");
    await until(() => expect(heard).toEqual(["gap", "s:a"]));
    expect(warned).toHaveBeenCalledTimes(2);
  });

  it("tells of a gap when a publisher lost a text, though it publishes no more", async () => {
    const schema = newSchema();
    const { heard } = await subscribe(channelOf(pool, { schema }));
    const query = vi.fn<PostgresPool["query"]>((text, values) => pool.query(text, values));
    query.mockRejectedValueOnce(new Error("connection lost"));
    await channelOf({ query }, { schema, listen: () => new pg.Client(server.url) }).publish("s", "lost");
    await until(() => expect(heard).toEqual(["gap", "gap"]));
  });

  it("drops a backlog that grows too large, and tells of the gap", async () => {
    const channel = channelOf(pool, { schema: newSchema() });
    const { heard } = await subscribe(channel);
    await Promise.all(Array.from({ length: 2_000 }, (_, n) => channel.publish("s", `${n}`.padEnd(2_400))));
    await until(() => expect(heard.at(-1)).toMatch("s:1999"));
    expect(heard.slice(0, 2)).toEqual(["gap", "gap"]);
    expect(heard.length).toBeLessThan(1_000);
  });

  it("listens again after a restart, also for one who came during it", async () => {
    const schema = newSchema();
    const channel = channelOf(pool, { schema });
    const before = await subscribe(channel);
    let during = before;
    await server.restart(async () => {
      during = await subscribe(channelOf(pool, { schema }));
      expect(during.heard).toEqual([]);
    });
    await until(() => expect([before.heard, during.heard]).toEqual([["gap", "gap"], ["gap"]]));
    await channel.publish("s", "a");
    await until(() => expect([before.heard.at(-1), during.heard.at(-1)]).toEqual(["s:a", "s:a"]));
  });

  it("replaces a connection that has gone silent, and lets go of one whose pool was ended", async () => {
    const sockets: Socket[] = [];
    const url = new URL(server.url);
    const serverPort = Number(url.port);
    const relay = createServer((near) => {
      const far = connect(serverPort, LOOPBACK);
      sockets.push(...[near, far].map((socket) => socket.on("error", () => {})));
      near.pipe(far).pipe(near);
    }).listen(0, LOOPBACK);
    await once(relay, "listening");
    onTestFinished(() => {
      relay.close();
      for (const socket of sockets) socket.destroy();
    });
    url.port = String((relay.address() as AddressInfo).port);
    const channel = channelOf(pool, { schema: newSchema(), listen: () => new pg.Client(url.href) });
    const { heard } = await subscribe(channel);
    const ended = ownPool({ application_name: "ended" });
    await subscribe(channelOf(ended, {}));
    await ended.end();

    for (const socket of sockets) socket.unpipe();
    await channel.publish("s", "lost");
    await until(() => expect(heard).toEqual(["gap", "gap"]));
    await channel.publish("s", "a");
    await until(() => expect(heard).toEqual(["gap", "gap", "s:a"]));
    await until(async () => expect(await connectionsOf("ended")).toBe(0));
  });
});

describe.skipIf(spawnSync("pgbouncer", ["--version"]).error)("the channel behind a transaction pooler", () => {
  let pooled: pg.Pool;
  beforeAll(async () => {
    const pooler = await startPgBouncer(server.url);
    pooled = new pg.Pool({ connectionString: pooler.url }).on("error", () => {});
    return () => pooled.end().then(pooler.stop);
  });

  it("warns once, and then keeps telling of gaps", async () => {
    const warned = warnings();
    const { heard } = await subscribe(channelOf(pooled, { schema: newSchema() }));
    await until(() => expect(heard.slice(0, 2)).toEqual(["gap", "gap"]));
    expect(warned.mock.calls).toEqual([[expect.stringContaining("transaction pooler")]]);
  });

  it("works with a direct connection to listen on", async () => {
    const channel = channelOf(pooled, { schema: newSchema(), listen: () => new pg.Client(server.url) });
    const { heard } = await subscribe(channel);
    await channel.publish("s", "a");
    await until(() => expect(heard).toEqual(["gap", "s:a"]));
  });
});
