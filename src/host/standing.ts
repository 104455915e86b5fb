import type { Inbox } from "../core/inbox.js";
import type { SessionStore } from "../core/store.js";
import { LoopMachine } from "../machine/machine.js";
import type { OpenPages } from "../session/pages.js";
import { readMachine } from "../session/read.js";
import { liveIn, type Mail, mailIn } from "./letters.js";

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
