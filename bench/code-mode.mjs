// Input tokens for one task of 50 calls, with and without code mode, and what a program costs in time:
// npm run build && node bench/code-mode.mjs
import { loadavg } from "node:os";
import { getEncoding } from "js-tiktoken";
import { BareLoop, resultsOf, textOf, tool } from "../dist/index.js";
import { scriptedClient } from "../dist/testing/index.js";
import { codeTool } from "../dist/toolkits/code/index.js";
import { median } from "./median.mjs";

const encoding = getEncoding("o200k_base");
const TASK = "Which open orders are unpaid and worth more than 200 euros? Give their ids.";

const orders = Array.from({ length: 49 }, (_, n) => ({
  id: `ord_${1001 + n}`,
  customer: {
    name: `Customer ${n + 1}`,
    email: `customer${n + 1}@example.com`,
    city: ["Lyon", "Graz", "Turku"][n % 3],
  },
  placedAt: new Date(Date.UTC(2026, 0, 1 + n, 9, n)).toISOString(),
  items: Array.from({ length: 1 + (n % 3) }, (_, i) => ({ sku: `SKU-${100 + 7 * n + i}`, quantity: 1 + i })),
  euros: 20 + ((n * 37) % 300),
  isPaid: n % 4 !== 0,
}));
const wanted = orders.filter(({ isPaid, euros }) => !isPaid && euros > 200).map(({ id }) => id);

let made = 0;
const counted = (result) => {
  made++;
  return result;
};
const tools = [
  tool({
    name: "list_orders",
    description: "Gives the ids of all open orders, as an array.",
    readOnly: true,
    execute: () => counted(orders.map(({ id }) => id)),
  }),
  tool({
    name: "get_order",
    description: "Gives an order: { id, customer, placedAt, items, euros, isPaid }.",
    input: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
    readOnly: true,
    execute: ({ id }) => counted(orders.find((order) => order.id === id)),
  }),
];

const list = { calls: [{ name: "list_orders", input: {} }] };
const getting = (size) =>
  Array.from({ length: Math.ceil(orders.length / size) }, (_, n) => ({
    calls: orders.slice(n * size, (n + 1) * size).map(({ id }) => ({ name: "get_order", input: { id } })),
  }));
const running = (code) => ({ calls: [{ name: "run_code", input: { code } }] });
const PROGRAM = `const ids = await tools.list_orders();
const orders = await Promise.all(ids.map((id) => tools.get_order({ id })));
return orders.filter((order) => !order.isPaid && order.euros > 200).map((order) => order.id);`;
const SAMPLE = "const ids = await tools.list_orders();\nreturn [ids.length, await tools.get_order({ id: ids[0] })];";

const arms = {
  "plain, one call a turn": [tools, [list, ...getting(1)]],
  "plain, 10 calls a turn": [tools, [list, ...getting(10)]],
  "plain, all 49 in one turn": [tools, [list, ...getting(49)]],
  "code mode, a sample first": [[codeTool({ tools })], [running(SAMPLE), running(PROGRAM)]],
  "code mode": [[codeTool({ tools })], [running(PROGRAM)]],
};

/** Only what the model reads: no ids, and none of a provider's framing, both of which would cost the plain arms more. */
function tokensOf({ system = "", tools: specs, messages }) {
  const textIn = (part) =>
    part.type === "tool_call" ? part.name + JSON.stringify(part.input) : textOf(part.content ?? [part]);
  const texts = [
    system,
    ...specs.map(({ name, description, inputSchema }) => `${name} ${description} ${JSON.stringify(inputSchema)}`),
    ...messages.flatMap(({ parts }) => parts.map(textIn)),
  ];
  return texts.reduce((sum, text) => sum + encoding.encode(text).length, 0);
}

async function play(offered, replies) {
  const client = scriptedClient([...replies, "Done."]);
  const loop = new BareLoop({ client, tools: offered });
  const results = (await loop.run(TASK)).messages.flatMap(resultsOf);
  await loop.close();
  const failed = results.find(({ isError }) => isError);
  if (failed) throw new Error(textOf(failed.content));
  return { requests: client.requests, last: textOf(results.at(-1).content) };
}

async function timed(code) {
  const startedAt = performance.now();
  await play([codeTool({ tools })], [running(code)]);
  return performance.now() - startedAt;
}

const firstMs = await timed("return 1");
const rows = {};
for (const [name, [offered, replies]] of Object.entries(arms)) {
  made = 0;
  const { requests, last } = await play(offered, replies);
  if (name.startsWith("code") && last !== JSON.stringify(wanted)) throw new Error(`The program returned ${last}.`);
  const sizes = requests.map(tokensOf);
  rows[name] = { calls: made, requests: sizes.length, tokens: sizes.reduce((a, b) => a + b), last: sizes.at(-1) };
}
console.table(rows);

const inTurn = 'for (let n = 0; n < 50; n++) await tools.get_order({ id: "ord_1001" });';
console.log(`first program of a process: ${firstMs.toFixed(0)} ms`);
for (const [name, code] of Object.entries({
  "empty program": "return 1",
  "the task": PROGRAM,
  "50 calls in turn": inTurn,
})) {
  const times = [];
  for (let round = 0; round < 9; round++) times.push(await timed(code));
  console.log(`${name}: ${median(times).toFixed(0)} ms`);
}
console.log(`load average ${loadavg()[0].toFixed(1)}`);
