// What a host does that needs no lock: it writes letters, and reads journals.
import { type Answers, answerFields } from "../agent/answers.js";
import { keyShape, type RunInput } from "../agent/options.js";
import { LoopError } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import type { Inbox } from "../core/inbox.js";
import { sealed } from "../core/json.js";
import { isTask } from "../core/messages.js";
import type { Run } from "../core/run.js";
import * as s from "../core/shape.js";
import { type SessionStore, sessionIdShape } from "../core/store.js";
import { checkAnswers, refuseCancelled } from "../loop/check-answers.js";
import { toUserMessages } from "../loop/input.js";
import { awaitsReply } from "../machine/runs.js";
import { awaitedJobs } from "../machine/state.js";
import { askStore, readPages } from "../session/pages.js";
import { beforeNotes } from "../views/effects.js";
import { cursorOf, placeBefore, placeOf } from "./cursor.js";
import type { Door } from "./door.js";
import type { Cursors, Host, HostEvent, QueuedMessage, SendOptions } from "./host.js";
import {
  answersIn,
  cancelFor,
  hasEntered,
  LETTER_VERSION,
  letterIdOf,
  type MessageOrder,
  messagesIn,
  type Order,
  queueIn,
} from "./letters.js";
import type { News } from "./news.js";
import { Reader, runStartBefore } from "./reader.js";
import { outlastTrust } from "./recent-mail.js";
import { isInMachine, resultFor } from "./results.js";
import { type Standing, standingOf } from "./standing.js";

export interface Desk {
  readonly store: SessionStore;
  readonly inbox: Inbox;
  readonly news: News;
  readonly door: Door | undefined;
  readonly maxQueued: number;
  readonly maxMessageChars: number;
  /** Throws `closed` or `busy` if the session can be given no more work. */
  assertRoom(sessionId: string, isMessage: boolean): void;
  /** Sees to it that somebody reads the session's inbox. */
  dispatch(sessionId: string): unknown;
  hasInHand(sessionId: string, key: string): Promise<boolean> | undefined;
  /** Set once readers have had all that this host will store. */
  isClosed(): boolean;
}

/** Answers and cancels must get through to a session whose queue is full. */
const ROOM_FOR_ORDERS = 1_000;
/** So must a message that interrupts, but it may be large. */
const ROOM_FOR_INTERRUPTS = 10;
const STORE_RETRY_MS = 500;

const signalShape = s.object({ addEventListener: s.func, aborted: s.boolean });
const retryFields = { key: keyShape, data: s.anything };
const sendShape = s.options(
  {},
  { ...retryFields, mode: s.oneOf("queue", "steer", "interrupt"), replaces: s.name, tellEffects: s.boolean },
);

export class Front implements Omit<Host, "recover" | "close"> {
  readonly store: SessionStore;
  readonly #desk: Desk;

  constructor(desk: Desk) {
    this.store = desk.store;
    this.#desk = desk;
  }

  async send(sessionId: string, input: RunInput, options: SendOptions = {}): Promise<{ key: string }> {
    s.check(options, sendShape, "send() options");
    const { key = randomId("message"), mode = "queue", data, replaces, tellEffects } = options;
    const messages = toUserMessages(input, () => randomId("message"));
    if (mode === "steer" && (messages.length > 1 || replaces !== undefined))
      throw new LoopError("invalid_input", 'mode: "steer" takes one message, which replaces none.');
    let order: MessageOrder = { type: "message", key, mode, messages, data, replaces, tellEffects };
    if (replaces !== undefined) {
      const standing = await this.#standing(sessionId);
      const { log } = standing.machine.view;
      const place = log.findIndex((message) => message.id === replaces && isTask(message));
      if (place >= 0) order = { ...order, follows: log[beforeNotes(log, place) - 1]?.id ?? null };
      else if (!isRepeat(standing, order)) {
        const message = `The conversation has no message "${replaces}" of the user's to replace. Compaction may have removed it.`;
        throw new LoopError("invalid_input", message);
      }
    }
    s.check(sessionId, sessionIdShape, "sessionId");
    // Before a hook, which may be slow or paid for.
    this.#textOf(order);
    this.#desk.assertRoom(sessionId, false);
    await this.#postMessage(sessionId, (await this.#desk.door?.pass(sessionId, order)) ?? order);
    return { key };
  }

  async retry(sessionId: string, options: Pick<SendOptions, "key" | "data"> = {}): Promise<{ key: string }> {
    s.check(options, s.options({}, retryFields), "retry() options");
    const { key = randomId("message"), data } = options;
    const order = { type: "message", key, mode: "queue", messages: [], data } as const;
    const standing = await this.#standing(sessionId);
    const { machine } = standing;
    if (
      !isRepeat(standing, order) &&
      ((machine.hasOpenRun && awaitedJobs(machine.view).length === 0) || !awaitsReply(machine.view.log))
    )
      throw new LoopError(
        "invalid_input",
        "There is nothing to retry: the conversation has a reply, or a run is open.",
      );
    await this.#postMessage(sessionId, order);
    return { key };
  }

  async answer(sessionId: string, answers: Answers): Promise<void> {
    s.check(answers, s.options({}, answerFields), "answers");
    const {
      machine: { view },
      live,
    } = await this.#standing(sessionId);
    checkAnswers(view, answers, answersIn(view, live));
    refuseCancelled(view, answers);
    // JSON would drop an `output` of undefined, and leave an answer that says nothing.
    const results = Object.entries(answers.results ?? {}).map(([id, result]) => [
      id,
      "error" in result ? result : { output: result.output ?? "Done." },
    ]);
    await this.#post(sessionId, { type: "answer", approvals: answers.approvals, results: Object.fromEntries(results) });
  }

  async cancel(sessionId: string): Promise<void> {
    s.check(sessionId, sessionIdShape, "sessionId");
    this.#desk.door?.turnAway(new LoopError("cancelled", "The message was cancelled before it was stored."), sessionId);
    const { machine, live } = await this.#standing(sessionId);
    const order = cancelFor(machine.view, live);
    if (!order) return;
    await this.#post(sessionId, order);
    await outlastTrust();
  }

  async queued(sessionId: string): Promise<QueuedMessage[]> {
    const { machine, live } = await this.#standing(sessionId);
    return queueIn(machine.view, live).map(({ key, mode, messages }) => ({ key, mode, messages }));
  }

  async withdraw(sessionId: string, key: string): Promise<boolean> {
    s.check(key, keyShape, "key");
    const { inbox, news } = this.#desk;
    // A message that was sent again after its run has a new letter, and is not waiting.
    if (!(await this.queued(sessionId)).some((message) => message.key === key)) return false;
    const remove = (): Promise<boolean> => inbox.remove(sessionId, letterIdOf(key), { unlessTaken: true });
    const removed = await askStore(`withdraw a message to the session "${sessionId}"`, remove);
    if (removed) news.tellMail(sessionId);
    return removed;
  }

  async result(
    sessionId: string,
    key: string,
    options: { readonly signal?: AbortSignal | undefined } = {},
  ): Promise<Run<unknown>> {
    s.check(sessionId, sessionIdShape, "sessionId");
    s.check(key, keyShape, "key");
    s.check(options, s.options({}, { signal: signalShape }), "result() options");
    const { signal } = options;
    const watch = this.#desk.news.join(sessionId);
    const first = watch.rests;
    const restAfter = async (rests: number): Promise<void> => {
      while (rests === watch.rests && !signal?.aborted) await watch.next(watch.version, signal);
    };
    try {
      if (await this.#desk.hasInHand(sessionId, key)) await restAfter(first);
      for (;;) {
        if (signal?.aborted)
          throw new LoopError("cancelled", "The wait was aborted. The run goes on.", { cause: signal.reason });
        const [{ rests }, isLastLook] = [watch, this.#desk.isClosed()];
        const left = rests !== first && watch.standing && isInMachine(watch.standing, key) && watch.standing;
        const standing = left || (await this.#standing(sessionId).catch((error) => this.#rideOut(error)));
        const run = standing && (await resultFor(standing, key));
        if (run) return run;
        if (isLastLook) throw new LoopError("closed", "The host was closed first. Another host can give the result.");
        if (standing) await restAfter(rests);
      }
    } finally {
      this.#desk.news.leave(watch);
    }
  }

  events(sessionId: string, options: Parameters<Host["events"]>[1] = {}): AsyncIterableIterator<HostEvent> {
    s.check(sessionId, sessionIdShape, "sessionId");
    s.check(options, s.options({}, { after: s.string, signal: signalShape }), "events() options");
    const place = options.after === undefined ? placeBefore(1) : placeOf(options.after);
    const leaving = new AbortController();
    const events = this.#follow(sessionId, place, leaving, options.signal);
    const end = events.return.bind(events);
    // A generator that waits for news would hold up its own `return`.
    events.return = (value) => {
      leaving.abort();
      return end(value);
    };
    return events;
  }

  async cursors(sessionId: string): Promise<Cursors> {
    const pages = await readPages(this.store, sessionId);
    const lastRun = pages ? await runStartBefore(pages, pages.length, false) : 1;
    return { now: cursorOf(placeBefore(pages?.length ?? 1)), lastRun: cursorOf(placeBefore(lastRun)) };
  }

  async *#follow(
    sessionId: string,
    place: ReturnType<typeof placeOf>,
    leaving: AbortController,
    given: AbortSignal | undefined,
  ): AsyncGenerator<HostEvent, void> {
    const { signal } = leaving;
    const leave = (): void => leaving.abort();
    given?.addEventListener("abort", leave);
    const watch = this.#desk.news.join(sessionId);
    const reader = new Reader(watch, place);
    try {
      while (!signal.aborted && !given?.aborted) {
        const [{ version }, isLastLook] = [watch, this.#desk.isClosed()];
        try {
          for await (const event of reader.catchUp()) {
            yield event;
            if (signal.aborted) return;
          }
        } catch (error) {
          await this.#rideOut(error);
          continue;
        }
        if (isLastLook) return;
        await watch.next(version, signal);
      }
    } finally {
      given?.removeEventListener("abort", leave);
      this.#desk.news.leave(watch);
    }
  }

  /** Whoever waits anyway also waits for a store that is away. */
  async #rideOut(error: unknown): Promise<undefined> {
    if (!(error instanceof LoopError) || error.code !== "store" || this.#desk.isClosed()) throw error;
    await new Promise((resolve) => setTimeout(resolve, STORE_RETRY_MS));
  }

  #standing(sessionId: string): Promise<Standing> {
    s.check(sessionId, sessionIdShape, "sessionId");
    return standingOf(this.store, this.#desk.inbox, sessionId);
  }

  /** A message that the session has had already needs no room. */
  #textOf(order: Order): string {
    const { maxMessageChars } = this.#desk;
    const text = JSON.stringify(sealed({ version: LETTER_VERSION, ...order }));
    if (text.length <= maxMessageChars) return text;
    const message = `It has ${text.length} characters as JSON, and the host's maxMessageChars is ${maxMessageChars}. Send less.`;
    throw new LoopError("invalid_input", `The ${order.type} is too large. ${message}`);
  }

  async #postMessage(sessionId: string, order: MessageOrder): Promise<void> {
    try {
      await this.#post(sessionId, order);
    } catch (error) {
      const isBusy = error instanceof LoopError && error.code === "busy";
      if (!isBusy || !isRepeat(await this.#standing(sessionId), order)) throw error;
    }
  }

  async #post(sessionId: string, order: Order): Promise<void> {
    s.check(sessionId, sessionIdShape, "sessionId");
    const { inbox, news, maxQueued } = this.#desk;
    const isMessage = order.type === "message";
    this.#desk.assertRoom(sessionId, isMessage);
    const text = this.#textOf(order);
    const letter = { id: isMessage ? letterIdOf(order.key) : randomId("call"), text };
    const limit = maxQueued + roomFor(order);
    const put = await askStore(`add to the inbox of the session "${sessionId}"`, () =>
      inbox.put(sessionId, letter, limit),
    );
    if (put === "full")
      throw new LoopError(
        "busy",
        `The session "${sessionId}" has too many messages waiting: the host's maxQueued is ${maxQueued}.`,
      );
    news.tellMail(sessionId);
    await this.#desk.dispatch(sessionId);
  }
}

/** Beyond `maxQueued`. One place is for the letter of the message that runs. */
function roomFor(order: Order): number {
  if (order.type !== "message") return ROOM_FOR_ORDERS;
  return order.mode === "interrupt" ? 1 + ROOM_FOR_INTERRUPTS : 1;
}

function isRepeat({ machine, live }: Standing, order: MessageOrder): boolean {
  return hasEntered(machine.view, order) || messagesIn(live).some(({ key }) => key === order.key);
}
