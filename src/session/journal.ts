import { LoopError } from "../core/errors.js";
import type { SessionWriter } from "../core/store.js";
import type { Feed } from "../machine/feeds.js";
import { inStore } from "../stores/store-errors.js";

/** Writes a machine's feeds to its store, in order and in as few appends as it can. */
export class Journal {
  /** Once set, nothing more is written: the machine is ahead of the store, and only opening it again can mend that. */
  failure: LoopError | undefined;
  readonly writer: Omit<SessionWriter, "records">;
  readonly #sessionId: string;
  #position: number;
  #waiting: string[] = [];
  #due = false;
  #reported = false;
  #writing: Promise<void> | undefined;

  constructor(sessionId: string, writer: SessionWriter, position: number) {
    this.#sessionId = sessionId;
    this.writer = writer;
    this.#position = position;
  }

  add(feed: Feed): void {
    if (this.failure) return;
    this.#waiting.push(JSON.stringify(feed));
    if (!canWait(feed)) this.#write();
  }

  /** Resolves when every feed that matters is durable. */
  async flush(): Promise<void> {
    await this.#writing;
    this.assertSound();
  }

  assertSound(): void {
    this.#reported ||= this.failure !== undefined;
    if (this.failure) throw this.failure;
  }

  /** Frees the lock in any case. Rejects if a write has failed and nobody has been told. */
  async close(): Promise<void> {
    if (this.#waiting.length > 0) this.#write();
    await this.#writing;
    await inStore(`close the session "${this.#sessionId}"`, () => this.writer.close()).catch((error) => {
      if (!this.failure) throw error;
    });
    if (!this.#reported) this.assertSound();
  }

  #write(): void {
    this.#due = true;
    this.#writing ??= this.#drain();
  }

  async #drain(): Promise<void> {
    // Feeds of one synchronous step share an append.
    await undefined;
    while (this.#due && !this.failure) {
      const records = this.#waiting;
      [this.#waiting, this.#due] = [[], false];
      try {
        await inStore(`write the session "${this.#sessionId}"`, () => this.writer.append(this.#position, records));
        this.#position += records.length;
      } catch (error) {
        const { code, message, cause } = error as LoopError;
        const advice =
          code === "store"
            ? " (What was written before is safe. Close this loop, then open the session again and resume it.)"
            : "";
        this.failure = new LoopError(code, message + advice, { cause });
      }
    }
    this.#writing = undefined;
  }
}

/** Feeds that a resumed run makes again by itself ride along with the next append, and cost no sync of their own. */
function canWait(feed: Feed): boolean {
  if (feed.type === "tool_started") return feed.readOnly;
  if (feed.type === "spend") return !feed.usage;
  return feed.type === "measure" || feed.type === "offer" || feed.type === "refit" || feed.type === "defer";
}
