// Which version of a thing outside, such as a file, the model knows. Tools choose the keys and the versions. It is kept
// apart from the messages, so compaction and prune leave it alone.
import { isObject } from "../core/json.js";
import type { Message, TextPart } from "../core/messages.js";
import { idsIn } from "./admit.js";
import type { Versions } from "./feeds.js";
import type { State } from "./state.js";

/** The oldest are forgotten, so that a checkpoint does not grow with the session. */
const MAX_SEEN = 2_000;
/** In place of the id of a call or a message that has been taken back. */
const TAKEN_BACK = "";

export function noteSeen(state: State, callId: string, versions: Versions): void {
  const added = Object.entries(versions).map(([key, version]) => Object.freeze([key, version, callId] as const));
  state.seen = [...(state.seen ?? []), ...added].slice(-MAX_SEEN);
}

/** A part that counts as a sight of these versions once a user's message brings it into the conversation. */
export function withSeen(part: TextPart, seen: Versions): TextPart {
  return { ...part, providerData: { steadyloop: { seen } } };
}

export function noteAttached(state: State, { id, role, parts }: Message): void {
  if (role !== "user") return;
  for (const { providerData } of parts) {
    const own = providerData?.steadyloop;
    const seen = isObject(own) ? own.seen : undefined;
    if (isObject(seen) && Object.values(seen).every((version) => typeof version === "string"))
      noteSeen(state, id, seen as Versions);
  }
}

/** A read in the open batch does not count: the model wrote that batch's other calls before it saw the result. */
export function versionSeen({ seen, run }: Readonly<State>, wanted: string): string | undefined {
  const isUnread = (id: string): boolean | undefined =>
    run?.batch?.slots.some(({ callId, readOnly }) => readOnly && callId === id);
  return seen?.findLast(([key, , callId]) => key === wanted && callId !== TAKEN_BACK && !isUnread(callId))?.[1];
}

export function versionTakenBack({ seen }: Readonly<State>, wanted: string): string | undefined {
  return seen?.find(([key, , callId]) => key === wanted && callId === TAKEN_BACK)?.[1];
}

/**
 * These messages are taken back, so the model knows what it knew before them. Of a thing that only they showed, the
 * first version is kept apart, so that a change to it can still be told.
 */
export function takeBackSeen(state: State, messages: readonly Message[]): void {
  if (!state.seen) return;
  const gone = new Set(messages.flatMap(idsIn));
  const held = new Set(state.seen.flatMap(([key, , callId]) => (gone.has(callId) ? [] : key)));
  state.seen = state.seen.flatMap((entry) => {
    const [key, version, callId] = entry;
    if (!gone.has(callId)) return [entry];
    if (held.has(key)) return [];
    held.add(key);
    return [Object.freeze([key, version, TAKEN_BACK] as const)];
  });
}
