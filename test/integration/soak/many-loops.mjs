// Many loops that share all that loops can share, each closed after one run. Its argument is a model's URL.
import { BareLoop, createBudget, LoopManagers, memoryStore, ToolRegistry } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { openai } from "steadyloop/openai";
import { census, collect, liveBytes, tempDirectories } from "./census.mjs";
import { inProcessClient, isOverHttp, playRound, RETRY, ROUNDS, tools, WARM_UP } from "./workload.mjs";

const httpClient = openai({ model: "mock", baseURL: process.argv[2] });
const { signal } = new AbortController();
const budget = createBudget({ tokens: 1e12, durationMs: 1e9 });
const managers = new LoopManagers({ budget, retry: RETRY, health: true, observers: [() => {}] });
const registry = new ToolRegistry(tools);
const inMemory = memoryStore();
const onDisk = fileStore("sessions");

function storeFor(round) {
  if (round % 49 === 0) return onDisk;
  return round % 3 === 0 ? inMemory : undefined;
}

async function useLoop(round, endings) {
  const options = { client: isOverHttp(round) ? httpClient : inProcessClient, tools: registry, managers };
  const store = storeFor(round);
  const loop = store ? await BareLoop.open({ ...options, store }) : new BareLoop(options);
  await playRound(round, loop, signal, endings);
  await loop.close();
  await store?.delete(loop.session.id);
  return { loop: new WeakRef(loop), machine: new WeakRef(loop.machine), message: new WeakRef(loop.conversation[0]) };
}

async function play(rounds) {
  const endings = {};
  const references = [];
  let mostTempDirectories = 0;
  for (let round = 0; round < rounds; round++) {
    references.push(await useLoop(round, endings));
    // Counted at once, because garbage collection would remove a directory that close() had left.
    mostTempDirectories = Math.max(mostTempDirectories, tempDirectories());
  }
  await collect();
  const count = (name) => references.filter((each) => each[name].deref()).length;
  const alive = { loops: count("loop"), machines: count("machine"), messages: count("message") };
  return { endings, mostTempDirectories, alive };
}

await play(WARM_UP);
const before = await census(signal);
// Counting objects empties V8's inline caches, and filling them again takes about 300 KB.
await play(WARM_UP);
const atStart = await liveBytes();
const outcome = await play(ROUNDS);
const left = (await liveBytes()) - atStart;
const after = await census(signal);
console.log(JSON.stringify({ ...outcome, before, after, observers: managers.observers.length, bytes: { left } }));
