import { getEventListeners } from "node:events";
import { type BareLoop, LoopError, type LoopEvent } from "steadyloop";
import { type Action, ON_PURPOSE } from "./facts.js";
import type { Counted } from "./faults.js";
import type { Life } from "./life.js";

/** A loop inside its process, with every event and error on record. */
export class App {
  readonly life: Life;
  readonly loop: BareLoop<Life>;
  readonly stored: boolean;
  readonly window: number;
  /** From `run_start` to `run_end`. */
  inFlight = false;
  closed = false;
  /** Behind the signal of the current run, if it has one. */
  controller: AbortController | undefined;
  /** What was begun beside the current run. */
  readonly asides: Promise<unknown>[] = [];

  constructor(life: Life, loop: BareLoop<Life>, stored: boolean, window: number) {
    this.life = life;
    this.loop = loop;
    this.stored = stored;
    this.window = window;
    life.hasTool = (name) => loop.tools.some((tool) => tool.name === name);
    loop.on("*", (event) => this.#observe(event));
  }

  async rest(): Promise<void> {
    const { life, loop, controller } = this;
    await Promise.all(this.asides.splice(0));
    life.record({
      type: "rest",
      conversation: loop.machine.hasOpenRun ? undefined : loop.conversation,
      leftovers: loop.machine.hasOpenRun && life.random.chance(0.7) ? [] : loop.steering.takeLeftovers(),
      timers: life.world.scheduler.countOf(life.clock),
      listeners: controller ? getEventListeners(controller.signal, "abort").length : 0,
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await attempt(this.life, "close", () => this.loop.close());
    this.life.closed = true;
  }

  #observe(event: LoopEvent): void {
    const { life } = this;
    // A sub-agent is checked by its journal and its calls.
    if (event.parentCallId !== undefined) return;
    life.record({ type: "event", event });
    if (event.type === "background_end" && !this.inFlight) life.count("background: ends in a pause");
    const kind = countedAs(event);
    if (kind) life.count(kind);
    if (event.type === "run_start" || event.type === "run_end") this.inFlight = event.type === "run_start";
    life.moment();
    if (life.fault("listener throws", 0.002)) throw new Error(ON_PURPOSE);
  }
}

/** Whether an error was to be expected is for the checkers to say. */
export async function attempt<T>(life: Life, action: Action, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    const code = error instanceof LoopError ? error.code : undefined;
    life.record({ type: "rejected", action, code, message: String(error) });
    return undefined;
  }
}

function countedAs(event: LoopEvent): Counted | undefined {
  if (event.type === "run_end") return `ending: ${event.error?.code ?? event.status}` as Counted;
  if (event.type === "compacted") return `compacted: ${event.reason}`;
  if (event.type === "handoff") return event.to ? "handoff" : "agent is missing";
  if (event.type === "pruned") return "pruned";
  if (event.type === "model_switched" && event.reason === "fallback") return "fallback";
  return event.type === "warning" && event.code === "late_result" ? "late result" : undefined;
}
