import { isUtf8 } from "node:buffer";
import decoders from "./require-decoders.cjs";

/** Bounds the time that `chardet` takes. */
const SAMPLE_BYTES = 32_768;

/**
 * The text of a file or a stream, with LF line endings and no byte-order mark. Valid UTF-8 is UTF-8, and `chardet` names
 * anything else. That name is a guess, which can be wrong for a few words in a legacy encoding.
 */
export async function decodeText(bytes: Uint8Array): Promise<string> {
  return decodeTextSync(bytes);
}

export function decodeTextSync(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  const text = encoding === "UTF-8" ? new TextDecoder().decode(bytes) : decoders.iconv().decode(bytes, encoding);
  return text.replace(/\r\n?/g, "\n");
}

/** A name that `iconv-lite` knows. Neither library is loaded for valid UTF-8. */
export function encodingOf(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return unmarkedUtf16(buffer) ?? (isUtf8(buffer) ? "UTF-8" : namedByChardet(buffer));
}

/** `chardet` knows UTF-16 only by its mark. Without one, two Latin characters in a row show the byte order. */
function unmarkedUtf16(bytes: Buffer): string | undefined {
  const at = (bytes[0] ?? 0) < 0xfe ? bytes.toString("latin1", 0, 128).search(/\0[^\0]\0/) : -1;
  return at < 0 ? undefined : ["UTF-16BE", "UTF-16LE"][at % 2];
}

function namedByChardet(bytes: Buffer): string {
  const { analyse } = decoders.chardet();
  // Lines of plain ASCII say nothing of the encoding, and in source code they would outvote the comments.
  const lines = bytes.toString("latin1").split("\n");
  const sample = lines.filter((line) => /[\x80-\xff]/.test(line)).join("\n");
  // A confidence of 10 only says that the bytes are possible, as "año" is in Shift JIS.
  const names = analyse(Buffer.from(`${sample.slice(0, SAMPLE_BYTES)}\n`, "latin1")).filter(
    ({ confidence }) => confidence > 10,
  );
  // It lists UTF-8 when only a few bytes are damaged. UTF-32 and ISO 2022 cannot be told from such a sample.
  const best =
    names.find(({ name }) => name === "UTF-8") ?? names.find(({ name }) => !/^(UTF-32|ISO-2022|ASCII)/.test(name));
  return best?.name ?? "windows-1252";
}
