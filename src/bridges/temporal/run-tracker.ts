import type { Answers } from "../../agent/answers.js";
import type { AgentRequest, AgentStatus, Guidance, Progress, SliceRequest, SliceResult } from "./protocol.js";
import { checkAnswers, checkSize, checkSteering, refuse } from "./refusals.js";

/** What one execution of the workflow hands to the next. */
export interface Carried {
  /** Makes this workflow's message ids differ from those of any other on the session. */
  readonly key: string;
  readonly progress: Progress;
  readonly steering: readonly Guidance[];
  readonly answers: Required<Answers>;
}

/** The workflow's state. It holds what a client sent until a slice has reported that the store has it. */
export class RunTracker {
  #request: AgentRequest;
  #state: Carried;

  constructor(request: AgentRequest, carried: Carried) {
    this.#request = request;
    this.#state = carried;
  }

  static initial(key: string): Carried {
    const progress: Progress = { status: "running", position: 0, turns: 0, waiting: [] };
    return { key, progress, steering: [], answers: { approvals: {}, results: {} } };
  }

  get continuation(): [AgentRequest, Carried] {
    return [this.#request, this.#state];
  }

  get status(): AgentStatus {
    const { progress, steering, answers } = this.#state;
    const waiting = progress.waiting.filter(
      ({ kind, callId }) => !Object.hasOwn(kind === "approval" ? answers.approvals : answers.results, callId),
    );
    const answered = waiting.length < progress.waiting.length;
    return {
      ...progress,
      sessionId: this.#request.sessionId,
      status: answered ? "running" : progress.status,
      waiting,
      undelivered: steering.map(({ text }) => text),
    };
  }

  get hasEnded(): boolean {
    return !["running", "paused"].includes(this.#state.progress.status);
  }

  checkSteering(text: string): void {
    checkSteering(text);
    this.#checkRoom(text);
  }

  steer(text: string, updateId: string): void {
    const { key, steering } = this.#state;
    // Temporal drops a repeated update only within one execution. The message's id does so across them.
    const id = `${key}-${updateId}`;
    if (!steering.some((held) => held.id === id))
      this.#state = { ...this.#state, steering: [...steering, { id, text }] };
  }

  checkAnswers(answers: Answers): void {
    this.#checkRoom(answers);
    checkAnswers(answers, this.status.waiting);
  }

  answer({ approvals, results }: Answers): void {
    const held = this.#state.answers;
    const answers = { approvals: { ...held.approvals, ...approvals }, results: { ...held.results, ...results } };
    this.#state = { ...this.#state, answers };
  }

  #checkRoom(addition: unknown): void {
    if (this.hasEnded) refuse("The run has ended. Start another workflow to go on with the session.", "closed");
    checkSize([this.#request, this.#state.steering, this.#state.answers, addition]);
  }

  nextSlice(cancel: boolean): SliceRequest {
    const { sessionId, data, input } = this.#request;
    const { key, progress, steering, answers } = this.#state;
    const start = input === undefined ? undefined : { id: key, input };
    return { sessionId, data, position: progress.position, runId: progress.runId, start, steering, ...answers, cancel };
  }

  /** What arrived while the slice ran was not in `sent`, and stays for the next. */
  record(sent: SliceRequest, { progress, delivered }: SliceResult): void {
    const { key, steering, answers } = this.#state;
    this.#request = { ...this.#request, input: undefined };
    this.#state = {
      key,
      progress,
      steering: steering.filter(({ id }) => !delivered.includes(id)),
      answers: {
        approvals: without(answers.approvals, sent.approvals),
        results: without(answers.results, sent.results),
      },
    };
  }

  fail(error: NonNullable<Progress["error"]>): void {
    this.#state = { ...this.#state, progress: { ...this.#state.progress, status: "failed", waiting: [], error } };
  }
}

function without<T>(all: Readonly<Record<string, T>>, gone: object = {}): Record<string, T> {
  return Object.fromEntries(Object.entries(all).filter(([key]) => !Object.hasOwn(gone, key)));
}
