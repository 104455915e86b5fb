import stringWidth from "string-width";

const segmenter = new Intl.Segmenter();
/** Only so much of a text is segmented for each cell, because the segmenter is slow on a long one. */
const MAX_UNITS_PER_CELL = 32;

/** In terminal cells. Colours take none. */
export function widthOf(text: string): number {
  return stringWidth(text);
}

/** The longest start of a line that fits, in whole characters. */
export function fitting(line: string, columns: number): string {
  if (/^[ -~]*$/.test(line.slice(0, columns + 1))) return line.slice(0, columns);
  let cells = 0;
  let isColor = false;
  const head = line.slice(0, (columns + 1) * MAX_UNITS_PER_CELL);
  for (const { segment, index } of segmenter.segment(head)) {
    if (isColor || segment === "\u001b") isColor = !segment.startsWith("m");
    else cells += widthOf(segment);
    if (cells > columns) return line.slice(0, index);
  }
  return head;
}

/** For plain text. */
export function clipped(text: string, columns: number): string {
  return fitting(text, columns) === text ? text : `${fitting(text, columns - 1)}…`;
}

export function padded(text: string, columns: number): string {
  return text + " ".repeat(Math.max(0, columns - widthOf(text)));
}

/** The rows over which a terminal would spread a line. */
export function broken(line: string, columns: number): string[] {
  return rowsOf(line, columns, (row) => row.length);
}

/** Breaks text into rows, after a space where there is one. The rows of a line join to that line again. */
export function wrapped(text: string, columns: number): string[] {
  return text.split("\n").flatMap((line) => rowsOf(line, columns, (row) => row.lastIndexOf(" ") + 1 || row.length));
}

function rowsOf(line: string, columns: number, endOf: (row: string) => number): string[] {
  const rows: string[] = [];
  let rest = line;
  for (let row = fitting(rest, columns); row.length < rest.length; row = fitting(rest, columns)) {
    const end = endOf(row) || 1;
    rows.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return [...rows, rest];
}
