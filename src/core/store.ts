import type { OutputStore } from "./output-store.js";
import * as s from "./shape.js";

/** A session as it is stored: records in order. Each is one line of JSON text, which a store gives back unchanged. */
export interface StoredSession {
  readonly records: readonly string[];
  /** Such as that a torn last record was dropped. */
  readonly warnings?: readonly string[];
}

/** The one writer of a session. Without `saveOutput` and `loadOutput`, cut tool outputs go to the temp directory. */
export interface SessionWriter extends StoredSession, Partial<OutputStore> {
  /**
   * Resolves once the records are durable. After a failure, any first part of them may be stored. It writes nothing and
   * rejects with `session_locked` if the lock is lost, or if `position` is not the number of records so far.
   */
  append(position: number, records: readonly string[]): Promise<void>;
  /** Frees the lock. It is safe to repeat. */
  close(): Promise<void>;
}

/** An entry of `store.list()`. */
export interface SessionInfo {
  readonly id: string;
  /** Of the last append, in milliseconds since the Unix epoch. */
  readonly updatedAt: number;
}

/** Keeps sessions. A session exists from its first record. `steadyloop/testing` has a conformance suite. */
export interface SessionStore {
  /** Takes the session's lock, or rejects with `session_locked`. A dead writer's lock must free itself. */
  open(sessionId: string): Promise<SessionWriter>;
  /** Needs no lock. Gives nothing if there is no such session. */
  read(sessionId: string): Promise<StoredSession | undefined>;
  /** Newest first. */
  list(): Promise<SessionInfo[]>;
  /** Returns whether there was such a session. Rejects with `session_locked` while it has a writer. */
  delete(sessionId: string): Promise<boolean>;
}

export const storeShape = s.object({ open: s.func, read: s.func, list: s.func, delete: s.func });

const MAX_ID_CHARS = 200;

export const sessionIdShape = s.is(
  `1 to ${MAX_ID_CHARS} characters of well-formed text with no control characters`,
  (id) => typeof id === "string" && id !== "" && id.length <= MAX_ID_CHARS && id.isWellFormed() && !/\p{Cc}/u.test(id),
);
