import { parseJson } from "./wire-json.js";

/** The one string that differs from one event to the next. */
export interface Piece {
  readonly text: string;
  /** Does all that an event would do which is like this one, but has another text. */
  repeat(text: string): void;
}

/** An event's text before and after its piece. */
interface Envelope {
  readonly before: string;
  readonly after: string;
  readonly piece: Piece;
}

/** To learn an envelope costs a second parse, which is wasted on a short reply, or where no two envelopes are alike. */
const LEARN_EVERY = 16;
const MARK = "\u0000";

/**
 * Most servers wrap each few characters of a reply in the same 150 or more. An event that differs from an earlier one
 * only in its piece of text has just that piece parsed.
 */
export class Repeats {
  readonly #pieceIn: (event: unknown) => Piece | undefined;
  #envelope: Envelope | undefined;
  #parsedWhole = 0;

  constructor(pieceIn: (event: unknown) => Piece | undefined) {
    this.#pieceIn = pieceIn;
  }

  /** Returns whether the event was a repeat, and so is dealt with. */
  take(data: string): boolean {
    if (!this.#envelope) return false;
    const { before, after, piece } = this.#envelope;
    const end = data.length - after.length;
    if (data.slice(end) !== after || data.slice(0, before.length) !== before) return false;
    const text = parseJson(data.slice(before.length, end));
    if (typeof text !== "string" || text === "") return false;
    piece.repeat(text);
    return true;
  }

  /** For an event that was parsed whole. */
  learn(data: string, event: unknown): void {
    if (++this.#parsedWhole % LEARN_EVERY !== 0) return;
    const text = this.#pieceIn(event)?.text;
    if (text === undefined || text === MARK) return;
    const literal = JSON.stringify(text);
    const start = data.lastIndexOf(literal);
    if (start < 0) return;
    // The same text may stand elsewhere in the event, so a mark is put in its place, and must turn up as the piece.
    const [before, after] = [data.slice(0, start), data.slice(start + literal.length)];
    const piece = this.#pieceIn(parseJson(before + JSON.stringify(MARK) + after));
    if (piece?.text === MARK) this.#envelope = { before, after, piece };
  }
}
