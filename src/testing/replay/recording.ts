import { LoopError } from "../../core/errors.js";
import type { JsonValue } from "../../core/json.js";
import type { SessionStore } from "../../core/store.js";
import type { Feed } from "../../machine/feeds.js";
import { CHILD, replayInner } from "../../session/inner.js";
import { readPages } from "../../session/pages.js";
import { Replay } from "../../session/replay.js";

/** The journal of a session or of a sub-agent, whole and known to be sound. */
export class Recording {
  readonly sessionId: string;
  /** The format version of its first feeds. */
  readonly version: number;
  readonly feeds: readonly Feed[];
  /** Sub-agents share their parent's. */
  readonly #definitions: Map<string, JsonValue>;
  readonly #innerRecords = new Map<string, JsonValue[]>();

  constructor(sessionId: string, version: number, feeds: readonly Feed[], parent?: Recording) {
    this.sessionId = sessionId;
    this.version = version;
    this.feeds = feeds;
    this.#definitions = parent ? parent.#definitions : new Map();
    for (const feed of feeds.map(withoutJob)) {
      if (feed.type === "define") this.#definitions.set(feed.key, feed.value);
      if (feed.type !== "agent_records") continue;
      const records = this.#innerRecords.get(feed.callId) ?? [];
      for (const record of feed.records) records.push(record);
      this.#innerRecords.set(feed.callId, records);
    }
  }

  /** A system prompt, a list of tools or an output schema. */
  defined<T>(key: string | undefined): T | undefined {
    return this.#definitions.get(key ?? "") as T | undefined;
  }

  /** The first feed after this place that passes the test. */
  after(place: number, test: (feed: Feed) => boolean): Feed | undefined {
    for (let next = place + 1; next < this.feeds.length; next++)
      if (test(this.feeds[next] as Feed)) return this.feeds[next];
    return undefined;
  }

  /** The sub-agents that a call ran. */
  childrenOf(callId: string): Recording[] {
    const entries = (this.#innerRecords.get(callId) ?? []) as { child?: string; record?: unknown }[];
    const names = new Set(entries.map(({ child = "" }) => child).filter((name) => !name || name.startsWith(CHILD)));
    return Array.from(names, (name) => {
      const { state, header, version } = replayInner(this.sessionId, callId, name, entries);
      const own = entries.filter(({ child = "" }) => child === name).map((entry) => (name ? entry.record : entry));
      return new Recording(state.sessionId, header?.version ?? version, own.slice(1) as Feed[], this);
    });
  }
}

/** A feed about a call, whether or not that call is in the background. */
function withoutJob(feed: Feed): Feed {
  return feed.type === "job" ? feed.feed : feed;
}

export async function readRecording(store: SessionStore, sessionId: string): Promise<Recording> {
  const pages = await readPages(store, sessionId);
  const [replay, feeds] = [new Replay(sessionId), [] as Feed[]];
  replay.onFeed = (feed) => feeds.push(feed);
  if (pages) await replay.read(pages, 0);
  if (!pages || !replay.header || replay.isUnfinishedFork(pages))
    throw new LoopError("invalid_input", `There is no session "${sessionId}" to replay.`);
  return new Recording(sessionId, replay.header.version, feeds);
}
