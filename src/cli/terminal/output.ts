const COLORS = { bold: 1, dim: 2, italic: 3, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

export type Color = keyof typeof COLORS;
export type Paint = (color: Color, text: string) => string;

/** A standard stream whose reader may go away. */
export class Output {
  readonly #stream: NodeJS.WriteStream;
  readonly #lost = new AbortController();

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    stream.on("error", (error) => this.#lost.abort(error));
  }

  /** Aborts, with the error, once nothing more can be written. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Whether this is a terminal that can move its cursor. */
  get isLive(): boolean {
    return this.#stream.isTTY === true && process.env.TERM !== "dumb";
  }

  get columns(): number {
    return Math.max(10, this.#stream.columns || 80);
  }

  get rows(): number {
    return this.#stream.rows || 24;
  }

  readonly paint: Paint = (color, text) =>
    this.isLive && !process.env.NO_COLOR && text ? `\u001b[${COLORS[color]}m${text}\u001b[0m` : text;

  write(text: string): void {
    if (!this.lost.aborted) this.#stream.write(text);
  }

  line(text = ""): void {
    this.write(`${text}\n`);
  }

  /** Writes to a pipe are queued, and an exit would cut them off. */
  drained(): Promise<void> {
    return new Promise((resolve) => {
      if (this.lost.aborted) resolve();
      else this.#stream.write("", () => setImmediate(resolve));
    });
  }
}

export const stdout = new Output(process.stdout);
export const stderr = new Output(process.stderr);
