import { type Profiler, Session } from "node:inspector";
import { setFlagsFromString } from "node:v8";

type Native = (...args: unknown[]) => unknown;
type Cost = (self: unknown, args: unknown[], result: unknown) => number;

const sizeOf = (value: unknown): number => {
  const { length, size } = Object(value);
  return length ?? size ?? 0;
};
const ofReceiver: Cost = (self) => sizeOf(self);
const ofArgument: Cost = (_, args) => sizeOf(args[0]);
const ofResult: Cost = (_, __, result) => sizeOf(result);

/** Built-ins that can walk a collection without running any of the caller's code. */
const NATIVES: readonly [owner: object, keys: PropertyKey[], cost: Cost][] = [
  [Array.prototype, ["slice", "concat", "flat", "toReversed", "toSpliced", "with"], ofResult],
  [Array.prototype, [Symbol.iterator, "includes", "indexOf", "join", "shift", "unshift"], ofReceiver],
  [Set.prototype, [Symbol.iterator, "keys", "values"], ofReceiver],
  [Map.prototype, [Symbol.iterator, "keys", "values", "entries"], ofReceiver],
  [Object, ["keys", "values", "entries"], ofResult],
  [Object, ["freeze"], ofArgument],
  [JSON, ["stringify"], ofResult],
  [globalThis, ["structuredClone"], ofArgument],
];

/**
 * Counts work without a clock: the blocks of library code that V8 runs, and the items that built-ins touch. V8 counts
 * blocks only in functions that it compiles from now on, so make the counter before anything has run.
 */
export class OperationCounter {
  readonly #session = new Session();
  readonly #restore: (() => void)[] = [];
  #items = 0;

  constructor() {
    // Optimised code does not count all of its calls, so the counts would depend on when V8 optimises.
    setFlagsFromString("--no-opt");
    this.#session.connect();
    this.#session.post("Profiler.enable");
    this.#session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
    for (const [owner, keys, cost] of NATIVES) for (const key of keys) this.#meter(owner, key, cost);
  }

  /** The work since the last call. */
  take(): { blocks: number; items: number } {
    const items = this.#items;
    let scripts: Profiler.ScriptCoverage[] = [];
    // A session on its own thread answers before `post` returns.
    this.#session.post("Profiler.takePreciseCoverage", (_, coverage) => {
      scripts = coverage.result;
    });
    const blocks = scripts
      .filter(({ url }) => url.includes("/src/") && !url.includes("/node_modules/"))
      .flatMap((script) => script.functions.flatMap(({ ranges }) => ranges))
      .reduce((total, { count }) => total + count, 0);
    this.#items = 0;
    return { blocks, items };
  }

  stop(): void {
    for (const restore of this.#restore) restore();
    this.#session.post("Profiler.stopPreciseCoverage");
    this.#session.disconnect();
    setFlagsFromString("--opt");
  }

  #meter(owner: object, key: PropertyKey, cost: Cost): void {
    const original: Native = Reflect.get(owner, key);
    const add = (items: number): void => {
      this.#items += items;
    };
    Reflect.set(owner, key, function (this: unknown, ...args: unknown[]) {
      const result = Reflect.apply(original, this, args);
      add(cost(this, args, result));
      return result;
    });
    this.#restore.push(() => Reflect.set(owner, key, original));
  }
}
