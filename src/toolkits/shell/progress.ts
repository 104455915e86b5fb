import { BoundedText } from "../processes/bounded-text.js";

const INTERVAL_MS = 100;
const MAX_CHARS = 4_000;

/** Passes output on in few and small reports, so that a noisy command cannot flood the observers. */
export class ThrottledProgress {
  readonly #report: (text: string) => void;
  #pending: BoundedText | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(report: (text: string) => void) {
    this.#report = report;
  }

  append(text: string): void {
    this.#pending ??= new BoundedText(0, MAX_CHARS);
    this.#pending.append(text);
    if (!this.#timer) this.#tick();
  }

  finish(): void {
    clearTimeout(this.#timer);
    this.#flush();
  }

  #tick(): void {
    this.#timer = this.#pending && setTimeout(() => this.#tick(), INTERVAL_MS);
    this.#flush();
  }

  #flush(): void {
    const pending = this.#pending;
    this.#pending = undefined;
    if (pending) this.#report(pending.toString());
  }
}
