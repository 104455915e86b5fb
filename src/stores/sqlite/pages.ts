// A session in pages, and its checkpoint.
import { crc32 } from "node:zlib";
import type { OutputStore } from "../../core/output-store.js";
import type { Checkpoint, SessionPages } from "../../core/store.js";
import { checkRange } from "../pages.js";
import { inStore } from "../store-errors.js";
import type { Connection, Sql } from "./connection.js";
import { loadOutput } from "./outputs.js";
import { readPage } from "./records.js";
import type { SessionRow } from "./sessions.js";

const checksumOf = ({ position, text }: Checkpoint): number => crc32(text, crc32(String(position)));

/** A writer passes `lengthNow`, so that its pages grow with its appends. */
export function pagesOf(
  connection: Connection,
  session: SessionRow,
  checkpoint: Checkpoint | undefined,
  lengthNow = (): number => session.length,
): SessionPages & Pick<OutputStore, "loadOutput"> {
  return {
    length: session.length,
    checkpoint,
    read: (from, wanted) =>
      inStore(`read the session "${session.id}"`, async () => {
        checkRange(from, wanted);
        const to = Math.min(wanted, lengthNow());
        return from < to ? connection.read((sql) => readPage(sql, session, from, to)) : [];
      }),
    loadOutput: (callId) =>
      inStore(`read an output of the session "${session.id}"`, () =>
        connection.read((sql) => loadOutput(sql, session, callId)),
      ),
  };
}

/** Nothing if it is damaged, or stands for more records than there are. */
export function readCheckpoint(sql: Sql, { number, length }: SessionRow): Checkpoint | undefined {
  const [row] = sql.rows<[number, string, number]>(
    "SELECT position, checkpoint, checksum FROM steadyloop_checkpoints WHERE session = ? AND position <= ?",
    number,
    length,
  );
  const checkpoint = row && { position: row[0], text: row[1] };
  return checkpoint && checksumOf(checkpoint) === row[2] ? checkpoint : undefined;
}

export function writeCheckpoint(sql: Sql, { number }: SessionRow, checkpoint: Checkpoint): void {
  const statement = "INSERT OR REPLACE INTO steadyloop_checkpoints VALUES (?, ?, ?, ?)";
  sql.run(statement, number, checkpoint.position, checksumOf(checkpoint), checkpoint.text);
}
