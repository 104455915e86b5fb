// Facts from the first bytes of an image or a file, without decoding all of its base64.

export type Size = readonly [width: number, height: number];

const MAX_JPEG_SEGMENTS = 1_000;

/** Decodes only the bytes asked for, to one character each. */
export function read(base64: string, start: number, length: number): string {
  const groups = base64.slice(Math.floor(start / 3) * 4, Math.ceil((start + length) / 3) * 4);
  return atob(groups.replaceAll("-", "+").replaceAll("_", "/")).slice(start % 3, (start % 3) + length);
}

export function bytesOf(binary: string): Uint8Array {
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/** Goes by the bytes, since the declared media type is often wrong. It throws if they are damaged. */
export function imageSize(base64: string): Size | undefined {
  const head = read(base64, 0, 30);
  const view = new DataView(bytesOf(head).buffer);
  if (head.startsWith("\x89PNG") && head.startsWith("IHDR", 12)) return [view.getUint32(16), view.getUint32(20)];
  if (head.startsWith("GIF8")) return [view.getUint16(6, true), view.getUint16(8, true)];
  if (head.startsWith("\xff\xd8")) return jpegSize(base64);
  if (head.startsWith("WEBPVP8 ", 8)) return [view.getUint16(26, true) & 0x3fff, view.getUint16(28, true) & 0x3fff];
  if (head.startsWith("WEBPVP8X", 8))
    return [(view.getUint32(23, true) >>> 8) + 1, (view.getUint32(26, true) >>> 8) + 1];
  if (!head.startsWith("WEBPVP8L", 8)) return undefined;
  const bits = view.getUint32(21, true);
  return [(bits & 0x3fff) + 1, ((bits >>> 14) & 0x3fff) + 1];
}

/** Steps from segment to segment, because a search could find the thumbnail inside the metadata. */
function jpegSize(base64: string): Size | undefined {
  let offset = 2;
  for (let segment = 0; segment < MAX_JPEG_SEGMENTS; segment++) {
    const view = new DataView(bytesOf(read(base64, offset, 9)).buffer);
    if (view.getUint8(0) !== 0xff) return undefined;
    const marker = view.getUint8(1);
    const startsFrame = marker >> 4 === 0xc && marker !== 0xc4 && marker !== 0xc8 && marker !== 0xcc;
    if (startsFrame) return [view.getUint16(7), view.getUint16(5)];
    offset += marker === 0xff ? 1 : 2 + view.getUint16(2);
  }
  return undefined;
}
