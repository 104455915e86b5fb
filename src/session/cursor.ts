import { LoopError } from "../core/errors.js";
import type { Shape } from "../core/shape.js";

/** A place in a list, as text that is safe in a URL. */
export function cursorOf(place: object): string {
  return btoa(encodeURIComponent(JSON.stringify(place)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

export function fromCursor<Place>(cursor: string, shape: Shape, option: string): Place {
  try {
    const place = JSON.parse(decodeURIComponent(atob(cursor.replaceAll("-", "+").replaceAll("_", "/"))));
    if (shape(place) === undefined) return place;
  } catch {
    // It is refused below.
  }
  throw new LoopError(
    "invalid_input",
    `options.${option} is not a cursor. Pass the \`${option}\` that the last page gave.`,
  );
}
