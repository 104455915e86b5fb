// Stopping changes nothing: two twins play one plan, and only one of them is ever stopped.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore, readRequest, readTranscript, type SessionStore } from "steadyloop";
import { fileStore } from "steadyloop/node";
import type { Counts } from "../faults.js";
import { replayTwin } from "../replays.js";
import { requestText } from "./model.js";
import { drawPlan, type Plan } from "./plan.js";
import { Twin } from "./twin.js";

const EXCERPT_CHARS = 300;

/** Gives the first difference between the twins, if there is one. */
export async function compareTwins(seed: number, counts: Counts, withReplay = true): Promise<string | undefined> {
  const plan = drawPlan(seed);
  const directory = plan.home === "fileStore" ? mkdtempSync(join(tmpdir(), "steadyloop-twins-")) : undefined;
  const store = directory ? fileStore(directory) : plan.home === "memoryStore" ? memoryStore() : undefined;
  try {
    const steady = await new Twin(plan, "steady", store).live();
    const stopped = await new Twin(plan, "stopped", store).live();
    for (const kind of [...stopped.stopped, ...reachedBy(stopped)])
      counts[`twin: ${kind}`] = (counts[`twin: ${kind}`] ?? 0) + 1;
    return (
      requestsDiffer(plan, steady, stopped) ??
      (store &&
        ((await viewsDiffer(store, steady, stopped)) ?? (withReplay ? await replayTwin(store, stopped) : undefined)))
    );
  } catch (error) {
    return `A twin threw: ${(error as Error).stack}`;
  } finally {
    if (directory) rmSync(directory, { recursive: true });
  }
}

/** What a request shows to have happened. */
const TRACES = [
  ["handoff", "Be brief, billing"],
  ["background call", "[The background call"],
  ["edit", "changed the arguments"],
  ["rejected reply", "Try again."],
  ["tool of a hook", "From the hook's tool."],
] as const;

function reachedBy({ lanes, plan }: Twin): ("sub-agent" | "fileStore" | (typeof TRACES)[number][0])[] {
  const hadSubAgent = [...lanes.keys()].some((lane) => lane.includes("/"));
  return [
    ...(hadSubAgent ? ["sub-agent" as const] : []),
    ...(plan.home === "fileStore" ? [plan.home] : []),
    ...TRACES.flatMap(([kind, words]) => (lanes.get("main")?.some((text) => text.includes(words)) ? kind : [])),
  ];
}

function requestsDiffer({ stops }: Plan, steady: Twin, stopped: Twin): string | undefined {
  // After a crash, what was sent and not yet answered in the journal is rightly sent again.
  const sent = ({ lanes }: Twin, lane: string): string[] =>
    stops.includes("crash") ? [...new Set(lanes.get(lane))] : (lanes.get(lane) ?? []);
  for (const lane of new Set([...steady.lanes.keys(), ...stopped.lanes.keys()])) {
    const [ours, theirs] = [sent(steady, lane), sent(stopped, lane)];
    for (let index = 0; index < Math.max(ours.length, theirs.length); index++) {
      const problem = differs(`Request ${index + 1} of "${lane}"`, ours[index], theirs[index]);
      if (problem) return problem;
    }
  }
  return differs(
    "The conversation",
    JSON.stringify(steady.loop.conversation),
    JSON.stringify(stopped.loop.conversation),
  );
}

async function viewsDiffer(store: SessionStore, steady: Twin, stopped: Twin): Promise<string | undefined> {
  for (const turn of steady.turns.keys()) {
    const request = await readRequest(store, stopped.sessionId, { turn });
    const problem = differs(
      `readRequest() of turn ${turn}`,
      steady.turns.get(turn),
      requestText(request.model, request),
    );
    if (problem) return problem;
  }
  const transcript = async ({ sessionId }: Twin): Promise<string> =>
    JSON.stringify(await readTranscript(store, sessionId));
  return differs("The transcript", await transcript(steady), await transcript(stopped));
}

function differs(what: string, steady = "(none)", stopped = "(none)"): string | undefined {
  if (steady === stopped) return undefined;
  let place = 0;
  while (steady[place] === stopped[place]) place++;
  const excerpt = (text: string): string => text.slice(Math.max(0, place - EXCERPT_CHARS / 2), place + EXCERPT_CHARS);
  return `${what} differs at character ${place}.\n  steady:  ${excerpt(steady)}\n  stopped: ${excerpt(stopped)}`;
}
