const MAX_CHARS = 240;
const LEAD_CHARS = 80;

/** The part of a line around a position. */
export function excerptAround(line: string, position: number): string {
  if (line.length <= MAX_CHARS) return line;
  const start = Math.max(0, position - LEAD_CHARS);
  const end = start + MAX_CHARS;
  return `${start > 0 ? "…" : ""}${line.slice(start, end).toWellFormed()}${end < line.length ? "…" : ""}`;
}
