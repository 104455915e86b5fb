import type { Host, QueuedMessage } from "../../../../host/host.js";
import type { Session } from "../../../../machine/machine.js";
import { readSession, type SessionView } from "../../../../session/read.js";

export type StoredRun = Session["runs"][number];

/** Where a session stood when a request came. */
export interface Standing {
  readonly sessionId: string;
  readonly cursors: Awaited<ReturnType<Host["cursors"]>>;
  readonly queued: readonly QueuedMessage[];
  readonly view: SessionView | undefined;
}

/** Read in this order, a message that moves from the queue into a run meanwhile is seen, and so are all its events. */
export async function readStanding(host: Host, sessionId: string): Promise<Standing> {
  const cursors = await host.cursors(sessionId);
  const queued = await host.queued(sessionId);
  return { sessionId, cursors, queued, view: await readSession(host.store, sessionId) };
}
