/** The two ends of a text of any length, in constant memory. */
export class BoundedText {
  readonly #headChars: number;
  readonly #tailChars: number;
  #head = "";
  #tail = "";
  #totalChars = 0;

  constructor(headChars: number, tailChars: number) {
    this.#headChars = headChars;
    this.#tailChars = tailChars;
  }

  static halved(maxChars: number): BoundedText {
    return new BoundedText(Math.ceil(maxChars / 2), Math.floor(maxChars / 2));
  }

  append(text: string): void {
    this.#totalChars += text.length;
    const room = this.#headChars - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    // Trimming only at twice the size keeps the copying linear.
    if (this.#tail.length > 2 * this.#tailChars) this.#tail = this.#keptTail();
  }

  toString(): string {
    const tail = this.#keptTail();
    const dropped = this.#totalChars - this.#head.length - tail.length;
    const marker = dropped > 0 ? `${this.#head ? "\n" : ""}[${dropped} characters dropped]\n` : "";
    return `${this.#head}${marker}${tail}`.toWellFormed();
  }

  #keptTail(): string {
    return this.#tail.slice(Math.max(0, this.#tail.length - this.#tailChars));
  }
}
