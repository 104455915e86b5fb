import { endingAt, joinApart, withEndingsOf } from "./line-endings.js";

/**
 * Replaces `old` at each place, in one pass. The places, in rising order, and both texts are as if lines ended in LF.
 * Only the part where the two texts differ is rewritten, so the lines given as context keep their endings.
 */
export function splice(body: string, places: readonly number[], old: string, fresh: string): string {
  const shorter = Math.min(old.length, fresh.length);
  let head = 0;
  while (head < shorter && old[head] === fresh[head]) head++;
  let tail = 0;
  while (tail < shorter - head && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const middle = fresh.slice(head, fresh.length - tail);

  let [position, offset] = [0, 0];
  const offsetOf = (wanted: number): number => {
    for (; position < wanted; position++) offset += body[offset] === "\r" && body[offset + 1] === "\n" ? 2 : 1;
    return offset;
  };
  const pieces: string[] = [];
  let [start, end, ending] = [0, 0, ""];
  for (const at of places) {
    const previous = start;
    start = offsetOf(at + head);
    // Once for each line, or a minified file would be scanned to its end for every match.
    if (ending === "" || /[\r\n]/.test(body.slice(previous, start))) ending = endingAt(body, start);
    pieces.push(body.slice(end, start));
    end = offsetOf(at + old.length - tail);
    pieces.push(withEndingsOf(body.slice(start, end), middle, ending));
  }
  return joinApart([...pieces, body.slice(end)]);
}
