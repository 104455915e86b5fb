import { LoopError } from "../core/errors.js";
import type { Inbox } from "../core/inbox.js";
import type { Run } from "../core/run.js";
import type { SessionStore } from "../core/store.js";
import { LoopMachine } from "../machine/machine.js";
import type { RunState } from "../machine/state.js";
import { mark } from "../machine/used-ids.js";
import { backwards, type OpenPages } from "../session/pages.js";
import { runInJournal } from "../session/past-runs.js";
import { readMachine } from "../session/read.js";
import { readFeed } from "../session/records.js";
import { resultOf, runSoFar } from "../views/run-result.js";
import { isWaiting, liveIn, type Mail, mailIn, messagesIn } from "./letters.js";
import { runStartBefore } from "./reader.js";

export interface Standing {
  readonly machine: LoopMachine;
  readonly pages: OpenPages | undefined;
  readonly live: readonly Mail[];
}

/** The inbox is read first: a letter leaves it only once the journal has what came of it. */
export async function standingOf(store: SessionStore, inbox: Inbox, sessionId: string): Promise<Standing> {
  const mail = await mailIn(inbox, sessionId);
  const [machine = new LoopMachine(sessionId), pages] = (await readMachine(store, sessionId)) ?? [];
  return { machine, pages, live: liveIn(machine.view, mail) };
}

/** Nothing while the message waits or its run goes on. Throws the error of a run that has failed. */
export async function resultFor({ machine, pages, live }: Standing, key: string): Promise<Run<unknown> | undefined> {
  const state = machine.view;
  const position = pages && (await startOfRun(machine, pages, key));
  if (!position) {
    if (messagesIn(live).some((letter) => letter.key === key)) return undefined;
    throw new LoopError("invalid_input", `The session "${state.sessionId}" has no message with the key "${key}".`);
  }
  const last = state.run as RunState;
  const isLast = last.record.position === position;
  if (isLast && !last.record.ending && !isWaiting(state, live, machine.waiting)) return undefined;
  const run = isLast && !last.forgotten ? last : await runInJournal(pages, state, position);
  const { ending } = run.record;
  if (!ending) return { ...runSoFar(run), status: "paused", waiting: machine.waiting };
  const result = resultOf(run, ending);
  if (result instanceof LoopError) throw result;
  return { ...result, output: run.answer };
}

async function startOfRun({ view }: LoopMachine, pages: OpenPages, key: string): Promise<number | undefined> {
  if (view.run?.record.key === key) return view.run.record.position;
  if (view.usedIds.has(mark("key", key)))
    return view.history
      .reader(undefined)()
      .findLast((run) => run.key === key)?.position;
  if (!view.usedIds.has(mark("steered", key))) return undefined;
  for await (const [record, position] of backwards(pages, pages.length - 1)) {
    const feed = readFeed(pages.sessionId, record, position);
    if (feed.type === "inject" && feed.message.metadata?.key === key) return runStartBefore(pages, position, false);
  }
  return undefined;
}
