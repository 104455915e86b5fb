// One visit to a session: it takes the lock, does what the inbox calls for, and lets go.

import { editIn } from "../agent/answers.js";
import type { LoopOptions, ResumeConfig, RunConfig } from "../agent/options.js";
import { setupShape } from "../agent/setup.js";
import { LoopError, messageOf } from "../core/errors.js";
import type { LoopEvent } from "../core/events.js";
import type { Message } from "../core/messages.js";
import * as s from "../core/shape.js";
import { BareLoop } from "../loop/bare-loop.js";
import { RunningJobs } from "../loop/jobs.js";
import { SCREENED } from "../loop/screen.js";
import { hasJobsFor } from "../machine/jobs.js";
import { openRun, type State } from "../machine/state.js";
import { type OpenedSession, openSession } from "../session/open.js";
import { DEFAULT_PATIENCE } from "../session/pages.js";
import type { Surroundings } from "./assemble.js";
import { Clerk } from "./clerk.js";
import { mayScreen } from "./door.js";
import type { Setup } from "./host.js";
import {
  answersIn,
  endersIn,
  isWaiting,
  liveIn,
  type Mail,
  type MessageOrder,
  messagesIn,
  mustMakeWay,
  nextIn,
  queueIn,
  rewindFor,
} from "./letters.js";
import type { RecentMail } from "./recent-mail.js";
import type { Standing } from "./standing.js";

export interface Premises extends Surroundings {
  readonly setup: Setup;
}

const SETUP_DELAYS_MS = [200, 1_000];

/** Whether anything that each `setup` has given may have had a `beforeInput`. */
const screening = new WeakMap<Setup, boolean>();

export class Visit {
  /** The key of the message in hand. Those who wait for its result will be told of a rest. */
  key: string | undefined;
  readonly #premises: Premises;
  readonly #sessionId: string;
  readonly #origin: OpenedSession;
  readonly #mail: RecentMail;
  readonly #clerk: Clerk;
  #loop: BareLoop | undefined;
  #looking: Promise<void> = Promise.resolve();
  #looksAgain = false;
  /** The keys of the steering that this loop has been given. A hook may hold or drop it. */
  readonly #steered = new Set<string>();
  /** Of a reply that a cancel has cut off. */
  #textSoFar = "";

  /** Rejects with `session_locked` if another process is at work there. */
  static async begin(premises: Premises, mail: RecentMail): Promise<Visit> {
    return new Visit(premises, mail, await openSession(premises.store, mail.sessionId, DEFAULT_PATIENCE));
  }

  private constructor(premises: Premises, mail: RecentMail, origin: OpenedSession) {
    const { sessionId } = mail;
    this.#mail = mail;
    this.#premises = premises;
    this.#sessionId = sessionId;
    this.#origin = origin;
    this.#clerk = new Clerk(premises, sessionId, origin.journal);
    origin.journal.onAppended = (length, records) => premises.news.tellRecords(sessionId, length, records);
    // A loop waits for the record of each turn and each call before it begins, so a cancel that is found here is in time.
    const { sink } = origin.journal;
    const append = sink.append.bind(sink);
    sink.append = (position, records) =>
      append(position, records).then(() => (this.#isInFlight ? this.#look() : undefined));
  }

  get #jobs(): RunningJobs {
    return RunningJobs.of(this.#origin.machine);
  }

  get #state(): Readonly<State> {
    return this.#origin.machine.view;
  }

  /**
   * The first letters may be older than the lock: a letter that is gone since is done, or cannot be taken. After each run it
   * goes on with the next, if `mayStay`.
   */
  async complete(mayStay: () => boolean = () => false): Promise<void> {
    const { news } = this.#premises;
    let standing: Standing | undefined;
    try {
      // An open run may have begun since, and only its own letter has its `data`.
      let mail = openRun(this.#state) ? await this.#mail.read() : this.#mail.letters;
      for (;;) {
        const { position } = this.#state;
        if (!this.#isAtRest(mail) && this.#mayWork(mail)) await this.#workToRest(mail);
        const roused = this.#jobs.size > 0 ? this.#jobs.next() : undefined;
        const left = await this.#mail.read();
        await this.#clerk.tidy(left, liveIn(this.#state, left), this.#isAtRest(left));
        mail = liveIn(this.#state, left);
        const isDone = position === this.#state.position || this.#isAtRest(mail);
        // Background calls keep the session open, since only this process can record their results.
        if (!roused && (isDone || !mayStay())) break;
        news.watches.get(this.#sessionId)?.changed();
        if (isDone) mail = await (roused as Promise<void>).then(() => this.#mail.read());
      }
      standing = { machine: this.#origin.machine, live: mail };
    } finally {
      const tell = (): void => news.watches.get(this.#sessionId)?.changed(standing);
      await (this.#loop ?? this.#origin.journal).close().finally(tell);
    }
  }

  /** Brings a cancel or steering to the run in flight. */
  lookAtInbox(): void {
    this.#mail.doubt();
    if (this.#isInFlight) void this.#look();
    else this.#jobs.wake();
  }

  /** Acts on the inbox, which it reads again only if it must. It never rejects. */
  #look(): Promise<void> {
    if (this.#looksAgain) return this.#looking;
    this.#looksAgain = true;
    this.#looking = this.#looking
      .then(async () => {
        this.#looksAgain = false;
        await this.#deliver(await this.#mail.current());
      })
      .catch((error) => this.#premises.report(error, this.#sessionId));
    return this.#looking;
  }

  get #isInFlight(): boolean {
    return this.#loop !== undefined && openRun(this.#state)?.suspended === false;
  }

  /** A host that is closing stays for its background calls, and only to end them does it begin anything. */
  #mayWork(mail: readonly Mail[]): boolean {
    return (
      this.#loop === undefined ||
      !this.#premises.isClosing() ||
      liveIn(this.#state, mail).some(({ type }) => type === "cancel")
    );
  }

  #isAtRest(mail: readonly Mail[]): boolean {
    const live = liveIn(this.#state, mail);
    return openRun(this.#state) ? isWaiting(this.#state, live) : !nextIn(this.#state, live);
  }

  async #workToRest(mail: readonly Mail[]): Promise<void> {
    try {
      await this.#work(mail);
    } finally {
      this.key = undefined;
      this.#premises.news.endDraft(this.#sessionId);
    }
    await this.#looking;
    await this.#origin.journal.writing;
    this.#origin.journal.assertSound();
  }

  async #work(mail: readonly Mail[]): Promise<void> {
    const live = liveIn(this.#state, mail);
    const open = openRun(this.#state)?.record;
    if (endersIn(this.#state, live).length > 0) return this.#endOpenRun(live);
    const own = open ? messagesIn(live).find(({ key }) => key === open.key) : nextIn(this.#state, live);
    this.key = own?.key;
    // Until the run rests, this letter is what tells other processes of it.
    const isThere = own && (await this.#clerk.take(own));
    if (!open && !isThere) return;
    const before = this.#state.position;
    try {
      const { config, metadata, ...options } = await this.#setUp(own);
      // A cancel may have come during `setup`. A new run needs its first record even so.
      await this.#look();
      if (endersIn(this.#state, liveIn(this.#state, this.#mail.letters)).length > 0) return;
      const loop = this.#loopOver(options);
      if (metadata && !this.#state.metadata) await loop.setMetadata(metadata);
      const answers = answersIn(this.#state, live);
      await this.#fly(loop, open ? undefined : own, { ...config, ...answers });
      // One whose edit did not fit leaves its call waiting, and must not be tried for ever.
      const wasTried = ([id, approval]: [string, unknown]): boolean =>
        editIn(approval) !== undefined && answers.approvals?.[id] === approval;
      for (const letter of open ? live : []) {
        if (letter.type !== "answer" || !Object.entries(letter.approvals ?? {}).some(wasTried)) continue;
        await this.#clerk.remove(letter);
        this.#premises.news.tellMail(this.#sessionId);
      }
    } catch (error) {
      this.#origin.journal.assertSound();
      const { position = 0, ending } = this.#state.run?.record ?? {};
      if (!ending || (!open && position <= before)) await this.#fail(open ? undefined : own, error);
      // No hook has passed that text.
      else if (this.#textSoFar.trim() && !this.#loop?.checksReplies && ending.type === "cancelled")
        await this.#loop?.append({ role: "assistant", content: this.#textSoFar, metadata: { stopped: true } });
    }
  }

  async #endOpenRun(live: readonly Mail[]): Promise<void> {
    if (await this.#takeEnder(live)) await this.#loopToEnd(undefined).finalize();
  }

  /** Whether a letter ends the open run. A message is taken first, so that it either interrupts or is withdrawn. */
  async #takeEnder(live: readonly Mail[]): Promise<boolean> {
    const enders = endersIn(this.#state, live);
    if (enders.some(({ type }) => type === "cancel")) return true;
    for (const letter of enders) if (await this.#clerk.take(letter)) return true;
    return false;
  }

  async #setUp(own: MessageOrder | undefined): Promise<Awaited<ReturnType<Setup>>> {
    for (let tries = 0; ; tries++) {
      try {
        const { door, setup } = this.#premises;
        const given = await ((own && door?.take(this.#sessionId, own)) ??
          setup({ sessionId: this.#sessionId, data: own?.data }));
        s.check(given, setupShape, "What setup returns");
        screening.set(setup, screening.get(setup) || mayScreen(given));
        return given;
      } catch (error) {
        const delayMs = SETUP_DELAYS_MS[tries];
        if (delayMs === undefined || error instanceof LoopError) throw error;
        await new Promise((resolve) => setTimeout(resolve, delayMs));
      }
    }
  }

  #loopOver(options: LoopOptions): BareLoop {
    // In one step, so that a background call always has a loop to record through.
    this.#loop?.release();
    this.#loop = new BareLoop(options, {
      ...this.#origin,
      isHosted: true,
      mustMakeWay: () => mustMakeWay(this.#state, liveIn(this.#state, this.#mail.letters)),
    });
    this.#textSoFar = "";
    this.#steered.clear();
    return this.#loop;
  }

  /** It asks no model: a run fails with the error before its first request. */
  #loopToEnd(error: LoopError | undefined): BareLoop {
    const fail = (): Promise<never> => Promise.reject(error);
    const client = { model: this.#state.model?.name ?? "none", generate: fail };
    return this.#loopOver({ client, contextWindow: 0, managers: { toolSelector: fail } });
  }

  async #fly(loop: BareLoop, order: MessageOrder | undefined, given: RunConfig & ResumeConfig): Promise<unknown> {
    const { approvals, results, ...rest } = given;
    const config = { ...rest, pauseWhen: () => this.#premises.isClosing() };
    if (order?.replaces !== undefined) await this.#goBack(loop, order);
    // A bundle of managers may serve many sessions, so the stream is the only safe way to hear of this one.
    const stream = order ? this.#start(loop, order, config) : loop.resumeStream({ ...config, approvals, results });
    // Before a hook or a summary, which wait for no record.
    if (endersIn(this.#state, this.#mail.letters).some(({ type }) => type === "cancel")) loop.cancel();
    for await (const event of stream) if (event.parentCallId === undefined) this.#hear(event);
    return stream.result;
  }

  async #goBack(loop: BareLoop, order: MessageOrder): Promise<void> {
    const length = hasJobsFor(this.#state, order.key) ? undefined : rewindFor(this.#state, order);
    if (length === undefined) return;
    if (order.tellEffects === false) loop.rewindHistoryTo(length);
    else await loop.rewindHistoryTo(length, { tellEffects: true });
  }

  #start(loop: BareLoop, order: MessageOrder, config: RunConfig) {
    const { key, messages } = order;
    if (hasJobsFor(this.#state, key)) return loop.retryStream({ ...config, key });
    const own = { ...config, key, [SCREENED]: order.screened };
    return messages.length > 0 ? loop.stream(messages, own) : loop.retryStream(own);
  }

  #hear(event: LoopEvent): void {
    const { news } = this.#premises;
    if (event.type === "text_delta" || event.type === "reasoning_delta")
      news.tellDelta(this.#sessionId, event.position, event.type === "text_delta" ? "text" : "reasoning", event.text);
    else if (event.type === "attempt_reset") this.#textSoFar = news.endDraft(this.#sessionId);
    else if (event.type === "response" || event.type === "retry") {
      news.endDraft(this.#sessionId);
      this.#textSoFar = "";
    }
  }

  /** What kept a run from starting goes in the journal as its failure, so that the session moves on and readers see why. */
  async #fail(order: Mail<MessageOrder> | undefined, cause: unknown): Promise<void> {
    this.#premises.report(cause, this.#sessionId);
    const error = cause instanceof LoopError ? cause : new LoopError("failed", `setup failed: ${messageOf(cause)}`);
    const loop = this.#loopToEnd(error);
    if (!order) return loop.finalize(error);
    const storable = this.#storable(order, error);
    // If the effects cannot be read, the calls stay in the conversation, where the model sees them.
    await this.#goBack(loop, storable).catch(() => undefined);
    await this.#start(loop, storable, {}).result.catch(() => undefined);
    // A retry with nothing to retry leaves no run.
    if (this.#state.run?.record.key !== order.key) await this.#clerk.remove(order);
  }

  /** A message that no hook has seen is kept only if this `setup` is known to have none. */
  #storable(order: MessageOrder, { code, message }: LoopError): MessageOrder {
    if (order.screened || order.messages.length === 0 || screening.get(this.#premises.setup) === false) return order;
    const block = `${message} (The message could not be checked, so it was not stored. Send it again.)`;
    return { ...order, messages: [], replaces: undefined, screened: { block, code } };
  }

  async #deliver(mail: readonly Mail[]): Promise<void> {
    const live = liveIn(this.#state, mail);
    if (!this.#isInFlight || this.#loop?.isCancelled) return;
    if (await this.#takeEnder(live)) return this.#loop?.cancel();
    const key = this.#state.run?.record.key;
    for (const letter of queueIn(this.#state, live)) {
      const [message] = letter.messages as [Message];
      const isHeld = (): boolean =>
        !this.#isInFlight ||
        this.#steered.has(letter.key) ||
        this.#state.run?.guidance.some(({ metadata }) => metadata?.key === letter.key) === true;
      if (letter.mode !== "steer" || letter.key === key || isHeld()) continue;
      if (!(await this.#clerk.take(letter)) || isHeld()) continue;
      if (liveIn(this.#state, [letter]).length === 0) continue;
      const steering = { ...message, metadata: { ...message.metadata, key: letter.key }, [SCREENED]: letter.screened };
      if (this.#loop?.steering.push(steering)) this.#steered.add(letter.key);
    }
    if (mustMakeWay(this.#state, live)) this.#jobs.wake();
  }
}
