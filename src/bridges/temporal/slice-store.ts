import { LoopError } from "../../core/errors.js";
import type { SessionStore, SessionWriter } from "../../core/store.js";

/** The store as one slice sees it. It knows the journal's length, and can be made to refuse writes. */
export class SliceStore implements SessionStore {
  position = 0;
  /** Whether the last append has failed. The loop is then ahead of the store, and nothing that it reports counts. */
  isBehind = false;
  readonly #store: SessionStore;
  readonly #expected: number;
  #sealed = false;

  constructor(store: SessionStore, expectedPosition: number) {
    this.#store = store;
    this.#expected = expectedPosition;
  }

  /** From now on the journal stays as a crash would leave it, so a cancel stops the work and not the run. */
  seal(): void {
    this.#sealed = true;
  }

  async open(...[sessionId, options]: Parameters<SessionStore["open"]>): Promise<SessionWriter> {
    const writer = await this.#store.open(sessionId, options);
    this.position = writer.pages?.length ?? writer.records.length;
    if (this.position < this.#expected) {
      await writer.close();
      throw new LoopError(
        "corrupt_session",
        `The session "${sessionId}" had ${this.#expected} records, and this worker's store has ${this.position}, so ` +
          "going on could repeat finished work. Check that all workers share one store, and that it was not rolled back.",
      );
    }
    return {
      records: writer.records,
      pages: writer.pages,
      warnings: writer.warnings,
      append: (position, records) => this.#append(writer, position, records),
      close: () => writer.close(),
      saveOutput: writer.saveOutput?.bind(writer),
      loadOutput: writer.loadOutput?.bind(writer),
    };
  }

  async #append(writer: SessionWriter, position: number, records: readonly string[]): Promise<void> {
    try {
      if (this.#sealed) throw new LoopError("session_locked", "This worker has left the run to another.");
      await writer.append(position, records);
      this.position = position + records.length;
      this.isBehind = false;
    } catch (error) {
      this.isBehind = true;
      throw error;
    }
  }

  read: SessionStore["read"] = (sessionId, options) => this.#store.read(sessionId, options);
  list: SessionStore["list"] = () => this.#store.list();
  delete: SessionStore["delete"] = (sessionId) => this.#store.delete(sessionId);
}
