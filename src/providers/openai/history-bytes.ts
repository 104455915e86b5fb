import type { Message } from "../../core/messages.js";
import type { RequestMessages } from "../../core/transcript.js";
import { PrefixCache } from "../http/prefix-cache.js";
import { listItems } from "../http/wire-json.js";
import { markable, marked } from "./cache-markers.js";
import type { Dialect } from "./dialect.js";
import { boundTransients } from "./provider-data.js";
import type { WireFormat, WireItem } from "./wire-format.js";
import { closingMessage, itemsAfter } from "./wire-roles.js";

const utf8 = new TextEncoder();

/** The conversation's share of a body, in which each message is encoded once. Every item is led by a comma. */
export class HistoryBytes {
  readonly #format: WireFormat;
  readonly #dialect: Dialect;
  readonly #isMarkable: boolean;
  readonly #caches = new WeakMap<readonly Message[], { readonly stale: number; readonly cache: PrefixCache }>();

  constructor(format: WireFormat, dialect: Dialect, isMarkable: boolean) {
    this.#format = format;
    this.#dialect = dialect;
    this.#isMarkable = isMarkable;
  }

  /** The first `stale` messages go without what the provider signed. */
  of(view: RequestMessages, stale: number, withMarkers: boolean): Uint8Array[] {
    const { log, length, transients } = view;
    const cache = this.#cacheOf(log, stale);
    const [history, tail] = cache.bytesOf(view);
    const endOf = (count: number): number => cache.bytesOf({ log, length: count, transients: [] })[0].length;
    const chunks: Uint8Array[] = [];
    let from = 0;
    for (const index of withMarkers ? markedPlaces(view) : []) {
      const items = marked(this.#items(log[index] as Message, log[index - 1], false));
      chunks.push(history.subarray(from, endOf(index)), utf8.encode(listItems(items)));
      from = endOf(index + 1);
    }
    chunks.push(from === 0 ? history : history.subarray(from), tail);
    const closing = closingMessage(transients.at(-1) ?? log[length - 1], this.#dialect.quirks);
    if (closing) chunks.push(utf8.encode(listItems(this.#items(closing, undefined, false))));
    return chunks;
  }

  #cacheOf(log: readonly Message[], stale: number): PrefixCache {
    const known = this.#caches.get(log);
    if (known?.stale === stale) return known.cache;
    const mayReplay = !this.#dialect.quirks.has("noReasoningReplay");
    const cache = new PrefixCache((message, previous, index) =>
      listItems(this.#items(message, previous, mayReplay && index >= stale)),
    );
    this.#caches.set(log, { stale, cache });
    return cache;
  }

  #items(message: Message, previous: Message | undefined, replays: boolean): WireItem[] {
    const { model, quirks } = this.#dialect;
    const itemsOf = (one: Message): WireItem[] => this.#format.items(one, this.#dialect, replays);
    const bound = replays && message.role === "assistant" ? boundTransients(message, model) : [];
    const items =
      bound.length === 0
        ? itemsAfter(previous, message, itemsOf, quirks)
        : [...bound, message].flatMap((one, index) => itemsAfter(bound[index - 1] ?? previous, one, itemsOf, quirks));
    return this.#isMarkable ? items.map(markable) : items;
  }
}

/** The end of the history, and that of the request before: Claude looks back only 20 blocks from a marker. */
function markedPlaces({ log, length }: RequestMessages): number[] {
  let lastReply = length - 1;
  while (lastReply >= 0 && log[lastReply]?.role !== "assistant") lastReply--;
  return [lastReply - 1, length - 1].filter((index) => index >= 0 && log[index]?.role !== "assistant");
}
