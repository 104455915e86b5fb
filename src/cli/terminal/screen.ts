import type { Output } from "./output.js";
import { broken } from "./width.js";

/** Rows that stay beneath the transcript. Each must fit the terminal's width. Those that do not fit its height are cut off the top. */
export interface Footer {
  readonly rows: readonly string[];
  /** Default: on a row of its own after the last. */
  readonly cursor?: { readonly row: number; readonly column: number };
}

const CSI = "\u001b[";
const up = (rows: number): string => (rows > 0 ? `${CSI}${rows}A` : "");

/**
 * A transcript that scrolls as usual, above a footer that is redrawn. Lines of the transcript are written whole, so the
 * terminal wraps them, and a copy of one has no break in it.
 */
export class Screen {
  readonly #output: Output;
  readonly #footer: () => Footer;
  /** Finished lines of the streaming reply that nothing else has been printed after. */
  #reply: string[] = [];
  /** The redrawn rows above the cursor, kept because a narrowed terminal wraps them anew. */
  #above: readonly string[] = [];
  #column = 0;
  #endsBlank = false;

  constructor(output: Output, footer: () => Footer) {
    this.#output = output;
    this.#footer = footer;
  }

  get endsBlank(): boolean {
    return this.#endsBlank;
  }

  /** Blank lines around two neighbouring blocks merge into one. */
  print(text: string): void {
    const block = this.#endsBlank ? text.replace(/^\n/, "") : text;
    this.#endsBlank = text.endsWith("\n");
    this.#reply = [];
    this.#draw(`${block}\n`);
  }

  printReply(lines: readonly string[]): void {
    for (const line of lines) this.#reply.push(line);
    if (lines.length > 0) this.#endsBlank = lines.at(-1) === "";
    this.#draw(lines.map((line) => `${line}\n`).join(""));
  }

  keepReply(): void {
    this.#reply = [];
  }

  /** Rows that have scrolled off the top are out of reach. */
  eraseReply(): void {
    this.#draw(`${up(this.#heightOf(this.#reply.splice(0)))}${CSI}J`);
  }

  refresh(): void {
    this.#draw("");
  }

  #heightOf(lines: readonly string[]): number {
    return lines.reduce((sum, line) => sum + broken(line, this.#output.columns).length, 0);
  }

  #draw(finished: string): void {
    const { columns, rows: height } = this.#output;
    const erase = `\r${up(this.#heightOf(this.#above) + Math.floor(this.#column / columns))}${CSI}J`;

    const footer = this.#footer();
    const all = footer.cursor ? footer.rows : [...footer.rows, ""];
    const cursorRow = footer.cursor?.row ?? all.length - 1;
    const first = Math.min(cursorRow, Math.max(0, all.length - height + 1));
    const rows = all.slice(first, first + height);
    const row = cursorRow - first;
    this.#above = rows.slice(0, row);
    this.#column = footer.cursor?.column ?? 0;
    // Wrapping is off, so that a character which is wider than reckoned cannot add a row.
    const live = `${CSI}?7l${rows.join("\n")}${CSI}?7h`;
    const frame = `${erase}${finished}${live}${up(rows.length - 1 - row)}${CSI}${this.#column + 1}G`;
    // A terminal that knows mode 2026 shows the frame at once, with no flicker.
    this.#output.write(`${CSI}?2026h${frame}${CSI}?2026l`);
  }
}
