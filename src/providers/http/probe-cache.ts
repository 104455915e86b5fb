import { ProviderError } from "../../core/errors.js";

/** Long enough to spare a server a burst of runs, and about as long as one takes to restart. */
const FRESH_MS = 10_000;

export type Probe<Answer> = (signal: AbortSignal) => Promise<Answer>;

interface Inquiry<Answer> {
  readonly startedAt: number;
  readonly answer: Promise<Answer>;
  readonly controller: AbortController;
  waiting: number;
}

/** Shares one probe between all who ask within a short time. A failure is not remembered. */
export class ProbeCache<Answer> {
  readonly #probe: Probe<Answer>;
  #latest: Inquiry<Answer> | undefined;

  constructor(probe: Probe<Answer>) {
    this.#probe = probe;
  }

  /** A cancel ends only this caller's wait. The probe itself stops when nobody waits for it. */
  async get(signal: AbortSignal | undefined): Promise<Answer> {
    signal?.throwIfAborted();
    const inquiry = this.#current();
    inquiry.waiting++;
    try {
      return await unlessAborted(inquiry.answer, signal);
    } catch (error) {
      const othersGoOn = signal?.aborted && inquiry.waiting > 1;
      if (!othersGoOn) {
        if (this.#latest === inquiry) this.#latest = undefined;
        inquiry.controller.abort();
      }
      throw error;
    } finally {
      inquiry.waiting--;
    }
  }

  /** Forgets the answer if a failed request suggests that the server was restarted. */
  noteFailure(error: unknown): void {
    const suspicious = error instanceof ProviderError && (error.kind === "overflow" || error.kind === "network");
    if (suspicious) this.forget();
  }

  forget(): void {
    this.#latest = undefined;
  }

  #current(): Inquiry<Answer> {
    const now = performance.now();
    // Age counts from the question, so a probe that hangs cannot hold up later callers for ever.
    if (!this.#latest || now - this.#latest.startedAt >= FRESH_MS) {
      const controller = new AbortController();
      this.#latest = { startedAt: now, answer: this.#probe(controller.signal), controller, waiting: 0 };
    }
    return this.#latest;
  }
}

function unlessAborted<T>(answer: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  let onAbort = (): void => {};
  return new Promise<T>((resolve, reject) => {
    answer.then(resolve, reject);
    onAbort = () => reject(signal?.reason);
    // A caller's fetch has run by now, and may have cancelled.
    if (signal?.aborted) onAbort();
    else signal?.addEventListener("abort", onAbort);
  }).finally(() => signal?.removeEventListener("abort", onAbort));
}
