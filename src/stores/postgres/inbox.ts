import type { Channel, Inbox, Letter, LetterMarks } from "../../core/inbox.js";
import * as s from "../../core/shape.js";
import { sessionIdShape } from "../../core/store.js";
import { type Database, rowsOf } from "./database.js";

/** Runs `work` once the table is known to be there. `action` completes "The store could not". */
export type WithInbox = <T>(action: string, work: () => Promise<T>) => Promise<T>;

export function postgresInbox(database: Database, withInbox: WithInbox, channel: Channel | undefined): Inbox {
  const { inbox } = database;
  const withSession = async <T>(verb: string, sessionId: string, work: () => Promise<T>): Promise<T> => {
    s.check(sessionId, sessionIdShape, "sessionId");
    return withInbox(`${verb} the inbox of the session "${sessionId}"`, work);
  };
  const changes = (sessionId: string, statement: string, values: unknown[]): Promise<boolean> =>
    withSession("change", sessionId, async () => {
      return (await rowsOf(database, `${statement} RETURNING id`, [sessionId, ...values])).length > 0;
    });
  return {
    put: (sessionId, letter, limit) =>
      withSession("add to", sessionId, () => putLetter(database, sessionId, letter, limit)),
    list: (sessionId) => withSession("read", sessionId, () => listLetters(database, sessionId)),
    mark: (sessionId, letterId, { taken, parked }) =>
      changes(sessionId, `UPDATE ${inbox} SET taken = $3, parked = $4 WHERE session_id = $1 AND id = $2`, [
        letterId,
        taken,
        parked,
      ]),
    remove: (sessionId, letterId, { unlessTaken = false } = {}) =>
      changes(sessionId, `DELETE FROM ${inbox} WHERE session_id = $1 AND id = $2 AND NOT (taken AND $3)`, [
        letterId,
        unlessTaken,
      ]),
    due: () =>
      withInbox("find the sessions that have work", async () => {
        const statement = `SELECT session_id AS id FROM ${inbox} WHERE NOT parked GROUP BY 1 ORDER BY min(ordinal)`;
        return (await rowsOf<{ id: string }>(database, statement)).map(({ id }) => id);
      }),
    channel,
  };
}

/**
 * A statement cannot count the rows that others are adding. So each letter takes the lowest free slot of its session,
 * which is below the limit, and slots are unique. A round is repeated only because a rival's letter got in.
 */
async function putLetter(
  database: Database,
  sessionId: string,
  { id, text }: Letter,
  limit: number,
): ReturnType<Inbox["put"]> {
  for (;;) {
    const [row] = await rowsOf<{ outcome: "added" | "exists" | "full" | null }>(
      database,
      `WITH others AS (SELECT id, slot FROM ${database.inbox} WHERE session_id = $1), refusal AS (
         SELECT count(*) AS count, CASE WHEN bool_or(id = $2) THEN 'exists' WHEN count(*) >= $4::float8 THEN 'full' END AS why
         FROM others
       ), added AS (
         INSERT INTO ${database.inbox} (session_id, id, letter, slot)
         SELECT $1, $2, $3, (SELECT min(n) FROM generate_series(0, count) n WHERE n NOT IN (SELECT slot FROM others))
         FROM refusal WHERE why IS NULL
         ON CONFLICT DO NOTHING RETURNING id
       )
       SELECT coalesce(why, (SELECT 'added' FROM added)) AS outcome FROM refusal`,
      [sessionId, id, text, limit],
    );
    if (row?.outcome) return row.outcome;
  }
}

async function listLetters(database: Database, sessionId: string): Promise<(Letter & LetterMarks)[]> {
  const rows = await rowsOf<{ id: string; letter: string; taken: string; parked: string }>(
    database,
    `SELECT id, letter, taken::text, parked::text FROM ${database.inbox} WHERE session_id = $1 ORDER BY ordinal`,
    [sessionId],
  );
  return rows.map(({ id, letter, taken, parked }) => ({
    id,
    text: letter,
    taken: taken === "true",
    parked: parked === "true",
  }));
}
