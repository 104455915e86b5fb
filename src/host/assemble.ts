// What all hosts have in common, whoever runs their sessions.
import { LoopError } from "../core/errors.js";
import type { Inbox } from "../core/inbox.js";
import * as s from "../core/shape.js";
import type { SessionStore } from "../core/store.js";
import { askStore } from "../session/pages.js";
import { Door } from "./door.js";
import { Front } from "./front.js";
import type { Host, Setup } from "./host.js";
import { News } from "./news.js";

/** What every kind of host takes. */
export interface CommonHostOptions {
  /** It needs an `inbox`, as every built-in store has. */
  readonly store: SessionStore;
  /** Messages that may wait in one session. One more is refused with `busy`. Default 100. */
  readonly maxQueued?: number | undefined;
  /** A message or an answer with its `data`, as JSON. Default 8,000,000. */
  readonly maxMessageChars?: number | undefined;
  /** How often it looks for what dead processes have left. Default 2,000. */
  readonly sweepMs?: number | undefined;
  /** Hears of faults that no caller is waiting for, such as the store's or `setup`'s. Default `console.error`. */
  readonly onError?: ((error: unknown, sessionId: string | undefined) => unknown) | undefined;
}

export const commonFields = { maxQueued: s.count, maxMessageChars: s.positive, sweepMs: s.positive, onError: s.func };

export interface Surroundings {
  readonly store: SessionStore;
  readonly inbox: Inbox;
  readonly news: News;
  readonly door?: Door | undefined;
  isClosing(): boolean;
  report(error: unknown, sessionId?: string): void;
}

/** Sees to it that sessions with letters are visited. */
export interface Dispatcher {
  /** `isNew` if a letter has just come, and not if a sweep has only found one. It never rejects. */
  wake(sessionId: string, isNew: boolean): unknown;
  /** Another process has sent a letter. */
  nudge?(sessionId: string): unknown;
  /** Called once for each sweep: the sessions that it should pass over, since their last visits failed. */
  takeBackedOff?(): Iterable<string>;
  isAtWork?(sessionId: string): boolean;
  /** Whether this process is running that message, so that the store need not be asked for its result. It never rejects. */
  hasInHand?(sessionId: string, key: string): Promise<boolean>;
  /** Throws `busy` if it can take no message for this session. */
  assertRoom?(sessionId: string): void;
  drained?(): Promise<void>;
}

export function inboxOf({ inbox }: SessionStore): Inbox {
  if (inbox) return inbox;
  throw new LoopError("invalid_input", "A host needs a store with an `inbox`, as every built-in store has.");
}

export function assembleHost(
  options: CommonHostOptions & { readonly setup?: Setup | undefined },
  makeDispatcher: (around: Surroundings) => Dispatcher,
): Host {
  const { store, maxQueued = 100, maxMessageChars = 8_000_000 } = options;
  const { sweepMs = 2_000, onError = (error) => console.error(error) } = options;
  const inbox = inboxOf(store);
  const hearsAll = inbox.channel !== undefined && !inbox.channel.isPartial;
  let closing: Promise<void> | undefined;
  let [isClosed, isSweeping] = [false, false];
  let wereDue: readonly string[] = [];

  const report = (error: unknown, sessionId?: string): void =>
    void (async () => onError(error, sessionId))().catch(console.error);
  const door = options.setup && new Door(store, options.setup, report);
  const doubtAll = (): void => {
    for (const watch of news.watches.values()) watch.doubt();
  };
  const news: News = new News(store, {
    onMail: (sessionId) => dispatcher.nudge?.(sessionId),
    onGap: () => queueMicrotask(doubtAll),
    // Whoever waits for a dead process's session counts on the next sweep.
    onWatched: (any) => holdProcess(timer, any),
  });
  const dispatcher: Dispatcher = makeDispatcher({
    store,
    inbox,
    news,
    door,
    report,
    isClosing: () => closing !== undefined,
  });

  const recover = async (spared: ReadonlySet<string>): Promise<void> => {
    const due = await askStore("list the sessions that have work", () => inbox.due());
    for (const watch of news.watches.values()) watch.forgetRecent();
    // A process that dies tells nobody of its last records.
    for (const sessionId of hearsAll ? new Set([...wereDue, ...due]) : [])
      if (!dispatcher.isAtWork?.(sessionId) && !spared.has(sessionId)) news.watches.get(sessionId)?.doubt();
    wereDue = [...due, ...spared];
    for (const sessionId of due)
      if (dispatcher.isAtWork?.(sessionId) || !spared.has(sessionId)) await dispatcher.wake(sessionId, false);
    // A whole run may have come and gone unheard.
    if (!hearsAll)
      for (const watch of [...news.watches.values()]) if (!isClosed && watch.users > 0) await watch.reread();
  };
  const sweep = async (): Promise<void> => {
    if (isSweeping) return;
    isSweeping = true;
    door?.forget();
    // Or every host would try the lock of every busy session, at every sweep.
    const runningElsewhere = news.takeRunningElsewhere();
    await recover(new Set([...runningElsewhere, ...(dispatcher.takeBackedOff?.() ?? [])])).catch(
      (error) => closing ?? report(error),
    );
    isSweeping = false;
  };
  const timer = setInterval(sweep, sweepMs);
  holdProcess(timer, false);
  void sweep();

  const assertRoom = (sessionId: string, isMessage: boolean): void => {
    if (closing) throw new LoopError("closed", "The host is closed. Send it to another.");
    if (isMessage) dispatcher.assertRoom?.(sessionId);
  };
  const close = async (): Promise<void> => {
    door?.turnAway(new LoopError("closed", "The host was closed first. Send it to another."));
    // Until then, a sweep may be all that brings a cancel to a run here.
    await dispatcher.drained?.();
    clearInterval(timer);
    isClosed = true;
    for (const watch of news.watches.values()) watch.changed();
    await news.close();
  };
  const dispatch = (sessionId: string): unknown => dispatcher.wake(sessionId, true);
  const front = new Front({
    store,
    inbox,
    news,
    door,
    maxQueued,
    maxMessageChars,
    assertRoom,
    dispatch,
    hasInHand: (sessionId, key) => dispatcher.hasInHand?.(sessionId, key),
    isClosed: () => isClosed,
  });
  return {
    store,
    send: front.send.bind(front),
    retry: front.retry.bind(front),
    result: front.result.bind(front),
    events: front.events.bind(front),
    cursors: front.cursors.bind(front),
    answer: front.answer.bind(front),
    cancel: front.cancel.bind(front),
    queued: front.queued.bind(front),
    withdraw: front.withdraw.bind(front),
    recover: () => recover(new Set()),
    close() {
      closing ??= close();
      return closing;
    },
  };
}

function holdProcess(timer: unknown, holds: boolean): void {
  (timer as { ref?(): void; unref?(): void })[holds ? "ref" : "unref"]?.();
}
