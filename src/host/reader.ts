import { LoopError } from "../core/errors.js";
import type { EventBody } from "../core/events.js";
import type { Feed } from "../machine/feeds.js";
import { backwards, forwards, type OpenPages } from "../session/pages.js";
import { readFeed, reading } from "../session/records.js";
import { Story } from "../views/story.js";
import { cursorOf, type Place, type Seen, UNSEEN } from "./cursor.js";
import type { HostEvent } from "./host.js";
import type { Lane } from "./news.js";
import type { Draft, Watch } from "./watch.js";

type Texts = Readonly<Record<Lane, string>>;

const LANES: readonly Lane[] = ["reasoning", "text"];
const NO_TEXTS: Texts = { reasoning: "", text: "" };

/** One reader's way through a session. Its place is all that it needs, so another can go on from any of its cursors. */
export class Reader {
  readonly #watch: Watch;
  #story: Story;
  #place: Place;
  #hasBegun = false;
  /** The position of the last record after which a reply begins anew. An older draft is void. */
  #freshAt = 0;
  /** The draft that `seen` is known to be a start of. */
  #draft: Draft | undefined;

  constructor(watch: Watch, place: Place) {
    this.#watch = watch;
    this.#story = new Story(watch.sessionId);
    this.#place = place;
  }

  /** All that there is now. After a fault of the store it can be called again. */
  async *catchUp(): AsyncGenerator<HostEvent> {
    const watch = this.#watch;
    for (;;) {
      const recent = this.#hasBegun ? watch.recordsFrom(this.#place.position) : undefined;
      if (recent?.length === 0) break;
      if (recent) {
        for (const record of recent) yield* this.#read(record);
        continue;
      }
      const pages = await watch.pages();
      if (this.#place.position > Math.max(1, pages?.length ?? 0)) {
        const why = this.#hasBegun
          ? "was deleted"
          : "has no such place as options.after. It is not a cursor of the session";
        throw new LoopError("invalid_input", `The session "${watch.sessionId}" ${why}.`);
      }
      if (!this.#hasBegun) await this.#begin(pages);
      if (!pages) break;
      for await (const { records } of forwards(pages, this.#place.position, pages.length))
        for (const record of records) yield* this.#read(record);
    }
    const { draft } = watch;
    if (draft && draft.after < this.#freshAt) watch.draft = undefined;
    else if (draft && draft.after < this.#place.position) yield* this.#follow(draft);
  }

  /** Tells the story the part of the open run that came before the cursor. */
  async #begin(pages: OpenPages | undefined): Promise<void> {
    const { sessionId } = this.#watch;
    const { position } = this.#place;
    const start = pages ? await runStartBefore(pages, position, true) : position;
    this.#freshAt = start - 1;
    const story = new Story(sessionId);
    for await (const { from, records } of pages ? forwards(pages, start, position) : []) {
      for (const [index, record] of records.entries()) {
        const feed = readFeed(sessionId, record, from + index);
        if (beginsAnew(feed)) this.#freshAt = from + index;
        reading(sessionId, from + index, () => story.follow(feed));
      }
    }
    [this.#story, this.#hasBegun] = [story, true];
  }

  *#read(record: string): Generator<HostEvent> {
    const { sessionId } = this.#watch;
    const { position, index } = this.#place;
    const feed = readFeed(sessionId, record, position);
    if (beginsAnew(feed)) {
      [this.#freshAt, this.#draft] = [position, undefined];
      if (index === 0) yield* this.#deltas(feed.type === "reply" ? textsOf(feed) : NO_TEXTS, false);
    }
    const events = reading(sessionId, position, () => this.#story.follow(feed));
    const seen = beginsAnew(feed) ? UNSEEN : this.#place.seen;
    for (let next = index + 1; next <= events.length; next++) {
      this.#place = next < events.length ? { position, index: next, seen } : { position: position + 1, index: 0, seen };
      yield this.#stamp(events[next - 1] as EventBody, position);
    }
    this.#place = { position: position + 1, index: 0, seen };
  }

  *#follow(draft: Draft): Generator<HostEvent> {
    const { seen } = this.#place;
    // The reader comes from a process that had heard more.
    if (LANES.some((lane) => draft[lane].length < seen[lane].chars)) return;
    const isKnown = this.#draft === draft;
    this.#draft = draft;
    yield* this.#deltas({ reasoning: draft.reasoning, text: draft.text }, isKnown);
  }

  /** Brings the reader up to these texts. What it has seen is compared by content, whichever attempt it came from. */
  *#deltas(texts: Texts, isKnown: boolean): Generator<HostEvent> {
    const position = this.#place.position - 1;
    const isStart = (lane: Lane): boolean => {
      const { chars, hash } = this.#place.seen[lane];
      return texts[lane].length >= chars && hashOf(texts[lane].slice(0, chars), 0) === hash;
    };
    if (!isKnown && !LANES.every(isStart)) {
      this.#place = { ...this.#place, seen: UNSEEN };
      yield this.#stamp({ type: "attempt_reset", turn: (this.#story.run?.turns ?? 0) + 1 }, position);
    }
    for (const lane of LANES) {
      const { chars, hash } = this.#place.seen[lane];
      const text = texts[lane].slice(chars);
      if (text === "") continue;
      const seen: Seen = { ...this.#place.seen, [lane]: { chars: texts[lane].length, hash: hashOf(text, hash) } };
      this.#place = { ...this.#place, seen };
      yield this.#stamp({ type: `${lane}_delta`, text }, position);
    }
  }

  #stamp(body: EventBody, position: number): HostEvent {
    const { id = "", key } = this.#story.run?.record ?? {};
    return { ...body, runId: id, position, ...(key !== undefined && { key }), cursor: cursorOf(this.#place) };
  }
}

/** The position of the last `input` before this one. With `ifOpen`, a run that has ended by then does not count. */
export async function runStartBefore(pages: OpenPages, position: number, ifOpen: boolean): Promise<number> {
  for await (const [record, at] of backwards(pages, position - 1)) {
    const { type } = readFeed(pages.sessionId, record, at);
    if (type === "input") return at;
    if (type === "finalize" && ifOpen) break;
  }
  return position;
}

function beginsAnew(feed: Feed): boolean {
  if (feed.type === "gate") return feed.gate === "reply" && feed.decision === "retry";
  return feed.type === "reply" || feed.type === "finalize" || (feed.type === "retry" && feed.callId === undefined);
}

function textsOf({ message }: Extract<Feed, { type: "reply" }>): Texts {
  const texts = { ...NO_TEXTS };
  for (const part of message.parts)
    if (part.type === "text" || part.type === "reasoning") texts[part.type] += part.text;
  return texts;
}

/** It can be continued, so the pieces of a text give the hash of the whole. */
function hashOf(text: string, before: number): number {
  let hash = before;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash + text.charCodeAt(index) + 1, 0x9e3779b1) >>> 0;
  return hash;
}
