import type { Inbox } from "../../core/inbox.js";
import * as s from "../../core/shape.js";
import { sessionIdShape } from "../../core/store.js";
import { localChannel } from "../memory-inbox.js";
import { checkLetter } from "../storable.js";
import type { Connection, Sql } from "./connection.js";

/** Runs `work` once the tables are there, and names the action in any failure. */
export type WithTables = <T>(action: string, work: () => Promise<T>) => Promise<T>;

const ONE = "session_id = ? AND id = ?";

export function sqliteInbox(connection: Connection, withTables: WithTables): Inbox {
  const inInbox = async <T>(verb: string, sessionId: string, work: () => Promise<T>): Promise<T> => {
    s.check(sessionId, sessionIdShape, "sessionId");
    return withTables(`${verb} the inbox of the session "${sessionId}"`, work);
  };
  return {
    put: (sessionId, letter, limit) =>
      inInbox("add to", sessionId, () => {
        checkLetter(letter);
        return connection.write("durable", (sql) => {
          const ids = sql.rows<[string]>("SELECT id FROM steadyloop_letters WHERE session_id = ?", sessionId).flat();
          if (ids.includes(letter.id)) return "exists";
          if (ids.length >= limit) return "full";
          const statement = "INSERT INTO steadyloop_letters (session_id, id, letter) VALUES (?, ?, ?)";
          sql.run(statement, sessionId, letter.id, letter.text);
          return "added";
        });
      }),
    async list(sessionId) {
      const statement =
        "SELECT id, letter, taken, parked FROM steadyloop_letters WHERE session_id = ? ORDER BY ordinal";
      const rows = await inInbox("read", sessionId, () =>
        connection.read((sql) => sql.rows<[string, string, number, number]>(statement, sessionId)),
      );
      return rows.map(([id, text, taken, parked]) => ({ id, text, taken: taken === 1, parked: parked === 1 }));
    },
    mark: (sessionId, letterId, { taken, parked }) =>
      inInbox("change", sessionId, () =>
        connection.write("durable", (sql) => {
          const statement = `UPDATE steadyloop_letters SET taken = ?, parked = ? WHERE ${ONE} RETURNING id`;
          return sql.rows(statement, Number(taken), Number(parked), sessionId, letterId).length > 0;
        }),
      ),
    remove: (sessionId, letterId, { unlessTaken } = {}) =>
      inInbox("change", sessionId, () =>
        connection.write(unlessTaken ? "durable" : "cheap", (sql) => {
          const statement = `DELETE FROM steadyloop_letters WHERE ${ONE} ${unlessTaken ? "AND taken = 0" : ""} RETURNING id`;
          return sql.rows(statement, sessionId, letterId).length > 0;
        }),
      ),
    due: () =>
      withTables("find the waiting messages", () =>
        connection.read((sql) =>
          sql.rows<[string]>("SELECT DISTINCT session_id FROM steadyloop_letters WHERE parked = 0").flat(),
        ),
      ),
    channel: localChannel({ isPartial: true }),
  };
}

export function dropLetters(sql: Sql, sessionId: string): void {
  sql.run("DELETE FROM steadyloop_letters WHERE session_id = ?", sessionId);
}
