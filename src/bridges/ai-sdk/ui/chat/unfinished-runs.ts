// A transcript has no word of how a run ended, and leaves out a reply whose calls were all cancelled. A page needs both.

import { callsOf, type Message } from "../../../../core/messages.js";
import type { SessionStore } from "../../../../core/store.js";
import type { Feed, Outcome } from "../../../../machine/feeds.js";
import { forwards, readPages } from "../../../../session/pages.js";
import { readFeed } from "../../../../session/records.js";

/** A run that was stopped or has failed. */
export interface UnfinishedRun {
  readonly id: string;
  /** The ids of its input and replies, and of those of the runs that it retries. */
  readonly messageIds: string[];
  outcome?: Outcome;
  /** Its last reply, if that has calls. */
  asked?: Message | undefined;
  /** The id of the message that keeps the text which a stop cut short. */
  keptId?: string | undefined;
}

/** Those that begin within these positions, oldest first. One that was tried again or replaced does not count. */
export async function readUnfinishedRuns(
  store: SessionStore,
  sessionId: string,
  from: number,
  to: number,
): Promise<UnfinishedRun[]> {
  const pages = await readPages(store, sessionId);
  const byInput = new Map<string | undefined, UnfinishedRun>();
  const unfinished = () => [...byInput.values()].filter(({ outcome }) => outcome && outcome.type !== "completed");
  let run: UnfinishedRun | undefined;
  for await (const page of pages ? forwards(pages, from, pages.length) : []) {
    for (const [index, record] of page.records.entries()) {
      const feed = readFeed(sessionId, record, page.from + index);
      if (feed.type !== "input") {
        if (run) note(run, feed);
        continue;
      }
      if (feed.messages.length > 0 && page.from + index > to) return unfinished();
      const messageIds = feed.messages.length > 0 ? feed.messages.map(({ id }) => id) : (run?.messageIds ?? []);
      run = { id: feed.runId, messageIds };
      byInput.set(messageIds[0], run);
    }
  }
  return unfinished();
}

function note(run: UnfinishedRun, feed: Feed): void {
  if (feed.type === "finalize") run.outcome = feed.outcome;
  else if (feed.type === "reply") {
    run.messageIds.push(feed.message.id);
    run.asked = callsOf(feed.message).length > 0 ? feed.message : undefined;
  } else if (feed.type === "append" && feed.messages[0]?.metadata?.stopped === true) run.keptId ??= feed.messages[0].id;
}
