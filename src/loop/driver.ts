import { type Agent, windowOf } from "../agent/agent.js";
import type { LoopOptions, RunConfig } from "../agent/options.js";
import { Team } from "../agent/team.js";
import type { Toolset } from "../agent/toolset.js";
import type { Meter } from "../context/meter.js";
import { Cancellation } from "../core/cancellation.js";
import { systemClock } from "../core/clock.js";
import { LoopError } from "../core/errors.js";
import type { WarningCode } from "../core/events.js";
import { randomId } from "../core/ids.js";
import type { Message, MessageInput } from "../core/messages.js";
import type { ModelClient, ModelSettings } from "../core/model.js";
import { HISTORY_TOOL } from "../core/transcript.js";
import type { Feed } from "../machine/feeds.js";
import { LoopMachine } from "../machine/machine.js";
import { openRun, type RunState } from "../machine/state.js";
import { mint } from "../session/ids.js";
import type { Journal } from "../session/journal.js";
import { Session } from "../session/session.js";
import type { ToolSession } from "../tools/middleware.js";
import { Accounts } from "./accounts.js";
import { Detection } from "./detection.js";
import { Flight } from "./flight.js";
import { RunningJobs } from "./jobs.js";
import { mendHistory } from "./mend.js";
import type { Tap } from "./tap.js";

/** What a loop is made over, if not a new machine. */
export interface Origin {
  readonly machine?: LoopMachine;
  readonly journal?: Journal;
  readonly warnings?: readonly string[];
  /** For a sub-agent. */
  readonly parent?: Driver;
  readonly isHosted?: boolean;
  /** Whether a run that only waits for background calls is to make way. */
  readonly mustMakeWay?: () => boolean;
  readonly tap?: Tap | undefined;
  /** Records each reply in the model's place. */
  readonly takeTurn?: ((driver: Driver) => Promise<void>) | undefined;
}

/** Joins a session to the agent that serves it and the flight that moves it. What a run needs to go on is in the session. */
export class Driver {
  readonly session: Session;
  readonly accounts: Accounts;
  readonly detection: Detection;
  /** How many loops this one is a sub-agent of. */
  readonly depth: number;
  readonly team: Team;
  readonly jobs: RunningJobs;
  readonly mustMakeWay: Origin["mustMakeWay"];
  /** A host or a parent runs it, and passes on what others have asked for. */
  readonly isHosted: boolean;
  readonly tap: Tap | undefined;
  readonly takeTurn: Origin["takeTurn"];
  /** Between runs it is a blank one, which holds the cancel signal of the next. */
  flight = new Flight(new Cancellation());
  /** Work that keeps the loop busy. It never rejects. */
  busy: Promise<unknown> | undefined;
  closedBy: "close()" | "intoMachine()" | undefined;
  /** What the host is told when it asks, or at the first run, when it has had time to listen. */
  readonly leftovers: Message[] = [];
  readonly earlyWarnings: [WarningCode, string][];
  lastConfig: RunConfig | undefined;
  lastError: LoopError | undefined;
  #abandonedCalls = 0;

  constructor(
    options: LoopOptions,
    {
      machine,
      journal,
      warnings = [],
      parent,
      isHosted = parent !== undefined,
      mustMakeWay,
      tap = parent?.tap,
      takeTurn,
    }: Origin,
  ) {
    const { ids = randomId, messages } = options;
    const own = machine ?? new LoopMachine(mint(ids, "session"));
    const hasDefaultProfile = own.state === "start" || journal !== undefined;
    if (messages?.length && !journal && !isEmpty(own)) {
      throw new LoopError(
        "invalid_input",
        "options.messages cannot be added to a machine that has a conversation. Leave them out.",
      );
    }
    this.team = new Team(options, this.#toolSession(options), hasDefaultProfile);
    this.isHosted = isHosted;
    this.mustMakeWay = mustMakeWay;
    this.tap = tap;
    this.takeTurn = takeTurn;
    this.jobs = RunningJobs.of(own);
    const { managers, clock } = this.team.first;
    // Bad options of the active agent are refused here, before the machine is taken.
    this.team.find(own.view.agent);
    this.depth = parent ? parent.depth + 1 : 0;
    this.earlyWarnings = warnings.map((text) => ["store_warning", text]);
    const subscribers = tap
      ? {
          get observers() {
            return tap.observers(managers.observers);
          },
        }
      : managers;
    this.session = new Session({ machine: own, journal, clock, ids, subscribers, parent: parent?.session });
    tap?.onSession(this.session);
    this.accounts = new Accounts(this.session, managers.budget, parent?.accounts);
    this.detection = new Detection(this.session, managers.detection);
    this.session.onFeed = (feed) => this.#follow(feed);
    this.session.onFailure = (error) => {
      void this.jobs.stop(error);
      if (this.busy) this.flight.cancel(error, error);
    };
    this.session.unfinished = () => (this.jobs.size > 0 ? this.jobs.ended() : undefined);
    this.agent.managers.context.syncWindow(this.window);
    if (this.agent.registry.get(HISTORY_TOOL)) this.session.keepWhatIsSaid();
    // A program opens its session with the same options every time, and only the first time is it new.
    if (messages?.length && isEmpty(own)) this.#begin(messages);
  }

  #follow(feed: Feed): void {
    this.accounts.onFeed(feed);
    // An agent with a pipeline of its own may change what another has cached.
    if (feed.type === "tool_settled" && feed.handoff) this.#abandonedCalls++;
    if (feed.type === "model" || feed.type === "overflow" || feed.type === "reply")
      this.agent.managers.context.syncWindow(this.window);
    if (feed.type === "steer") this.jobs.wake();
    if (this.jobs.size > 0 && (feed.type === "finalize" || feed.type === "rewind")) this.jobs.stopUnwanted();
    if (feed.type === "finalize") this.#abandonedCalls += this.run.cancelledCalls.length;
  }

  #begin(messages: readonly MessageInput[]): void {
    const { session } = this;
    const warn = (text: string): unknown => this.earlyWarnings.push(["history_mended", text]);
    try {
      void session.record({
        type: "history",
        messages: mendHistory(messages, () => session.ids.next("message"), warn),
      });
    } catch (error) {
      session.detach();
      throw error;
    }
  }

  #toolSession({ clock = systemClock }: LoopOptions): ToolSession {
    const driver = this;
    return {
      clock,
      outputs: {
        saveOutput: async (callId, text) =>
          this.busy || this.jobs.size > 0 ? this.session.outputs.saveOutput(callId, text) : undefined,
        loadOutput: (callId) => this.session.outputs.loadOutput(callId),
      },
      // A middleware may ask while the agent is still being made.
      get window() {
        return driver.session ? driver.window : 0;
      },
      get abandonedCalls() {
        return driver.#abandonedCalls;
      },
      get turn() {
        return driver.session?.state.turns ?? 0;
      },
    };
  }

  get agent(): Agent {
    return this.team.find(this.session.state.agent) ?? this.team.first;
  }

  /** This driver as a background call sees it, which outlasts a flight, an agent's turn, and perhaps the run. */
  pinnedTo(flight: Flight): Driver {
    const { agent, run } = this;
    return Object.create(this, { flight: { value: flight }, agent: { value: agent }, run: { value: run } });
  }

  leaveMissingAgent(): void {
    const from = this.session.state.agent;
    if (from === undefined || this.team.find(from)) return;
    void this.session.record({ type: "agent_missing", from });
    const message = `The session was with the agent "${from}", to which no handoff leads any more. The first agent has taken over.`;
    this.session.events.warn("agent_missing", message);
  }

  /** The open run, or else the last. */
  get run(): Readonly<RunState> {
    return this.session.state.run as RunState;
  }

  get client(): ModelClient {
    const run = openRun(this.session.state);
    return (run?.onFallback && this.agent.managers.fallback[run.fallbacks - 1]) || this.agent.client;
  }

  get system(): string | undefined {
    const { system } = this.agent;
    return typeof system === "function" ? this.session.state.prompt : system;
  }

  get settings(): ModelSettings {
    return this.flight.settingsOver(this.agent.settings);
  }

  /** As last resolved. */
  get window(): number {
    const { model, calibration } = this.session.state;
    return Math.min(windowOf(this.agent, model?.disclosed), calibration?.window ?? Infinity);
  }

  /** Until a flight has chosen its own, a guess: what a selector will choose is not known, so its last choice stands in. */
  get toolset(): Toolset {
    if (this.flight.tools) return this.flight.tools.toolset;
    const { toolbox, registry, managers } = this.agent;
    const { offered } = this.session.state;
    const all = registry.list();
    return toolbox.toolsetOf(
      managers.toolSelector ? all.filter(({ name }) => offered.includes(name)) : all,
      this.client,
    );
  }

  /** Brought up to the request that would go out now. */
  get meter(): Meter {
    const { log, calibration } = this.session.state;
    const { specs, outputSchema } = this.toolset;
    return this.agent.meter.follow(log, { system: this.system, tools: specs, outputSchema }, calibration);
  }

  get tempDir(): string {
    // A tool that outlives its loop must not make a directory that nothing would remove.
    if (!this.busy && this.jobs.size === 0) this.assertOpen("use its temp directory");
    return this.session.tempDir.path;
  }

  assertOpen(action: string): void {
    if (this.closedBy)
      throw new LoopError("closed", `The loop cannot ${action}: ${this.closedBy} ended it. Make a new loop.`);
  }

  assertIdle(action: string): void {
    this.assertOpen(action);
    if (this.busy)
      throw new LoopError("busy", `The loop cannot ${action} while a run is in flight. Await the run, or cancel it.`);
  }

  /** After a failed write the machine is ahead of its store, and must do no more. */
  assertReady(action: string): void {
    this.assertIdle(action);
    this.session.journal?.assertSound();
  }

  assertNoOpenRun(action: string): void {
    this.assertReady(action);
    if (this.session.machine.hasOpenRun) {
      throw new LoopError("busy", `The loop cannot ${action} while a run is open. Resume the run, or cancel it.`);
    }
  }

  /** Makes the loop busy from now until the work ends, then re-arms the cancel signal. */
  async occupy<T>(flight: Flight, work: () => Promise<T>): Promise<T> {
    const {
      cancellation,
      hurry,
      config: { signal },
    } = flight;
    const sink = this.session.journal?.sink;
    const onAbort = (): void => flight.cancel(signal?.reason);
    let release = (): void => {};
    this.flight = flight;
    this.busy = new Promise<void>((resolve) => {
      release = resolve;
    });
    signal?.addEventListener("abort", onAbort);
    hurry.onCancel(() => sink?.setUrgent?.(true));
    try {
      return await work();
    } finally {
      signal?.removeEventListener("abort", onAbort);
      if (hurry.cancelled && !this.closedBy) sink?.setUrgent?.(false);
      this.flight = new Flight(cancellation.cancelled ? new Cancellation() : cancellation);
      this.busy = undefined;
      release();
    }
  }
}

function isEmpty(machine: LoopMachine): boolean {
  return machine.state === "start" && machine.view.log.length === 0;
}
