// Writes and opens a large journal, each in a process with a small heap: npm run build && node bench/large-journal.mjs [MB]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BareLoop, FrontierProfile, tool } from "../dist/index.js";
import { fileStore } from "../dist/node.js";

const HEAP_MB = 512;
const RESULT_BYTES = 200_000;
const TURNS_PER_RUN = 51;
const WINDOW = 1_200_000;
const sessionId = "bench";

const work = tool({
  name: "work",
  description: "Gives much text.",
  input: { type: "object" },
  execute: (input) => Buffer.from(JSON.stringify(input).padEnd(RESULT_BYTES, " word")).toString(),
});

/** Opens the session, adds about this many megabytes, and closes it. @param {string} directory @param {number} megabytes */
async function visit(directory, megabytes) {
  let turn = 0;
  /** @type {import("../dist/index.js").ModelClient} */
  const client = {
    model: "bench",
    generate: async () =>
      megabytes > 0 && ++turn % TURNS_PER_RUN
        ? { parts: [{ type: "tool_call", name: "work", input: { turn } }], finishReason: "tool_calls" }
        : { parts: [{ type: "text", text: "done" }], finishReason: "stop" },
  };
  const start = performance.now();
  const options = { client, tools: [work], profile: FrontierProfile, contextWindow: WINDOW };
  const loop = await BareLoop.open({ ...options, store: fileStore(directory), sessionId });
  do await loop.run("Work.");
  while (turn * RESULT_BYTES < megabytes * 1e6);
  await loop.close();
  return {
    seconds: Number(((performance.now() - start) / 1_000).toFixed(2)),
    "journal MB": Math.round(statSync(join(directory, `${sessionId}.jsonl`)).size / 1e6),
    "live MB": Number((JSON.stringify(loop.conversation).length / 1e6).toFixed(1)),
    "peak RSS MB": Math.round(process.resourceUsage().maxRSS / 1_024),
  };
}

const [size = "560", given] = process.argv.slice(2);
if (given) console.log(JSON.stringify(await visit(given, Number(size))));
else {
  const directory = mkdtempSync(join(tmpdir(), "steadyloop-bench-"));
  /** @param {string} megabytes */
  const inChild = (megabytes) => {
    const args = [`--max-old-space-size=${HEAP_MB}`, fileURLToPath(import.meta.url), megabytes, directory];
    return JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8" }));
  };
  try {
    const [writing, opening] = [inChild(size), inChild("0")];
    rmSync(join(directory, `${sessionId}.checkpoint`));
    console.table({ writing, "one more turn": opening, "the same with no checkpoint": inChild("0") });
  } finally {
    rmSync(directory, { recursive: true });
  }
}
