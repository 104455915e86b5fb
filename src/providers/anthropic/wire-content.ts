import type { JsonObject } from "../../core/json.js";
import { imageSize } from "../../core/media-bytes.js";
import type { ContentPart, FilePart, ImagePart, Part } from "../../core/messages.js";
import { inlined, textOfFile } from "../mend/index.js";

export type Block = JsonObject;
type Media = ImagePart | FilePart;

const PDF = "application/pdf";
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;
const MAX_IMAGE_CHARS = 10 * 1024 * 1024;
const MAX_IMAGE_PIXELS = 8_000;
const MAX_TITLE_CHARS = 500;

/** How each format begins in base64. The API refuses bytes that are not of the declared type. */
const OPENINGS: readonly (readonly [RegExp, string])[] = [
  [/^iVBORw0KGg/, "image/png"],
  [/^\/9j\//, "image/jpeg"],
  [/^R0lGOD[dl]h/, "image/gif"],
  [/^UklGR.{7}RUJQ/, "image/webp"],
  [/^JVBERi[0-3]/, PDF],
];

export function textBlock(text: string): Block {
  return { type: "text", text };
}

/** Blank text is left out, since the API refuses it. */
export function contentBlocks(parts: readonly Part[]): Block[] {
  return parts.flatMap<Block>((part) => {
    if (part.type === "text") return part.text.trim() === "" ? [] : textBlock(part.text);
    return part.type === "image" || part.type === "file" ? mediaBlock(inlined(part)) : [];
  });
}

/** For the places that take text alone. */
export function asText(part: ContentPart): string {
  if (part.type === "text") return part.text;
  const { text } = mediaBlock(inlined(part));
  return typeof text === "string" ? text : leftOut(part, "is left out");
}

/** What the API cannot take becomes a line of text: to send it, or to throw, would fail every later request too. */
function mediaBlock(part: Media): Block {
  const declared = part.mediaType
    ?.toLowerCase()
    .replace(/\s*;.*/, "")
    .replace("image/jpg", "image/jpeg");
  const { data, url } = part;
  if (data === undefined) return linkedBlock(part, url, declared);
  const type = OPENINGS.find(([opening]) => opening.test(data))?.[1] ?? declared ?? "";
  const source = { type: "base64", media_type: type, data };
  if (type === PDF) return documentBlock(part, source);
  if (IMAGE_TYPE.test(type)) {
    return isTooLarge(data) ? textBlock(leftOut(part, "is too large to send")) : { type: "image", source };
  }
  // Not a text document, which llama.cpp drops without a word.
  const text = textOfFile(data, type);
  return textBlock(
    text === undefined ? leftOut(part, "cannot be read by this model") : `Contents of ${nameOf(part)}:\n${text}`,
  );
}

function isTooLarge(image: string): boolean {
  try {
    return image.length > MAX_IMAGE_CHARS || Math.max(...(imageSize(image) ?? [])) > MAX_IMAGE_PIXELS;
  } catch {
    return false;
  }
}

function linkedBlock(part: Media, url: string, type: string | undefined): Block {
  if (url.startsWith("data:")) return textBlock(leftOut(part, "is not in base64"));
  if (/^https?:\/\//i.test(url)) {
    const source = { type: "url", url };
    const isImage = type && type !== "image/*" ? IMAGE_TYPE.test(type) : part.type === "image";
    if (isImage) return { type: "image", source };
    if (type ? type === PDF : /\.pdf($|[?#])/i.test(url)) return documentBlock(part, source);
  }
  return textBlock(`(${nameOf(part)} is at ${url}. Its contents are not attached.)`);
}

function documentBlock(part: Media, source: Block): Block {
  const title = part.type === "file" ? part.name?.slice(0, MAX_TITLE_CHARS) : undefined;
  return { type: "document", source, ...(title && { title }) };
}

function leftOut(part: Media, why: string): string {
  return `(Attachment: ${nameOf(part)}${part.mediaType ? `, ${part.mediaType},` : ""} ${why}.)`;
}

function nameOf(part: Media): string {
  return (part.type === "file" && part.name) || part.type;
}
