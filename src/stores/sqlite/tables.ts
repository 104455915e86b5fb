import { LoopError } from "../../core/errors.js";
import type { Connection, Sql } from "./connection.js";

const VERSION = 1;

/** No foreign keys, since a handle may have them off. Long text comes last, so that other columns are read without it. */
const DEFINITION = [
  "CREATE TABLE steadyloop_version (version INTEGER PRIMARY KEY)",
  `INSERT INTO steadyloop_version VALUES (${VERSION})`,
  // A number is never used twice, so it tells a session from a later one with its id.
  `CREATE TABLE steadyloop_sessions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    length INTEGER NOT NULL DEFAULT 0,
    updated_at INTEGER,
    token TEXT,
    holder TEXT,
    lease_until INTEGER
  )`,
  "CREATE INDEX steadyloop_sessions_by_time ON steadyloop_sessions (updated_at DESC, id)",
  `CREATE TABLE steadyloop_records (
    session INTEGER NOT NULL,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (session, position)
  )`,
  `CREATE TABLE steadyloop_outputs (
    ordinal INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    pool TEXT NOT NULL,
    output TEXT NOT NULL,
    UNIQUE (session, call_id)
  )`,
  `CREATE TABLE steadyloop_checkpoints (
    session INTEGER PRIMARY KEY,
    position INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    checkpoint TEXT NOT NULL
  )`,
  `CREATE TABLE steadyloop_letters (
    ordinal INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    id TEXT NOT NULL,
    taken INTEGER NOT NULL DEFAULT 0,
    parked INTEGER NOT NULL DEFAULT 0,
    letter TEXT NOT NULL,
    UNIQUE (session_id, id)
  )`,
  "CREATE INDEX steadyloop_letters_due ON steadyloop_letters (session_id) WHERE parked = 0",
];

/** Makes the tables unless they are there, in which case it writes nothing. */
export async function prepareTables(connection: Connection): Promise<void> {
  if (await connection.read(hasTables)) return;
  await connection.write("durable", (sql) => {
    if (!hasTables(sql)) for (const statement of DEFINITION) sql.run(statement);
  });
}

function hasTables(sql: Sql): boolean {
  const isThere = sql.rows("SELECT 1 FROM sqlite_master WHERE name = 'steadyloop_version'").length > 0;
  // In UTF-16, ids would not sort by code point.
  const encoding = sql.rows("PRAGMA encoding")[0]?.[0];
  if (encoding !== "UTF-8") throw new Error(`the database's encoding is ${encoding}. Give it a database in UTF-8`);
  if (!isThere) return false;
  const version = sql.rows("SELECT max(version) FROM steadyloop_version")[0]?.[0];
  if (version === VERSION) return true;
  throw new LoopError(
    "store",
    `The steadyloop tables in this database have version ${version}, and this release knows version ${VERSION}. ` +
      "They were left untouched. Upgrade steadyloop, or give the store another database.",
  );
}
