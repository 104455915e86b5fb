import { diffWordsWithSpace } from "diff";
import { useMemo } from "preact/hooks";
import type { Change } from "../../protocol.js";
import { count } from "../format.js";
import { LongText } from "../ui/long-text.js";

const CONTEXT_CHARS = 160;
// Past these, marks inside the text would be slow to find and hard to read.
const MAX_CHARS = 400_000;
const MAX_EDITS = 300;
const MAX_MARKED_CHARS = 20_000;

/** A text that both have, or a change. */
type Piece = string | { before: string; after: string };

function piecesOf(before: string, after: string): Piece[] | undefined {
  if (!before || !after || before.length + after.length > MAX_CHARS) return undefined;
  const words = diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS });
  const pieces: Piece[] = [];
  let marked = 0;
  for (const [place, { added, removed, value }] of words?.entries() ?? []) {
    const last = pieces.at(-1);
    // Changed words with only a space between them read better as one changed phrase.
    const joins = value === " " && typeof last === "object" && words?.[place + 1] !== undefined;
    if (!added && !removed && !joins) {
      pieces.push(value);
      continue;
    }
    const change = typeof last === "object" ? last : { before: "", after: "" };
    if (change !== last) pieces.push(change);
    if (!added) change.before += value;
    if (!removed) change.after += value;
    marked += value.length;
  }
  return words && marked < Math.min(MAX_MARKED_CHARS, 0.75 * (before.length + after.length)) ? pieces : undefined;
}

/** Marks the words that changed. Two texts with little in common are shown one after the other. */
export function Diff({ before, after, isCode }: Change<string> & { isCode: boolean }) {
  const pieces = useMemo(() => piecesOf(before, after), [before, after]);
  if (!pieces)
    return (
      <div class="diff">
        {Object.entries({ before, after }).map(
          ([side, text]) =>
            text && (
              <div key={side} class={side}>
                <LongText text={text} isCode={isCode} />
              </div>
            ),
        )}
      </div>
    );
  return (
    <pre class={`card ${isCode ? "mono" : ""}`}>
      {pieces.map((piece, place) =>
        typeof piece === "string" ? (
          <Unchanged key={place} text={piece} isFirst={place === 0} isLast={place === pieces.length - 1} />
        ) : (
          <span key={place}>
            {piece.before && <del>{piece.before}</del>}
            {piece.after && <ins>{piece.after}</ins>}
          </span>
        ),
      )}
    </pre>
  );
}

function Unchanged({ text, isFirst, isLast }: { text: string; isFirst: boolean; isLast: boolean }) {
  if (text.length < 4 * CONTEXT_CHARS) return <>{text}</>;
  const [head, tail] = [isFirst ? "" : text.slice(0, CONTEXT_CHARS), isLast ? "" : text.slice(-CONTEXT_CHARS)];
  return (
    <>
      {head}
      <small class="gap">{count(text.length - head.length - tail.length)} unchanged characters</small>
      {tail}
    </>
  );
}
