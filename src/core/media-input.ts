import { LoopError } from "./errors.js";
import { isObject } from "./json.js";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const PADDING = 0x3d;

/** Also those of another realm, as under a test runner's sandbox. */
export function isBytes(value: unknown): value is ArrayBufferView | ArrayBuffer {
  return ArrayBuffer.isView(value) || Object.prototype.toString.call(value) === "[object ArrayBuffer]";
}

/** The parts, with bytes as base64 and each `URL` as text. What is no list of parts is left for the caller's check. */
export function withPlainMedia(parts: unknown, name: string): unknown {
  if (!Array.isArray(parts)) return parts;
  return parts.map((part: unknown, index) => {
    if (!isObject(part)) return part;
    if (part.type === "image" || part.type === "file") return plainMedia(part, `${name}[${index}]`);
    if (part.type !== "tool_result") return part;
    return { ...part, content: withPlainMedia(part.content, `${name}[${index}].content`) };
  });
}

function plainMedia(part: Record<string, unknown>, name: string): object {
  const { data, url, ...rest } = part;
  if (isBytes(data)) {
    if (data.byteLength === 0) throw new LoopError("invalid_input", `${name}.data has no bytes.`);
    const bytes = ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);
    return { ...part, data: toBase64(bytes) };
  }
  const address = url ?? data;
  if (!(address instanceof URL)) return part;
  if (address.protocol === "file:" || address.protocol === "blob:") {
    const message = `${name} is a ${address.protocol} URL, which no provider can fetch. Read it, and give its bytes as \`data\`.`;
    throw new LoopError("invalid_input", message);
  }
  if (address.protocol !== "data:") return { ...rest, url: address.href };
  const inline = fromDataUrl(address);
  return { ...rest, data: inline.data, mediaType: part.mediaType ?? inline.mediaType };
}

function fromDataUrl({ href }: URL): { data: string; mediaType: string } {
  const comma = href.indexOf(",");
  const [mediaType, ...parameters] = href.slice("data:".length, comma).split(";");
  // One character for each byte: a URL holds only ASCII.
  const body = href
    .slice(comma + 1)
    .replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const data = comma < 0 ? "" : parameters.at(-1)?.toLowerCase() === "base64" ? body.replace(/\s/g, "") : btoa(body);
  return { data, mediaType: mediaType || "text/plain" };
}

/** `Buffer` is Node's alone, and `btoa` would need a string of the bytes first. */
function toBase64(bytes: Uint8Array): string {
  const codes = new TextEncoder().encode(ALPHABET);
  const text = new Uint8Array(Math.ceil(bytes.length / 3) * 4);
  for (let from = 0, to = 0; from < bytes.length; from += 3) {
    const group = ((bytes[from] as number) << 16) | ((bytes[from + 1] ?? 0) << 8) | (bytes[from + 2] ?? 0);
    text[to++] = codes[group >> 18] as number;
    text[to++] = codes[(group >> 12) & 63] as number;
    text[to++] = codes[(group >> 6) & 63] as number;
    text[to++] = codes[group & 63] as number;
  }
  return new TextDecoder().decode(text.fill(PADDING, Math.ceil((bytes.length * 4) / 3)));
}
