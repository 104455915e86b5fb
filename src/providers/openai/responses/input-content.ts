import type { ContentPart, FilePart, ImagePart } from "../../../core/messages.js";
import { inlined, isImage, partText, textOfFile } from "../../mend/index.js";
import type { Quirks } from "../quirks.js";

export type InputPart =
  | { readonly type: "input_text"; readonly text: string }
  | { readonly type: "input_image"; readonly image_url: string; readonly detail: "auto" }
  | { readonly type: "input_file"; readonly file_url: string }
  | { readonly type: "input_file"; readonly filename: string; readonly file_data: string };

/** The API takes neither, and to send one would fail every later request of the conversation too. */
const SOUND_OR_FILM = /^(audio|video)\/|\.(mp[34]|wav|ogg|flac|m4a|webm|mov)([?#]|$)/i;

export function inputText(text: string): InputPart {
  return { type: "input_text", text };
}

export function inputPart(part: ContentPart, quirks: Quirks): InputPart {
  if (part.type === "text") return inputText(part.text);
  const media = inlined(part);
  if (media.type === "image" || isImage(media)) return { type: "input_image", image_url: urlOf(media), detail: "auto" };
  if (SOUND_OR_FILM.test(media.mediaType ?? media.url ?? "")) return inputText(partText(media));
  if (media.data === undefined) {
    const isFetched = /^https?:/i.test(media.url) && !quirks.has("noFileUrls");
    return isFetched ? { type: "input_file", file_url: media.url } : inputText(partText(media));
  }
  const filename = media.name ?? (media.mediaType === "application/pdf" ? "file.pdf" : "file");
  const text = textOfFile(media.data, media.mediaType);
  if (text !== undefined) return inputText(`Contents of ${filename}:\n${text}`);
  return { type: "input_file", filename, file_data: urlOf(media) };
}

/** The text of the parts, if they hold nothing else. Not every server takes a list. */
export function onlyText(parts: readonly InputPart[]): string | undefined {
  const texts = parts.flatMap((part) => (part.type === "input_text" ? [part.text] : []));
  return texts.length === parts.length ? texts.filter(Boolean).join("\n") : undefined;
}

function urlOf(part: ImagePart | FilePart): string {
  return part.url ?? `data:${part.mediaType};base64,${part.data}`;
}
