import type { LoopManagers } from "../agent/managers.js";
import type {
  ConfigArgument,
  OutputOf,
  PartialOutputOf,
  ResumeConfig,
  RunConfig,
  RunInput,
  TurnMode,
} from "../agent/options.js";
import type { LoopError } from "../core/errors.js";
import type { EventType, LoopEvent } from "../core/events.js";
import type { CallList, Known } from "../core/inferred.js";
import type { JsonObject, JsonValue } from "../core/json.js";
import type { Message, MessageInput } from "../core/messages.js";
import type { ModelClient } from "../core/model.js";
import type { Run, Waiting } from "../core/run.js";
import type { Schema } from "../core/schema.js";
import type { LoopMachine, Session } from "../machine/machine.js";
import type { MachineState } from "../machine/state.js";
import type { ToolRegistry } from "../tools/registry.js";
import type { AnyTool } from "../tools/tool.js";
import type { CompactionResult } from "./compaction/compact.js";
import type { CompactOptions } from "./compaction/manual.js";
import type { AnswerStream } from "./event-stream.js";
import type { RewindOptions, Rewound } from "./rewind.js";
import type { Steering } from "./steering.js";

/**
 * One conversation with a model and its tools. It does one run at a time. Later releases may add members, so use it as a
 * type, and do not implement it. `Tools` is the union of its tools' types, by which a call's name narrows its input.
 */
export interface Loop<Context = unknown, Tools = unknown> extends AsyncDisposable {
  /** Resolves when the run completes or pauses, and otherwise rejects with a `LoopError`. It cancels an open run. */
  run<S extends Schema | undefined = undefined>(
    input: RunInput,
    ...config: ConfigArgument<RunConfig<Context, S, Tools>, Context>
  ): Promise<Run<OutputOf<S>, Tools>>;
  /** Continues an open run. With none open, it gives the last run's ending again. */
  resume<S extends Schema | undefined = undefined>(
    ...config: ConfigArgument<ResumeConfig<Context, S, Tools>, Context>
  ): Promise<Run<OutputOf<S>, Tools>>;
  /** A new run with no new input, from where the last one stopped. The conversation must not end in a reply. */
  retry<S extends Schema | undefined = undefined>(
    ...config: ConfigArgument<RunConfig<Context, S, Tools>, Context>
  ): Promise<Run<OutputOf<S>, Tools>>;
  stream<S extends Schema | undefined = undefined>(
    input: RunInput,
    ...config: ConfigArgument<RunConfig<Context, S, Tools>, Context>
  ): AnswerStream<Run<OutputOf<S>, Tools>, PartialOutputOf<S>>;
  resumeStream<S extends Schema | undefined = undefined>(
    ...config: ConfigArgument<ResumeConfig<Context, S, Tools>, Context>
  ): AnswerStream<Run<OutputOf<S>, Tools>, PartialOutputOf<S>>;

  /** Ends the run that is in flight or open. With none, it does nothing. */
  cancel(): void;
  /** Gives up the run that is open or in flight: as failed with this error, or else as cancelled. */
  finalize(error?: unknown): Promise<void>;
  /** Compacts the history now, between runs. */
  compact(options?: CompactOptions): Promise<CompactionResult>;
  /** Adds user or assistant messages between runs, with no request. Resolves when they are stored. `context` is for `beforeInput`. */
  append(messages: MessageInput | readonly MessageInput[], options?: { readonly context?: Context }): Promise<void>;
  /** Lays these fields over `metadata`, and removes those that are `undefined`. Resolves when that is stored. */
  setMetadata(patch: Readonly<Record<string, JsonValue | undefined>>): Promise<void>;
  /** For the active agent, in later runs too. A run in flight switches at its next turn boundary. */
  switchModel(client: ModelClient): void;
  /** Cuts the history, and lists the effects of the calls that went. Resolves when that is stored. */
  rewindHistoryTo(length: number, options: RewindOptions): Promise<Rewound>;
  /** Cuts the history to this many messages, or one fewer to keep a call with its result. Returns how many went. */
  rewindHistoryTo(length: number): number;
  /** Adds an observer to the bundle, and returns its remover. `"*"` is every type. */
  on<Type extends EventType>(type: Type | "*", listener: (event: LoopEvent<Type>) => unknown): () => void;
  /** Ends the loop and hands over its machine, with any open run. */
  intoMachine(): LoopMachine;
  /** Cancels a run in flight, keeps an open one, and frees what the loop holds. */
  close(): Promise<void>;

  /** A copy of the messages as they now stand, those of an open run included. */
  readonly conversation: readonly Message[];
  readonly session: Session;
  /** The host's JSON about the session. */
  readonly metadata: JsonObject;
  /** The name of the agent that a handoff has made the active one. The loop's first has none. */
  readonly agent: string | undefined;
  /** The calls that a paused run waits on, also after `open`. Answer them with `resume`. */
  readonly waiting: CallList<Waiting, Known<Tools>>;
  /** The size of the next request without its transients, and the window as last resolved. */
  readonly contextUsage: { readonly tokens: number; readonly window: number };
  /** The config of the current or last run. */
  readonly runConfig: RunConfig<Context> | undefined;
  /** Those of the active agent. `toolRegistry` and `managers` are always the first one's. */
  readonly tools: readonly AnyTool<Context>[];
  readonly toolRegistry: ToolRegistry<Context>;
  readonly managers: LoopManagers<Context>;
  readonly machine: LoopMachine;
  readonly steering: Steering;
  /** Aborts when the current or next run is cancelled. A new one follows each cancel. */
  readonly cancelSignal: AbortSignal;
  /** True from a cancel until its run has ended. */
  readonly isCancelled: boolean;
  readonly turnMode: TurnMode;
  readonly state: MachineState;
  /** False once the machine is terminal. */
  readonly shouldContinue: boolean;
  /** The last run's error, if it had one. */
  readonly stopReason: LoopError | undefined;
}
