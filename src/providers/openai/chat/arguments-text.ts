const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** A call's arguments as they arrive. It looks at each character once, so `state` costs nothing however long they get. */
export class ArgumentsText {
  text = "";
  state: "empty" | "open" | "closed" = "empty";
  #depth = 0;
  #inString = false;
  #escaped = false;
  #repeats = false;

  /**
   * What is new in a piece. Some servers send all the arguments so far each time. A piece that begins with them can
   * only be a continuation where a value is due, as in `{"a":` and `{"a":1}`.
   */
  newIn(piece: string): string {
    const { text } = this;
    if (this.state !== "open" || piece.length < text.length || !piece.startsWith(text)) return piece;
    this.#repeats ||= this.#inString || !/[:[,]$/.test(text.trimEnd());
    return this.#repeats ? piece.slice(text.length) : piece;
  }

  append(piece: string): void {
    this.text += piece;
    for (let index = 0; index < piece.length; index++) {
      const code = piece.charCodeAt(index);
      if (this.#escaped) this.#escaped = false;
      else if (code === QUOTE) this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = code === BACKSLASH;
      else if (code === OPEN_BRACE || code === CLOSE_BRACE) {
        this.#depth += code === OPEN_BRACE ? 1 : -1;
        this.state = this.#depth > 0 ? "open" : "closed";
      }
    }
  }
}
