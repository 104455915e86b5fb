import { LoopError } from "../../core/errors.js";
import { type Database, rowsOf } from "./database.js";

const VERSION = 1;

export interface Tables {
  readonly hasCheckpoints: boolean;
}

interface Found {
  readonly hasSchema: boolean;
  /** Missing if there are no tables. */
  readonly version?: number;
}

/** Makes the tables unless they are there, in which case it needs no right to create anything. */
export async function prepareTables(database: Database): Promise<Tables> {
  await prepareSessions(database);
  return { hasCheckpoints: await prepareCheckpoints(database) };
}

async function prepareSessions(database: Database): Promise<void> {
  let found = await inspect(database);
  if (found.version === undefined) {
    try {
      await database.pool.query(definition(database, found));
      return;
    } catch (error) {
      // Of many that start at once, the catalogue's unique indexes let one commit. The others fail only after it has.
      found = await inspect(database);
      if (found.version === undefined) throw error;
    }
  }
  if (found.version === VERSION) return;
  throw new LoopError(
    "store",
    `The tables in the schema ${database.schema} have version ${found.version}, and this release of steadyloop ` +
      `knows version ${VERSION}. They were left untouched. Upgrade steadyloop, or give the store another schema.`,
  );
}

async function inspect(database: Database): Promise<Found> {
  const [schema] = await rowsOf<{ name: string | null }>(
    database,
    `SELECT c.relname::text AS name FROM pg_catalog.pg_namespace n
     LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = 'steadyloop_version'
     WHERE n.nspname = $1`,
    [database.schemaName],
  );
  if (!schema?.name) return { hasSchema: schema !== undefined };
  const [row] = await rowsOf<{ version: string | null }>(
    database,
    `SELECT max(version)::text AS version FROM ${database.version}`,
  );
  return { hasSchema: true, version: Number(row?.version) };
}

/** Statements that are sent as one text without parameters run as one transaction. */
function definition({ schema, version, sessions, records, outputs }: Database, { hasSchema }: Found): string {
  // No column that an append changes has an index, so the session's row is updated within its page.
  return `
    ${hasSchema ? "" : `CREATE SCHEMA IF NOT EXISTS ${schema};`}
    CREATE TABLE ${version} (version integer PRIMARY KEY);
    INSERT INTO ${version} VALUES (${VERSION});
    CREATE TABLE ${sessions} (
      id text COLLATE "C" PRIMARY KEY,
      length integer NOT NULL DEFAULT 0,
      updated_at timestamptz,
      token text,
      holder text,
      lease_until timestamptz
    ) WITH (fillfactor = 70);
    CREATE TABLE ${records} (
      session_id text COLLATE "C" REFERENCES ${sessions} ON DELETE CASCADE,
      position integer,
      record text NOT NULL,
      PRIMARY KEY (session_id, position)
    );
    CREATE TABLE ${outputs} (
      session_id text COLLATE "C" REFERENCES ${sessions} ON DELETE CASCADE,
      call_id text COLLATE "C",
      ordinal bigint GENERATED ALWAYS AS IDENTITY,
      output text NOT NULL,
      PRIMARY KEY (session_id, call_id)
    )`;
}

/**
 * Whether this role can use the table of checkpoints. It is a cache that the first release did not have, so it is no part
 * of the version: a process that knows nothing of it can share the schema, and a role that cannot have it goes without.
 */
async function prepareCheckpoints(database: Database): Promise<boolean> {
  const { access } = await inspectCheckpoints(database);
  if (access !== "creatable") return access === "usable";
  const { checkpoints, sessions } = database;
  // A rival may get there first, or the server be read-only. The second look tells, and throws if the server is gone.
  await database.pool
    .query(
      // New writes wait while the foreign key waits for open ones, hence the timeout. Uncompressed text is quicker to fetch.
      `SET LOCAL lock_timeout = '2s';
       CREATE TABLE ${checkpoints} (
         session_id text COLLATE "C" PRIMARY KEY REFERENCES ${sessions} ON DELETE CASCADE,
         position integer NOT NULL,
         fingerprint text NOT NULL,
         checksum text NOT NULL,
         checkpoint text NOT NULL
       );
       ALTER TABLE ${checkpoints} ALTER checkpoint SET STORAGE EXTERNAL`,
    )
    .catch(() => {});
  return (await inspectCheckpoints(database)).access === "usable";
}

type Access = { readonly access: "usable" | "creatable" | "denied" };

async function inspectCheckpoints(database: Database): Promise<Access> {
  const [row] = await rowsOf<Access>(
    database,
    `SELECT CASE
       WHEN c.oid IS NULL AND has_schema_privilege(n.oid, 'CREATE') AND has_table_privilege($2, 'REFERENCES')
         THEN 'creatable'
       WHEN has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
         AND has_table_privilege(c.oid, 'UPDATE') THEN 'usable'
       ELSE 'denied' END AS access
     FROM pg_catalog.pg_namespace n
     LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = 'steadyloop_checkpoints'
     WHERE n.nspname = $1`,
    [database.schemaName, database.sessions],
  );
  return row ?? { access: "denied" };
}
