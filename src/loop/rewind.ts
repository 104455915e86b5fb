// Taking the conversation back, with or without regard for what its calls have done.

import { targetOf } from "../agent/handoff.js";
import { callsOf, type Message, resultsOf } from "../core/messages.js";
import * as s from "../core/shape.js";
import type { Feed } from "../machine/feeds.js";
import { keptBy } from "../machine/rewrite.js";
import { effectsCutBy } from "../session/effects.js";
import { beforeNotes, type Effect, EffectsView, type Sighting } from "../views/effects.js";
import { noteOfEffects } from "../views/effects-note.js";
import { cutOf, widestCutOf } from "../views/said.js";
import type { Driver } from "./driver.js";
import { Flight } from "./flight.js";
import { toolOf } from "./tools/gate.js";

/** For `loop.rewindHistoryTo()`. */
export interface RewindOptions {
  /** Whether a note at the end of the conversation tells the model of the effects, or of which. All are listed. */
  readonly tellEffects: boolean | ((effect: Effect) => boolean);
}

/** What a rewind has taken out of the conversation. */
export interface Rewound {
  /** The number of messages. */
  readonly removed: number;
  /** The calls that may have changed something, which the rewind has not undone. */
  readonly effects: readonly Effect[];
}

const tellShape = s.is("true, false or a function", (value) => ["boolean", "function"].includes(typeof value));

export function rewind(driver: Driver, length: number): number {
  return cutTo(driver, admit(driver, length));
}

export async function rewindWithEffects(driver: Driver, length: number, options: RewindOptions): Promise<Rewound> {
  const { session, flight } = driver;
  const kept = admit(driver, length);
  s.check(options, s.options({ tellEffects: tellShape }, {}), "rewindHistoryTo() options");
  return driver.occupy(new Flight(flight.cancellation), async () => {
    const { tellEffects } = options;
    const isTold = ({ effect }: Sighting): boolean =>
      typeof tellEffects === "boolean" ? tellEffects : tellEffects(effect);
    const sightings = await sightingsAfter(driver, kept);
    const removed = session.state.log.length - kept;
    // A new note takes in those just before it, so that twenty regenerations leave one.
    const start = sightings.some(isTold) ? beforeNotes(session.state.log, kept) : kept;
    const told = (start === kept ? sightings : await sightingsAfter(driver, start)).filter(isTold);
    // In one step, so that one write has both.
    cutTo(driver, start);
    if (told.length > 0)
      void session.record({ type: "append", messages: [noteOfEffects(session.ids.next("message"), told)] });
    await session.flush();
    return { removed, effects: sightings.map(({ effect }) => ({ ...effect, isRewound: true })) };
  });
}

/** How many messages stay. */
function admit(driver: Driver, length: number): number {
  driver.assertNoOpenRun("rewind");
  s.check(length === Infinity ? 0 : length, s.count, "length");
  return keptBy(driver.session.state, length);
}

function cutTo({ session }: Driver, length: number): number {
  const removed = session.state.log.length - length;
  if (removed > 0) void session.record({ type: "rewind", length, cut: cutOf(session.state, length), removed });
  return removed;
}

async function sightingsAfter(driver: Driver, length: number): Promise<Sighting[]> {
  const { session } = driver;
  const { journal, machine, state } = session;
  if (!journal?.sink.readBack) return sightingsIn(driver, state.log.slice(length));
  await session.flush();
  const pages = { ...(await journal.sink.readBack()), length: journal.length };
  return effectsCutBy(pages, machine, widestCutOf(state, length));
}

/** With no journal there are only the messages, and today's tools to say which calls only read. */
function sightingsIn(driver: Driver, messages: readonly Message[]): Sighting[] {
  const view = new EffectsView(driver.session.machine.session.runs);
  for (const feed of messages.flatMap((message) => feedsOf(driver, message))) view.follow(feed);
  view.follow({ type: "finalize", outcome: { type: "completed" } });
  return view.sightings();
}

function feedsOf(driver: Driver, message: Message): Feed[] {
  if (message.role === "user") return [{ type: "inject", message }];
  if (message.role === "tool")
    return resultsOf(message).flatMap(({ callId, ...result }): Feed[] => [
      { type: "approve", callId, input: result.editedInput },
      ...(result.background ? [] : [{ type: "tool_settled", callId, result } as const]),
    ]);
  const starts = callsOf(message).map(({ callId, name }): Feed => {
    const tool = toolOf(driver, name)?.tool;
    return { type: "tool_started", callId, readOnly: tool !== undefined && (tool.readOnly || !!targetOf(tool)) };
  });
  return [{ type: "reply", message, finishReason: "stop" }, ...starts];
}
