// What a page needs and a transcript lacks: how a run ended, a reply whose calls were all cancelled, and the input that ran.

import type { JsonValue } from "../../../../core/json.js";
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

export interface JournalFacts {
  /** Oldest first. One that was tried again or replaced does not count. */
  readonly unfinished: readonly UnfinishedRun[];
  /** By call id, as hooks and the user left them. */
  readonly inputs: ReadonlyMap<string, JsonValue>;
}

/** Of the runs that begin within these positions. */
export async function readJournalFacts(
  store: SessionStore,
  sessionId: string,
  from: number,
  to: number,
): Promise<JournalFacts> {
  const pages = await readPages(store, sessionId);
  const byInput = new Map<string | undefined, UnfinishedRun>();
  const inputs = new Map<string, JsonValue>();
  const facts = () => ({
    unfinished: [...byInput.values()].filter(({ outcome }) => outcome && outcome.type !== "completed"),
    inputs,
  });
  let lastIds: string[] = [];
  let run: UnfinishedRun | undefined;
  for await (const page of pages ? forwards(pages, from, pages.length) : []) {
    for (const [index, record] of page.records.entries()) {
      const feed = readFeed(sessionId, record, page.from + index);
      if (feed.type !== "input") {
        if (run) note(run, feed);
        for (const { callId, input } of inputsIn(feed)) if (input !== undefined) inputs.set(callId, input);
        continue;
      }
      if (feed.messages.length > 0 && page.from + index > to) return facts();
      // A run with no input is a retry, unless its input was blocked or it waits for background calls.
      const isRetry = feed.messages.length === 0 && feed.block === undefined && !feed.awaitsJobs;
      run = { id: feed.runId, messageIds: isRetry ? lastIds : feed.messages.map(({ id }) => id) };
      if (run.messageIds.length > 0) lastIds = run.messageIds;
      byInput.set(run.messageIds[0] ?? run.id, run);
    }
  }
  return facts();
}

function inputsIn(feed: Feed): readonly { readonly callId: string; readonly input?: JsonValue | undefined }[] {
  if (feed.type === "pause") return feed.holds;
  if (feed.type === "tool_settled") return [{ callId: feed.callId, input: feed.detached?.input }];
  return feed.type === "approve" || feed.type === "tool_started" ? [feed] : [];
}

function note(run: UnfinishedRun, feed: Feed): void {
  if (feed.type === "finalize") run.outcome = feed.outcome;
  else if (feed.type === "reply") {
    run.messageIds.push(feed.message.id);
    run.asked = callsOf(feed.message).length > 0 ? feed.message : undefined;
  } else if (feed.type === "append" && feed.messages[0]?.metadata?.stopped === true) run.keptId ??= feed.messages[0].id;
}
