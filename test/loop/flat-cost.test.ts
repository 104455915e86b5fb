import { BareLoop, ProviderError } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { calls, failureOf, instantRetries, makeClient, makeTool } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";
import { OperationCounter } from "./operation-counter.js";

let counter: OperationCounter;
beforeAll(() => {
  counter = new OperationCounter();
});
afterAll(() => counter.stop());

const SPAN = 20;
/** Late enough for a bounded record, such as that of recent calls, to be full. */
const EARLY = 120;
const LATE = 1_000;

/** Call `step` once a turn or run. `expectFlat` then compares a span of early steps with a span of late ones. */
function makeMeter() {
  const spans: ReturnType<OperationCounter["take"]>[] = [];
  let steps = 0;
  return {
    step(): boolean {
      steps++;
      if (steps === EARLY || steps === LATE) counter.take();
      if (steps === EARLY + SPAN || steps === LATE + SPAN) spans.push(counter.take());
      return steps < LATE + SPAN;
    },
    expectFlat(): void {
      expect(spans).toHaveLength(2);
      for (const kind of ["blocks", "items"] as const) {
        const [early = 0, late = 0] = spans.map((span) => span[kind] / SPAN);
        expect(early, kind).toBeGreaterThan(0);
        // One pass over the history would add about 2,000 to each late step.
        expect(late - early, `more ${kind} in a late step`).toBeLessThan(100);
      }
    },
  };
}

const tools = [makeTool("read", (input) => input, { readOnly: true }), makeTool("write", (input) => input)];
let lastId = 0;
/** Random ids are made in batches, and a batch would fall into one span and not the other. */
const ids = () => `id_${++lastId}`;
const base = () => ({ tools, ids, clock: new VirtualClock(), system: "Be brief." });

test.each(["streaming", "nonStreaming"] as const)(
  "a %s turn costs the same after a thousand turns",
  async (turnMode) => {
    const meter = makeMeter();
    const client = scriptedClient(() => (meter.step() ? { text: "next", ...calls("read", "write") } : "done"));
    await new BareLoop({ ...base(), client, turnMode }).run("go", { maxTurns: Infinity });
    meter.expectFlat();
  },
);

test.each(["read", "unread"])(
  "a steered turn costs the same after a thousand turns of a stream that is %s",
  async (use) => {
    const meter = makeMeter();
    const loop = new BareLoop({ ...base(), client: scriptedClient(() => (meter.step() ? calls("write") : "done")) });
    loop.on("tool_end", () => loop.steering.push("go on"));
    const stream = loop.stream("go", { maxTurns: Infinity });
    if (use === "read") for await (const _ of stream);
    await stream.result;
    meter.expectFlat();
  },
);

test("a turn with a retry costs the same after a thousand turns", async () => {
  const meter = makeMeter();
  let attempts = 0;
  const client = scriptedClient(() => {
    if (attempts++ % 2 === 0) return new ProviderError("server", "down");
    return meter.step() ? calls("write") : "done";
  });
  await new BareLoop({ ...base(), ...instantRetries(), client }).run("go", { maxTurns: Infinity });
  meter.expectFlat();
});

test("a run costs the same after a thousand runs", async () => {
  const meter = makeMeter();
  let runs = 0;
  const loop = new BareLoop({ ...base(), client: makeClient(() => `answer ${++runs}`) });
  while (meter.step()) await loop.run("go");
  meter.expectFlat();
});

test("a cancelled run costs the same after a thousand, though nobody takes their leftover guidance", async () => {
  const meter = makeMeter();
  const loop = new BareLoop({ ...base(), client: makeClient(() => calls("write")) });
  loop.on("tool_start", () => {
    loop.steering.push("too late");
    loop.cancel();
  });
  while (meter.step()) await failureOf(loop.run("go"));
  meter.expectFlat();
});
