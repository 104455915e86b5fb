import type { Answers } from "../agent/answers.js";
import type { Inbox } from "../core/inbox.js";
import type { Waiting } from "../core/run.js";
import type { SessionStore } from "../core/store.js";
import { LoopMachine } from "../machine/machine.js";
import type { OpenPages } from "../session/pages.js";
import { readMachine } from "../session/read.js";
import { answersIn, liveIn, type Mail, mailIn, movesRun } from "./letters.js";

/** A session, and the letters to it that still call for something. */
export interface Standing {
  readonly machine: LoopMachine;
  readonly pages?: OpenPages | undefined;
  readonly live: readonly Mail[];
}

/** The inbox is read first: a letter leaves it only once the journal has what came of it. */
export async function standingOf(store: SessionStore, inbox: Inbox, sessionId: string): Promise<Standing> {
  const mail = await mailIn(inbox, sessionId);
  const [machine = new LoopMachine(sessionId), pages] = (await readMachine(store, sessionId)) ?? [];
  return { machine, pages, live: liveIn(machine.view, mail) };
}

/** The calls that still hold a session up, and the answers that are on their way. Read the mail before the machine. */
export function pauseOf(
  machine: LoopMachine,
  mail: readonly Mail[],
): { waiting: readonly Waiting[]; answers: Answers } {
  const live = liveIn(machine.view, mail);
  return { waiting: movesRun(machine.view, live) ? [] : machine.waiting, answers: answersIn(machine.view, live) };
}
