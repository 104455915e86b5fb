import { check, type Violation } from "./checkers/index.js";
import { compareEffects } from "./effects.js";
import type { Fact } from "./facts.js";
import type { Counts } from "./faults.js";
import { Host } from "./host.js";
import { chatWithPickyProvider } from "./picky.js";
import { replayFaultySession } from "./replays.js";
import { compareTwins } from "./twins/compare.js";
import { World } from "./world.js";

export interface Result {
  readonly facts: readonly Fact[];
  readonly counts: Counts;
  /** What went wrong and how to see it again. */
  readonly failure?: string;
}

/** Runs one seed. Seeds must not overlap in a thread, because an unhandled rejection does not say whose it is. */
export async function simulate(seed: number, withOtherPlays = true, withReplays = withOtherPlays): Promise<Result> {
  const world = new World(seed);
  const onUnhandled = (error: unknown): void =>
    world.record({ type: "unhandled", message: (error as Error | undefined)?.stack ?? String(error) });
  process.on("unhandledRejection", onUnhandled);
  new Host(world).live().catch(onUnhandled);
  await world.scheduler.drain();
  // Node reports unhandled rejections only once its ticks have run out.
  await new Promise((resolve) => setImmediate(resolve));
  process.off("unhandledRejection", onUnhandled);
  const violation = check(world.facts);
  let problem = violation && describe(violation);
  problem ??= await compareEffects(world);
  if (withOtherPlays)
    problem ??=
      (await compareTwins(seed, world.counts, withReplays)) ??
      (await chatWithPickyProvider(seed, world.counts, withReplays));
  if (withReplays) problem ??= await replayFaultySession(seed);
  const failure = problem && `Seed ${seed} fails. ${problem}\n${rerunHint(seed)}`;
  return { facts: world.facts, counts: world.counts, failure };
}

function describe({ checker, index, problem }: Violation): string {
  return `The checker "${checker}" objects at fact ${index}: ${problem}`;
}

export function rerunHint(seed: number): string {
  return `To see its trace: npm run simulate -- --seed ${seed}`;
}
