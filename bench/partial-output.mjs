// What reading `stream.partialOutput` adds to a run, as the answer grows: npm run build && node bench/partial-output.mjs
// It counts processor time, so other work on the machine matters little. A linear cost keeps each row level.
import { BareLoop } from "../dist/index.js";
import { median } from "./median.mjs";

const SIZES = [25_000, 100_000, 400_000];
const DELTA_CHARS = 4;
const ROUNDS = 3;

/** @type {Record<string, (chars: number) => unknown>} */
const ANSWERS = {
  "one string": (chars) => "word ".repeat(chars / 5),
  "list of numbers": (chars) => Array(chars / 2).fill(7),
  "list of objects": (chars) => Array(chars / 25).fill({ id: 1234, name: "item" }),
  "one wide object": (chars) => Object.fromEntries(Array.from({ length: chars / 10 }, (_, n) => [`k${n}`, 1])),
};

/** @param {string} text @param {boolean} reads */
async function microsecondsOf(text, reads) {
  /** @type {import("../dist/index.js").ModelClient} */
  const client = {
    model: "bench",
    supportsOutputSchema: () => true,
    async generate(_, options) {
      for (let at = 0; at < text.length; at += DELTA_CHARS) {
        options?.onDelta?.({ type: "text", text: text.slice(at, at + DELTA_CHARS) });
        // The reader keeps up, which costs the most.
        await new Promise(setImmediate);
      }
      return { parts: [{ type: "text", text }], finishReason: "stop" };
    },
  };
  const before = process.cpuUsage();
  const stream = new BareLoop({ client, contextWindow: 0 }).stream("Go.", { output: { type: "object" } });
  if (reads) for await (const _ of stream.partialOutput);
  await stream.result;
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

console.log(`Microseconds for each character, unread / read, in deltas of ${DELTA_CHARS}`);
/** @type {Record<string, Record<string, string>>} */
const table = {};
for (const [name, make] of Object.entries(ANSWERS)) {
  table[name] = {};
  for (const size of SIZES) {
    const text = JSON.stringify({ data: make(size) });
    const figures = [];
    for (const reads of [false, true]) {
      const times = [];
      for (let round = 0; round < ROUNDS; round++) times.push(await microsecondsOf(text, reads));
      figures.push((median(times) / text.length).toFixed(1));
    }
    table[name][`${size / 1_000} KB`] = figures.join(" / ");
  }
}
console.table(table);
