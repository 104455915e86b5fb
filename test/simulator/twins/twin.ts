import {
  type Answers,
  BareLoop,
  forkSession,
  LoopError,
  LoopMachine,
  type Run,
  type RunConfig,
  type SessionStore,
} from "steadyloop";
import { ON_PURPOSE } from "../facts.js";
import { Random } from "../random.js";
import { answerJsonSchema, answerSchema } from "../schemas.js";
import { agentOf, approvalOf, type Surroundings, stillClock, turnsOf } from "./agent.js";
import type { Action, Plan, RunAction, Stop } from "./plan.js";

/** How a run may rightly end, in both twins alike. */
const ENDINGS =
  /^(max_turns|context_exceeded|budget_exhausted|invalid_output|provider|loop_detected|recovery_exhausted|blocked)$/;
const MAX_FAULTS = 12;
const MAX_STEPS = 500;

/** Plays a plan. The steady twin keeps one loop throughout, and the other is stopped in the plan's ways. */
export class Twin implements Surroundings {
  readonly plan: Plan;
  readonly lanes = new Map<string, string[]>();
  /** The last request for each turn, from 1 over all runs. */
  readonly turns = new Map<number, string>();
  readonly stopped: Stop[] = [];
  readonly store: SessionStore | undefined;
  sessionId: string;
  loop!: BareLoop;
  readonly #stops: readonly Stop[];
  readonly #random: Random;
  #faults = 0;
  #crashed = false;
  #retrying = false;

  constructor(plan: Plan, kind: "steady" | "stopped", store: SessionStore | undefined) {
    this.plan = plan;
    this.store = store;
    this.sessionId = kind;
    this.#stops = kind === "steady" ? [] : plan.stops;
    this.#random = new Random(plan.seed + 1e9);
  }

  heard(lane: string, request: string): void {
    if (this.#crashed) return;
    this.lanes.set(lane, [...(this.lanes.get(lane) ?? []), request]);
    if (lane === "main") this.turns.set(turnsOf(this.loop) + 1, request);
  }

  turnsSoFar(): number {
    return turnsOf(this.loop);
  }

  async live(): Promise<this> {
    await this.#open();
    for (const [index, action] of this.plan.actions.entries()) {
      await this.#act(action, `key ${index}`);
      await this.#move();
    }
    await this.#close();
    return this;
  }

  #act(action: Action, key: string): Promise<void> {
    const before = this.loop.conversation;
    const isDone = (): boolean => JSON.stringify(this.loop.conversation) !== JSON.stringify(before);
    switch (action.type) {
      case "append":
        return this.#untilDone(isDone, () =>
          this.loop.append({ role: "user", parts: [{ type: "text", text: action.text }] }),
        );
      case "compact":
        return this.#untilDone(isDone, () => this.loop.compact());
      case "rewind":
        return this.#untilDone(isDone, () => {
          this.loop.rewindHistoryTo(Math.max(0, before.length - action.drop));
          return this.loop.append([]);
        });
      default:
        if (action.type === "retry" && (before.at(-1)?.role ?? "assistant") === "assistant") return Promise.resolve();
        return this.#run(action, key);
    }
  }

  /** As a host would that is told of no crash: it opens the session again, and looks at what is there. */
  async #untilDone(isDone: () => boolean, work: () => Promise<unknown>): Promise<void> {
    do {
      await work().catch((error) => this.#expect(error));
      if (!this.#crashed) return;
      await this.#reopen();
    } while (!isDone());
  }

  async #run(action: RunAction, key: string): Promise<void> {
    const { type, text, maxTurns, answerOnLastTurn, settings, typed, stopAfter } = action;
    const runsBefore = this.loop.session.runs.length;
    const isOver = (): boolean => this.loop.session.runs[runsBefore]?.ending !== undefined;
    const unstored: RunConfig = {
      ...(typed && { output: answerSchema, outputJsonSchema: answerJsonSchema }),
      stopWhen:
        stopAfter === undefined && !this.plan.has.background
          ? undefined
          : ({ turn }) => this.#backgroundEnded().then(() => turn >= (stopAfter ?? Infinity)),
      pauseWhen: this.#stops.length > 0 ? () => this.#takes("pause") : undefined,
    };
    let hasPaused = false;
    // After a crash the host hands in the same results again, so that they still come together.
    let unconfirmed: Answers["results"];
    const step = (): Promise<Run<unknown>> => {
      if (this.loop.machine.hasOpenRun) {
        const { approvals, results } = this.#answers(hasPaused);
        unconfirmed = { ...unconfirmed, ...results };
        return this.loop.resume({ ...unstored, approvals, results: unconfirmed });
      }
      const config = { ...unstored, key, maxTurns, answerOnLastTurn, settings };
      return type === "run" ? this.loop.run(text, config) : this.loop.retry(config);
    };
    for (let steps = 0; !isOver(); steps++) {
      if (steps === MAX_STEPS) throw new Error(`The run is stuck, and waits for ${JSON.stringify(this.loop.waiting)}.`);
      hasPaused = (await step().catch((error) => this.#expect(error)))?.status === "paused";
      if (!this.#crashed) unconfirmed = undefined;
      await (this.#crashed ? this.#reopen() : this.#move());
    }
  }

  #openJobs(): readonly { readonly waitingFor?: string }[] {
    if (!this.plan.has.background) return [];
    const { jobs = [] } = this.loop.machine.toJSON() as { jobs?: { waitingFor?: string; result?: unknown }[] };
    return jobs.filter(({ result }) => !result);
  }

  /** Holds the turn boundary, so that both twins get a result at the same one. */
  async #backgroundEnded(): Promise<void> {
    while (!this.#crashed && this.#openJobs().some(({ waitingFor }) => !waitingFor)) await new Promise(setImmediate);
  }

  /** The stopped twin may answer only some of what waits. */
  #answers(hasPaused: boolean): Answers {
    // Calls in the background are answered together, and only once the run has nothing else to do.
    const isIdle = hasPaused && this.loop.state === "paused" && this.loop.machine.openCalls.length === 0;
    const waiting = this.loop.waiting.filter(({ kind, name }) => isIdle || kind === "approval" || name !== "review");
    const chosen =
      this.#stops.length > 0 && !isIdle && waiting.length > 1 && this.#random.chance(0.5)
        ? [this.#random.pick(waiting)]
        : waiting;
    const of = (kind: string) => chosen.filter((call) => call.kind === kind);
    return {
      approvals: Object.fromEntries(of("approval").map((call) => [call.callId, approvalOf(call)])),
      results: Object.fromEntries(of("result").map(({ callId, input }) => [callId, { output: input }])),
    };
  }

  #expect(error: unknown): undefined {
    if (!(error instanceof LoopError) || !(this.#crashed || ENDINGS.test(error.code))) throw error;
  }

  #takes(stop: Stop, share = this.plan.eagerness): boolean {
    const taken = this.#stops.includes(stop) && this.#random.chance(share);
    if (taken) this.stopped.push(stop);
    return taken;
  }

  /** Goes on in another loop, if the plan has a way to. */
  async #move(): Promise<void> {
    const { machine } = this.loop;
    // A fork leaves out a turn whose calls are open, and needs a finished one to stand on.
    // It also leaves out a background call that was running when that turn ended.
    const isWhole = this.plan.has.background ? !machine.hasOpenRun : machine.openCalls.length === 0;
    const canFork = isWhole && (this.loop.session.runs.at(-1)?.turns.length ?? 0) > 0;
    if (this.#takes("snapshot")) {
      await this.#backgroundEnded();
      const snapshot = JSON.stringify(this.loop.intoMachine());
      this.loop = BareLoop.fromMachine(LoopMachine.fromJSON(snapshot), agentOf(this));
    } else if (canFork && this.#takes("fork", 0.3)) {
      await this.#close();
      this.sessionId = await forkSession(this.store as SessionStore, this.sessionId, {
        to: `fork-${this.stopped.length}`,
      });
      await this.#open();
    } else if (this.#takes("reopen")) await this.#reopen();
  }

  async #reopen(): Promise<void> {
    await this.#close();
    await this.#open();
  }

  #close(): Promise<void> {
    return this.loop.close().catch((error) => this.#expect(error));
  }

  async #open(): Promise<void> {
    const { store, sessionId } = this;
    this.#crashed = false;
    // The steady twin does not even pause for approvals, if it can help it.
    const onApproval = this.#stops.length === 0 ? approvalOf : undefined;
    // Real files take real time.
    const storeClock = this.plan.home === "fileStore" ? undefined : stillClock;
    const options = { ...agentOf(this), onApproval };
    this.loop = store
      ? await BareLoop.open({ ...options, store: this.#faulty(store), sessionId, storeClock })
      : new BareLoop(options);
  }

  /** An append may keep any first part of its records, and then fail in passing or take its process with it. */
  #faulty(store: SessionStore): SessionStore {
    const open: SessionStore["open"] = async (id, options) => {
      const writer = await store.open(id, options);
      const append = async (position: number, records: readonly string[]): Promise<void> => {
        const mayFail = position > 0 && this.#faults < MAX_FAULTS && !this.#retrying;
        const crashes = mayFail && this.#takes("crash", 0.1);
        if (!crashes && !(mayFail && this.#takes("store fault", 0.05))) {
          await writer.append(position, records);
          this.#retrying = false;
          return;
        }
        this.#retrying = !crashes;
        this.#faults++;
        const kept = records.slice(0, this.#random.int(0, records.length));
        this.#crashed = crashes;
        if (kept.length > 0) await writer.append(position, kept);
        throw crashes ? new LoopError("session_locked", ON_PURPOSE) : new Error(ON_PURPOSE);
      };
      const { records, pages, saveOutput, loadOutput, close } = writer;
      return {
        records,
        // A copy, or a wrapper of `append` would get no checkpoints.
        pages: pages && { ...pages },
        append,
        saveOutput: saveOutput?.bind(writer),
        loadOutput: loadOutput?.bind(writer),
        close: close.bind(writer),
      };
    };
    return { open, read: store.read.bind(store), list: store.list.bind(store), delete: store.delete.bind(store) };
  }
}
