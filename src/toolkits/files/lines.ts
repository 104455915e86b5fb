import type { Encoding } from "./encodings.js";
import { withLf } from "./line-endings.js";
import type { OpenFile } from "./open-file.js";

interface Line {
  /** From 1. */
  readonly number: number;
  readonly text: string;
  /** The line goes on after `text`. */
  readonly isCut: boolean;
}

interface LineWindow {
  /** Characters to leave out at the start of each line. */
  readonly skip?: number;
  readonly maxChars: number;
}

/**
 * A file's lines, a chunk's worth at a time. A long line is given as soon as it is cut and its rest is never held, so a
 * reader that has enough need not wait for its end.
 */
export async function* linesOf(file: OpenFile, encoding: Encoding, window: LineWindow): AsyncGenerator<Line[]> {
  const { skip = 0, maxChars } = window;
  const end = skip + maxChars;
  let number = 1;
  let length = 0;
  let text = "";
  for await (const chunk of decodedChunks(file, encoding)) {
    const lines: Line[] = [];
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) {
        if (length <= end) lines.push({ number, text, isCut: false });
        number++;
        length = 0;
        text = "";
      }
      if (length > end) continue;
      text += piece.slice(Math.max(0, skip - length), end - length);
      length += piece.length;
      if (length > end) lines.push({ number, text: text.replace(/[\ud800-\udbff]$/, ""), isCut: true });
    }
    if (lines.length > 0) yield lines;
  }
  if (length > 0 && length <= end) yield [{ number, text, isCut: false }];
}

async function* decodedChunks(file: OpenFile, encoding: Encoding): AsyncGenerator<string> {
  const next = encoding.decoder();
  let afterCr = false;
  for await (const chunk of file.chunks()) {
    const text = next(chunk);
    // A CRLF can straddle two chunks.
    yield withLf(afterCr && text.startsWith("\n") ? text.slice(1) : text);
    afterCr = text.endsWith("\r");
  }
  yield next();
}
