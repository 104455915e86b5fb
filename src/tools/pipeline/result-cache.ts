import type { ToolOutcome } from "../middleware.js";
import { type Footprint, mayOverlap } from "./footprint.js";

interface CacheLimits {
  readonly maxEntries: number;
  readonly maxChars: number;
}

/** A call in flight. */
interface Flight {
  readonly footprint: Footprint;
  /** A write that may overlap ran at some time while it did, so its result may be out of date already. */
  spoiled: boolean;
}

interface Entry<Origin> {
  readonly footprint: Footprint;
  readonly origin: Origin;
  readonly outcome: ToolOutcome;
  readonly chars: number;
}

/** One session's results. While a write runs, no entry that it may overlap exists or can be made. */
export class ResultCache<Origin> {
  readonly #limits: CacheLimits;
  /** Oldest first. */
  readonly #entries = new Map<string, Entry<Origin>>();
  readonly #reads = new Set<Flight>();
  readonly #writes = new Set<Flight>();
  #chars = 0;

  constructor(limits: CacheLimits) {
    this.#limits = limits;
  }

  get(key: string): Entry<Origin> | undefined {
    return this.#entries.get(key);
  }

  begin(footprint: Footprint, role: { readonly reads: boolean; readonly writes: boolean }): Flight {
    const flight: Flight = { footprint, spoiled: false };
    if (role.reads) for (const write of this.#writes) flight.spoiled ||= mayOverlap(footprint, write.footprint);
    if (role.writes) {
      for (const [key, entry] of this.#entries) if (mayOverlap(footprint, entry.footprint)) this.#drop(key);
      for (const read of this.#reads) read.spoiled ||= mayOverlap(footprint, read.footprint);
      this.#writes.add(flight);
    }
    if (role.reads) this.#reads.add(flight);
    return flight;
  }

  end(flight: Flight): void {
    this.#reads.delete(flight);
    this.#writes.delete(flight);
  }

  keep(key: string, { footprint, spoiled }: Flight, origin: Origin, outcome: ToolOutcome): void {
    const { maxEntries, maxChars } = this.#limits;
    const chars = key.length + sizeOf(outcome);
    if (spoiled || chars > maxChars) return;
    this.#drop(key);
    this.#entries.set(key, { footprint, origin, outcome, chars });
    this.#chars += chars;
    for (const oldest of this.#entries.keys()) {
      if (this.#entries.size <= maxEntries && this.#chars <= maxChars) break;
      this.#drop(oldest);
    }
  }

  #drop(key: string): void {
    this.#chars -= this.#entries.get(key)?.chars ?? 0;
    this.#entries.delete(key);
  }
}

function sizeOf({ content }: ToolOutcome): number {
  return content.reduce((sum, part) => sum + (part.type === "text" ? part.text : (part.data ?? part.url)).length, 0);
}
