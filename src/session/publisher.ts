import { messageOf } from "../core/errors.js";
import type { EventBody, LoopEvent, Observer, WarningCode } from "../core/events.js";
import { isThenable } from "../core/thenable.js";

/** Hands events to the observers and to the run's stream. Nothing that they do can reach the run. */
export class Emitter {
  /** The run that events now belong to, and its stream if it has one. */
  run: { readonly id: string; readonly sink?: Observer | undefined } | undefined;
  readonly #source: { readonly observers: readonly Observer[] };
  readonly #queue: LoopEvent[] = [];
  #delivering = false;

  constructor(source: { readonly observers: readonly Observer[] }) {
    this.#source = source;
  }

  emit(body: EventBody): void {
    if (!this.run?.sink && this.#source.observers.length === 0) return;
    const event = body as EventBody & { runId: string };
    event.runId = this.run?.id ?? "";
    this.forward(event);
  }

  /** Passes on an event that is stamped already, such as a sub-agent's. */
  forward(stamped: LoopEvent): void {
    // An event that an observer causes waits its turn, so that all observers see one order.
    if (this.#delivering) {
      this.#queue.push(stamped);
      return;
    }
    this.#delivering = true;
    for (let event: LoopEvent | undefined = stamped; event; event = this.#queue.shift()) {
      this.run?.sink?.(event);
      for (const observer of this.#source.observers) this.#deliver(observer, event);
    }
    this.#delivering = false;
  }

  warn(code: WarningCode, message: string): void {
    this.emit({ type: "warning", code, message });
  }

  #deliver(observer: Observer, event: LoopEvent): void {
    try {
      const result = observer(event);
      if (isThenable(result)) result.then(undefined, (error) => this.#failed(event, error));
    } catch (error) {
      this.#failed(event, error);
    }
  }

  #failed(event: LoopEvent, error: unknown): void {
    // An observer that always throws would otherwise be warned about its own warnings for ever.
    if (event.type === "warning" && event.code === "listener_failed") return;
    this.warn("listener_failed", `An observer threw on "${event.type}": ${messageOf(error)}`);
  }
}
