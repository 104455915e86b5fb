// Claude caches a prompt only up to a marker, also behind a router that speaks Chat Completions.
import type { Fields } from "../refusals/index.js";
import type { Dialect } from "./dialect.js";
import type { WireItem } from "./wire-format.js";

export const CACHE_MARKER = { type: "ephemeral" } as const;

/** Routers name Claude by its maker. */
export function needsCacheMarkers({ model, quirks }: Dialect): boolean {
  return /^~?anthropic\//.test(model) && !quirks.has("noCacheMarkers");
}

/** A marker stands on a part. Text is a list of parts in every request, so that only the markers move. */
export function markable(item: WireItem): WireItem {
  const { role, content } = item;
  return role !== "assistant" && typeof content === "string"
    ? { ...item, content: [{ type: "text", text: content }] }
    : item;
}

/** The items with a marker on their last part of text, the only kind that routers take one on. */
export function marked(items: readonly WireItem[]): readonly WireItem[] {
  const at = items.findLastIndex(({ role, content }) => role !== "assistant" && Array.isArray(content));
  const parts = (items[at]?.content ?? []) as readonly Fields[];
  const last = parts.findLastIndex(({ type }) => type === "text");
  if (last < 0) return items;
  return items.with(at, { ...items[at], content: parts.with(last, { ...parts[last], cache_control: CACHE_MARKER }) });
}
