import { type ContentPart, type ToolResult, textPart } from "../../core/messages.js";
import { sliceText } from "../../core/text.js";

const SEPARATOR = "\n";
/** The share that `cutMiddle` gives the head, so a saved copy that keeps more also has the longer head. */
const HEAD_SHARE = 0.6;

/** About a million tokens. To count and store a longer text would hold up the whole process. */
export const CEILING_CHARS = 4_000_000;

/** The range of a result's joined text that is left out. */
export interface Gap {
  readonly from: number;
  readonly to: number;
}

/** A slice keeps its whole source alive in V8. This one is a slice of a fresh copy. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}

export function joinedText(content: readonly ContentPart[]): string {
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join(SEPARATOR);
}

export function textLength(content: readonly ContentPart[]): number {
  let length = 0;
  for (const part of content) if (part.type === "text") length += part.text.length;
  return length;
}

/** The bound that holds even with no output cap. */
export function withinCeiling<Result extends ToolResult>(result: Result): Result {
  if (textLength(result.content) <= CEILING_CHARS) return result;
  const gap = gapIn(joinedText(result.content), CEILING_CHARS);
  const marker = `\n[${gap.to - gap.from} characters cut: no result may have more than ${CEILING_CHARS}. Ask for less.]\n`;
  return { ...result, content: cutContent(result.content, gap, marker) };
}

export function gapIn(text: string, keepChars: number): Gap {
  const headChars = Math.ceil(keepChars * HEAD_SHARE);
  const startOfCodePoint = (index: number): number => sliceText(text, 0, index).length;
  return { from: startOfCodePoint(headChars), to: startOfCodePoint(text.length - (keepChars - headChars)) };
}

/** Puts the marker in place of the gap. Images and files stay where they were among the text that is left. */
export function cutContent(content: readonly ContentPart[], { from, to }: Gap, marker: string): ContentPart[] {
  const kept: ContentPart[] = [];
  let start = 0;
  for (const part of content) {
    if (part.type !== "text") {
      kept.push(part);
      continue;
    }
    const end = start + part.text.length;
    const head = part.text.slice(0, Math.max(0, from - start));
    const tail = part.text.slice(Math.max(0, to - start));
    const text = head + (start <= from && from <= end ? marker : "") + tail;
    if (text !== "") kept.push(textPart(detached(text)));
    start = end + SEPARATOR.length;
  }
  return kept;
}
