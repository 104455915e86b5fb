import type { Clock } from "steadyloop";
import { type FactBody, TABOO } from "./facts.js";
import type { Counted, Injected } from "./faults.js";
import type { Random } from "./random.js";
import type { World } from "./world.js";

/** Far more than any seed needs. A run that goes round for ever is killed here, and fails as never done. */
const MAX_FACTS = 50_000;

/** A tool that was given up may still return, and be warned of. */
function isWork(fact: FactBody): boolean {
  if (fact.type === "event") return fact.event.type !== "warning";
  return ["execute", "returned", "request", "sub_request", "asked", "durable"].includes(fact.type);
}

export function never(): Promise<never> {
  return new Promise(() => {});
}

/** One process, from its start to its crash. Its promises may run on after that, but can touch nothing. */
export class Life {
  readonly world: World;
  readonly random: Random;
  /** For the loop alone, so that a timer left on it is the loop's leak. */
  readonly clock: Clock;
  /** Apart, because an idle loop may still be writing. */
  readonly storeClock: Clock;
  readonly crashed: Promise<void>;
  alive = true;
  /** A write has failed, so the loop is of no more use. */
  broken = false;
  /** Its loop's `close()` has settled. */
  closed = false;
  /** Whether its loop has guardrails. */
  guarded = false;
  /** Those that its model may call. */
  tools: readonly string[] = [];
  /** Whether the active agent has this tool. */
  hasTool: (name: string) => boolean = () => false;
  /** Calls that fail on every attempt. */
  readonly doomed = new Set<string>();
  /** Called wherever the loop hands control to the outside. */
  onMoment: (() => void) | undefined;
  #announceCrash = (): void => {};

  constructor(world: World) {
    this.world = world;
    this.random = world.random;
    this.clock = this.#newClock();
    this.storeClock = this.#newClock();
    this.crashed = new Promise((resolve) => {
      this.#announceCrash = resolve;
    });
  }

  #newClock(): Clock {
    const { scheduler } = this.world;
    const clock: Clock = {
      now: () => scheduler.now,
      schedule: (callback, delayMs) => (this.alive ? scheduler.schedule(clock, callback, delayMs) : () => {}),
    };
    return clock;
  }

  record(fact: FactBody): void {
    if (!this.alive) return;
    this.world.record(this.closed && isWork(fact) ? { type: "after_close", what: fact.type } : fact);
    if (this.world.facts.length > MAX_FACTS) this.#die();
  }

  count(kind: Counted): void {
    if (this.alive) this.world.count(kind);
  }

  /** Whether this fault happens now. */
  fault(kind: Injected, probability: number): boolean {
    const happens = this.alive && this.world.wants(kind, probability);
    if (happens) this.count(kind);
    return happens;
  }

  /** Now and then the taboo word, if there is a guardrail to refuse it. */
  taboo(kind: "input is taboo" | "reply is taboo", probability: number): string {
    return this.guarded && this.fault(kind, probability) ? ` ${TABOO}` : "";
  }

  moment(): void {
    if (this.alive) this.onMoment?.();
  }

  /** Half of all waits take no time and a few promise jobs, because the narrowest races lie there. */
  async dawdle(maxMs: number, signal?: AbortSignal): Promise<void> {
    if (this.random.chance(0.5)) await this.sleep(this.random.int(0, maxMs), signal);
    else for (let jobs = this.random.int(0, 8); jobs > 0; jobs--) await undefined;
    if (!this.alive) await never();
  }

  sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
    if (!this.alive) return never();
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const onAbort = (): void => {
        stop();
        reject(signal?.reason);
      };
      const wake = (): void => {
        signal?.removeEventListener("abort", onAbort);
        resolve();
      };
      const stop = this.world.scheduler.schedule(this, wake, delayMs);
      signal?.addEventListener("abort", onAbort, { once: true });
    });
  }

  /** Returns a promise that never settles, for the code that was running. */
  crash(): Promise<never> {
    this.record({ type: "crash" });
    this.#die();
    this.#announceCrash();
    return never();
  }

  #die(): void {
    this.alive = false;
    this.world.scheduler.dropAllOf(this);
    this.world.scheduler.dropAllOf(this.clock);
    this.world.scheduler.dropAllOf(this.storeClock);
  }
}
