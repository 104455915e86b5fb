import { expect, test } from "vitest";
import { addCounts, COUNTED, type Counts } from "./faults.js";
import { simulate } from "./simulate.js";
import { digestOf } from "./trace.js";

const SEEDS = 320;
const SEEDS_WITH_OTHER_PLAYS = 64;
const SEEDS_WITH_REPLAYS = 16;

test(`${SEEDS} seeds keep every promise, and between them meet every kind of fault`, async () => {
  const counts: Counts = {};
  for (let seed = 1; seed <= SEEDS; seed++) {
    const result = await simulate(seed, seed <= SEEDS_WITH_OTHER_PLAYS, seed <= SEEDS_WITH_REPLAYS);
    if (result.failure) expect.fail(result.failure);
    addCounts(counts, result.counts);
  }
  expect(
    COUNTED.filter((kind) => !counts[kind]),
    "kinds that never happened",
  ).toEqual([]);
});

test("a seed gives the same trace every time, and no other seed does", async () => {
  const digests = async (seeds: number[]) => {
    const bySeed = new Map<number, string>();
    for (const seed of seeds) bySeed.set(seed, digestOf((await simulate(seed, false)).facts));
    return bySeed;
  };
  const seeds = Array.from({ length: 20 }, (_, index) => index + 1);
  const first = await digests(seeds);
  expect(await digests(seeds.toReversed())).toEqual(first);
  expect(new Set(first.values()).size).toBe(seeds.length);
});
