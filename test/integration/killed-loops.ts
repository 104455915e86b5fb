import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { readSession, type SessionStore } from "steadyloop";
import { expect, onTestFinished } from "vitest";
import { openLoop } from "../durability/stored.js";
import { scratchDirectory } from "../memory/processes.js";
import { resultsIn, textIn } from "../support/harness.js";

const WORKER = fileURLToPath(new URL("../fixtures/killed-worker.mjs", import.meta.url));
/** Enough for a compaction, however little the killed workers got done. */
const LAST_STEPS = 40;
const REPEATABLE = ["read", "put"];

/** A worker loads, and touches the session only once it is told to begin. */
function startWorker(directory: string, storeModule: string, lastStep: number) {
  const child = spawn(process.execPath, [WORKER, directory, String(lastStep), storeModule]);
  const ended = Promise.all([once(child, "close"), text(child.stderr)]).then(([[code, signal], stderr]) => ({
    code,
    signal,
    stderr,
  }));
  // A worker that died early is reported by `ended`, with its reason.
  child.stdin.on("error", () => {});
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, ended, lines };
}

/** The first line says that it has loaded, the second that it is opening, and each later one that it is in a step. */
async function killAtWork({ child, ended, lines }: ReturnType<typeof startWorker>): Promise<void> {
  child.stdin.write("begin\n");
  const count = randomInt(2, 10);
  for (let seen = 0; seen < count; seen++) await lines.next();
  // Timers count whole milliseconds, and a write takes less.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Math.random() * (count === 2 ? 30 : 4));
  child.kill("SIGKILL");
  expect(await ended).toEqual({ code: null, signal: "SIGKILL", stderr: "" });
}

/** `storeModule` is the address of a module that exports `storeIn(directory)`. */
export async function killLoops(storeModule: string, kills: number): Promise<{ unknown: number; runAgain: number }> {
  const directory = scratchDirectory();
  const store: SessionStore = (await import(storeModule)).storeIn(directory);
  // The task has no end until the last life, so that every kill meets work. Workers load ahead to save time.
  const loading = [startWorker(directory, storeModule, Infinity), startWorker(directory, storeModule, Infinity)];
  for (let kill = 0; kill < kills; kill++) {
    await killAtWork(loading.shift() as ReturnType<typeof startWorker>);
    if (kill + 2 < kills) loading.push(startWorker(directory, storeModule, Infinity));
  }
  const steps = ((await readSession(store, "task"))?.session.runs[0]?.turns.length ?? 0) + LAST_STEPS;
  const last = startWorker(directory, storeModule, steps);
  last.child.stdin.write("begin\n");
  expect(await last.ended).toEqual({ code: 0, signal: null, stderr: "" });

  const { loop } = await openLoop(store, [], { sessionId: "task" });
  const run = await loop.resume();
  expect(run).toMatchObject({ status: "completed", text: "done", turns: steps + 1 });
  expect(loop.session.runs).toHaveLength(1);
  expect(loop.conversation.length, "the session was compacted on the way").toBeLessThan(run.messages.length);

  const ledger = readFileSync(join(directory, "ledger"), "utf8")
    .split("\n")
    .filter((line) => line.endsWith(" end"))
    .map((line) => JSON.parse(line.slice(0, -" end".length)));
  const results = new Map(resultsIn(run.messages).map((result) => [result.callId, result]));
  const replies = new Set(run.messages.map((message) => message.id));
  for (const entry of ledger) {
    if (entry.type === "reply") expect(replies.has(entry.id), `the reply ${entry.id} is kept`).toBe(true);
    if (entry.type === "result") expect(results.get(entry.callId)?.content).toEqual(entry.content);
  }

  const calls = run.messages.flatMap((message) => message.parts.filter((part) => part.type === "tool_call"));
  const workOf = ({ name, input }: (typeof calls)[number]) => `${name} ${(input as { step: number }).step}`;
  expect([calls.length, new Set(calls.map(workOf)).size]).toEqual([steps * 5, steps * 5]);
  const seen = { unknown: 0, runAgain: 0 };
  for (const call of calls) {
    const effects = ledger.filter((entry) => entry.work === workOf(call));
    const told = textIn(results.get(call.callId)?.content ?? []);
    if (REPEATABLE.includes(call.name)) expect(new Set(effects.map((effect) => effect.idempotencyKey)).size).toBe(1);
    else expect(effects.length, `the effects of ${workOf(call)}`).toBeLessThanOrEqual(1);
    if (!REPEATABLE.includes(call.name) && /effects.*unknown/.test(told)) seen.unknown++;
    else expect(told, `the result of ${workOf(call)}`).toBe(effects.at(-1)?.receipt);
    if (effects.length > 1) seen.runAgain++;
  }
  console.log(
    `${kills} kills, ${calls.length} calls: ${seen.unknown} with unknown effects, ${seen.runAgain} run again`,
  );
  return seen;
}
