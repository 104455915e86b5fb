import { documentTerms, queryTerms } from "./search-terms.js";
import { cutMiddle } from "./text.js";

/** The usual constants of BM25: how soon repeats stop counting, and how much length counts against a text. */
export const SATURATION = 1.2;
export const LENGTH_PENALTY = 0.75;
/** A match that scores less than this share of the best is an accident. */
export const MIN_SHARE_OF_BEST = 0.25;
/** With fewer texts than this, a term that most of them have may still be their subject. */
export const MIN_TEXTS_FOR_COMMON = 8;
/** A request is at the start or the end of a long message, and pasted material in between. */
const MAX_QUERY_CHARS = 8192;

interface Match<Item> {
  readonly item: Item;
  readonly score: number;
}

/** In place of an item's length. */
const DELETED = -1;

export function termsToFind(query: string): Set<string> {
  return new Set(queryTerms(cutMiddle(query, MAX_QUERY_CHARS, () => " ")));
}

/**
 * Ranked keyword search (BM25) over a list. A search reads only the items that share a term with the query. It works on
 * flat arrays of numbers, since following a pointer for each of 100,000 items would cost more than the scoring.
 */
export class KeywordIndex<Item> {
  /** For each term, the places of the items that have it, each as often as it has it. */
  readonly #postings = new Map<string, number[]>();
  readonly #places = new Map<Item, number>();
  readonly #textOf: (item: Item) => string;
  /** By place. Deleted items keep theirs until they are half of all. */
  #items: Item[] = [];
  #lengths: number[] = [];
  #size = 0;
  #totalLength = 0;

  constructor(items: readonly Item[], textOf: (item: Item) => string) {
    this.#textOf = textOf;
    for (const item of items) this.add(item);
  }

  add(item: Item): void {
    const terms = documentTerms(this.#textOf(item));
    const place = this.#items.push(item) - 1;
    for (const term of terms) {
      const posting = this.#postings.get(term);
      if (posting) posting.push(place);
      else this.#postings.set(term, [place]);
    }
    this.#places.set(item, place);
    this.#lengths.push(terms.length);
    this.#totalLength += terms.length;
    this.#size++;
  }

  delete(item: Item): void {
    const place = this.#places.get(item);
    if (place === undefined) return;
    this.#places.delete(item);
    this.#totalLength -= this.#lengths[place] as number;
    this.#lengths[place] = DELETED;
    if (--this.#size < this.#items.length / 2) this.#closeGaps();
  }

  /** The items that bear on the query, best first, and in the order of the list where scores tie. */
  search(query: string): Match<Item>[] {
    const found: Match<Item>[] = [];
    this.scan(query, (item, score) => found.push({ item, score }));
    return found.sort((a, b) => b.score - a.score);
  }

  /** Visits the same items in the order of the list, for a caller that wants only a few of very many. */
  scan(query: string, visit: (item: Item, score: number, bestScore: number) => void): void {
    const terms = termsToFind(query);
    const scores = new Float64Array(this.#items.length);
    const evidence = new Uint32Array(this.#items.length);
    for (const term of terms) this.#tally(this.#postings.get(term) ?? [], terms.size, scores, evidence);
    let best = 0;
    for (let place = 0; place < scores.length; place++) {
      if ((evidence[place] as number) < terms.size) scores[place] = 0;
      best = Math.max(best, scores[place] as number);
    }
    for (let place = 0; place < scores.length && best > 0; place++) {
      const score = scores[place] as number;
      if (score >= best * MIN_SHARE_OF_BEST) visit(this.#items[place] as Item, score, best);
    }
  }

  #tally(posting: readonly number[], termCount: number, scores: Float64Array, evidence: Uint32Array): void {
    const lengths = this.#lengths;
    let [holders, last] = [0, -1];
    for (const place of posting) {
      if (place !== last && lengths[place] !== DELETED) holders++;
      last = place;
    }
    const rarity = Math.log(1 + (this.#size - holders + 0.5) / (holders + 0.5));
    const meanLength = this.#totalLength / this.#size;
    // Terms that most items have make a match only if they are at least half of what was asked.
    const weight = this.#size >= MIN_TEXTS_FOR_COMMON && holders > this.#size / 2 ? 2 : termCount;
    for (let index = 0; index < posting.length; index++) {
      const place = posting[index] as number;
      const length = lengths[place] as number;
      if (length === DELETED) continue;
      let count = 1;
      for (; index + 1 < posting.length && posting[index + 1] === place; index++) count++;
      const damping = SATURATION * (1 - LENGTH_PENALTY + (LENGTH_PENALTY * length) / meanLength);
      scores[place] = (scores[place] as number) + (rarity * count) / (count + damping);
      evidence[place] = (evidence[place] as number) + weight;
    }
  }

  #closeGaps(): void {
    let next = 0;
    const moved = this.#lengths.map((length) => (length === DELETED ? DELETED : next++));
    for (const [term, posting] of this.#postings) {
      const kept = posting.map((place) => moved[place] as number).filter((place) => place !== DELETED);
      if (kept.length > 0) this.#postings.set(term, kept);
      else this.#postings.delete(term);
    }
    this.#items = this.#items.filter((_, place) => moved[place] !== DELETED);
    this.#lengths = this.#lengths.filter((length) => length !== DELETED);
    for (const [place, item] of this.#items.entries()) this.#places.set(item, place);
  }
}
