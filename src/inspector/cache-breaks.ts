// A provider's prompt cache serves the start that a request shares with the one before: tools, system prompt, messages.
import type { Feed, Message, Usage } from "../index.js";
import type { Sent } from "../session/follow.js";
import { counted } from "./excerpts.js";
import type { CacheBreak } from "./protocol.js";

const REWRITES = {
  compaction: "A compaction rewrote the conversation",
  prune: "Pruning rewrote the conversation",
  rewind: "A rewind changed the conversation",
  set_aside: "Setting messages aside after a refusal changed the conversation",
  discard: "A failed run took its messages out of the conversation",
} as const;

export type Rewrite = keyof typeof REWRITES;

/** How this feed may change messages that were already sent. */
export function rewriteBy(feed: Feed): Rewrite | undefined {
  if (feed.type === "compact") return feed.messages && "compaction";
  if (feed.type === "prune") return feed.results.length > 0 ? "prune" : undefined;
  if (feed.type === "finalize")
    return "code" in feed.outcome && feed.outcome.code === "context_exceeded" ? "discard" : undefined;
  return feed.type === "rewind" || feed.type === "set_aside" ? feed.type : undefined;
}

export function isSameJson(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}

/** Ids and metadata never reach a model. */
export function readsTheSame(a: Message, b: Message): boolean {
  return a === b || (a.role === b.role && isSameJson(a.parts, b.parts));
}

/** How many messages at the start of the two conversations read the same. */
export function sharedLength(before: Sent, after: Sent): number {
  const most = Math.min(before.length, after.length);
  if (before.log === after.log) return most;
  let length = 0;
  while (length < most && readsTheSame(before.log[length] as Message, after.log[length] as Message)) length++;
  return length;
}

/** `rewrite` is the last one between the two. */
export function breakBetween(before: Sent, after: Sent, rewrite: Rewrite = "discard"): CacheBreak | undefined {
  const [was, is] = [before.fields, after.fields];
  if (was.model !== is.model) return { cause: "model", text: `The model changed from ${was.model} to ${is.model}.` };
  if (!was.incomplete && !is.incomplete) {
    const isSameSystem = was.system === is.system;
    if (!isSameJson(was.tools, is.tools))
      return { cause: "tools", text: `The tools ${isSameSystem ? "" : "and the system prompt "}changed.` };
    if (!isSameSystem) return { cause: "system", text: "The system prompt changed." };
  }
  const shared = sharedLength(before, after);
  if (shared === Math.min(before.length, after.length)) return undefined;
  return { cause: rewrite, text: `${REWRITES[rewrite]}, from message ${shared + 1} on.` };
}

/** For a request that extended the one before. A provider that reports no caching shows no misses. */
export function missAfter(before: Usage | undefined, usage: Usage | undefined, gapMs = 0): CacheBreak | undefined {
  const wasCached = before?.cachedInputTokens || before?.cacheWriteTokens;
  if (!wasCached || !usage || usage.estimated || usage.cachedInputTokens) return undefined;
  const minutes = Math.floor(gapMs / 60_000);
  const guess = minutes >= 5 ? ` It came ${counted(minutes, "minute")} later, so the cache may have expired.` : "";
  return {
    cause: "provider",
    text: `The request extended the last, but the provider read nothing from its cache.${guess}`,
  };
}
