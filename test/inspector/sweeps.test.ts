import { memoryStore, readEffects, readSession, readTranscript } from "steadyloop";
import { expect, it } from "vitest";
import type { Entry } from "../../src/inspector/protocol.js";
import { ID } from "../durability/stored.js";
import { requestText } from "../simulator/twins/model.js";
import { drawPlan } from "../simulator/twins/plan.js";
import { Twin } from "../simulator/twins/twin.js";
import { inspect, turnsIn } from "./site.js";

const SEEDS = 100;

async function play(seed: number) {
  const plan = drawPlan(seed);
  const store = memoryStore();
  const stops = plan.stops.filter((stop) => stop !== "snapshot" && stop !== "fork");
  // Plans have few rewinds of their own.
  const rewind = { type: "rewind", drop: 1 + (seed % 5) } as const;
  const actions = seed % 2 ? plan.actions : plan.actions.flatMap((action) => [action, rewind]);
  const twin = await new Twin({ ...plan, stops, actions, home: "memoryStore" }, "stopped", store).live();
  return { store, twin, session: twin.sessionId };
}

it("shows every request as the client got it, and agrees with the other readers", async () => {
  const causes = new Set<string>();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { store, twin, session } = await play(seed);
    const { get } = inspect(store);
    const { entries, session: overview } = await get("timeline", { session, limit: 1_000 });
    for (const [turn, sent] of twin.turns) {
      // A hook's reply has no model and no request, and may take the number of a turn that failed.
      const { index = -1 } = turnsIn(entries).findLast((entry) => entry.turn === turn && entry.model !== "") ?? {};
      const { request } = await get("entry", { session, index });
      expect(request && requestText(request.model, request), `seed ${seed}, turn ${turn}`).toBe(sent);
    }
    const { runs = [], usage } = (await readSession(store, session))?.session ?? {};
    expect(overview.usage).toEqual(usage);
    expect(
      entries.filter(({ kind }) => kind === "run"),
      `seed ${seed}`,
    ).toMatchObject(
      runs.map((run) => ({ runId: run.id, status: run.ending?.type, turns: run.turns.length, usage: run.usage })),
    );
    const said = new Set((await readTranscript(store, session)).messages.map(({ id }) => id));
    const replies = turnsIn(entries).filter(({ status }) => status === "replied");
    expect(
      replies.map(({ isRewound }) => !isRewound),
      `seed ${seed}`,
    ).toEqual(runs.flatMap(({ turns }) => turns.map(({ id }) => said.has(id))));
    expect((await get("effects", { session })).effects, `seed ${seed}`).toMatchObject(
      (await readEffects(store, session)).map(({ callId, turn, outcome, isRewound }) => ({
        callId,
        turn,
        outcome,
        isRewound,
      })),
    );
    for (const { cacheBreak } of replies) if (cacheBreak) causes.add(cacheBreak.cause);
  }
  expect([...causes]).toEqual(expect.arrayContaining(["compaction", "model", "prune", "rewind", "set_aside", "tools"]));
});

it("gives a page that polls after each record all that changed", async () => {
  for (let seed = 1; seed <= SEEDS / 3; seed++) {
    const source = await play(seed);
    const store = memoryStore();
    const [writer, { get }] = [await store.open(ID), inspect(store)];
    const seen: Entry[] = [];
    let [effects, revision] = ["[]", 0];
    for (const [since, record] of (await source.store.read(source.session))?.records.entries() ?? []) {
      await writer.append(since, [record]);
      const { entries, session } = await get("timeline", { session: ID, since });
      for (const entry of entries) seen[entry.index] = entry;
      const where = `seed ${seed}, record ${since}`;
      expect(JSON.stringify(seen), where).toBe(
        JSON.stringify((await get("timeline", { session: ID, limit: 1_000 })).entries),
      );
      const now = JSON.stringify((await get("effects", { session: ID })).effects);
      if (session.effectsRevision === revision) expect(now, where).toBe(effects);
      [effects, revision] = [now, session.effectsRevision];
    }
    await writer.close();
  }
});

it("shows the start of a journal that is too large to hold, and says so", async () => {
  const padded = `{"type":"metadata","metadata":{}${" ".repeat(1_000_000)}}`;
  const records = ['{"format":"steadyloop.journal","version":2}', ...Array<string>(300).fill(padded)];
  const { get } = inspect({ ...memoryStore(), read: async () => ({ records }) });
  for (let polls = 0; polls < 2; polls++) {
    const { notices } = (await get("timeline", { session: ID })).session;
    expect(notices).toEqual([expect.stringContaining("Only the first 256 of its 301 records")]);
  }
});
