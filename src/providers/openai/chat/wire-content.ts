import type { ContentPart, FilePart, ImagePart, Part } from "../../../core/messages.js";
import { inlined, isImage, textOfFile } from "../../mend/index.js";

export type WirePart =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image_url"; readonly image_url: { readonly url: string } }
  | { readonly type: "input_audio"; readonly input_audio: { readonly data: string; readonly format: string } }
  | { readonly type: "file"; readonly file: { readonly filename: string; readonly file_data: string } };

const AUDIO_FORMATS = new Map([
  ["audio/wav", "wav"],
  ["audio/x-wav", "wav"],
  ["audio/mpeg", "mp3"],
  ["audio/mp3", "mp3"],
]);

/** A plain string where that will do, since not every server takes a list of parts. */
export function wireContent(parts: readonly Part[]): string | WirePart[] {
  const wire = parts
    .filter((part) => part.type === "text" || part.type === "image" || part.type === "file")
    .map(wirePart);
  if (wire.every((part) => part.type === "text")) return joinedText(wire);
  return wire.filter((part) => part.type !== "text" || part.text !== "");
}

export function joinedText(parts: readonly WirePart[]): string {
  return parts.flatMap((part) => (part.type === "text" && part.text !== "" ? part.text : [])).join("\n");
}

export function wirePart(part: ContentPart): WirePart {
  if (part.type === "text") return { type: "text", text: part.text };
  const file = part.type === "file" ? inlined(part) : undefined;
  return file && !isImage(file) ? wireFile(file) : { type: "image_url", image_url: { url: urlOf(part) } };
}

function wireFile(part: FilePart): WirePart {
  const filename = part.name ?? (part.mediaType === "application/pdf" ? "file.pdf" : "file");
  if (part.data !== undefined) {
    const format = AUDIO_FORMATS.get(part.mediaType.toLowerCase());
    if (format) return { type: "input_audio", input_audio: { data: part.data, format } };
    const text = textOfFile(part.data, part.mediaType);
    if (text !== undefined) return { type: "text", text: `Contents of ${filename}:\n${text}` };
  } else if (!part.url.startsWith("data:")) {
    // The API cannot fetch a file. To throw would fail every later request of the conversation too.
    return { type: "text", text: `(${filename} is at ${part.url}. Its contents are not attached.)` };
  }
  return { type: "file", file: { filename, file_data: urlOf(part) } };
}

function urlOf(part: ImagePart | FilePart): string {
  return part.url ?? `data:${part.mediaType};base64,${part.data}`;
}
