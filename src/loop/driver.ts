import { TempDir } from "#temp-dir";
import type { ApprovalHandler } from "../agent/answers.js";
import type { Contributor } from "../agent/contributor.js";
import { LoopManagers } from "../agent/managers.js";
import type { LoopOptions, RunConfig, TurnMode } from "../agent/options.js";
import { ConstrainedProfile, toProfile } from "../agent/profiles.js";
import { Toolbox } from "../agent/toolset.js";
import { Meter } from "../context/meter.js";
import { Pruner } from "../context/pruner.js";
import { Cancellation } from "../core/cancellation.js";
import { type Clock, systemClock } from "../core/clock.js";
import { LoopError } from "../core/errors.js";
import type { WarningCode } from "../core/events.js";
import { randomId } from "../core/ids.js";
import { sealed } from "../core/json.js";
import type { Message, MessageInput } from "../core/messages.js";
import type { ModelClient, ModelSettings } from "../core/model.js";
import type { OutputStore } from "../core/output-store.js";
import { LoopMachine } from "../machine/machine.js";
import { mint, SessionIds } from "../session/ids.js";
import type { Journal } from "../session/journal.js";
import { Emitter } from "../session/publisher.js";
import type { Middleware, ToolSession } from "../tools/middleware.js";
import { ToolRegistry } from "../tools/registry.js";
import { Accounts } from "./accounts.js";
import { Detection } from "./detection.js";
import type { RunScope } from "./flight.js";
import { recallContributor } from "./memory.js";
import { mendHistory } from "./mend.js";
import { SteeringSlot } from "./steering.js";

const DEFAULT_WINDOW = 200_000;

/** What a loop is made over, if not a new machine. */
export interface Origin {
  readonly machine?: LoopMachine;
  readonly journal?: Journal;
  readonly warnings?: readonly string[];
  /** For a sub-agent. */
  readonly parent?: Runtime;
}

/** What a loop holds from one run to the next. */
export class Runtime {
  readonly machine: LoopMachine;
  readonly ids: SessionIds;
  readonly managers: LoopManagers;
  readonly registry: ToolRegistry;
  readonly toolbox: Toolbox;
  readonly system: string | undefined;
  readonly settings: ModelSettings;
  readonly turnMode: TurnMode;
  readonly clock: Clock;
  readonly random: () => number;
  readonly events: Emitter;
  readonly steering = new SteeringSlot(() => this.ids.next("message"));
  readonly journal: Journal | undefined;
  /** What came up while the loop was made. It is told at the first run, when the host has had time to listen. */
  readonly earlyWarnings: [WarningCode, string][];
  readonly onApproval: ApprovalHandler | undefined;
  readonly strictTools: boolean;
  readonly pipeline: { readonly middleware: readonly Middleware[]; readonly session: ToolSession };
  readonly contributors: readonly Contributor[];
  readonly accounts: Accounts;
  readonly detection: Detection;
  readonly meter: Meter;
  readonly pruner: Pruner;
  /** How many loops this one is a sub-agent of. */
  readonly depth: number;
  readonly declaredWindow: number;
  /** In tokens. 0 means that nothing is measured. */
  window = 0;
  client: ModelClient;
  cancellation = new Cancellation();
  /** The run in flight. */
  scope: RunScope | undefined;
  /** Work that keeps the loop busy. It never rejects. */
  busy: Promise<unknown> | undefined;
  lastConfig: RunConfig | undefined;
  lastError: LoopError | undefined;
  closedBy: "close()" | "intoMachine()" | undefined;
  /** The client that the meter is calibrated for. */
  #metered: ModelClient | undefined;
  #turns = 0;
  #released: Promise<void> | undefined;
  readonly #tempDir = new TempDir();
  readonly #detach: () => void;

  constructor(options: LoopOptions, { machine, journal, warnings = [], parent }: Origin) {
    this.depth = parent ? parent.depth + 1 : 0;
    this.journal = journal;
    this.earlyWarnings = warnings.map((text) => ["store_warning", text]);
    const { managers, tools, messages, ids = randomId } = options;
    this.client = options.client;
    this.system = options.system?.toWellFormed();
    this.settings = sealed(options.settings ?? {});
    this.turnMode = options.turnMode ?? "streaming";
    this.clock = options.clock ?? systemClock;
    this.random = options.random ?? Math.random;
    this.managers = managers instanceof LoopManagers ? managers : new LoopManagers(managers);
    this.events = new Emitter(this.managers);
    this.registry = tools instanceof ToolRegistry ? tools : new ToolRegistry(tools);
    this.meter = new Meter(this.managers.context);
    this.pruner = new Pruner(this.managers.context, (name) => this.registry.get(name)?.retention);
    this.declaredWindow = options.contextWindow ?? DEFAULT_WINDOW;
    this.useModel(this.client, undefined);
    this.machine = machine ?? new LoopMachine(mint(ids, "session"));
    this.ids = new SessionIds(ids, this.machine);
    const wiresByDefault = this.machine.state === "start" || journal !== undefined;
    const profile = options.profile || wiresByDefault ? toProfile(options.profile ?? ConstrainedProfile) : undefined;
    if (profile) this.managers.wire(profile);
    const { pipeline = [], breaker, contributors, memory, detection, strictTools } = this.managers;
    this.strictTools = profile?.strictTools ?? strictTools;
    this.onApproval = options.onApproval;
    this.pipeline = { middleware: pipeline.concat(breaker ?? []), session: this.#toolSession() };
    this.toolbox = new Toolbox(pipeline.flatMap((middleware) => middleware.tools?.(this.pipeline.session) ?? []));
    this.contributors = memory ? [recallContributor(this, memory), ...contributors] : contributors;
    this.accounts = new Accounts(this, parent?.accounts);
    this.detection = new Detection(detection, this.events);
    const history = messages?.length ? this.#historyFrom(messages) : undefined;
    this.#detach = this.machine.attach((feed) => {
      if (feed.type === "reply") this.#turns++;
      journal?.add(feed);
      this.accounts.onFeed(feed);
    });
    if (history) this.machine.apply({ type: "history", messages: history });
  }

  #historyFrom(messages: readonly MessageInput[]): Message[] | undefined {
    if (this.machine.state === "start" && this.machine.view.log.length === 0) {
      const warn = (text: string): unknown => this.earlyWarnings.push(["history_mended", text]);
      return mendHistory(messages, () => this.ids.next("message"), warn);
    }
    // A program opens its session with the same options every time, and only the first time is it new.
    if (this.journal) return undefined;
    throw new LoopError(
      "invalid_input",
      "options.messages cannot be added to a machine that has a conversation. Leave them out.",
    );
  }

  #toolSession(): ToolSession {
    const runtime = this;
    const writer = this.journal?.writer;
    const outputs = writer?.saveOutput && writer.loadOutput ? (writer as OutputStore) : this.#tempDir;
    return {
      clock: this.clock,
      outputs: {
        saveOutput: async (callId, text) => (this.busy ? outputs.saveOutput(callId, text) : undefined),
        loadOutput: (callId) => outputs.loadOutput(callId),
      },
      get window() {
        return runtime.window;
      },
      get turn() {
        return runtime.#turns;
      },
    };
  }

  /** Sets the window to what this client's server disclosed, or else to the declared one. */
  useModel(client: ModelClient, disclosedWindow: number | undefined): void {
    if (client !== this.#metered) this.meter.resetCalibration();
    this.#metered = client;
    this.window = Math.min(
      disclosedWindow ?? Infinity,
      this.managers.context.ownWindow ?? disclosedWindow ?? this.declaredWindow,
    );
    this.managers.context.syncWindow(this.window);
  }

  /** The meter, brought up to the request that would go out now. */
  currentMeter(): Meter {
    const { specs, outputSchema } =
      this.scope?.toolset ?? this.toolbox.between(this.registry.list(), this.client, this.managers.toolSelector);
    this.meter.follow(this.machine.view.log, { system: this.system, tools: specs, outputSchema });
    return this.meter;
  }

  get tempDir(): string {
    // A tool that outlives its loop must not make a directory that nothing would remove.
    if (!this.busy) this.assertOpen("use its temp directory");
    return this.#tempDir.path;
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
    this.journal?.assertSound();
  }

  assertNoOpenRun(action: string): void {
    this.assertReady(action);
    if (this.machine.hasOpenRun) {
      throw new LoopError("busy", `The loop cannot ${action} while a run is open. Resume the run, or cancel it.`);
    }
  }

  /** Makes the loop busy from now until the work ends, then re-arms the cancel signal. */
  async occupy<T>(work: () => Promise<T>): Promise<T> {
    let release = (): void => {};
    this.busy = new Promise<void>((resolve) => {
      release = resolve;
    });
    try {
      return await work();
    } finally {
      if (this.cancellation.cancelled) this.cancellation = new Cancellation();
      this.scope = undefined;
      this.events.run = undefined;
      this.busy = undefined;
      release();
    }
  }

  /** The machine is free at once. The promise is for the store's lock. */
  release(): Promise<void> {
    if (this.#released) return this.#released;
    this.#detach();
    this.#tempDir.remove();
    this.#released = this.journal?.close() ?? Promise.resolve();
    return this.#released;
  }
}
