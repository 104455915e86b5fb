// Opens what `--store` names. A store makes its tables on first use, so each database is opened in a way that cannot write.
import { stat } from "node:fs/promises";
import type { SessionStore } from "../../index.js";
import { fileStore } from "../../node.js";
import { type PostgresPool, postgresStore } from "../../stores/postgres/index.js";
import { type SqliteDatabase, sqliteStore } from "../../stores/sqlite/index.js";
import { UsageError } from "../exit.js";

const POSTGRES = /^postgres(ql)?:\/\//i;
const CONNECT_MS = 10_000;

/** No error quotes a URL, or anything else that may hold a password. */
export async function openStore(place: string, schema: string | undefined): Promise<SessionStore> {
  if (POSTGRES.test(place)) return openPostgres(place, schema ?? "steadyloop");
  if (schema !== undefined) throw new UsageError("--schema is only for a --store that is a Postgres URL.");
  const found = await stat(place).catch(() => undefined);
  if (found) return found.isDirectory() ? fileStore(place) : openSqlite(place);
  const named = /:\/|@|password/i.test(place) ? "--store" : `"${place}"`;
  throw new UsageError(`${named} is no folder, no file, and no URL that begins with postgres://.`);
}

async function openSqlite(path: string): Promise<SessionStore> {
  const open = await sqliteDriver();
  try {
    const database = open(path);
    if (database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'steadyloop_version'").all().length > 0)
      return sqliteStore(database);
  } catch (error) {
    const advice = path.endsWith(".jsonl") ? " For a session's file, give its folder." : "";
    throw new Error(`Cannot read "${path}" as an SQLite database: ${(error as Error).message}.${advice}`);
  }
  throw new Error(`The database "${path}" has no steadyloop tables. It was left untouched.`);
}

async function sqliteDriver(): Promise<(path: string) => SqliteDatabase> {
  // Node has a driver from 22.13 on, and the other is no dependency, so neither name is written as an import.
  const load = (name: string) => import(name).catch(() => undefined);
  const own = await load("node:sqlite");
  if (own) return (path) => new own.DatabaseSync(path, { readOnly: true });
  const other = await load("better-sqlite3");
  if (other) return (path) => new other.default(path, { readonly: true, fileMustExist: true });
  throw new Error(
    "--store names a file, which is read as an SQLite database. That needs Node 22.13 or later, or: npm install better-sqlite3@12",
  );
}

async function openPostgres(connectionString: string, schema: string): Promise<SessionStore> {
  const { default: pg } = await import("pg").catch(() => {
    throw new Error("A Postgres store needs the package pg. Run: npm install pg");
  });
  const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: CONNECT_MS, max: 4 });
  // A connection that breaks is replaced, and its query fails with the reason.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  // A transaction of its own for each query also holds behind a pooler, where a setting of the connection would not.
  const readOnly: PostgresPool = {
    async query(text, values) {
      const client = await pool.connect();
      try {
        await client.query("BEGIN READ ONLY");
        return await client.query(text, values);
      } finally {
        client.release(await client.query("ROLLBACK").then(() => false, Boolean));
      }
    },
  };
  const { rows } = await readOnly
    .query("SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = 'steadyloop_version'", [schema])
    .catch((error: NodeJS.ErrnoException) => {
      throw new Error(`Cannot read the Postgres database: ${error.message || error.code}.`);
    });
  if (rows.length > 0) return postgresStore(readOnly, { schema, listen: false });
  throw new Error(
    `The Postgres database has no steadyloop tables in the schema "${schema}". It was left untouched. Name another with --schema.`,
  );
}
