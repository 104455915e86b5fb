import type { ModelSettings } from "steadyloop";
import { Random } from "../random.js";

/** The ways in which the second twin is stopped. */
export const STOPS = ["pause", "reopen", "snapshot", "fork", "crash", "store fault"] as const;
export type Stop = (typeof STOPS)[number];

export interface RunAction {
  readonly type: "run" | "retry";
  readonly text: string;
  readonly maxTurns: number;
  readonly answerOnLastTurn: boolean;
  readonly settings: ModelSettings;
  readonly typed: boolean;
  /** The turn after which its `stopWhen` ends it. */
  readonly stopAfter: number | undefined;
}

export type Action =
  | RunAction
  | { readonly type: "append"; readonly text: string }
  | { readonly type: "rewind"; readonly drop: number }
  | { readonly type: "compact" };

/** An agent and what its host does with it. Both twins follow it. */
export interface Plan {
  readonly seed: number;
  readonly home: "no store" | "memoryStore" | "fileStore";
  readonly stops: readonly Stop[];
  /** The share of the chances to stop that are taken. */
  readonly eagerness: number;
  readonly declaredWindow: number;
  readonly realWindow: number;
  /** The model's tokens for each one of the loop's first estimate. */
  readonly tokenRatio: number;
  readonly has: Readonly<Record<(typeof FEATURES)[number], boolean>>;
  readonly actions: readonly Action[];
}

const FEATURES = [
  "probe",
  "fallback",
  "summariser",
  "prune",
  "contributor",
  "memory",
  "selector",
  "hook",
  "budget",
  "subAgents",
  "refusals",
  "guardrails",
  "handoffs",
  "prompt",
  "background",
] as const;

const FILE_SEEDS = 0.02;

export function drawPlan(seed: number): Plan {
  const random = new Random(~seed);
  const home = random.chance(FILE_SEEDS) ? "fileStore" : random.chance(0.2) ? "no store" : "memoryStore";
  const possible: readonly Stop[] = home === "no store" ? ["snapshot"] : ["reopen", "fork", "crash", "store fault"];
  const stops = possible.filter(() => random.chance(0.6));
  const has = Object.fromEntries(FEATURES.map((name) => [name, random.chance(0.35)]));
  // A request that a crash makes the loop send twice is paid for twice.
  if (stops.includes("crash")) has.budget = false;
  // A sub-agent that pauses holds back the start of a background call, and so moves its result.
  if (has.subAgents) has.background = false;
  const declaredWindow = random.pick([2_500, 4_000, 50_000]);
  return {
    seed,
    home,
    stops: [...stops, "pause"],
    eagerness: random.pick([0.3, 1, 1]),
    declaredWindow,
    realWindow: random.chance(0.3) ? 2_200 : declaredWindow,
    tokenRatio: random.pick([0.8, 1, 1.4]),
    has: has as Plan["has"],
    actions: Array.from({ length: random.int(1, 5) }, (_, index) => drawAction(random, index)),
  };
}

function drawAction(random: Random, index: number): Action {
  const text = `Message ${index}: ${"please ".repeat(random.pick([1, 1, 30, 200]))}`;
  const type =
    index === 0 || random.chance(0.65) ? "run" : random.pick(["retry", "append", "rewind", "compact"] as const);
  if (type === "append") return { type, text };
  if (type === "rewind") return { type, drop: random.int(1, 4) };
  if (type === "compact") return { type };
  return {
    type,
    text,
    maxTurns: random.pick([2, 4, 12]),
    answerOnLastTurn: random.chance(0.5),
    settings: random.pick<ModelSettings>([
      {},
      { temperature: 0.3 },
      { toolChoice: "required" },
      { maxOutputTokens: 900 },
    ]),
    typed: random.chance(0.15),
    stopAfter: random.chance(0.15) ? random.int(1, 3) : undefined,
  };
}
