// One instance of a service: a host on Postgres, which its parent calls over IPC.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { textOf, tool } from "steadyloop";
import { createHost } from "steadyloop/host";
import { postgresStore } from "steadyloop/postgres";

const { url, schema, effectsFile, machine, leaseMs, sweepMs } = JSON.parse(process.argv[2]);
// The death of a process on another machine cannot be seen, so its leases must run out.
os.hostname = () => machine;
syncBuiltinESMExports();

let letGo = () => {};

/** Calls the tool that the user's first word names. No two replies are alike, so a mix of two attempts shows. */
async function generate({ messages }, { onDelta, signal }) {
  const last = messages.at(-1);
  const said = textOf(last.parts);
  const [word, id] = said.split(" ");
  const words = [`Re ${last.role === "tool" ? "the result" : said}: `, `${randomUUID()} `, "🙂 語."];
  for (const text of words) {
    onDelta({ type: "text", text });
    if (word === "hold" && text === words[0]) {
      await new Promise((resolve) => {
        letGo = resolve;
        signal.addEventListener("abort", resolve);
      });
    }
    // Some replies last long enough for their pieces to cross the channel.
    await sleep(Math.random() < 0.2 ? 120 : 5, undefined, { signal });
  }
  const calls = word === "act" || word === "pay" ? [{ type: "tool_call", name: word, input: { id } }] : [];
  return {
    parts: [{ type: "text", text: words.join("") }, ...calls],
    finishReason: calls.length > 0 ? "tool_calls" : "stop",
  };
}

async function execute({ id }) {
  appendFileSync(effectsFile, `${id}\n`);
  await sleep(20);
  return `Did ${id}.`;
}

const effect = { description: "Has a side effect", input: { type: "object" }, execute };
const tools = [tool({ ...effect, name: "act" }), tool({ ...effect, name: "pay", needsApproval: true })];
const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: 10_000, query_timeout: 20_000 });
pool.on("error", () => {});
const store = postgresStore(pool, { schema, leaseMs });
const describe = ({ code, message }) => ({ code, message });
const host = createHost({
  store,
  setup: () => ({ client: { model: "scripted", generate }, tools }),
  sweepMs,
  onError: (error) => process.send({ fault: describe(error) }),
});

const readers = new Map();

async function read(id, sessionId, after) {
  const leaving = new AbortController();
  readers.set(id, leaving);
  try {
    for await (const event of host.events(sessionId, { after, signal: leaving.signal })) process.send({ id, event });
  } finally {
    readers.delete(id);
  }
}

process.on("message", async ({ id, method, args }) => {
  const own = { read: () => read(id, ...args), leave: () => readers.get(args[0])?.abort(), letGo };
  try {
    process.send({ id, value: await (own[method] ?? host[method])(...args) });
  } catch (error) {
    process.send({ id, error: describe(error) });
  }
});
process.on("disconnect", () => process.exit());

// It listens by the time that this resolves.
await store.inbox.channel.subscribe(
  () => {},
  () => {},
);
process.send({ isReady: true });
