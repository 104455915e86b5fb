// What a large memory costs: npm run build && node bench/memory.mjs [ENTRIES] [POSTGRES_URL]
// With a URL it measures postgresMemory alone, in a schema that it makes and drops. That server needs pgvector.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { inProcessMemory } from "../dist/index.js";
import { fileMemory } from "../dist/node.js";
import { median } from "./median.mjs";

const [entryCount, postgresUrl] = [Number(process.argv[2] ?? 100_000), process.argv[3]];
const VOCABULARY = 20_000;
const DIMENSIONS = 384;
const options = { maxEntries: 2 * entryCount };

let seed = 1;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}
/** Frequencies follow Zipf's law, as in prose, so some words are in a large part of the entries. */
const word = () => `w${Math.floor(VOCABULARY ** random()).toString(36)}x`;
const words = (count) => Array.from({ length: count }, word).join(" ");
const fact = () => `The user ${words(10)}.`;
/** It stands for a model that answers at once, so that the figures are the memory's own. */
async function embed(texts) {
  await nextTurn();
  return texts.map((text) => {
    let state = [...text].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 2_147_483_647, 7);
    return Array.from({ length: DIMENSIONS }, () => {
      state = (state * 48_271) % 2_147_483_647;
      return state / 2_147_483_647 - 0.5;
    });
  });
}

/** The stall is the longest time for which a timer could not run. CPU is this process's, and changes less on a busy machine. */
async function measure(label, rounds, work) {
  let [last, stall] = [performance.now(), 0];
  const timer = setInterval(() => {
    stall = Math.max(stall, performance.now() - last);
    last = performance.now();
  }, 1);
  const [times, cpuTimes] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const [start, cpu] = [performance.now(), process.cpuUsage()];
    await work();
    times.push(performance.now() - start);
    const { user, system } = process.cpuUsage(cpu);
    cpuTimes.push((user + system) / 1000);
    await sleep(2);
  }
  clearInterval(timer);
  const figures = [median(times), Math.max(...times), stall, median(cpuTimes)].map((ms) => ms.toFixed(1).padStart(10));
  console.log(label.padEnd(52) + figures.join(""));
}

async function fill(memory) {
  for (let stored = 0; stored < entryCount; stored += 100) {
    await Promise.all(Array.from({ length: 100 }, () => memory.store(fact())));
    await nextTurn();
  }
}

async function measureUse(name, memory) {
  await measure(`${name}: recall, 8 words`, 21, () => memory.recall(`user ${words(7)}`));
  await measure(`${name}: recall, 500 words`, 9, () => memory.recall(words(500)));
  await measure(`${name}: store`, 9, () => memory.store(fact()));
  await measure(`${name}: store, then recall`, 9, () => memory.store(fact()).then(() => memory.recall(words(8))));
  await measure(`${name}: consolidate`, 9, () => memory.consolidate());
}

async function measureFilled(name, memory) {
  await measure(`${name}: store them all`, 1, () => fill(memory));
  await measureUse(name, memory);
}

async function measureFile() {
  const directory = mkdtempSync(join(tmpdir(), "steadyloop-bench-"));
  const path = join(directory, "memory.json");
  const entry = (_, index) => ({
    id: `mem_${String(index).padStart(24, "0")}`,
    text: fact(),
    strength: 1,
    usedAtMs: Date.now(),
  });
  const file = { format: "steadyloop.memory", version: 1, entries: Array.from({ length: entryCount }, entry) };
  const write = () => writeFileSync(path, JSON.stringify(file, null, 2));
  try {
    write();
    const memory = fileMemory(path, options);
    await measure("file: first recall", 1, () => memory.recall(words(8)));
    await measureUse("file", memory);
    write();
    await measure("file: recall after another process has written", 1, () => memory.recall(words(8)));
  } finally {
    rmSync(directory, { recursive: true });
  }
}

async function measurePostgres() {
  const { default: pg } = await import("pg");
  const { postgresMemory } = await import("../dist/stores/postgres/index.js");
  const [pool, schema] = [new pg.Pool({ connectionString: postgresUrl }), `steadyloop_bench_${process.pid}`];
  const open = (more) => postgresMemory(pool, { ...options, scope: "bench", schema, ...more });
  try {
    await measure("Postgres: store them all", 1, () => fill(open()));
    await open({ embed, embedTimeoutMs: Infinity }).recall("user");
    await pool.query(`VACUUM ANALYZE ${schema}.steadyloop_memories, ${schema}.steadyloop_memory_vectors`);
    await measureUse("Postgres, with embed", open({ embed }));
    await measureUse("Postgres", open());
  } finally {
    await pool.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
    await pool.end();
  }
}

console.log(`${entryCount} entries, Node ${process.version}, load ${loadavg()[0].toFixed(1)}`);
console.log("ms".padEnd(52) + ["median", "slowest", "stall", "CPU"].map((title) => title.padStart(10)).join(""));
if (postgresUrl) await measurePostgres();
else {
  await measureFilled("in process", inProcessMemory(options));
  await measureFile();
  await measureFilled("in process, with embed", inProcessMemory({ ...options, embed }));
}
