import * as s from "../../core/shape.js";
import { type SessionInfo, type SessionStore, sessionIdShape } from "../../core/store.js";
import { DEFAULT_LEASE_MS } from "../lease.js";
import { inStore, lostLockError } from "../store-errors.js";
import { type Database, databaseOf, type PostgresPool, rowsOf } from "./database.js";
import { Leases } from "./leases.js";
import { readRecords } from "./records.js";
import { prepareTables } from "./tables.js";
import { openWriter } from "./writer.js";

/** For `postgresStore()`. Deadlines are not among them: give the pool its own. */
export interface PostgresStoreOptions {
  /** How long a writer may be silent before it loses its lock. Default 30,000. */
  readonly leaseMs?: number | undefined;
  /** Where the tables are: a name of up to 63 bytes. It is made if need be. Default "steadyloop". */
  readonly schema?: string | undefined;
}

/** A timer cannot wait longer. */
const MAX_LEASE_MS = 2 ** 31 - 1;
/** Postgres cuts a longer name short, so two names could mean one schema. */
const MAX_NAME_BYTES = 63;

const optionsShape = s.options(
  {},
  {
    leaseMs: s.all(
      s.positive,
      s.is(`at most ${MAX_LEASE_MS}`, (leaseMs) => (leaseMs as number) <= MAX_LEASE_MS),
    ),
    schema: s.is(
      `1 to ${MAX_NAME_BYTES} bytes of text with no control characters`,
      (name) =>
        typeof name === "string" && /^[^\p{Cc}\p{Cs}]+$/u.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES,
    ),
  },
);

/**
 * Keeps sessions in Postgres, and makes its tables on first use. The pool stays yours to configure and to end.
 * Its methods reject with `store` if a query fails, or if the tables are of another version.
 */
export function postgresStore(pool: PostgresPool, options: PostgresStoreOptions = {}): SessionStore {
  s.check(pool, s.object({ query: s.func }), "pool");
  s.check(options, optionsShape, "postgresStore() options");
  const database = databaseOf(pool, options.schema ?? "steadyloop");
  const leases = new Leases(database, options.leaseMs ?? DEFAULT_LEASE_MS);
  let preparing: Promise<void> | undefined;

  const withTables = <T>(action: string, work: () => Promise<T>): Promise<T> =>
    inStore(action, async () => {
      preparing ??= prepareTables(database).catch((error: unknown) => {
        preparing = undefined;
        throw error;
      });
      await preparing;
      return work();
    });
  const withSession = async <T>(verb: string, id: string, work: () => Promise<T>): Promise<T> => {
    s.check(id, sessionIdShape, "sessionId");
    return withTables(`${verb} the session "${id}"`, work);
  };

  return {
    open: (id) => withSession("open", id, () => openWriter(database, leases, id)),
    async read(id) {
      const records = await withSession("read", id, () => readRecords(database, id));
      return records.length > 0 ? { records } : undefined;
    },
    list: () => withTables("list its sessions", () => listSessions(database)),
    delete: (id) => withSession("delete", id, () => deleteSession(database, leases, id)),
  };
}

async function listSessions(database: Database): Promise<SessionInfo[]> {
  const rows = await rowsOf<{ id: string; ms: string }>(
    database,
    `SELECT id, floor(extract(epoch FROM updated_at) * 1000)::text AS ms FROM ${database.sessions}
     WHERE length > 0 ORDER BY updated_at DESC`,
  );
  return rows.map(({ id, ms }) => ({ id, updatedAt: Number(ms) }));
}

async function deleteSession(database: Database, leases: Leases, sessionId: string): Promise<boolean> {
  const lease = await leases.take(sessionId);
  const [, token] = lease;
  const [row] = await rowsOf<{ length: string }>(
    database,
    `DELETE FROM ${database.sessions} WHERE id = $1 AND token = $2 RETURNING length::text`,
    [sessionId, token],
  ).catch(async (error: unknown) => {
    await leases.release(lease).catch(() => {});
    throw error;
  });
  if (!row) throw lostLockError(sessionId);
  return row.length !== "0";
}
