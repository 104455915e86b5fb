import type { Letter } from "../core/inbox.js";
import * as s from "../core/shape.js";

const letterShape = s.object({
  id: s.is("1 to 64 letters, digits, _ or -", (id) => typeof id === "string" && /^[\w-]{1,64}$/.test(id)),
  text: s.is(
    "well-formed text with no NUL",
    (text) => typeof text === "string" && text.isWellFormed() && !text.includes("\0"),
  ),
});

/** Refuses an id that could not be part of a file's name, and text that would not come back as it is. */
export function checkLetter(letter: Letter): void {
  s.check(letter, letterShape, "letter");
}
