import { excerptAround } from "./excerpt.js";
import { Page } from "./page.js";

const MAX_MATCHES = 100;

interface Line {
  readonly number: number;
  readonly text: string;
}

/** Matching lines and those around them, laid out as grep does. */
export class Matches {
  readonly #page = new Page(Number.POSITIVE_INFINITY);
  readonly #context: number;
  #count = 0;

  constructor(context: number) {
    this.#context = context;
  }

  get lines(): readonly string[] {
    return this.#page.lines;
  }

  /** Takes each line of a file in turn, with where it matches or -1. It answers false for a match with no room. */
  inFile(name: string): (line: Line, position: number) => boolean {
    const before: Line[] = [];
    let lastMatch = Number.NEGATIVE_INFINITY;
    let lastShown = Number.NEGATIVE_INFINITY;
    const row = ({ number, text }: Line, mark: string, position = 0): string =>
      `${name}${mark}${number}${mark}${excerptAround(text, position)}`;
    return (line, position) => {
      if (position < 0 && line.number > lastMatch + this.#context) {
        if (this.#context > 0 && before.push(line) > this.#context) before.shift();
        return true;
      }
      if (position >= 0 && ++this.#count > MAX_MATCHES) return false;
      const isApart = this.#context > 0 && this.lines.length > 0 && (before[0] ?? line).number > lastShown + 1;
      const own = position < 0 ? row(line, "-") : row(line, ":", position);
      if (position >= 0) lastMatch = line.number;
      // As one piece, so that the page never ends on the lines before a match that it has no room for.
      const rows = [...(isApart ? ["--"] : []), ...before.splice(0).map((earlier) => row(earlier, "-")), own];
      const fits = this.#page.add(rows.join("\n"));
      if (fits) lastShown = line.number;
      return fits || position < 0;
    };
  }
}
