import { overlay } from "../agent/agent.js";
import type { Answers } from "../agent/answers.js";
import type { RunConfig } from "../agent/options.js";
import type { Toolset } from "../agent/toolset.js";
import { TypedOutput } from "../agent/typed-output.js";
import { Cancellation } from "../core/cancellation.js";
import { sealed } from "../core/json.js";
import type { Message } from "../core/messages.js";
import type { ModelClient, ModelSettings } from "../core/model.js";
import type { Run } from "../core/run.js";

/** The tools of the coming request, and what they were chosen for. */
export interface ChosenTools {
  readonly toolset: Toolset;
  readonly client: ModelClient;
  /** The registry's list, and the number of the run's messages. */
  readonly from: readonly unknown[];
  readonly after: number;
}

/** What one `run` or `resume` holds that cannot be stored: its cancel, and the host's functions and values. */
export class Flight {
  readonly cancellation: Cancellation;
  /** Fires at any cancel, also one that comes too late to change the outcome. */
  readonly hurry = new Cancellation();
  readonly config: RunConfig;
  readonly output: TypedOutput | undefined;
  /** From `resume`. */
  readonly answers: Required<Answers>;
  /** The first turn that this flight can take. */
  readonly firstTurn: number;
  /** `flying` lasts from the run's first feed until its outcome is fixed. A cancel does nothing once it has `landed`. */
  phase: "grounded" | "flying" | "landed" = "grounded";
  /** Set from the moment that a new run is asked for, while its input is still being checked, with its stream if it has one. */
  entering: { readonly sink: unknown } | undefined;
  /** Set if the run has a key. */
  joinable: { readonly key: string; readonly result: Promise<Run<unknown>> } | undefined;
  tools: ChosenTools | undefined;
  /** Those of the last request, which a hook may have changed. */
  turnTools: Toolset | undefined;
  /** Steering that the hooks have yet to pass, and the end of their work on it. */
  readonly unscreened: Message[] = [];
  screening: Promise<void> | undefined;
  /** The head of the last request, as JSON. */
  head: string | undefined;
  /** The last message that was judged, and the typed value of an accepted answer. */
  judged: Message | undefined;
  outputValue: unknown;
  /** A `pauseWhen` has asked to leave the run open. */
  yields = false;
  /** Its run has completed without its background calls, which go on. */
  leavesJobs = false;
  /** The error behind a failed ending. */
  failure: unknown;
  readonly #runSettings: ModelSettings;
  #settings: { readonly base: ModelSettings; readonly all: ModelSettings } | undefined;

  constructor(cancellation: Cancellation, { approvals, results, ...config }: RunConfig & Answers = {}, firstTurn = 1) {
    this.cancellation = cancellation;
    this.config = config;
    this.#runSettings = sealed(config.settings ?? {});
    this.output = config.output && new TypedOutput(config.output, config.outputJsonSchema);
    this.answers = { approvals: { ...approvals }, results: { ...results } };
    this.firstTurn = firstTurn;
  }

  /** An agent's settings, under the run's. */
  settingsOver(base: ModelSettings): ModelSettings {
    if (this.#settings?.base !== base) this.#settings = { base, all: overlay(base, this.#runSettings) };
    return this.#settings.all;
  }

  /** With a `failure`, the run ends as failed, unless it was cancelled before. */
  cancel(reason: unknown, failure?: unknown): void {
    const isInTime = this.phase !== "landed";
    if (isInTime && failure !== undefined && !this.cancellation.cancelled) this.failure = failure;
    this.hurry.cancel(reason);
    if (isInTime) this.cancellation.cancel(reason);
  }
}
