/** One remembered text. */
export interface MemoryEntry {
  readonly id: string;
  readonly text: string;
}

/** What a loop remembers across sessions. A fault in it is a warning, and never fails a run. */
export interface Memory {
  store(text: string): Promise<MemoryEntry>;
  /** The entries that bear on the query, best first. None is better than unrelated ones. */
  recall(
    query: string,
    options?: { readonly limit?: number; readonly signal?: AbortSignal },
  ): Promise<readonly MemoryEntry[]>;
  /** Called as each run ends, so it should be cheap when there is nothing to do. */
  consolidate?(options?: { readonly signal?: AbortSignal }): Promise<void>;
}
