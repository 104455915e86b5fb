// A response ends when its run only waits for background calls, since a chat client sends nothing while it reads one.

import type { Host, HostEvent } from "../../host/host.js";
import { awaitedJobs, type State } from "../../machine/state.js";
import { readSession } from "../../session/read.js";

/** Whether the open run has nothing to say until a background call ends. If all its calls need an answer, it pauses instead. */
export function isResting(state: Readonly<State>): boolean {
  const hasNews = state.jobs?.some(({ result }) => result) || state.run?.guidance.length;
  return !hasNews && awaitedJobs(state).some(({ waitingFor }) => !waitingFor);
}

/** Whether a run is, or will be, waiting for a background call. */
export function hasBackground({ jobs }: Readonly<State>): boolean {
  return jobs?.some(({ key }) => key !== undefined) === true;
}

/** Whether this event is the last that its run has before it rests. It reads the session. */
export async function beginsRest({ store }: Host, sessionId: string, event: HostEvent): Promise<boolean> {
  if (event.type !== "turn_end") return false;
  const state = (await readSession(store, sessionId))?.machine.view;
  return state?.run?.record.id === event.runId && state.run.turns === event.turn && isResting(state);
}
