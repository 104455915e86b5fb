import { sealed } from "../core/json.js";
import type { Message, MessageInput } from "../core/messages.js";
import { toUserMessage } from "./input.js";

/** Guidance for a run in flight. The model sees it at the next turn boundary, and it stays in the history. */
export interface Steering {
  /** Returns false, and keeps nothing, if no run is in flight. */
  push(message: string | MessageInput): boolean;
  /** Guidance that was accepted and whose run ended before delivering it. No later run sends it. */
  takeLeftovers(): Message[];
}

export class SteeringSlot implements Steering {
  readonly #newId: () => string;
  #waiting: Message[] | undefined;
  #leftovers: Message[] = [];

  constructor(newId: () => string) {
    this.#newId = newId;
  }

  push(message: string | MessageInput): boolean {
    const checked = toUserMessage(message, "The steering message", this.#newId);
    const marked = sealed({ ...checked, metadata: { ...checked.metadata, source: "steering" } });
    return this.#waiting?.push(marked) !== undefined;
  }

  takeLeftovers(): Message[] {
    return this.#leftovers.splice(0);
  }

  get hasWaiting(): boolean {
    return Boolean(this.#waiting?.length);
  }

  open(): void {
    this.#waiting = [];
  }

  takeNext(): Message | undefined {
    return this.#waiting?.shift();
  }

  close(): void {
    for (const message of this.#waiting ?? []) this.#leftovers.push(message);
    this.#waiting = undefined;
  }
}
