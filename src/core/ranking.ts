import { documentTerms, queryTerms } from "./search-terms.js";
import { cutMiddle } from "./text.js";

/** The usual constants of BM25: how soon repeats stop counting, and how much length counts against a text. */
const SATURATION = 1.2;
const LENGTH_PENALTY = 0.75;
/** A match that scores less than this share of the best is an accident. */
const MIN_SHARE_OF_BEST = 0.25;
/** With fewer texts than this, a term that most of them have may still be their subject. */
const MIN_TEXTS_FOR_COMMON = 8;
/** A request is at the start or the end of a long message, and pasted material in between. */
const MAX_QUERY_CHARS = 8192;

interface Match<Item> {
  readonly item: Item;
  readonly score: number;
}

interface Indexed<Item> {
  readonly item: Item;
  readonly position: number;
  readonly length: number;
}

/** Ranked keyword search (BM25) over a fixed list. A search reads only the items that share a term with the query. */
export class KeywordIndex<Item> {
  /** For each term, how often each item has it. */
  readonly #postings = new Map<string, Map<Indexed<Item>, number>>();
  readonly #size: number;
  readonly #meanLength: number;

  constructor(items: readonly Item[], textOf: (item: Item) => string) {
    let totalLength = 0;
    for (const [position, item] of items.entries()) {
      const terms = documentTerms(textOf(item));
      const indexed = { item, position, length: terms.length };
      totalLength += terms.length;
      for (const term of terms) {
        const counts = this.#postings.get(term) ?? new Map<Indexed<Item>, number>();
        this.#postings.set(term, counts.set(indexed, (counts.get(indexed) ?? 0) + 1));
      }
    }
    this.#size = items.length;
    this.#meanLength = totalLength / items.length;
  }

  /** The items that bear on the query, best first, and in the order of the list where scores tie. */
  search(query: string): Match<Item>[] {
    const terms = new Set(queryTerms(cutMiddle(query, MAX_QUERY_CHARS, () => " ")));
    const tallies = new Map<Indexed<Item>, { score: number; evidence: number }>();
    for (const term of terms) {
      const counts = this.#postings.get(term);
      if (!counts) continue;
      const rarity = Math.log(1 + (this.#size - counts.size + 0.5) / (counts.size + 0.5));
      // Terms that most items have make a match only if they are at least half of what was asked.
      const isCommon = this.#size >= MIN_TEXTS_FOR_COMMON && counts.size > this.#size / 2;
      for (const [indexed, count] of counts) {
        const tally = tallies.get(indexed) ?? { score: 0, evidence: 0 };
        const damping = SATURATION * (1 - LENGTH_PENALTY + (LENGTH_PENALTY * indexed.length) / this.#meanLength);
        tally.score += (rarity * count) / (count + damping);
        tally.evidence += isCommon ? 2 : terms.size;
        tallies.set(indexed, tally);
      }
    }
    const ranked = [...tallies]
      .filter(([, { evidence }]) => evidence >= terms.size)
      .sort(([a, tallyA], [b, tallyB]) => tallyB.score - tallyA.score || a.position - b.position)
      .map(([{ item }, { score }]) => ({ item, score }));
    const floor = (ranked[0]?.score ?? 0) * MIN_SHARE_OF_BEST;
    return ranked.filter(({ score }) => score >= floor);
  }
}
