import type { Inbox, LetterMarks } from "../core/inbox.js";
import type { SessionStore } from "../core/store.js";
import type { Journal } from "../session/journal.js";
import { askStore, readPages } from "../session/pages.js";
import { lostLockError } from "../stores/store-errors.js";
import type { Mail } from "./letters.js";

/** What the holder of a session's lock changes in its inbox. */
export class Clerk {
  readonly #store: SessionStore;
  readonly #inbox: Inbox;
  readonly #sessionId: string;
  readonly #journal: Journal;

  constructor(
    { store, inbox }: { readonly store: SessionStore; readonly inbox: Inbox },
    sessionId: string,
    journal: Journal,
  ) {
    this.#store = store;
    this.#inbox = inbox;
    this.#sessionId = sessionId;
    this.#journal = journal;
  }

  /** False if the letter has been withdrawn. */
  take(letter: Mail): Promise<boolean> {
    return this.#mark(letter, { taken: true, parked: false });
  }

  remove({ id }: Mail): Promise<boolean> {
    const sessionId = this.#sessionId;
    return askStore(`remove a letter to the session "${sessionId}"`, () => this.#inbox.remove(sessionId, id));
  }

  /** While there is work, one letter that is not parked must stay, or a crash would hide the session from `due`. */
  async tidy(mail: readonly Mail[], live: readonly Mail[], rests: boolean): Promise<void> {
    const isAtRisk = (letter: Mail): boolean =>
      live.includes(letter) ? rests && !letter.parked : letter.type !== "message";
    if (mail.some(isAtRisk)) await this.#assertCurrent();
    for (const letter of live) {
      if (letter.parked !== rests) await this.#mark(letter, { taken: letter.taken, parked: rests });
    }
    if (!rests && live.length === 0) return;
    for (const letter of mail) if (!live.includes(letter)) await this.remove(letter);
  }

  /** The lock does not guard the inbox. To a host that has lost it, an answer or a cancel for a later run looks spent. */
  async #assertCurrent(): Promise<void> {
    await this.#journal.writing;
    const pages = await readPages(this.#store, this.#sessionId);
    // A background call may have been recorded during that read.
    await this.#journal.writing;
    if ((pages?.length ?? 0) > this.#journal.length) throw lostLockError(this.#sessionId);
  }

  #mark({ id }: Mail, marks: LetterMarks): Promise<boolean> {
    const sessionId = this.#sessionId;
    return askStore(`mark a letter to the session "${sessionId}"`, () => this.#inbox.mark(sessionId, id, marks));
  }
}
