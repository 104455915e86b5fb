/** Requests bunch up on their way to the server, so they leave a little further apart than the limit asks. */
const MARGIN = 1.05;
/** A timer that fires this late costs nothing. After a longer stall, catching up would be a burst. */
const CATCH_UP_MS = 10;
const DEFAULT_PAUSE_MS = 1_000;
const SLOW_DOWN = 1.5;
/** The gap that a slow-down starts from, if no rate was given. */
const FIRST_GAP_MS = 50;
const RECOVERY_HALF_LIFE_MS = 10_000;

/**
 * When the next request may leave. Servers count by a fixed window, a sliding window or a token bucket, over a minute or
 * over a second, and do not say which. Only evenly spaced requests suit them all.
 */
export class Pace {
  readonly #gapMs: number;
  #nextAt = -Infinity;
  #pausedUntil = -Infinity;
  /** The gap at the end of the last pause. It shrinks from then on. */
  #slowedGapMs = 0;
  #slowDowns = 0;

  constructor(requestsPerMinute: number) {
    this.#gapMs = (60_000 / requestsPerMinute) * MARGIN;
  }

  get readyAt(): number {
    return Math.max(this.#nextAt, this.#pausedUntil);
  }

  get pausedUntil(): number {
    return this.#pausedUntil;
  }

  /** Counts a request that has been waiting since `queuedAt`. Returns what to give `refused`. */
  sent(now: number, queuedAt: number): number {
    this.#nextAt = Math.max(this.readyAt, queuedAt, now - CATCH_UP_MS) + this.#gapAt(now);
    return this.#slowDowns;
  }

  /** Requests that were in flight together are refused for one reason, and slow the pace once. */
  refused(now: number, slowDownsWhenSent: number, retryAfterMs: number | undefined): void {
    if (slowDownsWhenSent === this.#slowDowns) {
      this.#slowedGapMs = Math.max(this.#gapAt(now), this.#gapMs || FIRST_GAP_MS) * SLOW_DOWN;
      this.#slowDowns++;
    }
    this.#pausedUntil = Math.max(this.#pausedUntil, now + (retryAfterMs ?? DEFAULT_PAUSE_MS));
  }

  #gapAt(now: number): number {
    const halvings = Math.max(0, now - this.#pausedUntil) / RECOVERY_HALF_LIFE_MS;
    return Math.max(this.#gapMs, this.#slowedGapMs / 2 ** halvings);
  }
}
