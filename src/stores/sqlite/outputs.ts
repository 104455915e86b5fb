// Ids and outputs are stored as JSON strings, because the drivers would alter NUL or half a surrogate pair.
import { poolOf } from "../../core/output-store.js";
import type { Sql } from "./connection.js";
import type { SessionRow } from "./sessions.js";

export function saveOutput(sql: Sql, { number }: SessionRow, callId: string, text: string): void {
  const pool = poolOf(callId);
  sql.run(
    "INSERT OR REPLACE INTO steadyloop_outputs (session, call_id, pool, output) VALUES (?, ?, ?, ?)",
    number,
    JSON.stringify(callId),
    pool.name,
    JSON.stringify(text),
  );
  sql.run(
    `DELETE FROM steadyloop_outputs WHERE ordinal IN (
       SELECT ordinal FROM steadyloop_outputs WHERE session = ? AND pool = ? ORDER BY ordinal DESC LIMIT -1 OFFSET ?
     )`,
    number,
    pool.name,
    pool.size,
  );
}

export function loadOutput(sql: Sql, { number }: SessionRow, callId: string): string | undefined {
  const statement = "SELECT output FROM steadyloop_outputs WHERE session = ? AND call_id = ?";
  const [row] = sql.rows<[string]>(statement, number, JSON.stringify(callId));
  return row && (JSON.parse(row[0]) as string);
}
