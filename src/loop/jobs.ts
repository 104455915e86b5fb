import type { Cancellation } from "../core/cancellation.js";
import { openJob } from "../machine/jobs.js";
import type { LoopMachine } from "../machine/machine.js";

const byMachine = new WeakMap<LoopMachine, RunningJobs>();

/** The background calls that this process is running. They belong to the machine, since a host gives it a loop for each run. */
export class RunningJobs {
  /** One has obeyed a `pauseWhen`, so its run must too. */
  hasYielded = false;
  readonly #machine: LoopMachine;
  readonly #running = new Map<string, { readonly cancellation: Cancellation; readonly done: Promise<void> }>();
  #sleepers: (() => void)[] = [];

  private constructor(machine: LoopMachine) {
    this.#machine = machine;
  }

  static of(machine: LoopMachine): RunningJobs {
    const jobs = byMachine.get(machine) ?? new RunningJobs(machine);
    byMachine.set(machine, jobs);
    return jobs;
  }

  get size(): number {
    return this.#running.size;
  }

  has(callId: string): boolean {
    return this.#running.has(callId);
  }

  /** The work must not reject. */
  add(callId: string, cancellation: Cancellation, work: Promise<void>): void {
    const done = work.then(() => {
      this.#running.delete(callId);
      this.wake();
    });
    this.#running.set(callId, { cancellation, done });
  }

  /** Resolves at the next `wake`, which follows the end of each call. */
  next(): Promise<void> {
    return new Promise((resolve) => this.#sleepers.push(resolve));
  }

  wake(): void {
    if (this.#sleepers.length > 0) for (const sleeper of this.#sleepers.splice(0)) sleeper();
  }

  /** Resolves when those calls have recorded how they ended. */
  async stop(reason: unknown, callIds: Iterable<string> = this.#running.keys()): Promise<void> {
    const chosen = Array.from(callIds, (callId) => this.#running.get(callId));
    for (const job of chosen) job?.cancellation.cancel(reason);
    await Promise.all(chosen.map((job) => job?.done));
  }

  /** Stops the calls that the session has given up. */
  stopUnwanted(): void {
    const unwanted = [...this.#running.keys()].filter((callId) => !openJob(this.#machine.view, callId));
    void this.stop(new DOMException("The call was given up.", "AbortError"), unwanted);
  }

  async ended(): Promise<void> {
    while (this.size > 0) await this.next();
  }
}
