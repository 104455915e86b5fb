// What a store takes to open a session from its checkpoint: npm run build && node bench/pages.mjs [POSTGRES_URL]
// It works in a directory and a schema of its own, and removes them at the end.
import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { fileStore } from "../dist/node.js";
import { postgresStore } from "../dist/stores/postgres/index.js";
import { median } from "./median.mjs";

const LENGTHS = [1_000, 100_000];
const RECORD_BYTES = 500;
const CHECKPOINT_BYTES = 1_000_000;
const RECORDS_AFTER_CHECKPOINT = 20;
const BATCH = 1_000;
const ROUNDS = 51;

/** @typedef {import("../dist/index.js").SessionStore} SessionStore */

/** Random, since Postgres would compress padding away. @param {number} bytes */
const noise = (bytes) => JSON.stringify(randomBytes(bytes / 2).toString("hex"));

/** @param {SessionStore} store @param {number} length */
async function fill(store, length) {
  const writer = await store.open(`s${length}`, { paged: true });
  for (let position = 0; position < length; position += BATCH) {
    const records = Array.from({ length: BATCH }, () => noise(RECORD_BYTES));
    await writer.append(position, records);
  }
  await writer.pages?.saveCheckpoint?.({ position: length - RECORDS_AFTER_CHECKPOINT, text: noise(CHECKPOINT_BYTES) });
  await writer.close();
}

/** @param {SessionStore} store @param {number} length */
async function timeOpening(store, length) {
  const start = performance.now();
  const writer = await store.open(`s${length}`, { paged: true });
  if (!writer.pages?.checkpoint) throw new Error("The store gave no checkpoint.");
  await writer.pages.read(writer.pages.checkpoint.position - 1, length);
  await writer.close();
  return performance.now() - start;
}

/** @param {string} name @param {SessionStore} store */
async function measure(name, store) {
  for (const length of LENGTHS) await fill(store, length);
  const rows = LENGTHS.map((length) => ({ length, times: /** @type {number[]} */ ([]) }));
  // The lengths take turns, so that other work on the machine slows both alike.
  for (let round = 0; round < ROUNDS; round++)
    for (const { length, times } of rows) times.push(await timeOpening(store, length));
  for (const { length, times } of rows) console.log(`${name}, ${length} records: ${median(times).toFixed(1)} ms`);
}

const directory = mkdtempSync(join(tmpdir(), "steadyloop-bench-"));
await measure("files", fileStore(directory)).finally(() => rmSync(directory, { recursive: true }));

const [url] = process.argv.slice(2);
if (url) {
  const pool = new pg.Pool({ connectionString: url });
  const schema = `bench_${randomUUID().replaceAll("-", "")}`;
  await measure("Postgres", postgresStore(pool, { schema })).finally(() =>
    pool.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`).finally(() => pool.end()),
  );
}
console.log(`Load average: ${loadavg()[0]?.toFixed(1)}`);
