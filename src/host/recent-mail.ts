import type { Inbox } from "../core/inbox.js";
import { type Mail, mailIn } from "./letters.js";

/**
 * For how long a visit acts on one read of the inbox. `cancel` waits as long before it resolves, so a step that is
 * stored after that has seen it, whether or not any news got through.
 */
export const TRUST_MS = 100;

/** A session's letters as they were last read. Its reads must not overlap. */
export class RecentMail {
  readonly sessionId: string;
  readonly #inbox: Inbox;
  #letters: readonly Mail[] = [];
  /** When that read began. */
  #readAt = -Infinity;

  constructor(inbox: Inbox, sessionId: string) {
    this.#inbox = inbox;
    this.sessionId = sessionId;
  }

  /** However old they are. */
  get letters(): readonly Mail[] {
    return this.#letters;
  }

  /** A letter may have come since. */
  doubt(): void {
    this.#readAt = -Infinity;
  }

  async current(): Promise<readonly Mail[]> {
    return performance.now() - this.#readAt < TRUST_MS ? this.#letters : this.read();
  }

  async read(): Promise<readonly Mail[]> {
    this.#readAt = performance.now();
    try {
      this.#letters = await mailIn(this.#inbox, this.sessionId);
      return this.#letters;
    } catch (error) {
      this.doubt();
      throw error;
    }
  }
}

/** Resolves when no visit, in any process, still trusts a read that began before this call. */
export async function outlastTrust(): Promise<void> {
  const until = performance.now() + TRUST_MS;
  // A timer may fire a little early.
  for (let leftMs = TRUST_MS; leftMs > 0; leftMs = until - performance.now())
    await new Promise((resolve) => setTimeout(resolve, leftMs));
}
