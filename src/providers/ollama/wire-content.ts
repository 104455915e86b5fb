import type { FilePart, ImagePart, Part } from "../../core/messages.js";
import { textOfFile } from "../mend/index.js";

interface WireContent {
  readonly content: string;
  readonly images?: readonly string[];
}

/** The base64 that PNG, JPEG and WebP files begin with. The server goes by the bytes, whatever the media type says. */
const READABLE_IMAGE = /^(iVBORw0K|\/9j\/|UklGR.{6}XRUJQ)/;
/** The server puts these in the prompt where the images go, and fails on one that has no image. */
const IMAGE_MARK = /\[img-(?=\d+\])/g;

/** What Ollama cannot take becomes a note, since to refuse it would fail every later request of the conversation. */
export function wireContent(parts: readonly Part[], seesImages: boolean): WireContent {
  const lines: string[] = [];
  const images: string[] = [];
  for (const part of parts) {
    if (part.type === "text" && part.text !== "") lines.push(part.text);
    if (part.type !== "image" && part.type !== "file") continue;
    const { base64, mediaType } = bytesOf(part);
    const isImage = part.type === "image" || mediaType.startsWith("image/");
    const name = (part.type === "file" && part.name) || (isImage ? "An image" : "A file");
    const contents = base64 === undefined ? undefined : textOfFile(base64, mediaType);
    if (base64 && isImage && seesImages && READABLE_IMAGE.test(base64)) images.push(base64);
    else if (contents !== undefined) lines.push(`${name} holds:\n${contents}`);
    else if (part.url && !part.url.startsWith("data:")) lines.push(`(${name} is at ${part.url}. It is not attached.)`);
    else lines.push(`(${name} was left out, because this model cannot read it.)`);
  }
  const text = lines.join("\n");
  const content = seesImages ? text.replace(IMAGE_MARK, "[img ") : text;
  return images.length > 0 ? { content, images } : { content };
}

function bytesOf(part: ImagePart | FilePart): { base64: string | undefined; mediaType: string } {
  const source = part.data ?? part.url;
  const [head, inlineType] = /^data:([^;,]*)[^,]*;base64,/i.exec(source) ?? [];
  const data = head ? source.slice(head.length) : part.data;
  return { base64: data === undefined ? undefined : strictBase64(data), mediaType: part.mediaType ?? inlineType ?? "" };
}

/** Go's decoder wants padding and the standard alphabet. Nothing, if the data is damaged. */
function strictBase64(data: string): string | undefined {
  const digits = data.replace(/[\s=]/g, "").replaceAll("-", "+").replaceAll("_", "/");
  if (digits.length % 4 === 1 || /[^A-Za-z0-9+/]/.test(digits)) return undefined;
  return digits.padEnd(Math.ceil(digits.length / 4) * 4, "=");
}
