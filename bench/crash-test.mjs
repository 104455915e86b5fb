// What a crash test takes, as the first one in a process and later: npm run build && node bench/crash-test.mjs
import { loadavg } from "node:os";
import { agentTool, tool } from "../dist/index.js";
import { crashTest, scriptedClient } from "../dist/testing/index.js";
import { median } from "./median.mjs";

const ROUNDS = 7;

/** One call a turn. @param {number} calls @param {boolean} isInSubAgent */
const scenarioOf = (calls, isInSubAgent) => () => {
  const keys = new Set();
  const charge = tool({ name: "charge", idempotent: true, execute: (_, call) => keys.add(call.idempotencyKey).size });
  const replies = Array.from({ length: calls }, () => ({ calls: [{ name: "charge", input: {} }] }));
  const own = { client: scriptedClient([...replies, "Paid."]), tools: [charge] };
  const options = isInSubAgent
    ? {
        client: scriptedClient([{ calls: [{ name: "clerk", input: { task: "Pay." } }] }, "Done."]),
        tools: [agentTool({ name: "clerk", description: "Pays", options: own })],
      }
    : own;
  return { options, input: "Pay.", check: () => keys.size === calls };
};

const agents = {
  "one call": scenarioOf(1, false),
  "one call in a sub-agent": scenarioOf(1, true),
  "ten calls": scenarioOf(10, false),
};

console.log("| Agent | Points | First time | Median of the next seven |\n|---|---|---|---|");
for (const [name, scenario] of Object.entries(agents)) {
  const times = [];
  let points = 0;
  for (let round = 0; round <= ROUNDS; round++) {
    const began = performance.now();
    const report = await crashTest(scenario);
    times.push(performance.now() - began);
    if (report.failures.length > 0) throw new Error(JSON.stringify(report.failures));
    points = report.points;
  }
  console.log(`| ${name} | ${points} | ${times[0]?.toFixed(0)} ms | ${median(times.slice(1)).toFixed(0)} ms |`);
}
console.log(`Node ${process.version}, load ${loadavg()[0]?.toFixed(1)}`);
