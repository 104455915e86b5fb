import { TempDir } from "#temp-dir";
import type { Clock } from "../core/clock.js";
import { digest } from "../core/digest.js";
import type { LoopError } from "../core/errors.js";
import type { Observer } from "../core/events.js";
import type { IdSource } from "../core/ids.js";
import type { JsonValue } from "../core/json.js";
import type { Message } from "../core/messages.js";
import type { OutputStore } from "../core/output-store.js";
import { HISTORY_TOOL } from "../core/transcript.js";
import { CALL_FEEDS, type CallFeed, type Feed } from "../machine/feeds.js";
import { openJob } from "../machine/jobs.js";
import type { LoopMachine } from "../machine/machine.js";
import type { RunState, State } from "../machine/state.js";
import { mark } from "../machine/used-ids.js";
import { EventView } from "../views/events.js";
import { SessionIds } from "./ids.js";
import type { Journal } from "./journal.js";
import { Publisher } from "./publisher.js";
import { JOURNAL_VERSION } from "./records.js";

export interface SessionParts {
  readonly machine: LoopMachine;
  readonly journal: Journal | undefined;
  readonly clock: Clock;
  readonly ids: IdSource;
  readonly subscribers: { readonly observers: readonly Observer[] };
  /** For a sub-agent: the session of the call that runs it. */
  readonly parent: Session | undefined;
}

/** A machine, its journal and its subscribers. Every change passes through here: it is applied, stored, then published. */
export class Session {
  readonly machine: LoopMachine;
  readonly journal: Journal | undefined;
  readonly events: Publisher;
  readonly ids: SessionIds;
  readonly clock: Clock;
  readonly tempDir = new TempDir();
  /** How each run with a key ended, for a session that has no journal to read it back from. */
  readonly endings = new Map<string, Pick<RunState, "typed" | "answer"> & { readonly reply: Message | undefined }>();
  /** In place of a journal that can be read back, from when the history tool needs one. */
  keptFeeds: Feed[] | undefined;
  /** Sees each feed after the machine has taken it. */
  onFeed: ((feed: Feed) => void) | undefined;
  /** Called once, when a write has failed for good. */
  onFailure: ((error: LoopError) => void) | undefined;
  /** What is still to record something, and so holds up `close`. */
  unfinished: (() => Promise<void> | undefined) | undefined;
  /** Frees the machine for another loop. */
  readonly detach: () => void;
  readonly #parent: Session | undefined;
  readonly #view: EventView;
  readonly #keys = new WeakMap<object, string>();
  #lastText: { readonly text: string; readonly key: string } | undefined;
  #closing: Promise<void> | undefined;

  constructor({ machine, journal, clock, ids, subscribers, parent }: SessionParts) {
    this.machine = machine;
    this.journal = journal;
    this.clock = clock;
    this.#parent = parent;
    this.ids = new SessionIds(ids, machine);
    this.events = new Publisher(subscribers, machine.view.position, journal?.length ?? Infinity);
    this.#view = new EventView(machine.view);
    // Through the machine, so that a feed which the host applies to `loop.machine` takes the same path.
    this.detach = machine.attach((feed) => this.#applied(feed));
    if (journal) journal.onProgress = () => this.#progressed(journal);
  }

  get state(): Readonly<State> {
    return this.machine.view;
  }

  get outputs(): OutputStore {
    return this.journal?.sink.outputs ?? this.tempDir;
  }

  /**
   * Applies the feed now, and throws if the machine refuses it. Await the result before anything that depends on the
   * feed being durable. It never rejects: a failed write goes to `onFailure`.
   */
  record(feed: Feed): Promise<void> | undefined {
    const { journal, machine } = this;
    if (journal && journal.version < JOURNAL_VERSION) machine.apply({ type: "upgrade", version: JOURNAL_VERSION });
    machine.apply(machine.view.jobs ? routed(machine.view, feed) : feed);
    return journal?.writing;
  }

  /** Resolves when all that matters is durable, and rejects if a write has failed. */
  async flush(): Promise<void> {
    await this.journal?.writing;
    this.journal?.assertSound();
  }

  /** From now on, what leaves the conversation can be read again. */
  keepWhatIsSaid(): void {
    if (!this.journal?.sink.readBack) this.keptFeeds ??= [{ type: "history", messages: [...this.state.log] }];
  }

  /** Whether requests are worth recording in full. A sub-agent's journal only lasts if its parent's does. */
  get isStored(): boolean {
    return this.#parent?.isStored ?? this.journal !== undefined;
  }

  /** Stores a prompt or a schema, unless this session has it, and returns its key. Sub-agents share their parent's. */
  define(value: string | object): string {
    if (this.#parent) return this.#parent.define(value);
    const isText = typeof value === "string";
    const known = isText ? this.#lastText?.text === value && this.#lastText.key : this.#keys.get(value);
    if (known) return known;
    const key = digest(JSON.stringify(value));
    if (!this.state.usedIds.has(mark("defined", key)))
      void this.record({ type: "define", key, value: value as JsonValue });
    if (isText) this.#lastText = { text: value, key };
    else this.#keys.set(value, key);
    return key;
  }

  /** The machine is free at once, unless work is unfinished. The promise is for the store's lock. */
  close(): Promise<void> {
    const close = (): Promise<void> => {
      this.detach();
      this.tempDir.remove();
      return this.journal?.close() ?? Promise.resolve();
    };
    this.#closing ??= this.unfinished?.()?.then(close) ?? close();
    return this.#closing;
  }

  #applied(feed: Feed): void {
    const at = this.clock.now();
    const events = this.#view.follow(feed, at);
    const awaited = events.length > 0 && this.events.hasListeners;
    this.journal?.add(feed, UNTIMED.includes(feed.type) ? undefined : at, awaited || !canWait(feed));
    if (feed.type === "finalize" && !this.journal) this.#keepEnding(this.state.run as RunState);
    this.keptFeeds?.push(feed);
    if (feed.type === "offer" && feed.tools.includes(HISTORY_TOOL)) this.keepWhatIsSaid();
    this.events.publish(events, this.state.position);
    this.onFeed?.(feed);
  }

  #keepEnding({ record: { key }, typed, answer, added }: RunState): void {
    if (key !== undefined)
      this.endings.set(key, { typed, answer, reply: added.findLast(({ role }) => role === "assistant") });
  }

  #progressed({ failure, length }: Journal): void {
    if (failure) {
      this.events.markFailed();
      this.onFailure?.(failure);
    } else this.events.markStored(length);
  }
}

/** Handlers need not know whether a call is in the background. */
function routed(state: Readonly<State>, feed: Feed): Feed {
  const call = CALL_FEEDS.some((type) => type === feed.type) ? (feed as CallFeed) : undefined;
  const job = call && openJob(state, call.callId);
  return job ? { type: "job", name: job.name, feed: call } : feed;
}

/** Bookkeeping, whose time would tell nothing that the next record does not. */
const UNTIMED: readonly Feed["type"][] = [
  "measure",
  "offer",
  "define",
  "prompt",
  "transients",
  "model",
  "agent_records",
];

const MADE_AGAIN: readonly Feed["type"][] = [
  "upgrade",
  "model",
  "offer",
  "measure",
  "refit",
  "defer",
  "define",
  "recall",
  "transients",
  "request",
  "prompt",
  "supply",
  "findings",
];

/** Whether a resumed run would make this feed again by itself, so that a crash may lose it. */
function canWait(feed: Feed): boolean {
  if (feed.type === "tool_started") return feed.readOnly;
  if (feed.type === "gate") return feed.gate === "tool" || feed.gate === "compaction";
  if (feed.type === "spend") return !feed.usage;
  return MADE_AGAIN.includes(feed.type);
}
