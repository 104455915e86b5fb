import { type CompactionRequest, type Compactor, defaultCompactor } from "steadyloop";
import { describe, expect, test, vi } from "vitest";
import { deferred, eventsOf, failureOf, never, outline, sent } from "../support/harness.js";
import { chat, dump, sizedLoop, sizeOf, text, toolTurn, warningsIn } from "./sizes.js";

const messages = [...chat(8_000), ...toolTurn("a", 500)];

describe("a user's compactor", () => {
  test("is told the task and the target, and its conversation is sent", async () => {
    const compactor = vi.fn<Compactor>(({ task }) => [{ role: "user", content: "so far \ud83d" }, ...task]);
    const { loop, client } = sizedLoop(["ok"], { messages, context: { compactor } });
    await loop.run("go");
    const request = compactor.mock.calls[0]?.[0] as CompactionRequest;
    expect(request).toMatchObject({ reason: "threshold", window: 10_000, messages: { length: 19 } });
    expect(request.targetTokens).toBeLessThan(6_000);
    expect(request.count(text(120))).toBe(120);
    expect(outline(sent(client.requests[0]))).toEqual(["user: so far \ufffd", "user: go"]);
  });

  test("may return copies of the messages that it keeps", async () => {
    const harness = sizedLoop(["ok"], {
      messages,
      context: { compactor: (request) => structuredClone(request.messages.slice(-5)) },
    });
    await harness.loop.run("go");
    expect(warningsIn(harness)).toEqual([]);
    expect(sizeOf(harness.client.requests[0])).toBe(1_500);
  });

  test.each<[string, Compactor]>([
    ["throws", () => Promise.reject(new Error("broken"))],
    ["returns no list", () => undefined as never],
    ["returns no messages", () => []],
    ["returns something that is no message", () => [{ role: "user" } as never]],
    ["leaves a result without its call", (request) => request.messages.slice(-2)],
    ["leaves a call without its result", (request) => request.messages.slice(-3).toSpliced(1, 1)],
    ["repeats a message", ({ task }) => [...task, ...task]],
    ["leaves no user message", (request) => request.messages.slice(-3, -1)],
  ])("gives way to the default one if it %s", async (_, compactor) => {
    const harness = sizedLoop(["ok"], { messages, context: { compactor } });
    await harness.loop.run("go");
    expect(warningsIn(harness)).toEqual(["compactor_failed"]);
    expect(dump(harness.client.requests[0])).toContain("earlier messages were removed");
  });

  test("is aborted at its deadline, and a late answer changes nothing", async () => {
    const asked = deferred<CompactionRequest>();
    const late = deferred<CompactionRequest["messages"]>();
    const compactor: Compactor = (request) => {
      asked.resolve(request);
      return late.promise;
    };
    const { loop, clock } = sizedLoop(["ok"], { messages, context: { compactor, timeoutMs: 1_000 } });
    const run = loop.run("go");
    const request = await asked.promise;
    await clock.advance(1_000);
    await run;
    expect(request.signal.aborted).toBe(true);
    const before = loop.conversation;
    late.resolve(request.task);
    await clock.advance(0);
    expect(loop.conversation).toEqual(before);
  });

  test("cannot make the conversation larger", async () => {
    const compactor: Compactor = (request) => [{ role: "user", content: text(5_000) }, ...request.messages];
    const { loop, client } = sizedLoop(["ok"], { messages, context: { compactor } });
    await loop.run("go");
    expect(sizeOf(client.requests[0])).toBe(8_500);
  });
});

describe("a hook before compaction", () => {
  test("can veto, and then a turn that fits is served as it is", async () => {
    const beforeCompact = vi.fn(async () => ({ veto: true }));
    const { loop, client, events } = sizedLoop(["ok"], { messages, managers: { hooks: { beforeCompact } } });
    await loop.run("go");
    expect(beforeCompact.mock.calls).toMatchObject([[{ reason: "threshold", window: 10_000 }]]);
    expect(sizeOf(client.requests[0])).toBe(8_500);
    expect(eventsOf(events, "gate")).toMatchObject([{ gate: "compaction", decision: "block" }]);
    expect(eventsOf(events, "compacted")).toEqual([]);
  });

  test("ends the run if it vetoes for a turn that does not fit", async () => {
    const { loop } = sizedLoop([], { messages, managers: { hooks: { beforeCompact: () => ({ veto: true }) } } });
    expect((await failureOf(loop.run(text(2_000)))).code).toBe("context_exceeded");
  });

  test("gives instructions in order, and is passed over if it throws", async () => {
    const compactor = vi.fn(defaultCompactor);
    const hooks = [
      { beforeCompact: async () => ({ instructions: "keep paths" }) },
      { beforeCompact: () => Promise.reject(new Error("broken")) },
      { beforeCompact: () => {} },
      { beforeCompact: () => ({ instructions: "keep numbers" }) },
    ];
    const harness = sizedLoop(["ok"], { messages, context: { compactor }, managers: { hooks } });
    await harness.loop.run("go");
    expect(compactor.mock.calls[0]?.[0].instructions).toBe("keep paths\nkeep numbers");
    expect(warningsIn(harness)).toEqual(["hook_failed"]);
  });

  test("does not hold up a cancel", async () => {
    const asked = deferred<AbortSignal>();
    const beforeCompact = ({ signal }: { signal: AbortSignal }) => {
      asked.resolve(signal);
      return never();
    };
    const { loop } = sizedLoop([], { messages, managers: { hooks: { beforeCompact } } });
    const failure = failureOf(loop.run("go"));
    const signal = await asked.promise;
    loop.cancel();
    expect((await failure).code).toBe("cancelled");
    expect(signal.aborted).toBe(true);
    expect(sizeOf(loop.conversation)).toBe(8_500);
  });
});
