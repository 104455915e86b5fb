import type { LoopManagers } from "../agent/managers.js";
import {
  type ConfigArgument,
  type LoopOptions,
  type OpenOptions,
  type OutputOf,
  openOptionsShape,
  optionsShape,
  type ResumeConfig,
  type RunConfig,
  type RunInput,
  type TurnMode,
} from "../agent/options.js";
import { clientShape } from "../core/data-shapes.js";
import { LoopError } from "../core/errors.js";
import { EVENT_TYPES, type EventType, type LoopEvent, type Observer } from "../core/events.js";
import { randomId } from "../core/ids.js";
import type { Message } from "../core/messages.js";
import type { ModelClient } from "../core/model.js";
import type { Run, Waiting } from "../core/run.js";
import type { Schema } from "../core/schema.js";
import * as s from "../core/shape.js";
import { LoopMachine, type Session } from "../machine/machine.js";
import type { MachineState } from "../machine/state.js";
import { openSession } from "../session/read.js";
import type { ToolRegistry } from "../tools/registry.js";
import type { AnyTool } from "../tools/tool.js";
import { report } from "../views/run-result.js";
import type { CompactionResult } from "./compaction/compact.js";
import { type CompactOptions, compactNow } from "./compaction/manual.js";
import { type Origin, Runtime } from "./driver.js";
import { EventStream, type RunStream } from "./event-stream.js";
import { giveUp } from "./finalize.js";
import type { Loop } from "./loop.js";
import { resumeRun, startRun } from "./run-start.js";
import type { Steering } from "./steering.js";

const machineShape = s.is(
  "a LoopMachine (LoopMachine.fromJSON makes one of a snapshot)",
  (value) => value instanceof LoopMachine,
);
const eventTypeShape = s.oneOf("*", ...EVENT_TYPES);

/** Drives a `LoopMachine` with a model and tools. `Loop` describes each member. */
export class BareLoop<Context = unknown> implements Loop<Context> {
  readonly #runtime: Runtime;

  /** Throws `invalid_input` for a bad option. */
  constructor(options: LoopOptions<Context>);
  /** @internal */
  constructor(options: LoopOptions<Context>, origin: Origin);
  constructor(options: LoopOptions<Context>, origin: Origin = {}) {
    s.check(options, optionsShape, "options");
    this.#runtime = new Runtime(options as LoopOptions, origin);
  }

  /** Goes on with a machine. The observers of its last loop are gone unless `options.managers` is that loop's bundle. */
  static fromMachine<Context = unknown>(machine: LoopMachine, options: LoopOptions<Context>): BareLoop<Context> {
    s.check(machine, machineShape, "machine");
    return new BareLoop(options, { machine });
  }

  /** Opens or creates a stored session, and holds its lock until `close`. Rejects with `session_locked` or `corrupt_session`. */
  static async open<Context = unknown>(options: OpenOptions<Context>): Promise<BareLoop<Context>> {
    s.check(options, openOptionsShape, "options");
    const { store, sessionId = (options.ids ?? randomId)("session"), ...rest } = options;
    const origin = await openSession(store, sessionId);
    try {
      const loop = new BareLoop(rest, origin);
      await origin.journal.flush();
      return loop;
    } catch (error) {
      await origin.journal.close().catch(() => undefined);
      throw error;
    }
  }

  run<S extends Schema | undefined = undefined>(
    input: RunInput,
    ...[config]: ConfigArgument<RunConfig<Context, S>, Context>
  ): Promise<Run<OutputOf<S>>> {
    return startRun(this.#runtime, input, config) as Promise<Run<OutputOf<S>>>;
  }

  resume<S extends Schema | undefined = undefined>(
    ...[config]: ConfigArgument<ResumeConfig<Context, S>, Context>
  ): Promise<Run<OutputOf<S>>> {
    return resumeRun(this.#runtime, config) as Promise<Run<OutputOf<S>>>;
  }

  stream<S extends Schema | undefined = undefined>(
    input: RunInput,
    ...[config]: ConfigArgument<RunConfig<Context, S>, Context>
  ): RunStream<Run<OutputOf<S>>> {
    return this.#asStream((sink) => startRun(this.#runtime, input, config, sink)) as RunStream<Run<OutputOf<S>>>;
  }

  resumeStream<S extends Schema | undefined = undefined>(
    ...[config]: ConfigArgument<ResumeConfig<Context, S>, Context>
  ): RunStream<Run<OutputOf<S>>> {
    return this.#asStream((sink) => resumeRun(this.#runtime, config, sink)) as RunStream<Run<OutputOf<S>>>;
  }

  #asStream(start: (sink: Observer) => Promise<Run<unknown>>): RunStream<Run<unknown>> {
    let own: Observer;
    const begin = (sink: Observer): Promise<Run<unknown>> => {
      own = sink;
      return start(sink);
    };
    // A stream that was refused as busy has no run, and must not cancel the one that is in flight.
    return new EventStream(begin, () => this.#runtime.events.run?.sink === own && this.cancel());
  }

  cancel(): void {
    const runtime = this.#runtime;
    const why = runtime.closedBy
      ? "The loop was closed in mid-run. To let a run finish, await it first."
      : "The run was cancelled.";
    if (runtime.busy) (runtime.scope ?? runtime.cancellation).cancel(new DOMException(why, "AbortError"));
    else if (!runtime.closedBy) giveUp(runtime);
  }

  async finalize(error?: unknown): Promise<void> {
    const runtime = this.#runtime;
    runtime.assertOpen("finalize a run");
    const { scope } = runtime;
    if (scope) {
      if (!scope.cancellation.cancelled && !scope.outcomeFixed) scope.failure = error;
      this.cancel();
      await runtime.busy;
    }
    // A run that was about to pause when this came is open now. One that has begun since is not this call's to end.
    if (!runtime.busy && !runtime.closedBy) giveUp(runtime, error);
    await runtime.journal?.flush();
  }

  compact(options?: CompactOptions): Promise<CompactionResult> {
    return compactNow(this.#runtime, options);
  }

  switchModel(client: ModelClient): void {
    const runtime = this.#runtime;
    runtime.assertOpen("switch models");
    s.check(client, clientShape, "client");
    const from = runtime.client.model;
    runtime.client = client;
    if (runtime.scope) runtime.scope.nextClient = { client, reason: "host" };
    else runtime.events.emit({ type: "model_switched", from, to: client.model, reason: "host" });
  }

  rewindHistoryTo(length: number): number {
    const { machine } = this.#runtime;
    this.#runtime.assertNoOpenRun("rewind");
    s.check(length === Infinity ? 0 : length, s.count, "length");
    const before = machine.view.log.length;
    if (length < before) machine.apply({ type: "rewind", length });
    return before - machine.view.log.length;
  }

  on<Type extends EventType>(type: Type | "*", listener: (event: LoopEvent<Type>) => unknown): () => void {
    s.check(type, eventTypeShape, "The event type");
    s.check(listener, s.func, "listener");
    return this.managers.observe(
      (event) => (type === "*" || event.type === type) && listener(event as LoopEvent<Type>),
    );
  }

  intoMachine(): LoopMachine {
    const runtime = this.#runtime;
    runtime.assertIdle("hand over its machine");
    runtime.closedBy = "intoMachine()";
    // A failed write is for `close()` to report, to a host that asks.
    runtime.release().catch(() => undefined);
    return runtime.machine;
  }

  async close(): Promise<void> {
    const runtime = this.#runtime;
    runtime.closedBy ??= "close()";
    this.cancel();
    await runtime.busy;
    await runtime.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get conversation(): readonly Message[] {
    return this.machine.conversation;
  }

  get session(): Session {
    return this.machine.session;
  }

  get waiting(): readonly Waiting[] {
    return this.machine.waiting;
  }

  get contextUsage(): { readonly tokens: number; readonly window: number } {
    return { tokens: this.#runtime.currentMeter().figure, window: this.#runtime.window };
  }

  get runConfig(): RunConfig<Context> | undefined {
    return this.#runtime.lastConfig as RunConfig<Context> | undefined;
  }

  get tools(): readonly AnyTool<Context>[] {
    return this.#runtime.registry.list();
  }

  get toolRegistry(): ToolRegistry<Context> {
    return this.#runtime.registry as ToolRegistry<Context>;
  }

  get managers(): LoopManagers<Context> {
    return this.#runtime.managers;
  }

  get machine(): LoopMachine {
    return this.#runtime.machine;
  }

  get steering(): Steering {
    return this.#runtime.steering;
  }

  get cancelSignal(): AbortSignal {
    return this.#runtime.cancellation.signal;
  }

  get isCancelled(): boolean {
    return this.#runtime.cancellation.cancelled;
  }

  get turnMode(): TurnMode {
    return this.#runtime.turnMode;
  }

  get state(): MachineState {
    return this.machine.state;
  }

  get shouldContinue(): boolean {
    return this.state !== "terminal";
  }

  get stopReason(): LoopError | undefined {
    const { run } = this.machine.view;
    // A machine that came from another loop brings its ending, though not the error object.
    const last = this.#runtime.lastError ?? (run?.record.ending && report(run, run.record.ending));
    return last instanceof LoopError ? last : undefined;
  }
}
