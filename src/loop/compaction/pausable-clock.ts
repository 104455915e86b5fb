import type { Clock } from "../../core/clock.js";

/** A clock for one deadline, which stands still while any request waits in a queue. */
export class PausableClock implements Clock {
  readonly #clock: Clock;
  #waiting = 0;
  #timer: { readonly callback: () => void; leftMs: number } | undefined;
  #stop: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now(): number {
    return this.#clock.now();
  }

  schedule(callback: () => void, delayMs: number): () => void {
    this.#timer = { callback, leftMs: delayMs };
    this.#rearm();
    return () => {
      this.#timer = undefined;
      this.#rearm();
    };
  }

  /** Gives one request its `onQueued`. */
  listener(): (waiting: boolean) => void {
    let waits = false;
    return (waiting) => {
      this.#waiting += Number(waiting) - Number(waits);
      waits = waiting;
      this.#rearm();
    };
  }

  #rearm(): void {
    this.#stop?.();
    this.#stop = undefined;
    const timer = this.#timer;
    if (!timer || this.#waiting > 0) return;
    const since = this.now();
    const cancel = this.#clock.schedule(timer.callback, Math.max(0, timer.leftMs));
    this.#stop = () => {
      cancel();
      timer.leftMs -= this.now() - since;
    };
  }
}
