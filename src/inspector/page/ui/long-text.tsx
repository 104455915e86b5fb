import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { count } from "../format.js";
import { CopyButton } from "./copy-button.js";

const FIRST_LINES = 14;
const FIRST_CHARS = 1200;
/** Laying out a megabyte at once would stall the page. */
const MORE_CHARS = 50_000;
const LEAD_CHARS = 200;

/** What the reader searches for, with one group around all of it. Texts under it open at their first match. */
export const Sought = createContext<RegExp | undefined>(undefined);

export function patternOf(search: string): RegExp | undefined {
  return search ? new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : undefined;
}

/** Text of any size, of which only a part is laid out until the reader asks for more. */
export function LongText({ text, isCode, isOpen }: { text: string; isCode?: boolean; isOpen?: boolean }) {
  const sought = useContext(Sought);
  const [steps, setSteps] = useState(isOpen ? 1 : 0);
  const preview = (from: number) => text.slice(from, from + FIRST_CHARS).split("\n", FIRST_LINES);
  const match = sought ? text.search(sought) : -1;
  const lead = text.slice(Math.max(0, match - LEAD_CHARS), Math.max(0, match)).split("\n");
  const start = match < preview(0).join("\n").length ? 0 : match - lead.slice(-3).join("\n").length;
  const shown = steps === 0 ? preview(start).join("\n") : text.slice(start, start + steps * MORE_CHARS);
  const left = text.length - start - shown.length;
  const pieces = sought ? shown.split(sought) : [shown];
  return (
    <div class="long-text">
      {start > 0 && <small>{count(start)} characters before this</small>}
      <pre class={isCode ? "mono" : undefined}>
        {pieces.map((piece, place) => (place % 2 ? <mark key={place}>{piece}</mark> : piece))}
      </pre>
      {(left > 0 || start > 0) && (
        <div class="bar">
          {left > 0 && (
            <button type="button" onClick={() => setSteps(steps + 1)}>
              Show more
            </button>
          )}
          <CopyButton label="Copy all" text={() => text} />
          {left > 0 && <small>{count(left)} more characters</small>}
        </div>
      )}
    </div>
  );
}
