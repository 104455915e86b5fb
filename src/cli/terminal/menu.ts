import { oneLine } from "./escapes.js";
import type { Paint } from "./output.js";
import { clipped, padded, widthOf } from "./width.js";

export interface Choice {
  readonly label: string;
  readonly note?: string;
}

/** A list with one item marked. */
export class Menu<Item extends Choice> {
  readonly #items: readonly Item[];
  #at = 0;

  constructor(items: readonly Item[]) {
    this.#items = items;
  }

  get chosen(): Item | undefined {
    return this.#items[this.#at];
  }

  move(by: number): void {
    this.#at = (this.#at + by + this.#items.length) % (this.#items.length || 1);
  }

  rows(columns: number, maxRows: number, paint: Paint): string[] {
    const { length } = this.#items;
    const first = Math.max(0, Math.min(this.#at - Math.floor(maxRows / 2), length - maxRows));
    const shown = this.#items.slice(first, first + maxRows);
    const room = shown.some(({ note }) => note) ? Math.ceil((columns - 2) * 0.6) : columns - 2;
    const labels = shown.map(({ label }) => clipped(oneLine(label, 300), room));
    const width = Math.max(...labels.map(widthOf));
    const rows = shown.map(({ note }, index) => {
      const label = padded(labels[index] as string, width);
      const tail = note ? paint("dim", clipped(`  ${oneLine(note, 300)}`, columns - 2 - width)) : "";
      return (first + index === this.#at ? paint("cyan", `→ ${label}`) : `  ${label}`) + tail;
    });
    return length > maxRows ? [...rows, paint("dim", `  ${this.#at + 1} of ${length}`)] : rows;
  }
}
