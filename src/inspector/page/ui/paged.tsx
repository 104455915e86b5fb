import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../format.js";

interface Props<T> {
  readonly items: readonly T[];
  readonly size: number;
  /** Shows the last items, and adds earlier ones on request. */
  readonly fromEnd?: boolean;
  children(item: T): ComponentChildren;
}

/** A list of any length, drawn a page at a time. */
export function Paged<T>({ items, size, fromEnd, children }: Props<T>) {
  const [shown, setShown] = useState(size);
  const left = items.length - shown;
  const more = left > 0 && (
    <button type="button" class="more" onClick={() => setShown(shown + size * 3)}>
      {left > size * 3 ? `Show ${count(size * 3)} of ` : "Show "}
      {count(left)} {fromEnd ? "earlier" : "more"}
    </button>
  );
  return (
    <>
      {fromEnd && more}
      {(fromEnd ? items.slice(-shown) : items.slice(0, shown)).map(children)}
      {!fromEnd && more}
    </>
  );
}
