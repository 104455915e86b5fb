import {
  type ContentPart,
  type Message,
  type Part,
  resultsOf,
  type ToolResultPart,
  textPart,
} from "../core/messages.js";
import { cutMiddle } from "../core/text.js";
import type { CompactionRequest } from "./compactor.js";

type Count = CompactionRequest["count"];

/** A result that is shorter than this tells the model nothing. */
const MIN_RESULT_TOKENS = 48;

const MARKER = /\n\[… (\d+) characters were cut here to fit the context window …\]\n/;

/** A text may be cut again by a later compaction, and the new marker then counts both cuts. */
function markerFor(cut: string): string {
  const [earlier = "", earlierChars = 0] = MARKER.exec(cut) ?? [];
  return `\n[… ${cut.length - earlier.length + Number(earlierChars)} characters were cut here to fit the context window …]\n`;
}

/** Cuts the middle out of a text until it counts no more than `maxTokens`, or only the marker is left. */
export function shortenText(text: string, maxTokens: number, count: Count): string {
  let short = text;
  let keepChars = text.length;
  for (let tokens = count(short); tokens > maxTokens && keepChars > 0; tokens = count(short)) {
    keepChars = Math.floor(((keepChars * maxTokens) / tokens) * 0.95);
    short = cutMiddle(text, keepChars, (from, to) => markerFor(text.slice(from, to)));
  }
  return short.length < text.length ? short : text;
}

/** Shortens the largest results of a tool message, and leaves the small ones whole. */
export function shortenResults(message: Message, maxTokens: number, count: Count): Message {
  const framing = count({ parts: resultsOf(message).map((result) => ({ ...result, content: [] })) });
  const sized = resultsOf(message).map((result) => ({ result, tokens: count({ parts: result.content }) }));
  const shortened = new Map<unknown, ToolResultPart>();
  let left = maxTokens - framing;
  for (const [index, { result, tokens }] of sized.sort((a, b) => a.tokens - b.tokens).entries()) {
    const fairShare = Math.max(MIN_RESULT_TOKENS, Math.floor(left / (sized.length - index)));
    if (tokens > fairShare)
      shortened.set(result, { ...result, content: shortenContent(result.content, fairShare, count) });
    left -= Math.min(tokens, fairShare);
  }
  return shortened.size === 0
    ? message
    : { ...message, parts: message.parts.map((part) => shortened.get(part) ?? part) };
}

/** For a message with no calls or results. Its images and files go first, and then the middle of its text. */
export function shortenMessage(message: Message, maxTokens: number, count: Count): Message {
  if (count(message) <= maxTokens) return message;
  return { ...message, parts: shortenContent(message.parts, maxTokens - count({ parts: [] }), count) };
}

export function withoutMedia(message: Message): Message {
  if (message.parts.every((part) => part.type === "text")) return message;
  return { ...message, parts: [textPart(asText(message.parts))] };
}

function shortenContent(content: readonly Part[], maxTokens: number, count: Count): ContentPart[] {
  return [textPart(shortenText(asText(content), maxTokens, count))];
}

function asText(content: readonly Part[]): string {
  const texts = content.map((part) => {
    if (part.type === "text") return part.text;
    const name = part.type === "file" && part.name ? ` ${JSON.stringify(part.name)}` : "";
    return `[The ${part.type}${name} was removed to fit the context window.]`;
  });
  return texts.join("\n");
}
