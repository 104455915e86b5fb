import type { ContentPart, FilePart, ImagePart } from "../../core/messages.js";
import { inlined, isImage, textOfFile } from "./media.js";

/** A part for a model that reads only text. To refuse one would fail every later request of the conversation too. */
export function partText(part: ContentPart): string {
  return part.type === "text" ? part.text : mediaText(inlined(part));
}

function mediaText(part: ImagePart | FilePart): string {
  const name = (part.type === "file" && part.name) || (isImage(part) ? "An image" : "A file");
  const contents = part.data === undefined ? undefined : textOfFile(part.data, part.mediaType);
  if (contents !== undefined) return `${name} holds:\n${contents}`;
  if (part.url && !part.url.startsWith("data:")) return `(${name} is at ${part.url}. It is not attached.)`;
  return `(${name} was left out, because this model cannot read it.)`;
}
