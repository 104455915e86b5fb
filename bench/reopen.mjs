// What it takes to open a session, make one turn and close it: npm run build && node bench/reopen.mjs [POSTGRES_URL]
// It works in a directory and a schema of its own, and removes them at the end.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { BareLoop, tool } from "../dist/index.js";
import { fileStore } from "../dist/node.js";
import { postgresStore } from "../dist/stores/postgres/index.js";
import { median } from "./median.mjs";

const TURNS = [200, 10_000];
const SHAPES = { "a chat": 2, "one long run": Infinity };
const WINDOW = 32_000;
const RESULT_BYTES = 2_048;
const ROUNDS = 101;

/** @typedef {import("../dist/index.js").SessionStore} SessionStore */

const work = tool({
  name: "work",
  description: "Gives some text.",
  input: { type: "object" },
  execute: (input) => JSON.stringify(input).padEnd(RESULT_BYTES, " word"),
});

/** @param {SessionStore} store @param {string} sessionId @param {number} turnsPerRun */
function open(store, sessionId, turnsPerRun) {
  let turn = 0;
  /** @type {import("../dist/index.js").ModelClient} */
  const client = {
    model: "bench",
    generate: async () =>
      ++turn % turnsPerRun
        ? { parts: [{ type: "tool_call", name: "work", input: { turn } }], finishReason: "tool_calls" }
        : { parts: [{ type: "text", text: randomUUID().padEnd(RESULT_BYTES, " word") }], finishReason: "stop" },
  };
  return BareLoop.open({ client, tools: [work], contextWindow: WINDOW, store, sessionId });
}

/** @param {SessionStore} store @param {string} sessionId @param {number} turns @param {number} turnsPerRun */
async function fill(store, sessionId, turns, turnsPerRun) {
  const loop = await open(store, sessionId, turnsPerRun);
  for (let done = 0; done < turns; done += turnsPerRun) await loop.run("Work.", { key: randomUUID(), maxTurns: turns });
  await loop.close();
}

/** @param {SessionStore} store @param {string} sessionId */
async function visit(store, sessionId) {
  const start = performance.now();
  const loop = await open(store, sessionId, 1);
  await loop.run("One more.", { key: randomUUID() });
  const messages = loop.conversation.length;
  await loop.close();
  return { ms: performance.now() - start, messages };
}

/** @param {string} name @param {SessionStore} store */
async function measure(name, store) {
  const rows = [];
  for (const [shape, most] of Object.entries(SHAPES)) {
    const sessions = TURNS.map((turns) => ({
      turns,
      id: `${shape} ${turns}`,
      visits: /** @type {{ ms: number, messages: number }[]} */ ([]),
    }));
    for (const { id, turns } of sessions) await fill(store, id, turns, Math.min(most, turns));
    // The lengths take turns, so that other work on the machine slows both alike.
    for (let round = 0; round < ROUNDS; round++)
      for (const { id, visits } of sessions) visits.push(await visit(store, id));
    for (const { turns, visits } of sessions) {
      const times = visits.map(({ ms }) => ms);
      rows.push({
        store: name,
        shape,
        turns,
        "live messages": median(visits.map(({ messages }) => messages)),
        "first ms": Number(times[0]?.toFixed(1)),
        "median ms": Number(median(times).toFixed(1)),
        "mean ms": Number((times.reduce((sum, ms) => sum + ms) / ROUNDS).toFixed(1)),
      });
    }
  }
  return rows;
}

const [connectionString] = process.argv.slice(2);
const directory = mkdtempSync(join(tmpdir(), "steadyloop-bench-"));
const rows = await measure("files", fileStore(directory)).finally(() => rmSync(directory, { recursive: true }));
if (connectionString) {
  const [pool, schema] = [new pg.Pool({ connectionString }), `bench_${randomUUID().slice(0, 8)}`];
  try {
    await pool.query(`CREATE SCHEMA ${schema}`);
    rows.push(...(await measure("Postgres", postgresStore(pool, { schema }))));
  } finally {
    await pool.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
    await pool.end();
  }
}
console.log(`Node ${process.version}, load average ${loadavg()[0]?.toFixed(1)}`);
console.table(rows);
