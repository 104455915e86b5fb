/** One remembered text. */
export interface MemoryEntry {
  readonly id: string;
  readonly text: string;
}

/** A lasting fact that a model found, and the entries that it outdates. */
export interface ExtractedFact {
  readonly text: string;
  readonly replaces: readonly MemoryEntry[];
}

/** What a loop remembers across sessions. A fault in it is a warning, and never fails a run. */
export interface Memory {
  store(text: string): Promise<MemoryEntry>;
  /** The entries that bear on the query, best first. None is better than unrelated ones. */
  recall(
    query: string,
    options?: {
      readonly limit?: number;
      readonly signal?: AbortSignal;
      /** Hears of a fault that the recall got round, such as an embedder that is down. */
      readonly onWarning?: (message: string) => void;
    },
  ): Promise<readonly MemoryEntry[]>;
  /** Called as each run ends, so it should be cheap when there is nothing to do. */
  consolidate?(options?: { readonly signal?: AbortSignal }): Promise<void>;
}

/** The key under which a built-in memory says where its entries are. A field, so that a copy has it too. */
export const MEMORY_PLACE = Symbol.for("steadyloop.memoryPlace");

/** Picks the memory of a run, such as that of its user. With `undefined` the run has none. */
export type MemoryChooser<Context = unknown> = (run: {
  readonly context: Context;
}) => Memory | undefined | PromiseLike<Memory | undefined>;

/** Gives one vector for each text, in order. */
export type Embed = (texts: string[], options: { readonly signal: AbortSignal }) => Promise<number[][]>;
