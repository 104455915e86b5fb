import type { ContentPart } from "../../core/messages.js";
import { textOfFile } from "./text-files.js";

/** A part for a model that reads only text. To refuse one would fail every later request of the conversation too. */
export function partText(part: ContentPart): string {
  if (part.type === "text") return part.text;
  const name = part.type === "image" ? "An image" : part.name || "A file";
  const contents = part.data === undefined ? undefined : textOfFile(part.data, part.mediaType);
  if (contents !== undefined) return `${name} holds:\n${contents}`;
  if (part.url && !part.url.startsWith("data:")) return `(${name} is at ${part.url}. It is not attached.)`;
  return `(${name} was left out, because this model cannot read it.)`;
}
