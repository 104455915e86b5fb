// An inbox is a store too, so `beforeInput` must see a message before it goes there.
import { findAgent, targetOf } from "../agent/handoff.js";
import type { Hooks } from "../agent/hooks.js";
import { Cancellation } from "../core/cancellation.js";
import { systemClock } from "../core/clock.js";
import type { LoopError } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import type { SessionStore } from "../core/store.js";
import { screen, screensInput } from "../loop/screen.js";
import { readMachine } from "../session/read.js";
import { ToolRegistry } from "../tools/registry.js";
import type { AnyTool } from "../tools/tool.js";
import type { HostSetup, Setup } from "./host.js";
import type { MessageOrder } from "./letters.js";

/** A `setup` that hangs must not keep a message from being durable. */
const SETUP_WAIT = { clock: systemClock, timeoutMs: 1_000, error: () => new Error("setup is slow.") };
const MAX_KEPT = 1_000;

/** The messages to one session that are being screened. */
interface Line {
  readonly cancellation: Cancellation;
  last?: Promise<unknown>;
  size: number;
}

export class Door {
  readonly #store: SessionStore;
  readonly #setup: Setup;
  readonly #report: (error: unknown, sessionId: string) => void;
  /** What `setup` gave for the latest messages, so that a run which starts soon need not ask again. */
  readonly #kept = new Map<string, { readonly data: string | undefined; readonly setting: Promise<HostSetup> }>();
  readonly #lines = new Map<string, Line>();

  constructor(store: SessionStore, setup: Setup, report: (error: unknown, sessionId: string) => void) {
    this.#store = store;
    this.#report = report;
    this.#setup = setup;
  }

  /** Messages to one session come out in the order in which they went in, but for one that interrupts. */
  async pass(sessionId: string, order: MessageOrder): Promise<MessageOrder> {
    const line = this.#lines.get(sessionId) ?? { cancellation: new Cancellation(), size: 0 };
    const ahead = order.mode === "interrupt" ? undefined : line.last?.catch(() => undefined);
    const passing = Promise.all([this.#screen(sessionId, order, line.cancellation), ahead]);
    this.#lines.set(sessionId, line);
    line.last = passing;
    line.size++;
    try {
      return (await passing)[0];
    } finally {
      if (--line.size === 0 && this.#lines.get(sessionId) === line) this.#lines.delete(sessionId);
    }
  }

  /** Rejects the messages that a hook is judging, in this session or else in all. */
  turnAway(error: LoopError, sessionId?: string): void {
    for (const id of sessionId === undefined ? [...this.#lines.keys()] : [sessionId]) {
      this.#lines.get(id)?.cancellation.cancel(error);
      this.#lines.delete(id);
    }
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

  /** Without a `setup` to go by, the message is screened when its run starts. */
  async #screen(sessionId: string, order: MessageOrder, cancellation: Cancellation): Promise<MessageOrder> {
    const setting = (async () => this.#setup({ sessionId, data: order.data }))();
    if (this.#kept.size < MAX_KEPT)
      this.#kept.set(JSON.stringify([sessionId, order.key]), { data: JSON.stringify(order.data), setting });
    const given = await cancellation.within(SETUP_WAIT, () => setting).catch(() => undefined);
    const hooks = given ? await this.#hooksOf(sessionId, given).catch(() => []) : [];
    cancellation.throwIfCancelled();
    if (!screensInput(hooks)) return order;
    const newId = (): string => randomId("message");
    const { messages, block, reply, rewritten, error } = await screen(
      hooks,
      order.messages,
      given?.config?.context,
      cancellation,
      newId,
    );
    if (error !== undefined) this.#report(error, sessionId);
    const screened = { ...order, messages, screened: { block, reply, rewritten } };
    // What is refused cancels and replaces nothing. Steering is one message, and cannot have a reply of its own.
    if (block !== undefined) return { ...screened, mode: "queue", replaces: undefined };
    return order.mode === "steer" && (reply !== undefined || messages.length > 1)
      ? { ...screened, mode: "queue" }
      : screened;
  }

  /** The loop's, then the active agent's. */
  async #hooksOf(sessionId: string, given: HostSetup): Promise<Hooks[]> {
    const name = handsOff(given) ? (await readMachine(this.#store, sessionId))?.[0].view.agent : undefined;
    const agent = name === undefined ? undefined : findAgent(toolsOf(given), name);
    return [...new Set([given.managers?.hooks ?? [], agent?.managers?.hooks ?? []].flat())];
  }
}

/** Whether a loop with these options can have a `beforeInput`. */
export function mayScreen(given: HostSetup): boolean {
  return screensInput([given.managers?.hooks ?? []].flat()) || handsOff(given);
}

function handsOff(given: HostSetup): boolean {
  return toolsOf(given).some(targetOf);
}

function toolsOf({ tools = [] }: HostSetup): readonly AnyTool[] {
  return tools instanceof ToolRegistry ? tools.list() : tools;
}
