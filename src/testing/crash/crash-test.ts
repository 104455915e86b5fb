import type { Schema } from "../../core/schema.js";
import * as s from "../../core/shape.js";
import {
  type CrashFailure,
  crashFailure,
  hangFailure,
  NO_CRASH,
  steadyFailure,
  unrepeatableFailure,
} from "./failures.js";
import type { CrashScenario } from "./scenario.js";
import { Trial } from "./trial.js";

/** A bad one rejects with `invalid_input`. */
export interface CrashTestOptions {
  /** How long one point may take, from `scenario()` to the end of its check. Default 3,000. */
  readonly timeoutMs?: number | undefined;
}

/** The test has passed if `failures` is empty. */
export interface CrashReport {
  /** How many crashes were tried. */
  readonly points: number;
  /** In the order of the run. */
  readonly failures: readonly CrashFailure[];
}

const DEFAULT_TIMEOUT_MS = 3_000;
const MIN_GRACE_MS = 25;

const scenarioFunction = s.is(
  "a function that makes a fresh { options, input, check }",
  (value) => typeof value === "function",
);

/**
 * Crashes an agent at each position of its journal and on both sides of each call, resumes it, and calls the scenario's
 * `check`. `scenario` is called for each point. Rejects only if it throws or gives something malformed.
 */
export async function crashTest<Context = unknown, S extends Schema | undefined = undefined, Tools = unknown>(
  scenario: () => CrashScenario<Context, S, Tools> | PromiseLike<CrashScenario<Context, S, Tools>>,
  options: CrashTestOptions = {},
): Promise<CrashReport> {
  s.check(scenario, scenarioFunction, "The scenario");
  s.check(options, s.options({}, { timeoutMs: s.limit }), "crashTest() options");
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const began = performance.now();
  const steady = await rehearse(scenario, timeoutMs);
  if (!(steady instanceof Trial)) return { points: 0, failures: [steady] };
  // Each tool has run twice in that time, so one that takes longer waits for something that will not come.
  const graceMs = Math.min(Math.max(MIN_GRACE_MS, performance.now() - began), timeoutMs / 3);
  const failures: CrashFailure[] = [];
  for (const [index, target] of steady.points.entries()) {
    const trial = await Trial.run(scenario, { timeoutMs, graceMs }, target);
    const { fault, crash } = trial;
    const point = `crash ${index + 1} of ${steady.points.length}, ${target.text}`;
    const endIn = (last: CrashFailure): CrashReport => ({ points: index + 1, failures: [...failures, last] });
    if (fault && !fault.thrown) return endIn(hangFailure(point, fault, timeoutMs));
    if (!crash) return endIn(unrepeatableFailure(point, "this run never came to that point"));
    if (fault) failures.push(crashFailure(point, target, trial, steady));
  }
  return { points: steady.points.length, failures };
}

/** Runs twice with no crash, since state that the scenarios share would otherwise look like the harm of a crash. */
async function rehearse(scenario: () => unknown, timeoutMs: number): Promise<Trial | CrashFailure> {
  const trials: Trial[] = [];
  for (const isRepeat of [false, true]) {
    const trial = await Trial.run(scenario, { timeoutMs, graceMs: 0 });
    const { fault } = trial;
    if (fault) return fault.thrown ? steadyFailure(fault, isRepeat) : hangFailure(NO_CRASH, fault, timeoutMs);
    trials.push(trial);
  }
  const [first, second] = trials as [Trial, Trial];
  const steps = [first, second].flatMap(({ ledger }) => [...ledger.steps.values()]);
  const odd = steps.filter(({ key }) => !trials.every(({ ledger }) => ledger.steps.has(key)));
  const shown = odd.find(({ call }) => call) ?? odd[0];
  return shown ? unrepeatableFailure(NO_CRASH, `only one of two runs had ${shown.call?.text ?? shown.text}`) : first;
}
