import { textPart } from "../../core/messages.js";
import { type ContentPart, ToolError } from "../../index.js";
import { type Fields, fieldsOf, stringOf } from "./fields.js";
import { repeats } from "./structured.js";

/** Providers refuse a whole request for an image of another kind. */
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)$/;

/** What the model is shown for a server's result. Throws it if the server calls it an error. */
export function toParts({ content, structuredContent, isError }: Fields): ContentPart[] {
  const blocks = [content ?? []].flat();
  const parts = blocks.map(toPart).filter((part) => part.type !== "text" || part.text !== "");
  // Most servers repeat structured content in `content`, and then showing both would double the tokens.
  if (structuredContent != null && (parts.length === 0 || !repeats(blocks, structuredContent))) {
    parts.push(textPart(JSON.stringify(structuredContent)));
  }
  if (parts.length === 0) parts.push(textPart(isError === true ? "The server gave no reason." : "Done."));
  if (isError === true) throw new ToolError(joinTexts(parts));
  return joinTexts(parts);
}

/** Some providers join neighbouring texts with nothing between them. */
function joinTexts(parts: readonly ContentPart[]): ContentPart[] {
  return parts.reduce<ContentPart[]>((joined, part) => {
    const last = joined.at(-1);
    if (last?.type === "text" && part.type === "text")
      joined[joined.length - 1] = textPart(`${last.text}\n${part.text}`);
    else joined.push(part);
    return joined;
  }, []);
}

function toPart(value: unknown): ContentPart {
  const block = fieldsOf(value);
  if (block.type === "text" && typeof block.text === "string") return textPart(block.text);
  if (block.type === "image" || block.type === "audio") return media(block.data, block.mimeType);
  if (block.type === "resource") return resource(fieldsOf(block.resource));
  if (block.type === "resource_link") {
    const about = [block.name, block.description].map(stringOf).filter(Boolean).join(": ");
    return textPart(`[Resource ${stringOf(block.uri)}] ${about}`.trimEnd());
  }
  return textPart(typeof value === "string" ? value : JSON.stringify(value));
}

function resource({ uri, text: body, blob, mimeType }: Fields): ContentPart {
  const part = typeof body === "string" ? textPart(body) : media(blob, mimeType);
  if (part.type === "text") return textPart(`[Resource ${stringOf(uri)}]\n${part.text}`);
  const name = stringOf(uri).split("/").at(-1);
  return part.type === "file" && name ? { ...part, name } : part;
}

function media(base64: unknown, mimeType: unknown): ContentPart {
  const declared = stringOf(mimeType).replace(/;.*/s, "").trim().toLowerCase();
  const mediaType = declared === "image/jpg" ? "image/jpeg" : declared || "application/octet-stream";
  // Decoding mends line breaks, lost padding and the URL alphabet, any of which a provider would refuse.
  const bytes = Buffer.from(stringOf(base64).replace(/^data:[^,]*,/, ""), "base64");
  if (TEXT_TYPE.test(mediaType)) return textPart(bytes.toString("utf8"));
  const isImage = IMAGE_TYPE.test(mediaType);
  if (bytes.length === 0 || (mediaType.startsWith("image/") && !isImage)) {
    return textPart(`[${mediaType} of ${bytes.length} bytes, which cannot be shown]`);
  }
  return { type: isImage ? "image" : "file", mediaType, data: bytes.toString("base64") };
}
