import type { Paint } from "../terminal/output.js";
import { MarkdownStream } from "./markdown-stream.js";

const plain: Paint = (_, text) => text;

/** A model's reply as it streams: its reasoning, if that is wanted, and its text. Methods return the lines that they settle. */
export class Reply {
  readonly #paint: Paint;
  #showsReasoning = false;
  /** The latest reasoning, while it has not been shown. It is kept past its reply, to be shown on request. */
  #unseen = "";
  #isThinking = false;
  #open: { readonly stream: MarkdownStream; readonly isReasoning: boolean } | undefined;

  constructor(paint: Paint) {
    this.#paint = paint;
  }

  get showsReasoning(): boolean {
    return this.#showsReasoning;
  }

  toggleReasoning(columns: number): string[] {
    this.#showsReasoning = !this.#showsReasoning;
    if (!this.#showsReasoning) return this.#open?.isReasoning ? this.#close(columns) : [];
    const unseen = this.#unseen;
    this.#unseen = "";
    if (unseen.trim() === "") return [];
    if (this.#isThinking) return this.#push(unseen, true, columns);
    // The answer may be in mid-block, so this does not go through its stream.
    const earlier = new Reply(this.#paint);
    return [...earlier.#push(unseen, true, columns), ...earlier.end(columns)];
  }

  think(text: string, columns: number): string[] {
    if (!this.#isThinking) this.#unseen = "";
    this.#isThinking = true;
    if (this.#showsReasoning) return this.#push(text, true, columns);
    this.#unseen += text;
    return [];
  }

  say(text: string, columns: number): string[] {
    this.#isThinking = false;
    return this.#push(text, false, columns);
  }

  end(columns: number): string[] {
    this.#isThinking = false;
    return this.#close(columns);
  }

  /** The lines that may still change. */
  rest(columns: number): string[] {
    return this.#tinted(this.#open?.stream.rest(columns) ?? []);
  }

  #push(text: string, isReasoning: boolean, columns: number): string[] {
    if (text === "") return [];
    const closed = this.#open?.isReasoning === isReasoning ? [] : this.#close(columns);
    this.#open ??= { stream: new MarkdownStream(isReasoning ? plain : this.#paint), isReasoning };
    return [...closed, ...this.#tinted(this.#open.stream.push(text, columns))];
  }

  #close(columns: number): string[] {
    const lines = this.rest(columns);
    if (this.#open?.isReasoning && lines.length > 0) lines.push("");
    this.#open = undefined;
    return lines;
  }

  #tinted(lines: string[]): string[] {
    return this.#open?.isReasoning ? lines.map((line) => this.#paint("dim", line)) : lines;
  }
}
