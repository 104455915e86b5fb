import { stripVTControlCharacters } from "node:util";

const NO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

function cellsOf(char: string): number {
  return NO_WIDTH.test(char) ? 0 : DOUBLE_WIDTH.test(char) ? 2 : 1;
}

/** In terminal cells. Colours take none. */
export function widthOf(text: string): number {
  let cells = 0;
  for (const char of stripVTControlCharacters(text)) cells += cellsOf(char);
  return cells;
}

/** The longest start of a plain text that fits. */
function fitting(text: string, columns: number): string {
  let cells = 0;
  let end = 0;
  for (const char of text) {
    cells += cellsOf(char);
    if (cells > columns) break;
    end += char.length;
  }
  return text.slice(0, end);
}

export function clipped(text: string, columns: number): string {
  return fitting(text, columns) === text ? text : `${fitting(text, columns - 1)}…`;
}

/** Breaks plain text into rows, after a space where there is one. The rows of a line join to that line again. */
export function wrapped(text: string, columns: number): string[] {
  return text.split("\n").flatMap((line) => {
    const rows: string[] = [];
    let rest = line;
    for (let row = fitting(rest, columns); row.length < rest.length; row = fitting(rest, columns)) {
      const end = row.lastIndexOf(" ") + 1 || row.length;
      rows.push(rest.slice(0, end));
      rest = rest.slice(end);
    }
    return [...rows, rest];
  });
}
