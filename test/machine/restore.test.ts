import { deepStrictEqual } from "node:assert";
import fc from "fast-check";
import { type Feed, LoopMachine, type Policy } from "steadyloop";
import { validateRequest } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { calling, feed, input, machineAfter, refusalOf, restored, toolTurn } from "./feeds.js";
import { FEED_TYPES, randomFeed } from "./random-feeds.js";

const POLICIES: Policy[] = [
  {},
  { window: 1000, pruneAt: 0.5 },
  { window: 1000, autoCompact: false, budget: { limits: { tokens: 120, durationMs: 800, usd: 0.5 } } },
];

function observe(machine: LoopMachine) {
  const { state, history, pending, conversation, figure, session, hasOpenRun } = machine;
  const steps = state === "start" ? [] : POLICIES.map((policy) => machine.nextStep(policy));
  return { state, history, pending, conversation, figure, session, hasOpenRun, steps, snapshot: machine.toJSON() };
}

function forRandomRuns(property: (seeds: number[]) => void): void {
  const seeds = fc.array(fc.noBias(fc.nat()), { maxLength: 70, size: "max" });
  fc.assert(fc.property(seeds, property), { seed: 20_240_607, numRuns: 100 });
}

describe("in random runs", () => {
  it("a machine that is restored from JSON at every step takes the same steps as one that never is", () => {
    const seen = new Set<string>();
    forRandomRuns((seeds) => {
      const original = machineAfter();
      let copy = machineAfter();
      for (const [position, seed] of seeds.entries()) {
        const next = randomFeed(original, seed, position);
        const refusal = refusalOf(() => original.apply(next));
        deepStrictEqual(refusalOf(() => copy.apply(next))?.message, refusal?.message);
        if (refusal) continue;
        copy = restored(copy);
        const observed = observe(original);
        deepStrictEqual(observe(copy), observed);
        for (const kind of [next.type, observed.state, ...observed.steps.map((step) => `step ${step.type}`)]) {
          seen.add(kind);
        }
      }
    });
    const states = ["start", "awaiting_model", "awaiting_tools", "paused", "terminal"];
    const steps = ["call_llm", "call_tools", "compact", "pause", "done"].map((type) => `step ${type}`);
    expect([...seen].sort()).toEqual([...FEED_TYPES, ...states, ...steps].sort());
  });

  it("a refused feed changes nothing, so the accepted ones alone replay the session", () => {
    const refused = new Set<string>();
    forRandomRuns((seeds) => {
      const machine = machineAfter();
      const journal: Feed[] = [];
      let before = JSON.stringify(machine);
      for (const [position, seed] of seeds.entries()) {
        const next = randomFeed(machine, seed, position);
        const refusal = refusalOf(() => machine.apply(next));
        const after = JSON.stringify(machine);
        if (refusal) {
          refused.add(next.type);
          deepStrictEqual(after, before);
        } else journal.push(next);
        before = after;
      }
      deepStrictEqual(observe(machineAfter(...JSON.parse(JSON.stringify(journal)))), observe(machine));
    });
    const neverRefused = ["budget_warning", "define", "gate", "metadata", "model", "spend", "switch", "upgrade"];
    expect([...refused, ...neverRefused].sort()).toEqual([...FEED_TYPES].sort());
  });

  it("the history is always valid, and so is the conversation whenever the model is due", () => {
    forRandomRuns((seeds) => {
      const machine = machineAfter();
      for (const [position, seed] of seeds.entries()) {
        if (refusalOf(() => machine.apply(randomFeed(machine, seed, position)))) continue;
        if (machine.history.length > 0) validateRequest({ messages: machine.history });
        if (machine.state === "awaiting_model") validateRequest({ messages: machine.conversation });
      }
    });
  });
});

describe("a snapshot", () => {
  it("is read as text too, with or without a byte order mark", () => {
    const machine = machineAfter(input("q"), calling("a", { c: "read" }));
    for (const mark of ["", "\uFEFF"]) {
      expect(observe(LoopMachine.fromJSON(mark + JSON.stringify(machine)))).toEqual(observe(machine));
    }
  });

  it("shares nothing with the machines that it came from or made", () => {
    const machine = machineAfter(input("q"));
    const snapshot = machine.toJSON();
    const text = JSON.stringify(snapshot);
    feed(machine, ...toolTurn("a", "write"));
    feed(LoopMachine.fromJSON(snapshot), ...toolTurn("b", "write"));
    expect(JSON.stringify(snapshot)).toBe(text);
  });

  it("can be taken of the most deeply nested feed that the machine accepts", () => {
    for (let depth = 120; depth < 160; depth++) {
      const machine = machineAfter(input("q"));
      const nested = JSON.parse(`${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`);
      const parts = [{ type: "tool_call", callId: "c", name: "read", input: nested }] as const;
      const message = { id: "a", role: "assistant", parts } as const;
      refusalOf(() => machine.apply({ type: "reply", message, finishReason: "tool_calls" }));
      expect(restored(machine).conversation).toEqual(machine.conversation);
    }
  });
});
