// Both drivers are synchronous, so a transaction is one function call, and nothing else in the process can enter it.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/errors.js";

/** What the store needs of a `DatabaseSync` from `node:sqlite`, or a `Database` from `better-sqlite3`. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): {
    all(...values: (string | number | null)[]): unknown[];
    run(...values: (string | number | null)[]): unknown;
  };
}

type Value = string | number | null;

/** The statements of a transaction. Parameters are plain `?`, which is all that the drivers agree on. */
export interface Sql {
  /** Each row as a list of its columns, whose names must differ. */
  rows<Row extends Value[]>(statement: string, ...values: Value[]): Row[];
  run(statement: string, ...values: Value[]): void;
}

/** A "cheap" write is atomic too, but a power cut may undo it until the next durable one. */
export type Durability = "durable" | "cheap";

const MAX_WAIT_MS = 10_000;
const MAX_PAUSE_MS = 20;
/** Another connection is writing, or the application is in the middle of something on this one. */
const BUSY = /database (table )?is locked|(within|inside) a transaction|connection is busy/;
/** Levels of `PRAGMA synchronous`. Without a write-ahead log, FULL does not sync the step that commits. */
const [OFF, NORMAL, EXTRA] = [0, 1, 3];

export class Connection {
  readonly #database: SqliteDatabase;
  readonly #statements = new Map<string, ReturnType<SqliteDatabase["prepare"]>>();
  /** Writes keep their order while they wait for the database. */
  #lastWrite: Promise<unknown> = Promise.resolve();

  readonly #sql: Sql = {
    // An application may have set its handle to give arrays, or integers as bigints.
    rows: <Row>(statement: string, ...values: Value[]) =>
      this.#prepared(statement)
        .all(...values)
        .map(
          (row) => Object.values(row as object).map((cell) => (typeof cell === "bigint" ? Number(cell) : cell)) as Row,
        ),
    run: (statement, ...values) => void this.#prepared(statement).run(...values),
  };

  constructor(database: SqliteDatabase) {
    this.#database = database;
  }

  /** `work` sees one instant, and may be called more than once. */
  read<T>(work: (sql: Sql) => T): Promise<T> {
    return whenFree(performance.now(), () => this.#transact("BEGIN", work));
  }

  /** All or nothing. `work` may be called more than once. */
  write<T>(durability: Durability, work: (sql: Sql) => T): Promise<T> {
    const askedAt = performance.now();
    const attempt = (): T => this.#withSyncs(durability, () => this.#transact("BEGIN IMMEDIATE", work));
    const writing = this.#lastWrite.then(() => whenFree(askedAt, attempt));
    this.#lastWrite = writing.then(
      () => {},
      () => {},
    );
    return writing;
  }

  #transact<T>(begin: string, work: (sql: Sql) => T): T {
    // If this fails, any open transaction is the application's, and must not be rolled back.
    this.#sql.run(begin);
    try {
      const outcome = work(this.#sql);
      this.#sql.run("COMMIT");
      return outcome;
    } catch (error) {
      try {
        this.#database.exec("ROLLBACK");
      } catch {
        // After some faults, such as a full disk, SQLite has rolled back already.
      }
      throw error;
    }
  }

  /** `better-sqlite3` syncs no commit to a write-ahead log unless it is told to. The handle gets its own setting back. */
  #withSyncs<T>(durability: Durability, work: () => T): T {
    const own = this.#pragma("synchronous");
    // Without a write-ahead log, fewer syncs would put the whole file at risk.
    const level = durability === "durable" ? EXTRA : this.#pragma("journal_mode") === "wal" ? NORMAL : own;
    if (own === OFF || own === level) return work();
    this.#database.exec(`PRAGMA synchronous = ${level}`);
    try {
      return work();
    } finally {
      this.#database.exec(`PRAGMA synchronous = ${own}`);
    }
  }

  #pragma(name: string): Value | undefined {
    return this.#sql.rows(`PRAGMA ${name}`)[0]?.[0];
  }

  #prepared(statement: string): ReturnType<SqliteDatabase["prepare"]> {
    const prepared = this.#statements.get(statement) ?? this.#database.prepare(statement);
    this.#statements.set(statement, prepared);
    return prepared;
  }
}

/** Waits on timers, since SQLite's own waiting is off in `node:sqlite`, and would block the process. */
async function whenFree<T>(askedAt: number, attempt: () => T): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return attempt();
    } catch (error) {
      if (!BUSY.test(messageOf(error))) throw error;
      if (performance.now() - askedAt >= MAX_WAIT_MS) {
        const reason = `another transaction has kept the database busy for ${MAX_WAIT_MS / 1_000} s (${messageOf(error)})`;
        throw new Error(reason, { cause: error });
      }
    }
    await sleep(Math.random() * Math.min(tries, MAX_PAUSE_MS));
  }
}
