import * as s from "../../core/shape.js";
import { PAGE_BYTES } from "../pages.js";
import { storableText } from "../storable.js";
import { changedError, corruptError, lostLockError } from "../store-errors.js";
import type { Sql } from "./connection.js";
import { findSession, type SessionRow } from "./sessions.js";

const PAGE_ROWS = 2_048;
const IN_RANGE = "FROM steadyloop_records WHERE session = ? AND position >= ? AND position < ? ORDER BY position";

export function appendRecords(
  sql: Sql,
  { id, number }: SessionRow,
  position: number,
  records: readonly string[],
): void {
  if (findSession(sql, id)?.length !== position) throw lostLockError(id);
  if (records.length === 0) return;
  for (const [index, record] of records.entries()) {
    s.check(record, storableText, "A record");
    sql.run("INSERT INTO steadyloop_records VALUES (?, ?, ?)", number, position + index, record);
  }
  const statement = "UPDATE steadyloop_sessions SET length = ?, updated_at = ? WHERE number = ?";
  sql.run(statement, position + records.length, Date.now(), number);
}

export function readRecords(sql: Sql, { id, number }: SessionRow, from: number, to: number): string[] {
  if (findSession(sql, id)?.number !== number) throw changedError(id);
  const rows = sql.rows<[number, string]>(`SELECT position, record ${IN_RANGE}`, number, from, to);
  for (let position = from; position < to; position++) {
    if (rows[position - from]?.[0] !== position)
      throw corruptError(id, `the record at position ${position} is missing from steadyloop_records`);
  }
  return rows.map(([, record]) => record);
}

/** `octet_length` does not fetch a value, so the records past the page's size cost little. */
export function readPage(sql: Sql, session: SessionRow, from: number, to: number): string[] {
  let [end, bytes] = [Math.min(to, from + PAGE_ROWS), 0];
  const statement = `SELECT position, octet_length(record) ${IN_RANGE}`;
  for (const [position, size] of sql.rows<[number, number]>(statement, session.number, from, end)) {
    bytes += size;
    if (bytes >= PAGE_BYTES) end = Math.min(end, position + 1);
  }
  return readRecords(sql, session, from, end);
}
