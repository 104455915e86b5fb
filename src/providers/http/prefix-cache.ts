import type { Message } from "../../core/messages.js";
import type { RequestMessages } from "../../core/transcript.js";

/** A message's share of the request body. The result is cached, so it may depend on the arguments alone. */
type MessageEncoder = (message: Message, previous: Message | undefined, index: number) => string;

interface Prefix {
  bytes: Uint8Array;
  /** `ends[n]` is the size of the first `n` messages. */
  readonly ends: number[];
}

const utf8 = new TextEncoder();
const NO_BYTES = new Uint8Array(0);

/**
 * Encodes each message of a log once. A log only grows, so its bytes only grow too: none is ever overwritten, and a
 * request in flight can keep its view while later ones append.
 */
export class PrefixCache {
  readonly #prefixes = new WeakMap<readonly Message[], Prefix>();
  readonly #encode: MessageEncoder;

  constructor(encode: MessageEncoder) {
    this.#encode = encode;
  }

  /** The bytes of the conversation, and those of the transients. */
  bytesOf({ log, length, transients }: RequestMessages): [Uint8Array, Uint8Array] {
    let prefix = this.#prefixes.get(log);
    if (!prefix) {
      prefix = { bytes: NO_BYTES, ends: [0] };
      this.#prefixes.set(log, prefix);
    }
    for (let index = prefix.ends.length - 1; index < length; index++) {
      append(prefix, this.#encode(log[index] as Message, log[index - 1], index));
    }
    const tail = transients.map((message, index) =>
      this.#encode(message, transients[index - 1] ?? log[length - 1], length + index),
    );
    return [prefix.bytes.subarray(0, prefix.ends[length]), tail.length > 0 ? utf8.encode(tail.join("")) : NO_BYTES];
  }
}

function append(prefix: Prefix, text: string): void {
  const start = prefix.ends.at(-1) ?? 0;
  const { read, written } = utf8.encodeInto(text, prefix.bytes.subarray(start));
  if (read === text.length) {
    prefix.ends.push(start + written);
    return;
  }
  const more = utf8.encode(text);
  const grown = new Uint8Array(Math.max(start + more.length, prefix.bytes.length * 2));
  grown.set(prefix.bytes.subarray(0, start));
  grown.set(more, start);
  prefix.bytes = grown;
  prefix.ends.push(start + more.length);
}
