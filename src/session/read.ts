import { LoopError } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import type { Message } from "../core/messages.js";
import type { Waiting } from "../core/run.js";
import * as s from "../core/shape.js";
import {
  type SessionStore,
  type SessionWriter,
  type StoredSession,
  sessionIdShape,
  storeShape,
} from "../core/store.js";
import type { LoopMachine, Session } from "../machine/machine.js";
import type { MachineState } from "../machine/state.js";
import { inStore } from "../stores/store-errors.js";
import { Journal } from "./journal.js";
import { JOURNAL_HEADER, replay } from "./replay.js";

interface OpenedSession {
  readonly machine: LoopMachine;
  readonly journal: Journal;
  readonly warnings: readonly string[];
}

function checkAddress(store: SessionStore, sessionId: string): void {
  s.check(store, storeShape, "store");
  s.check(sessionId, sessionIdShape, "sessionId");
}

export async function openSession(store: SessionStore, sessionId: string): Promise<OpenedSession> {
  checkAddress(store, sessionId);
  return inStore(`open the session "${sessionId}"`, async () => takeOver(sessionId, await store.open(sessionId)));
}

/** Replays what the writer found, or begins a new journal. If that fails, the writer is closed. */
export async function takeOver(sessionId: string, writer: SessionWriter): Promise<OpenedSession> {
  try {
    const machine = replay(sessionId, writer.records);
    const position = Math.max(1, writer.records.length);
    if (writer.records.length === 0) await writer.append(0, [JOURNAL_HEADER]);
    return { machine, journal: new Journal(sessionId, writer, position), warnings: writer.warnings ?? [] };
  } catch (error) {
    await writer.close().catch(() => undefined);
    throw error;
  }
}

/** A stored session at one moment. */
export interface SessionView {
  readonly conversation: readonly Message[];
  readonly session: Session;
  readonly state: MachineState;
  /** The calls that an open run waits on. */
  readonly waiting: readonly Waiting[];
  /** A copy, tied to no store. */
  readonly machine: LoopMachine;
  /** The number of records. */
  readonly position: number;
  /** From the store, such as that a torn last record was dropped. */
  readonly warnings: readonly string[];
}

function readRecords(store: SessionStore, sessionId: string): Promise<StoredSession | undefined> {
  checkAddress(store, sessionId);
  return inStore(`read the session "${sessionId}"`, () => store.read(sessionId));
}

/**
 * Reads a session without its lock, also while it runs elsewhere. Gives nothing if there is no such session.
 * Rejects with `corrupt_session` if it is damaged or newer than this release.
 */
export async function readSession(store: SessionStore, sessionId: string): Promise<SessionView | undefined> {
  const stored = await readRecords(store, sessionId);
  if (!stored) return undefined;
  const machine = replay(sessionId, stored.records);
  const { conversation, session, state, waiting } = machine;
  return {
    conversation,
    session,
    state,
    waiting,
    machine,
    position: stored.records.length,
    warnings: stored.warnings ?? [],
  };
}

/** For `forkSession()`. */
export interface ForkOptions {
  /** The id of the copy, which must not exist yet. Default: a random one. */
  readonly to?: string | undefined;
  /** The last turn to keep, counted from 1 over all runs. Default: the last one whose calls have all settled. */
  readonly turn?: number | undefined;
}

/**
 * Copies a session up to the end of a turn, and returns the copy's id. If that was in mid-run, the copy's run is open.
 * Rejects with `invalid_input` if there is no such session or turn, or if `to` exists.
 */
export async function forkSession(store: SessionStore, sessionId: string, options: ForkOptions = {}): Promise<string> {
  s.check(options, s.options({}, { to: sessionIdShape, turn: s.positive }), "forkSession() options");
  const stored = await readRecords(store, sessionId);
  if (!stored) throw new LoopError("invalid_input", `There is no session "${sessionId}" to fork.`);
  const ends = turnEnds(sessionId, stored.records);
  const { to = randomId("session"), turn = ends.length } = options;
  const end = ends[turn - 1];
  if (end === undefined) {
    throw new LoopError(
      "invalid_input",
      `The session "${sessionId}" has ${ends.length} finished turns, so it cannot be forked at turn ${turn || 1}.`,
    );
  }
  return inStore(`write the session "${to}"`, async () => {
    const writer = await store.open(to);
    try {
      if (writer.records.length > 0)
        throw new LoopError("invalid_input", `The session "${to}" exists already. Fork to another id.`);
      await writer.append(0, stored.records.slice(0, end + 1));
      return to;
    } finally {
      await writer.close();
    }
  });
}

/** The last record of each turn. A turn with an open call has none: two sessions must never share one pending call. */
function turnEnds(sessionId: string, records: readonly string[]): number[] {
  const ends: number[] = [];
  let phase: "between" | "calls" | "ended" = "between";
  replay(sessionId, records, ({ view }, feed, position) => {
    if (feed.type === "reply" || phase === "calls") {
      phase = view.run?.batch ? "calls" : "ended";
      if (phase === "ended") ends.push(position);
    } else if (phase === "ended" && feed.type === "finalize" && feed.outcome.type === "completed")
      ends[ends.length - 1] = position;
    else if (feed.type !== "finish" && feed.type !== "spend") phase = "between";
  });
  return ends;
}
