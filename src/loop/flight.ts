import type { Answers } from "../agent/answers.js";
import type { RunConfig } from "../agent/options.js";
import type { Toolset } from "../agent/toolset.js";
import { TypedOutput } from "../agent/typed-output.js";
import { Cancellation } from "../core/cancellation.js";
import type { EventBody } from "../core/events.js";
import { sealed } from "../core/json.js";
import type { Message } from "../core/messages.js";
import type { ModelClient, ModelSettings } from "../core/model.js";
import type { LoopMachine } from "../machine/machine.js";
import type { RunState } from "../machine/state.js";
import type { Runtime } from "./driver.js";

/** Bounded, because the task is read on every turn. Older guidance is still in the history. */
const MAX_TASK_STEERING = 32;
const RUNTIME_SOURCES: readonly unknown[] = ["compaction", "summary", "note", "correction"];

/** Whether the host said this, and not the model or the runtime. */
export function isTask({ role, metadata }: Message): boolean {
  return role === "user" && !RUNTIME_SOURCES.includes(metadata?.source);
}

/** What one `run` or `resume` holds while it is in flight. None of it is needed to resume. */
export class RunScope {
  readonly runtime: Runtime;
  readonly machine: LoopMachine;
  readonly config: RunConfig;
  readonly settings: ModelSettings;
  readonly cancellation: Cancellation;
  /** Fires at any cancel, also one that comes too late to change the outcome. */
  readonly hurry = new Cancellation();
  readonly output: TypedOutput | undefined;
  /** The first turn that this `run` or `resume` can take. */
  readonly firstTurn: number;
  readonly fallback: ModelClient[];
  client: ModelClient;
  /** Takes over at the next turn boundary. */
  nextClient: { readonly client: ModelClient; readonly reason: "fallback" | "host" } | undefined;
  toolset: Toolset = { specs: [], names: [], byName: new Map() };
  /** The registry's list, and the number of the run's messages, that `toolset` was chosen for. */
  toolsChosen: { readonly from: readonly unknown[]; readonly after: number } | undefined;
  /** The names that the machine was last told, so that an unchanged list is not compared again. */
  offered: readonly string[] | undefined;
  /** From `resume`, until they are taken. */
  answers: Answers;
  /** The last message that was judged, and the typed value of an accepted answer. */
  judged: Message | undefined;
  outputValue: unknown;
  /** `stopWhen` has ended the run, and steering cannot reopen it. */
  stopped = false;
  /** `pauseWhen` has asked to leave the run open before its next request. */
  yields = false;
  /** Gathered for the coming turn. They last through its deferral and retries, and go when steering changes it. */
  transients: readonly Message[] | undefined;
  /** The output limit that a refusal of this turn called for. */
  outputRoom: number | undefined;
  /** Whether the price, window and tools for `client` are settled. */
  modelReady = false;
  /** Failed attempts at this turn with this client. */
  failures = 0;
  /** The error behind a failed ending. */
  failure: unknown;
  /** From here on a cancel does nothing. */
  outcomeFixed = false;
  openTurn: number | undefined;
  #keyPrefix: string | undefined;
  #task: readonly Message[] = [];
  #taskReadTo = 0;

  constructor(runtime: Runtime, { approvals, results, ...config }: RunConfig & Answers, firstTurn: number) {
    this.runtime = runtime;
    this.machine = runtime.machine;
    this.config = config;
    this.settings = overlay(runtime.settings, sealed(config.settings ?? {}));
    this.cancellation = runtime.cancellation;
    this.fallback = [...runtime.managers.fallback];
    this.client = runtime.client;
    this.answers = { approvals: { ...approvals }, results: { ...results } };
    this.output = config.output && new TypedOutput(config.output, config.outputJsonSchema);
    this.firstTurn = firstTurn;
  }

  get run(): Readonly<RunState> {
    return this.machine.view.run as RunState;
  }

  /** The run's input and steering. It is the same array until more steering comes. */
  get task(): readonly Message[] {
    const { added } = this.run;
    const more: Message[] = [];
    while (this.#taskReadTo < added.length) {
      const message = added[this.#taskReadTo++] as Message;
      if (isTask(message)) more.push(message);
    }
    if (more.length === 0) return this.#task;
    const all = this.#task.concat(more);
    const isRecent = (index: number): boolean => index >= all.length - MAX_TASK_STEERING;
    this.#task = Object.freeze(
      all.filter((message, index) => isRecent(index) || message.metadata?.source !== "steering"),
    );
    return this.#task;
  }

  /** A selector gets a say whenever the run has moved on. */
  get toolsAreCurrent(): boolean {
    const { registry, managers } = this.runtime;
    return (
      this.toolsChosen?.from === registry.list() &&
      (!managers.toolSelector || this.toolsChosen.after === this.run.added.length)
    );
  }

  /** Whether the coming turn is the last, and is to be spent on an answer. */
  get mustAnswer(): boolean {
    return this.config.answerOnLastTurn === true && this.run.record.turns.length + 1 >= this.run.maxTurns;
  }

  idempotencyKey(callId: string): string {
    this.#keyPrefix ??= `${encodeURIComponent(this.machine.view.sessionId)}:${encodeURIComponent(this.run.record.id)}:`;
    return this.#keyPrefix + encodeURIComponent(callId);
  }

  /** Forgets what was prepared for a turn that has been served, or will go to another model. */
  resetTurn(): void {
    this.transients = undefined;
    this.outputRoom = undefined;
    this.failures = 0;
  }

  emit(event: EventBody): void {
    this.runtime.events.emit(event);
  }

  cancel(reason: unknown): void {
    this.hurry.cancel(reason);
    if (!this.outcomeFixed) this.cancellation.cancel(reason);
  }

  /** A turn stays open across its retries, and until its calls have settled. */
  startTurn(turn: number): void {
    if (this.openTurn !== undefined) return;
    this.openTurn = turn;
    this.emit({ type: "turn_start", turn, model: this.client.model });
  }

  endTurn(): void {
    const turn = this.openTurn;
    this.openTurn = undefined;
    if (turn !== undefined) this.emit({ type: "turn_end", turn });
  }
}

function overlay(base: ModelSettings, top: ModelSettings): ModelSettings {
  if (!base.providerOptions || !top.providerOptions) return Object.freeze({ ...base, ...top });
  const providerOptions = { ...base.providerOptions };
  for (const [name, fields] of Object.entries(top.providerOptions)) {
    providerOptions[name] = { ...providerOptions[name], ...fields };
  }
  return sealed({ ...base, ...top, providerOptions });
}
