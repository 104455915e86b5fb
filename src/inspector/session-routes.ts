// The routes that read one session, or one of its sub-agents.
import type { JsonObject } from "../index.js";
import { requestOf } from "../session/follow.js";
import { changesBetween } from "./changes.js";
import { excerpt, excerptOfJson } from "./excerpts.js";
import type { Overview, Routes } from "./protocol.js";
import { countIn, missing, Refusal } from "./query.js";
import { rowOf } from "./session-list.js";
import type { Timeline, Turn } from "./timeline.js";
import { windowOf } from "./window.js";

const DEFAULT_ENTRIES = 200;
const MAX_ENTRIES = 1_000;

const NOT_IN_VERSION_1 =
  "Format version 1 did not record times, system prompts, tool definitions, settings, transients, retries or what " +
  "hooks decided. Its requests show only the model and the conversation, which the window's chart counts as the whole.";

type SessionRoutes = {
  readonly [Name in Exclude<keyof Routes, "sessions">]: (
    timeline: Timeline,
    query: URLSearchParams,
  ) => Routes[Name]["reply"];
};

export const sessionRoutes: SessionRoutes = {
  timeline(timeline, query) {
    const { items, follower } = timeline;
    const session = overviewOf(query.get("session") as string, timeline);
    const limit = Math.min(countIn(query, "limit", 1) ?? DEFAULT_ENTRIES, MAX_ENTRIES);
    const entriesOf = (some: typeof items) => some.map(({ entry }) => entry);
    const since = countIn(query, "since");
    if (since !== undefined) {
      const changed = items.filter(({ changedAt }) => changedAt >= since);
      if (since <= follower.position && changed.length <= MAX_ENTRIES) return { session, entries: entriesOf(changed) };
      return { session, entries: entriesOf(items.slice(-limit)), isReset: true };
    }
    const middle = query.has("turn") ? turnIn(timeline, query).entry.index : undefined;
    const from = middle === undefined ? countIn(query, "from") : Math.max(0, middle - Math.floor(limit / 2));
    const end = from === undefined ? Math.min(countIn(query, "before") ?? Infinity, items.length) : from + limit;
    return { session, entries: entriesOf(items.slice(Math.max(0, end - limit), end)) };
  },

  turn(timeline, query) {
    const { entry, sent, previous, reply, calls } = turnIn(timeline, query);
    return {
      entry,
      request: sent && requestOf(sent),
      changes: sent && previous?.sent && { since: previous.entry.turn, ...changesBetween(previous.sent, sent) },
      reply,
      calls: calls.map(({ shown: { callId }, input, result }) => ({ callId, input, result })),
    };
  },

  entry({ items }, query) {
    const index = countIn(query, "index") ?? missing("index");
    const item = items[index];
    if (!item) throw new Refusal(404, `There is no entry ${index}.`);
    const { sent } = item as Partial<Turn>;
    return { position: item.position, record: item.feed as unknown as JsonObject, request: sent && requestOf(sent) };
  },

  window: ({ turns, costs }, query) => ({
    turns: windowOf(turns.slice((countIn(query, "from", 1) ?? 1) - 1), costs),
  }),

  tally({ follower: { effects } }) {
    const count = (kind: string): number => effects.filter(({ outcome }) => outcome === kind).length;
    return { all: effects.length, unknown: count("unknown"), running: count("running") };
  },

  effects: ({ follower }) => ({
    effects: follower.effects.map(({ callId, name, input, turn, outcome, isRewound, result }) => {
      return { callId, name, input: excerptOfJson(input), turn, outcome, isRewound, result: result && excerpt(result) };
    }),
  }),
};

function turnIn({ turns }: Timeline, query: URLSearchParams): Turn {
  const number = countIn(query, "turn", 1) ?? missing("turn");
  const turn = turns[number - 1];
  if (!turn) throw new Refusal(404, `There is no turn ${number}. The last is ${turns.length}.`);
  return turn;
}

function overviewOf(id: string, timeline: Timeline): Overview {
  const { follower, items, turns, runs, opening, lastAt, problem, effectsChangedAt } = timeline;
  return {
    ...rowOf(id, follower.standing, opening),
    ...(problem && { status: "unreadable", problem }),
    updatedAt: lastAt,
    position: follower.position,
    entries: items.length,
    runs,
    cacheBreaks: turns.filter(({ entry }) => entry.cacheBreak).length,
    effectsRevision: effectsChangedAt,
    notices: [...(follower.firstVersion === 1 ? [NOT_IN_VERSION_1] : []), ...follower.warnings],
  };
}
