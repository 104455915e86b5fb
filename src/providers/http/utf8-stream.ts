// U+FEFF is a byte-order mark only at the start of the body, and not at the start of each piece.
const whole = new TextDecoder("utf-8", { ignoreBOM: true });

/** Decodes a body piece by piece. A streaming decoder is several times slower, so it is used only across a split character. */
export class Utf8Stream {
  #streaming: InstanceType<typeof TextDecoder> | undefined;
  #begun = false;

  decode(bytes: Uint8Array): string {
    const text = this.#decode(bytes);
    if (this.#begun || text === "") return text;
    this.#begun = true;
    return text.startsWith("\uFEFF") ? text.slice(1) : text;
  }

  #decode(bytes: Uint8Array): string {
    const endsWhole = (bytes[bytes.length - 1] ?? 0x80) < 0x80;
    if (endsWhole && !this.#streaming) return whole.decode(bytes);
    const decoder = this.#streaming ?? new TextDecoder("utf-8", { ignoreBOM: true });
    this.#streaming = endsWhole ? undefined : decoder;
    return decoder.decode(bytes, { stream: true });
  }
}
