// Ids and outputs are stored as JSON strings, because a text column can hold neither NUL nor half a surrogate pair.
import { poolOf } from "../../core/output-store.js";
import { type Database, rowsOf } from "./database.js";
import { EXTEND, HELD, type Lease } from "./leases.js";

/** False, with nothing written, if the lease is lost. */
export async function saveOutput(database: Database, lease: Lease, callId: string, text: string): Promise<boolean> {
  const { sessions, outputs } = database;
  const pool = poolOf(callId);
  const rows = await rowsOf(
    database,
    `WITH held AS (UPDATE ${sessions} SET ${EXTEND} WHERE ${HELD} RETURNING id), dropped AS (
       DELETE FROM ${outputs} WHERE session_id = (SELECT id FROM held) AND call_id IN (
         SELECT call_id FROM ${outputs} WHERE session_id = $1 AND call_id <> $4 AND (strpos(call_id, '/') > 0) = $6
         ORDER BY ordinal DESC OFFSET ${pool.size - 1}
       )
     )
     INSERT INTO ${outputs} (session_id, call_id, output) SELECT id, $4, $5 FROM held
     ON CONFLICT (session_id, call_id) DO UPDATE SET output = excluded.output
     RETURNING session_id`,
    [...lease, JSON.stringify(callId), JSON.stringify(text), pool.name === "nested"],
  );
  return rows.length > 0;
}

export async function loadOutput(database: Database, sessionId: string, callId: string): Promise<string | undefined> {
  const [row] = await rowsOf<{ output: string }>(
    database,
    `SELECT output FROM ${database.outputs} WHERE session_id = $1 AND call_id = $2`,
    [sessionId, JSON.stringify(callId)],
  );
  return row && (JSON.parse(row.output) as string);
}
