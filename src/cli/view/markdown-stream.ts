import type { Token, Tokens } from "marked";
import type { Paint } from "../terminal/output.js";
import { blockLines, blocksOf } from "./markdown.js";

/**
 * Markdown that comes in pieces. A line is given out once no later text can change it, and its source is dropped, so
 * the work for a piece does not grow with the answer. The text must be printable.
 */
export class MarkdownStream {
  readonly #paint: Paint;
  /** It begins at a block, or at an item of a list. */
  #source = "";
  /** The source begins with a code fence that was given out already, with some of the lines after it. */
  #isInFence = false;

  constructor(paint: Paint) {
    this.#paint = paint;
  }

  /** Returns the lines that this piece settles. */
  push(piece: string, columns: number): string[] {
    this.#source += piece;
    if (!piece.includes("\n")) return [];
    const blocks = blocksOf(this.#source.slice(0, this.#source.lastIndexOf("\n") + 1));
    const open = blocks.findLastIndex(({ type }) => type !== "space");
    const last = blocks[open];
    if (!last) return [];
    const settled = blocks.slice(0, open);
    if (last.type === "list") {
      const items = (last as Tokens.List).items.slice(0, -1);
      if (items.length > 0) settled.push({ ...last, items, raw: rawOf(items) } as Tokens.List);
    }
    // For some nested blocks, the parser's copy of the source is not exact. Those wait for the end.
    const raw = rawOf(settled);
    if (!this.#source.startsWith(raw)) return [];
    const lines = this.#linesOf(settled, columns);
    this.#source = this.#source.slice(raw.length);
    if (raw) this.#isInFence = false;
    return last.type === "code" && !last.codeBlockStyle ? [...lines, ...this.#takeCode(last.raw, columns)] : lines;
  }

  /** The lines that are not settled, as they would be if the text ended here. */
  rest(columns: number): string[] {
    return this.#linesOf(blocksOf(this.#source.trimEnd()), columns);
  }

  /** All of a fenced block but its last line, which may be the closing fence, and the blank lines before that. */
  #takeCode(raw: string, columns: number): string[] {
    const fence = raw.slice(0, raw.indexOf("\n") + 1);
    const taken = raw.slice(0, raw.trimEnd().lastIndexOf("\n") + 1).trimEnd();
    const end = raw.indexOf("\n", taken.length) + 1;
    if (taken === "" || end <= fence.length) return [];
    const lines = this.#linesOf([{ type: "code", raw: taken, text: "" }], columns);
    this.#source = fence + this.#source.slice(end);
    this.#isInFence = true;
    return lines;
  }

  #linesOf(blocks: readonly Token[], columns: number): string[] {
    return blockLines(blocks, columns, this.#paint).slice(this.#isInFence ? 1 : 0);
  }
}

function rawOf(tokens: readonly Token[]): string {
  return tokens.map(({ raw }) => raw).join("");
}
