const BACKTICK = 0x60;
const NEWLINE = 0x0a;
const RETURN = 0x0d;
const TAB = 0x09;
const SPACE = 0x20;
const FENCE_TICKS = 3;
const codesOf = (chars: string): ReadonlySet<number> => new Set(Array.from(chars, (char) => char.charCodeAt(0)));
const QUOTES = codesOf("\"'“‘«");
const SENTENCE_ENDS = codesOf("\n.!?…。！？");
const COLONS = codesOf(":：");
const OPENING = codesOf("{[");
const CLOSING = codesOf("}]");
/** Enough for the sentence that leads up to a call. */
const TAIL_CHARS = 240;

/** Follows the text that was shown, to tell markup that is used from markup that is only talked about. */
export class Prose {
  /** The last character of the line that is not white space. */
  #lastMark = NEWLINE;
  #last = NEWLINE;
  #beforeLast = NEWLINE;
  /** The backticks that opened the current code span or fence. */
  #openTicks = 0;
  /** A run of backticks, whose length is only known at the next character. */
  #ticks = 0;
  /** The brackets that are open in this paragraph. */
  #depth = 0;
  #tail = "";

  read(text: string): void {
    this.#tail += text;
    if (this.#tail.length > 2 * TAIL_CHARS) this.#tail = this.#tail.slice(-TAIL_CHARS);
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code === BACKTICK) this.#ticks++;
      else if (this.#ticks > 0) this.#endRun();
      if (code === NEWLINE) {
        if (this.#lastMark === NEWLINE) this.#depth = 0;
        if (this.#openTicks < FENCE_TICKS) this.#openTicks = 0;
      } else if (OPENING.has(code)) this.#depth++;
      else if (this.#depth > 0 && CLOSING.has(code)) this.#depth--;
      if (code !== SPACE && code !== TAB && code !== RETURN) this.#lastMark = code;
      this.#beforeLast = this.#last;
      this.#last = code;
    }
  }

  /** A call ends a sentence, as a full stop does. */
  endSentence(): void {
    this.#lastMark = NEWLINE;
    this.#tail = "";
  }

  /** The end of what was shown since the last call. */
  get lead(): string {
    return this.#tail.slice(-TAIL_CHARS);
  }

  get atLineStart(): boolean {
    return this.#lastMark === NEWLINE;
  }

  /** At the start of a sentence, or after a colon. */
  get atClauseStart(): boolean {
    return !this.midSentence || COLONS.has(this.#lastMark);
  }

  /** What comes next is part of a larger value, such as a JSON document. */
  get inBrackets(): boolean {
    return this.#depth > 0;
  }

  get midSentence(): boolean {
    return !SENTENCE_ENDS.has(this.#lastMark);
  }

  get afterSpace(): boolean {
    return this.#last <= SPACE;
  }

  /** Whether a tag that comes next is in code, or follows an opening quotation mark. */
  quotesNext(): boolean {
    if (this.#ticks > 0) this.#endRun();
    return this.#openTicks > 0 || (QUOTES.has(this.#last) && this.#beforeLast <= SPACE);
  }

  #endRun(): void {
    if (this.#openTicks === 0) this.#openTicks = this.#ticks;
    else if (this.#ticks >= this.#openTicks) this.#openTicks = 0;
    this.#ticks = 0;
  }
}
