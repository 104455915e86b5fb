// How late a reader on another host gets text: npm run build && node bench/host-delay.mjs postgres://…
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { createHost } from "../dist/host/index.js";
import { postgresStore } from "../dist/stores/postgres/index.js";
import { median } from "./median.mjs";

const SESSIONS = 20;
const WORDS = 200;
const WORD_MS = 20;

const [url] = process.argv.slice(2);
if (!url) throw new Error("Give the URL of a Postgres database. A schema is made there, and dropped again.");
const schema = `bench_${process.pid}`;

/** Each word is the time at which it was said. @type {import("../dist/index.js").ModelClient} */
const client = {
  model: "bench",
  async generate(_, options) {
    let text = "";
    for (let count = 0; count < WORDS; count++) {
      await sleep(WORD_MS);
      const word = `${performance.now().toFixed(1)} `;
      options?.onDelta?.({ type: "text", text: word });
      text += word;
    }
    return { parts: [{ type: "text", text }], finishReason: "stop" };
  },
};

const pools = [new pg.Pool({ connectionString: url }), new pg.Pool({ connectionString: url })];
const [writer, reader] = pools.map((pool) =>
  createHost({ store: postgresStore(pool, { schema }), setup: () => ({ client }), sweepMs: 60_000 }),
);
/** @type {number[]} */
const delays = [];

/** @param {string} sessionId */
async function follow(sessionId) {
  let unread = "";
  for await (const event of reader?.events(sessionId) ?? []) {
    if (event.type === "run_end") return;
    if (event.type !== "text_delta") continue;
    const words = (unread + event.text).split(" ");
    unread = words.pop() ?? "";
    for (const word of words) delays.push(performance.now() - Number(word));
  }
}

try {
  const ids = Array.from({ length: SESSIONS }, (_, index) => `chat-${index}`);
  const following = ids.map(follow);
  await sleep(1_000);
  await Promise.all([...following, ...ids.map((id) => writer?.send(id, "Count."))]);
  console.log(
    `${delays.length} words: median ${median(delays).toFixed(0)} ms, at most ${Math.max(...delays).toFixed(0)} ms`,
  );
} finally {
  await Promise.all([writer?.close(), reader?.close()]);
  await pools[0]?.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
  await Promise.all(pools.map((pool) => pool.end()));
}
