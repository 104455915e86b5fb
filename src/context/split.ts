import { type Message, sourceOf } from "../core/messages.js";
import type { CompactionRequest } from "./compactor.js";
import { shortenResults } from "./shorten.js";

/** One short call and what is left of its result. */
const SMALLEST_TURN_TOKENS = 120;

/** What a compaction keeps and drops. A note or a summary goes between `pinned` and `recent`. */
interface Split {
  /** Messages of the task from before `recent`. */
  readonly pinned: readonly Message[];
  readonly dropped: readonly Message[];
  readonly recent: readonly Message[];
}

/** Keeps the task and as many of the newest turns as fit beside `reserveTokens`. A call stays with its result. */
export function split(request: CompactionRequest, reserveTokens: number): Split {
  const { messages, count } = request;
  const pins = pinnedIds(request);
  const cost = (turn: readonly Message[]): number => turn.reduce((sum, message) => sum + count(message), 0);
  const unpinned = (turn: readonly Message[]): Message[] => turn.filter((message) => !pins.has(message.id));
  let left = request.targetTokens - reserveTokens - cost(messages.filter((message) => pins.has(message.id)));
  // A routine target is halfway to the line, and the other half is there for a turn that cannot shrink enough.
  const leeway = request.reason === "threshold" || request.reason === "full" ? left + reserveTokens : 0;
  let start = messages.length;
  let keptATurn = false;
  const newestFirst: Message[] = [];
  while (start > 0) {
    const from = start - (messages[start - 1]?.role === "tool" ? 2 : 1);
    let turn = messages.slice(from, start);
    const [reply, results] = turn;
    // The model is waiting for the newest results, so those are shortened where older ones would be dropped.
    const awaited = !keptATurn && reply && results;
    if (awaited && cost(turn) > left) turn = [reply, shortenResults(results, left - count(reply), count)];
    const tokens = cost(unpinned(turn));
    if (tokens > (awaited ? Math.max(left + leeway, SMALLEST_TURN_TOKENS) : Math.max(left, 0))) break;
    left -= tokens;
    keptATurn ||= tokens > 0;
    newestFirst.push(...turn.reverse());
    start = from;
  }
  const before = messages.slice(0, start);
  return {
    pinned: before.filter((message) => pins.has(message.id)),
    dropped: unpinned(before),
    recent: newestFirst.reverse(),
  };
}

/** The part of a task that always stays: the input and the last guidance. */
export function coreOf(task: readonly Message[]): Message[] {
  return task.filter((message, index) => sourceOf(message) !== "steering" || index === task.length - 1);
}

/** Earlier guidance stays too, newest first, while it takes less than half of the room that the core leaves. */
function pinnedIds({ task, messages, targetTokens, count }: CompactionRequest): Set<string> {
  const present = new Set(messages.map((message) => message.id));
  const live = task.filter((message) => present.has(message.id));
  const core = coreOf(live);
  const pins = new Set(core.map((message) => message.id));
  let left = core.reduce((room, message) => room - count(message), targetTokens) / 2;
  for (const message of live.filter(({ id }) => !pins.has(id)).reverse()) {
    left -= count(message);
    if (left >= 0) pins.add(message.id);
  }
  return pins;
}
