import type { Context } from "@temporalio/activity";
import type { SessionStore } from "../../core/store.js";
import { inboxOf } from "../../host/assemble.js";
import type { Setup } from "../../host/host.js";
import { News } from "../../host/news.js";
import { RecentMail } from "../../host/recent-mail.js";
import { Visit } from "../../host/visit.js";

/** In case the store has no channel, or it has lost the news of a letter. */
const LOOK_MS = 1_000;

/** A worker's visits to the sessions of `temporalHost`. They share one subscription, for as long as any is under way. */
export class Visits {
  readonly #store: SessionStore;
  readonly #setup: Setup;
  readonly #visits = new Map<string, Visit>();
  #news: News | undefined;
  #users = 0;

  constructor(store: SessionStore, setup: Setup) {
    this.#store = store;
    this.#setup = setup;
  }

  /** Makes one visit, and returns whether there was anything to do. Whatever stops the activity leaves the run open. */
  async make(sessionId: string, { cancellationSignal, log }: Context): Promise<boolean> {
    const inbox = inboxOf(this.#store);
    const mail = new RecentMail(inbox, sessionId);
    if ((await mail.read()).every(({ parked }) => parked)) return false;
    const onMail = (id: string): void => this.#visits.get(id)?.lookAtInbox();
    this.#news ??= new News(this.#store, { onMail, onGap: () => {}, onWatched: () => {} });
    const news = this.#news;
    const timer = setInterval(onMail, LOOK_MS, sessionId);
    let visit: Visit | undefined;
    this.#users++;
    try {
      const report = (error: unknown): void => log.warn(`A fault in the session "${sessionId}"`, { error });
      const isClosing = (): boolean => cancellationSignal.aborted;
      visit = await Visit.begin({ store: this.#store, inbox, news, setup: this.#setup, report, isClosing }, mail);
      this.#visits.set(sessionId, visit);
      // A letter may have come while the lock was being taken.
      visit.lookAtInbox();
      await visit.complete();
      return true;
    } finally {
      clearInterval(timer);
      if (visit && this.#visits.get(sessionId) === visit) this.#visits.delete(sessionId);
      if (--this.#users === 0) {
        this.#news = undefined;
        await news.close();
      }
    }
  }
}
