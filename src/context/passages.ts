import { queryTerms } from "../core/search-terms.js";
import { sliceText } from "../core/text.js";

const PASSAGE_CHARS = 500;
const STEP_CHARS = 400;
const MAX_TERMS = 12;

export interface Passage<Source> {
  readonly source: Source;
  readonly offset: number;
  readonly text: string;
}

/** Finds the best passages in one pass over any amount of text, and keeps only those that may still win. */
export class PassageSearch<Source> {
  readonly #limit: number;
  readonly #patterns: readonly RegExp[];
  /** For each pattern, the number of texts that have it. */
  readonly #counts: number[];
  /** By the patterns that they have, as bits. Of equal ones, the first that were added win. */
  readonly #found = new Map<number, Passage<Source>[]>();
  #texts = 0;

  constructor(query: string, limit: number) {
    // A stem is the start of its word, but for a "y" that has become "i".
    const stems = queryTerms(query).map((term) => term.replace(/(?<=..)i$/, ""));
    const terms = [...new Set([folded(query).trim(), ...stems])].slice(0, MAX_TERMS);
    this.#patterns = terms.map((term) => {
      const start = /^[a-z]{1,3}$/.test(term) ? "(?<![a-z])" : "";
      return new RegExp(start + term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    });
    this.#counts = terms.map(() => 0);
    this.#limit = limit;
  }

  /** Best first, and at most one from each text. A rare term counts for more. */
  get best(): Passage<Source>[] {
    const scoreOf = (bits: number): number =>
      this.#counts.reduce((sum, count, bit) => (bits & (1 << bit) ? sum + Math.log(1 + this.#texts / count) : sum), 0);
    const ranked = [...this.#found].sort(([a], [b]) => scoreOf(b) - scoreOf(a));
    return ranked.flatMap(([, passages]) => passages).slice(0, this.#limit);
  }

  add(source: Source, whole: string): void {
    this.#texts++;
    const present = this.#bitsIn(whole);
    if (present === 0) return;
    for (const [bit, count] of this.#counts.entries()) if (present & (1 << bit)) this.#counts[bit] = count + 1;
    let best = { bits: 0, offset: 0 };
    for (let offset = 0; offset < whole.length && best.bits !== present; offset += STEP_CHARS) {
      const bits = this.#bitsIn(whole.slice(offset, offset + PASSAGE_CHARS));
      if (onesIn(bits) > onesIn(best.bits)) best = { bits, offset };
    }
    const { bits, offset } = best;
    const peers = this.#found.get(bits) ?? [];
    if (peers.length < this.#limit)
      this.#found.set(bits, [...peers, { source, offset, text: sliceText(whole, offset, offset + PASSAGE_CHARS) }]);
  }

  #bitsIn(text: string): number {
    const plain = folded(text);
    return this.#patterns.reduce((bits, pattern, bit) => (pattern.test(plain) ? bits | (1 << bit) : bits), 0);
  }
}

function folded(text: string): string {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/(?<=[a-z])[\u0300-\u036f]+/g, "");
}

function onesIn(bits: number): number {
  return bits.toString(2).replaceAll("0", "").length;
}
