// What is measured, and the target that steadyloop is held to in each case.

/**
 * @typedef {import("./script.mjs").Script} Script
 *
 * @typedef {object} Targets
 * @property {number} [peerCpu] The best peer's CPU time over steadyloop's, at least.
 * @property {number} [peerMemory] The smallest peak RSS of a peer over steadyloop's, at least.
 * @property {number} [bareCpu] steadyloop's CPU time over the bare loop's, at most.
 * @property {number} [growth] The time of a late turn over that of an early one, at most.
 *
 * @typedef {object} Workload
 * @property {string} name
 * @property {string} title
 * @property {"http" | "process" | "none"} model Where the model is. With none, only the import is measured.
 * @property {Script} script
 * @property {Script} warmUp Runs first, unmeasured.
 * @property {number} limitMs Wall time that a peer has for the measured work.
 * @property {Targets} targets
 * @property {string[]} [contenders] Default: the usual ones.
 */

/** The turn that the last ones are compared with, and how many turns around each make its median. */
export const GROWTH = { earlyTurn: 100, window: 100 };

/** @type {(sizes: Partial<Script>) => Script} */
const script = (sizes) => ({ sessions: 1, turns: 1, deltas: 1, argumentChars: 20, ...sizes });

// Two turns load what a library imports on first use, which would otherwise count against its loop.
const defaults = { model: "http", warmUp: script({ turns: 2 }), limitMs: 15_000, targets: {} };

/** @type {Workload[]} */
export const WORKLOADS = [
  {
    name: "turns-1000",
    title: "1,000 turns",
    script: script({ turns: 1_000 }),
    limitMs: 30_000,
    targets: { peerCpu: 10, bareCpu: 1.5, peerMemory: 2.5 },
  },
  { name: "turns-100", title: "100 turns", script: script({ turns: 100 }), targets: { peerCpu: 5 } },
  {
    name: "in-process",
    title: "1,000 turns, model in process",
    model: "process",
    script: script({ turns: 1_000 }),
    limitMs: 10_000,
    targets: { peerCpu: 3 },
  },
  { name: "deltas", title: "20,000 text deltas", script: script({ deltas: 20_000 }), targets: { peerCpu: 3 } },
  {
    name: "arguments",
    title: "200 KB of arguments in 20-character pieces",
    script: script({ turns: 2, argumentChars: 200_000 }),
    limitMs: 10_000,
    targets: { peerCpu: 3 },
  },
  {
    name: "import",
    title: "Import of the core and one provider",
    model: "none",
    script: script({}),
    targets: { peerCpu: 5 },
  },
  {
    name: "concurrent",
    title: "1,000 concurrent sessions of 20 turns",
    script: script({ sessions: 1_000, turns: 20 }),
    limitMs: 20_000,
  },
  {
    name: "file-store",
    title: "1,000 turns, with and without fileStore",
    script: script({ turns: 1_000 }),
    contenders: ["steadyloop", "steadyloop+fileStore"],
  },
  {
    name: "growth",
    title: "Turn 10,000 against turn 100, model in process",
    model: "process",
    script: script({ turns: 10_001 + GROWTH.window / 2 }),
    // Turn 100 of a cold process runs unoptimised code, and would make any later turn look good.
    warmUp: script({ turns: 3_000 }),
    targets: { growth: 1.5 },
    contenders: ["steadyloop", "steadyloop-no-copy", "bare"],
  },
].map((workload) => ({ ...defaults, ...workload }));

/**
 * A smaller copy, for a quick check that a contender works. It has no targets.
 * @type {(workload: Workload, scale: number) => Workload}
 */
export function scaled(workload, scale) {
  if (scale === 1 || workload.model === "none") return workload;
  /** @type {(size: number, least: number) => number} */
  const shrink = (size, least) => Math.max(Math.min(size, least), Math.round(size * scale));
  const { sessions, turns, deltas, argumentChars } = workload.script;
  return {
    ...workload,
    title: `${workload.title}, scaled by ${scale}`,
    targets: {},
    script: {
      sessions: shrink(sessions, 2),
      turns: sessions > 1 ? turns : shrink(turns, 3),
      deltas: shrink(deltas, 2),
      argumentChars: shrink(argumentChars, 20),
    },
  };
}
