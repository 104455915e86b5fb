import type { SessionStore, SessionWriter } from "../core/store.js";
import type { LoopMachine } from "../machine/machine.js";
import { isWrapped } from "../stores/pages.js";
import { Journal } from "./journal.js";
import { askStore, checkAddress, type OpenPages, type Patience, pagesOf } from "./pages.js";
import { type Replay, restore } from "./replay.js";
import { openWriter, StoreWriter } from "./store-writer.js";

export interface OpenedSession {
  readonly machine: LoopMachine;
  readonly journal: Journal;
  readonly warnings: readonly string[];
}

interface LockedSession {
  readonly writer: SessionWriter;
  readonly pages: OpenPages;
  readonly replay: Replay;
}

export async function openSession(store: SessionStore, sessionId: string, patience: Patience): Promise<OpenedSession> {
  checkAddress(store, sessionId);
  const { writer, pages, replay } = await lockSession(store, sessionId, patience);
  const journal = new Journal(new StoreWriter(store, sessionId, writer, patience), replay);
  return { machine: replay.machine, journal, warnings: pages.warnings };
}

/** Takes the lock and restores the machine. What a fork that was cut short has left is cleared away. */
export async function lockSession(
  store: SessionStore,
  sessionId: string,
  patience: Patience,
  paged = true,
): Promise<LockedSession> {
  const writer = await openWriter(store, sessionId, paged, patience);
  const pages = pagesOf(sessionId, writer, patience);
  let again: { paged: boolean; clear?: boolean };
  try {
    const replay = isWrapped(writer, "records") ? undefined : await restore(pages);
    if (replay?.isUnfinishedFork(pages)) again = { paged, clear: true };
    else if (!replay || (paged && (await hasHiddenRecords(store, writer, sessionId, patience))))
      again = { paged: false };
    else return { writer, pages, replay };
  } catch (error) {
    await writer.close().catch(() => undefined);
    throw error;
  }
  await askStore(`close the session "${sessionId}"`, () => writer.close(), patience);
  if (again.clear) await askStore(`delete the session "${sessionId}"`, () => store.delete(sessionId), patience);
  return lockSession(store, sessionId, patience, again.paged);
}

/** A wrapper that passes the option on, and keeps only the fields that it knows, makes any session look new. */
async function hasHiddenRecords(
  store: SessionStore,
  { records, pages }: SessionWriter,
  sessionId: string,
  patience: Patience,
): Promise<boolean> {
  if (pages || records.length > 0) return false;
  const stored = await askStore(`read the session "${sessionId}"`, () => store.read(sessionId), patience).catch(
    () => undefined,
  );
  return stored !== undefined;
}
