/** Something that a session has been asked to do. A store gives its text back unchanged. */
export interface Letter {
  /** Unique in its session: up to 64 of `A-Z`, `a-z`, `0-9`, `_` and `-`. */
  readonly id: string;
  /** One line of JSON. */
  readonly text: string;
}

/** Both are false in a new letter. */
export interface LetterMarks {
  /** Work on it has begun, so it cannot be withdrawn. */
  readonly taken: boolean;
  /** Nothing can be done about it until another letter comes. */
  readonly parked: boolean;
}

/** Carries short texts between the processes that share a store. It may lose some, if it says so. */
export interface Channel {
  /** True if other processes can share the store and are not reached. A host then reads each followed session at every sweep. */
  readonly isPartial?: boolean | undefined;
  /** At most 2,400 characters, to every subscriber, in the order of the calls. It never rejects. */
  publish(sessionId: string, text: string): Promise<void>;
  /**
   * Resolves with the function that ends the subscription. `onGap` is called whenever it has begun to listen, the first
   * time too, since texts may have been missed until then. It reconnects by itself, and does not reject for an outage.
   */
  subscribe(onText: (sessionId: string, text: string) => void, onGap: () => void): Promise<() => Promise<void>>;
}

/**
 * What waits for each session, for `createHost`. None of it needs the session's lock, or the session to exist, and each
 * method is atomic between processes. `store.delete` removes a session's letters too.
 */
export interface Inbox {
  /** Resolves once the letter is durable. It adds nothing if the id is there, or else if the session has `limit` letters. */
  put(sessionId: string, letter: Letter, limit: number): Promise<"added" | "exists" | "full">;
  /** Oldest first. */
  list(sessionId: string): Promise<(Letter & LetterMarks)[]>;
  /** Durable. Returns whether there was such a letter. */
  mark(sessionId: string, letterId: string, marks: LetterMarks): Promise<boolean>;
  /** Returns whether it removed the letter. With `unlessTaken` that is durable, and otherwise it need not be. */
  remove(sessionId: string, letterId: string, options?: { readonly unlessTaken?: boolean }): Promise<boolean>;
  /** The sessions that have a letter which is not parked. It must not look at every session. */
  due(): Promise<string[]>;
  /** Without it, a process hears of another's work only when it next looks. */
  readonly channel?: Channel | undefined;
}
