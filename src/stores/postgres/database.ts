import * as s from "../../core/shape.js";

/** What the store needs of a `pg.Pool`. Every call is a whole transaction, so any connection may serve it. */
export interface PostgresPool {
  query(text: string, values?: unknown[]): Promise<{ readonly rows: readonly unknown[] }>;
}

/** A pool, and the quoted names of the store's tables in it. */
export interface Database {
  readonly pool: PostgresPool;
  readonly schemaName: string;
  readonly schema: string;
  readonly version: string;
  readonly sessions: string;
  readonly records: string;
  readonly outputs: string;
  readonly checkpoints: string;
  readonly inbox: string;
}

/** Postgres cuts a longer name short, so two names could mean one schema. */
const MAX_NAME_BYTES = 63;

export const schemaShape: s.Shape = s.is(
  `1 to ${MAX_NAME_BYTES} bytes of text with no control characters`,
  (name) => typeof name === "string" && /^[^\p{Cc}\p{Cs}]+$/u.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES,
);

export function databaseOf(pool: PostgresPool, schemaName: string): Database {
  const schema = `"${schemaName.replaceAll('"', '""')}"`;
  return {
    pool,
    schemaName,
    schema,
    version: `${schema}.steadyloop_version`,
    sessions: `${schema}.steadyloop_sessions`,
    records: `${schema}.steadyloop_records`,
    outputs: `${schema}.steadyloop_outputs`,
    checkpoints: `${schema}.steadyloop_checkpoints`,
    inbox: `${schema}.steadyloop_inbox`,
  };
}

/** Whether `end()` has been called on a `pg.Pool`. */
export function hasEnded(pool: PostgresPool): boolean {
  return (pool as { ending?: boolean }).ending === true;
}

/** Statements give text columns only, because an application may have replaced the driver's parsers of other types. */
export async function rowsOf<Row extends Record<keyof Row, string | null>>(
  database: Database,
  statement: string,
  values: unknown[] = [],
): Promise<readonly Row[]> {
  return (await database.pool.query(statement, values)).rows as readonly Row[];
}
