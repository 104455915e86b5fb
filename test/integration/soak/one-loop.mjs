// Many runs on one loop. Its argument is a model's URL.
import { readFileSync, writeFileSync } from "node:fs";
import { BareLoop, LoopMachine } from "steadyloop";
import { openai } from "steadyloop/openai";
import { census, liveBytes } from "./census.mjs";
import { inProcessClient, isOverHttp, playRound, RETRY, ROUNDS, tools, WARM_UP } from "./workload.mjs";

const httpClient = openai({ model: "mock", baseURL: process.argv[2] });
const { signal } = new AbortController();
/** The only reference to what is being weighed. A local variable could outlive its last use. */
const held = {};

async function play(rounds) {
  // The small window keeps the conversation, and so what is cached for each of its messages, from growing.
  held.loop = new BareLoop({ client: inProcessClient, tools, contextWindow: 4_000, managers: { retry: RETRY } });
  const endings = {};
  for (let round = 0; round < rounds; round++) {
    held.loop.switchModel(isOverHttp(round) ? httpClient : inProcessClient);
    await playRound(round, held.loop, signal, endings);
  }
  return endings;
}

function save() {
  writeFileSync("snapshot.json", JSON.stringify(held.loop.machine));
}

function restore() {
  held.machine = LoopMachine.fromJSON(readFileSync("snapshot.json", "utf8"));
}

await play(WARM_UP);
save();
restore();
await held.loop.close();
const before = await census(signal);
held.loop = held.machine = undefined;
const atStart = await liveBytes();

const endings = await play(ROUNDS);
const withLoop = await liveBytes();
const open = await census(signal);
save();
await held.loop.close();
const after = await census(signal);
held.loop = undefined;
const atEnd = await liveBytes();
restore();
const withRecord = await liveBytes();

const bytes = { loop: withLoop - atEnd, record: withRecord - atEnd, left: atEnd - atStart };
console.log(JSON.stringify({ endings, runs: held.machine.session.runs.length, before, open, after, bytes }));
