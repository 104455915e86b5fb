// Which version of a thing outside, such as a file, the model knows. Tools choose the keys and the versions. It is kept
// apart from the messages, so compaction and prune leave it alone.
import { callsOf, type Message } from "../core/messages.js";
import type { Versions } from "./feeds.js";
import type { State } from "./state.js";

/** The oldest are forgotten, so that a checkpoint does not grow with the session. */
const MAX_SEEN = 2_000;

export function noteSeen(state: State, callId: string, versions: Versions): void {
  const added = Object.entries(versions).map(([key, version]) => Object.freeze([key, version, callId] as const));
  state.seen = [...(state.seen ?? []), ...added].slice(-MAX_SEEN);
}

/** A read in the open batch does not count: the model wrote that batch's other calls before it saw the result. */
export function versionSeen({ seen, run }: Readonly<State>, wanted: string): string | undefined {
  const isUnread = (id: string): boolean | undefined =>
    run?.batch?.slots.some(({ callId, readOnly }) => readOnly && callId === id);
  return seen?.findLast(([key, , callId]) => key === wanted && !isUnread(callId))?.[1];
}

/** These messages are taken back, so the model knows what it knew before them. */
export function takeBackSeen(state: State, messages: readonly Message[]): void {
  if (!state.seen) return;
  const gone = new Set(messages.flatMap(callsOf).map(({ callId }) => callId));
  state.seen = state.seen.filter(([, , callId]) => !gone.has(callId));
}
