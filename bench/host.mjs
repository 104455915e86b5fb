// What a host adds: npm run build && node --expose-gc bench/host.mjs
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { createHost } from "../dist/host/index.js";
import { BareLoop, tool } from "../dist/index.js";
import { fileStore } from "../dist/node.js";
import { median } from "./median.mjs";

const READERS = 5_000;
const TURNS = 200;
const ROUNDS = 7;

const work = tool({
  name: "work",
  description: "Gives some text.",
  input: { type: "object" },
  execute: (input) => JSON.stringify(input).padEnd(2_048, " word"),
});

/** @param {number} turnsPerRun */
function agent(turnsPerRun) {
  let turn = 0;
  /** @type {import("../dist/index.js").ModelClient} */
  const client = {
    model: "bench",
    generate: async () =>
      ++turn % turnsPerRun
        ? { parts: [{ type: "tool_call", name: "work", input: { turn } }], finishReason: "tool_calls" }
        : { parts: [{ type: "text", text: `Answer ${turn}.` }], finishReason: "stop" },
  };
  return { client, tools: [work] };
}

/** @param {() => Promise<unknown>} task */
async function cpuMsOf(task) {
  const start = process.cpuUsage();
  await task();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1_000;
}

/** All open the session for each message, and wait for its result. @param {number} turnsPerRun */
async function compare(turnsPerRun) {
  const options = agent(turnsPerRun);
  const host = createHost({ store, setup: () => options });
  /** @type {Record<keyof typeof ways, number[]>} */
  const times = { run: [], stream: [], hosted: [] };
  const ways = {
    /** @param {string} sessionId @param {string} key */
    async run(sessionId, key) {
      const loop = await BareLoop.open({ ...options, store, sessionId });
      await loop.run("Work.", { key });
      await loop.close();
    },
    /** @param {string} sessionId @param {string} key */
    async stream(sessionId, key) {
      const loop = await BareLoop.open({ ...options, store, sessionId });
      for await (const _ of loop.stream("Work.", { key }));
      await loop.close();
    },
    /** @param {string} sessionId @param {string} key */
    async hosted(sessionId, key) {
      await host.send(sessionId, "Work.", { key });
      await host.result(sessionId, key);
    },
  };
  for (let round = 0; round < ROUNDS; round++) {
    for (const way of /** @type {const} */ (["run", "stream", "hosted"])) {
      const chat = async () => {
        for (let run = 0; run < TURNS / turnsPerRun; run++)
          await ways[way](`${way}-${turnsPerRun}-${round}`, `m${run}`);
      };
      times[way].push((await cpuMsOf(chat)) / TURNS);
    }
  }
  await host.close();
  const [run, stream, hosted] = [median(times.run), median(times.stream), median(times.hosted)];
  return {
    "turns a message": turnsPerRun,
    "run() CPU ms": run.toFixed(2),
    "stream() CPU ms": stream.toFixed(2),
    "hosted CPU ms": hosted.toFixed(2),
    "to run()": (hosted / run).toFixed(2),
    "to stream()": (hosted / stream).toFixed(2),
  };
}

/** Each reader follows a session of its own, and has read its one run. */
async function idleReaderBytes() {
  const options = agent(1);
  const host = createHost({ store, setup: () => options });
  const ids = Array.from({ length: READERS }, (_, index) => `idle-${index}`);
  for (const id of ids) await host.result(id, (await host.send(id, "Hello.")).key);
  const used = () => {
    /** @type {() => void} */ (globalThis.gc)();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  };
  const before = used();
  const waiting = [];
  for (const id of ids) {
    const reader = host.events(id)[Symbol.asyncIterator]();
    while ((await reader.next()).value.type !== "run_end");
    waiting.push(reader.next());
  }
  await new Promise((resolve) => setTimeout(resolve, 500));
  const bytes = (used() - before) / READERS;
  await host.close();
  await Promise.all(waiting);
  return bytes;
}

const directory = mkdtempSync(join(tmpdir(), "steadyloop-bench-"));
const store = fileStore(directory);
try {
  console.table([await compare(1), await compare(10), await compare(100)]);
  console.log(`${READERS} idle readers: ${((await idleReaderBytes()) / 1_000).toFixed(1)} KB each`);
  console.log(`Node ${process.version}, load average ${loadavg()[0]?.toFixed(1)}`);
} finally {
  rmSync(directory, { recursive: true });
}
