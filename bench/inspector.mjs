// How soon the inspector has a long session's first screen: npm run build && node bench/inspector.mjs [TURNS] [CHROMIUM]
// Each round starts `steadyloop inspect` anew, so nothing is cached or optimised. It works in a directory of its own.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { BareLoop, memoryStore, tool } from "../dist/index.js";
import { fileStore } from "../dist/node.js";
import { median } from "./median.mjs";

const TURNS = Number(process.argv[2] ?? 10_000);
const CHROMIUM = process.argv[3];
const SHAPES = { chat: 2, "one-run": TURNS };
const WINDOW = 32_000;
const RESULT_BYTES = 2_048;
const ROUNDS = 5;
const COMMAND = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

const work = tool({
  name: "work",
  description: "Gives some text.",
  input: { type: "object" },
  execute: (input) => JSON.stringify(input).padEnd(RESULT_BYTES, " word"),
});

/** @typedef {import("../dist/index.js").SessionStore} SessionStore */

/** @param {SessionStore} store @param {string} sessionId @param {number} turns @param {number} turnsPerRun */
async function addTurns(store, sessionId, turns, turnsPerRun) {
  let turn = 0;
  /** @type {import("../dist/index.js").ModelClient} */
  const client = {
    model: "bench",
    generate: async () =>
      ++turn % turnsPerRun
        ? { parts: [{ type: "tool_call", name: "work", input: { turn } }], finishReason: "tool_calls" }
        : { parts: [{ type: "text", text: randomUUID().padEnd(RESULT_BYTES, " word") }], finishReason: "stop" },
  };
  const loop = await BareLoop.open({ client, tools: [work], contextWindow: WINDOW, store, sessionId });
  for (let done = 0; done < turns; done += turnsPerRun) await loop.run(`Do task ${done}.`, { maxTurns: turns });
  await loop.close();
}

/** Made in memory and copied, which spares a sync for each record. @param {string} directory @param {string} sessionId @param {number} turnsPerRun */
async function fill(directory, sessionId, turnsPerRun) {
  const store = memoryStore();
  await addTurns(store, sessionId, TURNS, turnsPerRun);
  const checkpoint = (await store.read(sessionId, { paged: true }))?.pages?.checkpoint;
  const writer = await fileStore(directory).open(sessionId, { paged: true });
  await writer.append(0, (await store.read(sessionId))?.records ?? []);
  if (checkpoint) await writer.pages?.saveCheckpoint?.(checkpoint);
  await writer.close();
}

/** @param {string} directory @param {string} session */
async function visit(directory, session) {
  const server = spawn(process.execPath, [COMMAND, "inspect", "--store", directory]);
  try {
    const address = String((await once(server.stdout, "data"))[0]).trim();
    await (await fetch(address)).text();
    /** @type {Record<string, number>} */
    const times = {};
    /** @param {string} name @param {string} query @returns {Promise<any>} */
    const time = async (name, query) => {
      const start = performance.now();
      const reply = await (await fetch(`${address}?session=${session}&api=${query}`)).json();
      times[name] = performance.now() - start;
      return reply;
    };
    await time("list", "sessions");
    const { position } = (await time("first screen", "timeline")).session;
    await time("a turn", `turn&turn=${TURNS / 2}`);
    await time("chart", "window");
    await time("effects: count", "tally");
    await time("effects: list", "effects");
    await addTurns(fileStore(directory), session, 2, 2);
    await time("poll", `timeline&since=${position}`);
    return times;
  } finally {
    server.kill();
  }
}

/** From entering a session's link until Chromium has drawn each part. @param {string} directory @param {string} session */
async function draw(directory, session) {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const server = spawn(process.execPath, [COMMAND, "inspect", "--store", directory]);
  try {
    const [[address], page] = await Promise.all([once(server.stdout, "data"), browser.newPage()]);
    await page.goto(`${String(address).trim()}#session=${session}`, { waitUntil: "commit" });
    /** Runs in the page. @param {string} selector */
    const shownAt = (selector) => Reflect.get(globalThis, "document").querySelector(selector) && performance.now();
    /** @param {string} selector */
    const shown = async (selector) => (await page.waitForFunction(shownAt, selector)).jsonValue();
    return { "page: timeline": await shown(".timeline"), "page: chart": await shown(".plot svg") };
  } finally {
    server.kill();
    await browser.close();
  }
}

const directory = mkdtempSync(join(tmpdir(), "steadyloop-bench-"));
const rows = [];
try {
  for (const [session, turnsPerRun] of Object.entries(SHAPES)) {
    await fill(directory, session, turnsPerRun);
    /** @type {Record<string, number>[]} */
    const visits = [];
    for (let round = 0; round < ROUNDS; round++)
      visits.push({ ...(await visit(directory, session)), ...(CHROMIUM ? await draw(directory, session) : {}) });
    const medians = Object.keys(visits[0] ?? {}).map((name) => [
      `${name} ms`,
      Math.round(median(visits.map((times) => times[name] ?? Number.NaN))),
    ]);
    const MB = Math.round(statSync(join(directory, `${session}.jsonl`)).size / 1e6);
    rows.push({ session, turns: TURNS, MB, ...Object.fromEntries(medians) });
  }
} finally {
  rmSync(directory, { recursive: true });
}
console.log(`Node ${process.version}, load average ${loadavg()[0]?.toFixed(1)}`);
console.table(rows);
