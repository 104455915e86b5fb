import type { SessionStore } from "../core/store.js";
import { type OpenPages, readPages } from "../session/pages.js";
import type { Standing } from "./standing.js";

/** What a reply has streamed so far. It is in no record, and only grows. */
export interface Draft {
  readonly id: string;
  /** The position of the record that it follows. */
  readonly after: number;
  reasoning: string;
  text: string;
}

export const RESTING = /^\{"type":"(finalize|pause)"/;
const MAX_RECENT_CHARS = 256_000;

/** What one process knows of a session that somebody follows. Readers pull from it, so a slow one holds nothing up. */
export class Watch {
  readonly sessionId: string;
  users = 0;
  draft: Draft | undefined;
  /** Grows with every piece of news. */
  version = 0;
  /** Grows whenever a run may have come to rest, or the inbox has changed. */
  rests = 0;
  /** As a visit in this process has just left the session. It saves those who wait for a result a read. */
  standing: Standing | undefined;
  readonly #store: SessionStore;
  /** The number of records, unless there may be more. */
  #length = 0;
  #isStale = true;
  /** The last records, so that readers who keep up need not ask the store. */
  #recent: string[] = [];
  #recentChars = 0;
  #reading: Promise<OpenPages | undefined> | undefined;
  readonly #sleepers = new Set<() => void>();

  constructor(store: SessionStore, sessionId: string) {
    this.#store = store;
    this.sessionId = sessionId;
  }

  /** Nothing if only the store can tell. */
  recordsFrom(position: number): readonly string[] | undefined {
    const missing = this.#length - position;
    if (this.#isStale || this.#reading || missing > this.#recent.length || (missing < 0 && position > 1))
      return undefined;
    return missing > 0 ? this.#recent.slice(-missing) : [];
  }

  /** Readers who ask together share one read. */
  pages(): Promise<OpenPages | undefined> {
    if (this.#reading) return this.#reading;
    const known = this.#length;
    this.#isStale = false;
    this.#reading = readPages(this.#store, this.sessionId).then(
      (pages) => {
        this.#reading = undefined;
        const length = pages?.length ?? 0;
        // It is shorter if the session was deleted.
        if (length > this.#length || length < known) this.#skipTo(length);
        return pages;
      },
      (error) => {
        [this.#reading, this.#isStale] = [undefined, true];
        throw error;
      },
    );
    return this.#reading;
  }

  /** The journal now has `length` records, of which these are the last. A visit in this process says itself when it is over. */
  grew(length: number, records: readonly string[], isOwn = false): void {
    const fresh = length - this.#length;
    if (fresh < 0) this.#isStale = true;
    if (fresh > records.length) this.#skipTo(length - records.length);
    for (const record of fresh > 0 ? records.slice(-fresh) : []) {
      this.#recent.push(record);
      this.#recentChars += record.length;
      this.#length++;
    }
    while (this.#recentChars > MAX_RECENT_CHARS) this.#recentChars -= this.#recent.shift()?.length ?? 0;
    if (!isOwn && (records.length === 0 || records.some((record) => RESTING.test(record)))) this.changed();
    else this.wake();
  }

  /** News may have been missed. */
  doubt(): void {
    this.#isStale = true;
    this.changed();
  }

  /** Doubts, and resolves with the read that its readers share, so that many sessions can take turns. They get any fault. */
  async reread(): Promise<void> {
    this.doubt();
    await this.pages().catch(() => undefined);
  }

  changed(standing?: Standing): void {
    this.standing = standing;
    this.rests++;
    this.wake();
  }

  wake(): void {
    this.version++;
    for (const sleeper of this.#sleepers) sleeper();
  }

  forgetRecent(): void {
    this.standing = undefined;
    this.#skipTo(this.#length);
  }

  /** Resolves at the first news after `version`, or at the signal. */
  next(version: number, signal: AbortSignal | undefined): Promise<void> | undefined {
    if (version !== this.version || signal?.aborted) return undefined;
    return new Promise((resolve) => {
      const sleeper = (): void => {
        this.#sleepers.delete(sleeper);
        signal?.removeEventListener("abort", sleeper);
        resolve();
      };
      this.#sleepers.add(sleeper);
      signal?.addEventListener("abort", sleeper);
    });
  }

  #skipTo(length: number): void {
    [this.#length, this.#recent, this.#recentChars] = [length, [], 0];
  }
}
