import { parseJson } from "../http/wire-json.js";
import { type Printed, PrintedFilter, type PrintedOptions } from "../printed/index.js";

const OPENING = '{"answer":"';
const HEAD = /^\s*\{\s*"answer"\s*:\s*"/;
/** More white space than this before the answer is no answer, and the start is not read again and again. */
const MAX_HEAD_CHARS = 256;
const RUN = /[^"\\]+|\\(?:u[0-9a-fA-F]{4}|[^u])/y;
const HALF_ESCAPE = /^\\(?:u[0-9a-fA-F]{0,3})?$/;
const HIGH_SURROGATE = /[\ud800-\udbff]$/;

/**
 * Reads a reply that is either a call or `{"answer": "…"}`, in place of a `PrintedFilter`. The answer's text is shown
 * as it comes, and a call counts in it only at its very end. Whatever else the reply turns out to be goes to the filter.
 */
export class AnswerReader {
  readonly #options: PrintedOptions;
  readonly #filter: PrintedFilter;
  #state: "head" | "answer" | "closed" | "other" = "head";
  #pending = "";
  /** The first half of a pair, which waits for the second so that every delta is well-formed. */
  #half = "";
  #text = "";

  constructor(options: PrintedOptions) {
    this.#options = options;
    this.#filter = new PrintedFilter(options);
  }

  push(piece: string): void {
    if (this.#state === "other") this.#filter.push(piece);
    else if (piece !== "" && this.#state !== "closed") {
      this.#pending += piece;
      if (this.#state === "head") this.#readHead();
      if (this.#state === "answer") this.#readAnswer();
    }
  }

  noteReasoning(text?: string): void {
    this.#filter.noteReasoning(text);
  }

  end(wasCut: boolean): Printed {
    if (this.#state === "other") return this.#filter.end(wasCut);
    const { tools, onDelta } = this.#options;
    const { text, calls } = PrintedFilter.closingCalls(wasCut ? "" : this.#text, tools);
    if (calls.length === 0) return { text: this.#text, reasoning: "", calls };
    onDelta?.({ type: "reset" });
    if (text !== "") onDelta?.({ type: "text", text });
    return { text, reasoning: "", calls };
  }

  #readHead(): void {
    const head = HEAD.exec(this.#pending)?.[0];
    if (head !== undefined) {
      this.#state = "answer";
      this.#pending = this.#pending.slice(head.length);
    } else if (this.#pending.length <= MAX_HEAD_CHARS && OPENING.startsWith(this.#pending.replace(/\s/g, ""))) {
      this.#options.onProgress?.();
    } else {
      this.#state = "other";
      this.#filter.push(this.#pending);
    }
  }

  #readAnswer(): void {
    const pending = this.#pending;
    let text = this.#half;
    let at = 0;
    while (at < pending.length && pending[at] !== '"') {
      RUN.lastIndex = at;
      const run = RUN.exec(pending)?.[0];
      if (run === undefined && HALF_ESCAPE.test(pending.slice(at))) break;
      // An escape that JSON does not have stays as it was written.
      text += run?.startsWith("\\") ? String(parseJson(`"${run}"`) ?? run) : (run ?? "\\");
      at += run?.length ?? 1;
    }
    if (pending[at] === '"') this.#state = "closed";
    this.#pending = pending.slice(at);
    this.#half = HIGH_SURROGATE.exec(text)?.[0] ?? "";
    const shown = text.slice(0, text.length - this.#half.length).toWellFormed();
    this.#text += shown;
    if (shown === "") this.#options.onProgress?.();
    else this.#options.onDelta?.({ type: "text", text: shown });
  }
}
