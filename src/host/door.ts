// An inbox is a store too, so `beforeInput` must see a message before it goes there.
import { Cancellation } from "../core/cancellation.js";
import { systemClock } from "../core/clock.js";
import { randomId } from "../core/ids.js";
import { screen, screensInput } from "../loop/screen.js";
import type { HostSetup, Setup } from "./host.js";
import type { MessageOrder } from "./letters.js";

/** A `setup` that hangs must not keep a message from being durable. */
const SETUP_WAIT = { clock: systemClock, timeoutMs: 1_000, error: () => new Error("setup is slow.") };
const MAX_KEPT = 1_000;

export class Door {
  readonly #setup: Setup;
  readonly #report: (error: unknown, sessionId: string) => void;
  /** What `setup` gave for the latest messages, so that a run which starts soon need not ask again. */
  readonly #kept = new Map<string, { readonly data: string | undefined; readonly setting: Promise<HostSetup> }>();
  readonly #lastIn = new Map<string, Promise<unknown>>();

  constructor(setup: Setup, report: (error: unknown, sessionId: string) => void) {
    this.#report = report;
    this.#setup = setup;
  }

  /** Messages to one session come out in the order in which they went in. */
  pass(sessionId: string, order: MessageOrder): Promise<MessageOrder> {
    const passing = Promise.all([this.#screen(sessionId, order), this.#lastIn.get(sessionId)]).then(([passed]) => {
      if (this.#lastIn.get(sessionId) === passing) this.#lastIn.delete(sessionId);
      return passed;
    });
    this.#lastIn.set(sessionId, passing);
    return passing;
  }

  /** A repeat of a key may bring other data, and only that of its letter counts. */
  take(sessionId: string, { key, data }: MessageOrder): Promise<HostSetup> | undefined {
    const id = JSON.stringify([sessionId, key]);
    const kept = this.#kept.get(id);
    this.#kept.delete(id);
    return kept?.data === JSON.stringify(data) ? kept?.setting : undefined;
  }

  forget(): void {
    this.#kept.clear();
  }

  /** It never rejects. Without a `setup` to go by, the message is screened when its run starts. */
  async #screen(sessionId: string, order: MessageOrder): Promise<MessageOrder> {
    const setting = (async () => this.#setup({ sessionId, data: order.data }))();
    if (this.#kept.size < MAX_KEPT)
      this.#kept.set(JSON.stringify([sessionId, order.key]), { data: JSON.stringify(order.data), setting });
    const cancellation = new Cancellation();
    try {
      const { managers, config } = await cancellation.within(SETUP_WAIT, () => setting);
      const hooks = [managers?.hooks ?? []].flat();
      if (!screensInput(hooks)) return order;
      const newId = (): string => randomId("message");
      const { messages, block, reply, error } = await screen(
        hooks,
        order.messages,
        config?.context,
        cancellation,
        newId,
      );
      if (error !== undefined) this.#report(error, sessionId);
      const screened = { ...order, messages, screened: { block, reply } };
      // What is refused cancels and replaces nothing. Steering is one message, and cannot have a reply of its own.
      if (block !== undefined) return { ...screened, mode: "queue", replaces: undefined };
      return order.mode === "steer" && (reply !== undefined || messages.length > 1)
        ? { ...screened, mode: "queue" }
        : screened;
    } catch {
      return order;
    }
  }
}
