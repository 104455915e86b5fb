import { type Clock, systemClock } from "../core/clock.js";
import { LoopError } from "../core/errors.js";
import type { Memory, MemoryEntry } from "../core/memory.js";
import { KeywordIndex } from "../core/ranking.js";
import * as s from "../core/shape.js";
import { consolidated, type Decay, type StoredEntry, strengthOf, withStrength } from "./consolidation.js";

/** For `inProcessMemory()` and `fileMemory()`. */
export interface MemoryOptions {
  /** Consolidation keeps the strongest entries, up to this many, and deletes the rest. Default 1,000. */
  readonly maxEntries?: number | undefined;
  /** `store` rejects a longer text with `invalid_input`. Default 1,000, which is as much as a loop shows of an entry. */
  readonly maxEntryChars?: number | undefined;
  /** Default 14 days. An entry that goes unused for eight half-lives is forgotten. `Infinity` for no decay. */
  readonly halfLifeMs?: number | undefined;
  /** The time that decay goes by, in milliseconds since the Unix epoch. Default: the system's. */
  readonly clock?: Pick<Clock, "now"> | undefined;
}

/** A memory that the host can also inspect and edit. It recalls by keywords, 3 entries by default, with no synonyms. */
export interface KeywordMemory extends Memory {
  /** Renews what was recalled, merges near-duplicates, and deletes what has decayed or is beyond `maxEntries`. */
  consolidate(options?: { readonly signal?: AbortSignal }): Promise<void>;
  /** Every entry, the one stored longest ago first. */
  list(): Promise<readonly MemoryEntry[]>;
  /** Returns whether there was such an entry. */
  forget(id: string): Promise<boolean>;
}

export type Entries = readonly StoredEntry[];

/** Where the entries are kept. */
export interface Shelf {
  /** The same array until the entries change. */
  read(): Promise<Entries>;
  /** Applies the change to the latest entries, as one step. Returning them as they are writes nothing. */
  update(change: (entries: Entries) => Entries, signal?: AbortSignal): Promise<void>;
}

export const memoryOptionShapes: Readonly<Record<keyof MemoryOptions, s.Shape>> = {
  maxEntries: s.positive,
  maxEntryChars: s.positive,
  halfLifeMs: s.limit,
  clock: s.object({ now: s.func }),
};

const DAY_MS = 86_400_000;
const DEFAULT_RECALL_LIMIT = 3;
/** Age decides between similar matches, and never buries a much better one. */
const STRENGTH_SHARE = 0.3;

const textShape = s.is("a string that is not blank", (value) => typeof value === "string" && value.trim() !== "");
const recallShape = s.object({}, { limit: s.count });
const publicPart = ({ id, text }: MemoryEntry): MemoryEntry => ({ id, text });

export function keywordMemory(shelf: Shelf, options: MemoryOptions): KeywordMemory {
  const { maxEntries = 1000, maxEntryChars = 1000, halfLifeMs = 14 * DAY_MS, clock = systemClock } = options;
  const decayNow = (): Decay => ({ nowMs: clock.now(), halfLifeMs });
  /** Recall only reads. The next consolidation renews what it found. */
  const recalledIds = new Set<string>();

  return {
    async store(given) {
      s.check(given, textShape, "text");
      const text = given.trim().toWellFormed();
      if (text.length > maxEntryChars) {
        const message = `The text has ${text.length} characters, and a memory entry holds ${maxEntryChars}. Shorten it, or store each fact by itself.`;
        throw new LoopError("invalid_input", message);
      }
      let id = newId();
      await shelf.update((entries) => {
        const decay = decayNow();
        const same = entries.find((entry) => entry.text === text);
        id = same?.id ?? id;
        const stored = withStrength({ id, text }, 1 + (same ? strengthOf(same, decay) : 0), decay);
        return [...entries.filter((entry) => entry !== same), stored];
      });
      return { id, text };
    },

    async recall(query, recallOptions = {}) {
      s.check(query, s.string, "query");
      s.check(recallOptions, recallShape, "options");
      const entries = await shelf.read();
      recallOptions.signal?.throwIfAborted();
      const found = ranked(entries, query, decayNow()).slice(0, recallOptions.limit ?? DEFAULT_RECALL_LIMIT);
      for (const { id } of found) recalledIds.add(id);
      return found.map(publicPart);
    },

    async consolidate({ signal } = {}) {
      const recalled = new Set(recalledIds);
      const change = (entries: Entries): Entries => consolidated(entries, recalled, maxEntries, decayNow());
      const entries = await shelf.read();
      signal?.throwIfAborted();
      // A dry run first, since an update may have to wait for a lock.
      if (change(entries) !== entries) await shelf.update(change, signal);
      for (const id of recalled) recalledIds.delete(id);
    },

    async list() {
      return (await shelf.read()).map(publicPart);
    },

    async forget(id) {
      s.check(id, s.string, "id");
      let found = false;
      await shelf.update((entries) => {
        found = entries.some((entry) => entry.id === id);
        return found ? entries.filter((entry) => entry.id !== id) : entries;
      });
      return found;
    },
  };
}

const indexes = new WeakMap<Entries, KeywordIndex<StoredEntry>>();

function ranked(entries: Entries, query: string, decay: Decay): StoredEntry[] {
  // Reversed, so that the later entry wins a tie.
  const index = indexes.get(entries) ?? new KeywordIndex(entries.toReversed(), ({ text }) => text);
  indexes.set(entries, index);
  const weightOf = (entry: StoredEntry): number =>
    1 - STRENGTH_SHARE + STRENGTH_SHARE * Math.min(1, strengthOf(entry, decay));
  return index
    .search(query)
    .map(({ item, score }) => ({ item, score: score * weightOf(item) }))
    .sort((a, b) => b.score - a.score)
    .map(({ item }) => item);
}

function newId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return `mem_${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}
