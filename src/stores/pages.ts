// What the stores that give pages have in common.
import * as s from "../core/shape.js";
import type { Checkpoint } from "../core/store.js";

/** A page ends with the record that takes it past this size. */
export const PAGE_BYTES = 1_000_000;

export function checkRange(from: number, to: number): void {
  s.check(from, s.count, "The start of a page");
  if (to !== Infinity) s.check(to, s.count, "The end of a page");
}

/** Text that UTF-8 or Postgres would change is refused. `JSON.stringify` gives none. */
export function checkCheckpoint(checkpoint: Checkpoint, length: number): void {
  const shape = s.object({
    position: s.all(
      s.positive,
      s.is(`at most the number of stored records, ${length}`, (position) => (position as number) <= length),
    ),
    text: s.is(
      "well-formed text with no NUL",
      (text) => typeof text === "string" && text.isWellFormed() && !text.includes("\0"),
    ),
  });
  s.check(checkpoint, shape, "checkpoint");
}
