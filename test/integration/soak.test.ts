import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { calls, says } from "../cli/replies.js";
import { workspace } from "../cli/workspace.js";
import { chunk } from "../support/chat-completions.js";
import { json, mockServer, type Responder, sse } from "../support/mock-server.js";
import { nextMove } from "./soak/script.mjs";

const ROUNDS = 10_000;
/** For all rounds together, so one small object that each of them left would exceed it. */
const MAX_LEFT_BYTES = ROUNDS * 30;
const MAX_RECORD_BYTES = ROUNDS * 1_000;
/** A parsed snapshot is packed tighter than live data, whose ids are joined strings and whose arrays have spare room. */
const MAX_SLACK_BYTES = ROUNDS * 350;

// V8 would add a megabyte to the heap as it optimises, and take some away as it drops idle code.
const STEADY_HEAP = ["--max-opt=0", "--no-flush-bytecode", "--no-lazy-feedback-allocation"];
const NODE_FLAGS = [...STEADY_HEAP, "--expose-gc", "--disable-warning=ExperimentalWarning"];

const ENDINGS = {
  "plain: completed": ROUNDS / 8,
  "tool: completed": ROUNDS / 8,
  "streamed: completed": ROUNDS / 8,
  "left: cancelled": ROUNDS / 8,
  "cancelled: cancelled": ROUNDS / 8,
  "refused: provider": ROUNDS / 8,
  "retried: provider": ROUNDS / 8,
  "resumed: completed": ROUNDS / 8,
};

const MOVES: Record<string, Responder> = {
  answer: says("Done."),
  stall: sse([chunk({ content: "Let me think about that. " })], "hang"),
  refuse: json({ error: { message: "Refused." } }, 400),
  crash: json({ error: { message: "Crashed." } }, 500),
};

/** Runs a program against the built package, with a temp directory of its own. It has to end by itself. */
async function soak(program: string) {
  const model = await mockServer((response, request) => {
    const move = nextMove(request.body.messages);
    (MOVES[move] ?? calls([move, {}]))(response, request);
  });
  const path = fileURLToPath(new URL(`soak/${program}`, import.meta.url));
  const place = workspace([process.execPath, ...NODE_FLAGS, path]);
  const TMPDIR = join(place.home, "temp");
  mkdirSync(TMPDIR);
  const { code, stdout, stderr } = await place.run([model.baseURL], { env: { TMPDIR } });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(model.requests.length).toBeGreaterThan(1_000);
  const report = JSON.parse(stdout);
  console.info(program, report.bytes);
  expect(report.endings).toEqual(ENDINGS);
  expect.soft(report.after).toEqual({ ...report.before, signalListeners: 0, tempDirectories: 0 });
  expect.soft(report.bytes.left, "bytes left after close").toBeLessThan(MAX_LEFT_BYTES);
  return report;
}

it("keeps nothing but the session's record after 10,000 runs on one loop", async () => {
  const { runs, before, open, bytes } = await soak("one-loop.mjs");
  expect(runs).toBe(ROUNDS);
  // An open loop has its one directory, and the exit listener that would remove it.
  expect.soft(open).toEqual({ ...before, tempDirectories: 1, processListeners: before.processListeners + 1 });
  expect.soft(bytes.record, "bytes of a machine restored from the snapshot").toBeLessThan(MAX_RECORD_BYTES);
  expect.soft(bytes.loop - bytes.record, "bytes of the loop beyond that machine").toBeLessThan(MAX_SLACK_BYTES);
});

it("keeps nothing of 10,000 closed loops", async () => {
  expect(await soak("many-loops.mjs")).toMatchObject({
    alive: { loops: 0, machines: 0, messages: 0 },
    mostTempDirectories: 0,
    observers: 1,
  });
});
