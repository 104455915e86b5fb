import { setupShape } from "../agent/setup.js";
import { LoopError } from "../core/errors.js";
import * as s from "../core/shape.js";
import { type SessionStore, storeShape } from "../core/store.js";
import { askStore } from "../session/pages.js";
import { Front } from "./front.js";
import type { Host, Setup } from "./host.js";
import { News } from "./news.js";
import { Runner } from "./runner.js";

/** For `createHost()`. */
export interface HostOptions<Context = unknown> {
  /** It needs an `inbox`, as every built-in store has. */
  readonly store: SessionStore;
  /** Called for each run and each resume, so keep clients and connections outside it. If it throws three times, the run fails. */
  readonly setup: Setup<Context>;
  /** Sessions that this host runs at once. Others wait their turn. Default 256. */
  readonly maxRunning?: number | undefined;
  /** Sessions that may wait for that. A message to one more is refused with `busy`. Default 10,000. */
  readonly maxWaiting?: number | undefined;
  /** Messages that may wait in one session. One more is refused with `busy`. Default 100. */
  readonly maxQueued?: number | undefined;
  /** A message or an answer with its `data`, as JSON. Default 8,000,000. */
  readonly maxMessageChars?: number | undefined;
  /** How often it looks for what dead processes have left. Default 2,000. */
  readonly sweepMs?: number | undefined;
  /** Hears of faults that no caller is waiting for, such as the store's or `setup`'s. Default `console.error`. */
  readonly onError?: ((error: unknown, sessionId: string | undefined) => unknown) | undefined;
}

const limits = { maxRunning: s.positive, maxWaiting: s.count, maxQueued: s.count, maxMessageChars: s.positive };
const optionsShape = s.options(
  { store: storeShape, setup: s.func },
  { ...limits, sweepMs: s.positive, onError: s.func },
);

/** Runs the sessions of a store in this process, beside any other hosts on it. Throws `invalid_input` for a bad option. */
export function createHost<Context = unknown>(options: HostOptions<Context>): Host {
  s.check(options, optionsShape, "createHost() options");
  const { store, maxRunning = 256, maxWaiting = 10_000, maxQueued = 100, maxMessageChars = 8_000_000 } = options;
  const { sweepMs = 2_000, onError = (error) => console.error(error) } = options;
  const { inbox } = store;
  if (!inbox)
    throw new LoopError("invalid_input", "createHost() needs a store with an `inbox`, as every built-in store has.");
  let closing: Promise<void> | undefined;
  let [isClosed, isSweeping] = [false, false];
  let wereDue: readonly string[] = [];

  const report = (error: unknown, sessionId?: string): void =>
    void (async () => onError(error, sessionId))().catch(console.error);
  const setup: Setup = async (session) => {
    const given = await (options.setup as Setup)(session);
    s.check(given, setupShape, "What setup returns");
    return given;
  };
  const doubtAll = (): void => {
    for (const watch of news.watches.values()) watch.doubt();
  };
  const news: News = new News(store, {
    onMail: (sessionId) => runner.nudge(sessionId),
    onGap: () => queueMicrotask(doubtAll),
    // Whoever waits for a dead process's session counts on the next sweep.
    onWatched: (any) => holdProcess(timer, any),
  });
  const runner: Runner = new Runner(
    { store, inbox, news, setup, report, isClosing: () => closing !== undefined },
    maxRunning,
  );

  const recover = async (): Promise<void> => {
    const due = await askStore("list the sessions that have work", () => inbox.due());
    for (const watch of news.watches.values()) watch.forgetRecent();
    // A process that dies, or has no channel, tells nobody of its last records.
    for (const sessionId of new Set([...wereDue, ...due]))
      if (!runner.isAtWork(sessionId)) news.watches.get(sessionId)?.doubt();
    for (const sessionId of due) runner.wake(sessionId);
    wereDue = due;
  };
  const sweep = async (): Promise<void> => {
    if (isSweeping) return;
    isSweeping = true;
    await recover().catch((error) => closing ?? report(error));
    isSweeping = false;
  };
  const timer = setInterval(sweep, sweepMs);
  holdProcess(timer, false);
  void sweep();

  const assertRoom = (sessionId: string, isMessage: boolean): void => {
    if (closing) throw new LoopError("closed", "The host is closed. Send it to another.");
    if (isMessage && runner.isFull(sessionId, maxWaiting))
      throw new LoopError(
        "busy",
        `The host runs ${maxRunning} sessions, and ${maxWaiting} more wait. Try again later.`,
      );
  };
  const close = async (): Promise<void> => {
    clearInterval(timer);
    await runner.drained();
    isClosed = true;
    for (const watch of news.watches.values()) watch.changed();
    await news.close();
  };
  const dispatch = (sessionId: string): void => runner.wake(sessionId);
  const front = new Front({
    store,
    inbox,
    news,
    maxQueued,
    maxMessageChars,
    assertRoom,
    dispatch,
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
    recover,
    close() {
      closing ??= close();
      return closing;
    },
  };
}

function holdProcess(timer: unknown, holds: boolean): void {
  (timer as { ref?(): void; unref?(): void })[holds ? "ref" : "unref"]?.();
}
