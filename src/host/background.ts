// A response ends when its run only waits for background calls, since a chat client sends nothing while it reads one.

import type { LoopMachine } from "../machine/machine.js";
import type { Job } from "../machine/state.js";
import { readSession } from "../session/read.js";
import type { Host, HostEvent } from "./host.js";

export interface Background {
  /** The calls whose results the model has yet to get. */
  readonly jobs: readonly Job[];
  /** A run is, or will be, waiting for some of them. */
  readonly isAwaited: boolean;
  /** The open run has nothing to say until one of them ends. If they all need an answer, it pauses instead. */
  readonly isResting: boolean;
}

export function backgroundOf(machine: LoopMachine | undefined): Background {
  if (!machine) return { jobs: [], isAwaited: false, isResting: false };
  const { jobs = [], run } = machine.view;
  const hasNews = jobs.some(({ result }) => result) || Boolean(run?.guidance.length);
  return {
    jobs,
    isAwaited: jobs.some(({ key }) => key !== undefined),
    isResting: !hasNews && onlyAwaitsBackground(machine) && machine.state !== "paused",
  };
}

/** Such a run makes way for a message. */
export function onlyAwaitsBackground({ state, openCalls }: LoopMachine): boolean {
  return (state === "awaiting_tools" || state === "paused") && openCalls.length === 0;
}

/** Whether this event is the last that its run has before it rests. It reads the session. */
export async function beginsRest({ store }: Host, sessionId: string, event: HostEvent): Promise<boolean> {
  if (event.type !== "turn_end") return false;
  const machine = (await readSession(store, sessionId))?.machine;
  if (!machine || !onlyAwaitsBackground(machine)) return false;
  const run = machine.session.runs.at(-1);
  return run?.id === event.runId && run.turns.length === event.turn && backgroundOf(machine).isResting;
}
