import { type GenerateOptions, type ModelClient, ProviderError } from "steadyloop";
import { describe, expect, test } from "vitest";
import {
  calls,
  eventsOf,
  failureOf,
  makeClient,
  makeLoop,
  makeTool,
  never,
  nextEvent,
  once,
  orderOf,
  outline,
  sent,
} from "../support/harness.js";

const down = () => new ProviderError("server", "down");

test("a retryable fault gets three more attempts at the same request, within one turn", async () => {
  const { loop, client, clock, events } = makeLoop(down);
  const error = await failureOf(clock.run(loop.run("go")));
  expect(error).toMatchObject({ code: "provider", cause: { kind: "server" }, run: { turns: 0 } });
  expect(client.requests.map((request) => outline(sent(request)))).toEqual(Array(4).fill(["user: go"]));
  expect(eventsOf(events, "retry").map((event) => event.attempt)).toEqual([1, 2, 3]);
  expect(eventsOf(events, "turn_start")).toHaveLength(1);
});

test("each turn has its own attempts", async () => {
  const faults = [down(), down(), down()];
  const { loop, clock } = makeLoop([...faults, calls("work"), ...faults, "done"], { tools: [makeTool("work")] });
  expect((await clock.run(loop.run("go"))).turns).toBe(2);
});

test.each([new ProviderError("auth", "bad key"), new TypeError("a bug")])("%s is not retried", async (cause) => {
  const { loop, client, clock } = makeLoop([cause]);
  expect(await failureOf(clock.run(loop.run("go")))).toMatchObject({ code: "provider", cause });
  expect(client.requests).toHaveLength(1);
});

describe("the back-off", () => {
  async function delaysWith(random: number): Promise<number[]> {
    const { loop, clock, events } = makeLoop(down, { random: () => random });
    await failureOf(clock.run(loop.run("go")));
    return eventsOf(events, "retry").map((event) => event.delayMs);
  }

  test("grows, and is jittered", async () => {
    const [low, high] = [await delaysWith(0), await delaysWith(0.99)];
    for (const [index, delayMs] of low.entries()) {
      expect(delayMs).toBeGreaterThan(low[index - 1] ?? 0);
      expect(delayMs).toBeLessThan(high[index] ?? 0);
    }
  });

  test.each([
    [100, [500, 750, 1_000]],
    [1_000, [1_000, 1_500, 1_999]],
    [60_000, [60_000, 67_500, 74_998]],
    [118_000, [118_000, 119_000, 119_999]],
  ])("is spread out after a Retry-After of %i ms, up to maxDelayMs", async (retryAfterMs, expected) => {
    const delays = [0, 0.5, 0.9999].map(async (random) => {
      const refusal = new ProviderError("rate_limit", "wait", { retryAfterMs });
      const { loop, clock, events } = makeLoop([refusal, "done"], { random: () => random });
      await clock.run(loop.run("go"));
      return eventsOf(events, "retry")[0]?.delayMs;
    });
    expect(await Promise.all(delays)).toEqual(expected);
  });

  test("lasts at least as long as the server asks", async () => {
    const refusal = new ProviderError("rate_limit", "wait", { retryAfterMs: 30_000 });
    const { loop, client, clock } = makeLoop([refusal, "done"], { random: () => 0 });
    const run = loop.run("go");
    await nextEvent(loop, "retry");
    await clock.advance(29_999);
    expect(client.requests).toHaveLength(1);
    await clock.advance(1);
    expect((await run).text).toBe("done");
  });
});

test("a failed attempt leaves only its usage, and its deltas are reset before the next", async () => {
  const breakOff = (_: unknown, { onDelta }: GenerateOptions) => {
    onDelta?.({ type: "text", text: "half an ans" });
    return new ProviderError("network", "reset", { usage: { inputTokens: 10, outputTokens: 3 } });
  };
  const { loop, clock, events } = makeLoop([breakOff, { text: "whole", usage: { inputTokens: 10, outputTokens: 1 } }]);
  const run = await clock.run(loop.run("go"));
  expect(run).toMatchObject({ turns: 1, usage: { inputTokens: 20, outputTokens: 4 } });
  expect(outline(loop.conversation)).toEqual(["user: go", "assistant: whole"]);
  expect(orderOf(events, "text_delta", "attempt_reset", "response")).toEqual([
    "text_delta",
    "attempt_reset",
    "text_delta",
    "response",
  ]);
});

test("an attempt that showed nothing needs no reset", async () => {
  const { loop, clock, events } = makeLoop([down(), "done"]);
  await clock.run(loop.run("go"));
  expect(eventsOf(events, "attempt_reset")).toEqual([]);
});

test("an empty reply is retried and never enters the history", async () => {
  const { loop, clock } = makeLoop(["", { reasoning: "hmm" }, "done"]);
  await clock.run(loop.run("go"));
  expect(outline(loop.conversation)).toEqual(["user: go", "assistant: done"]);
});

describe("deadlines", () => {
  const retry = { firstTokenTimeoutMs: 5_000, idleTimeoutMs: 1_000 };

  test.each(["streaming", "nonStreaming"] as const)(
    "abort and retry a %s attempt that never answers",
    async (turnMode) => {
      let signal: AbortSignal | undefined;
      const hang = (_: unknown, options: GenerateOptions) => {
        signal = options.signal;
        return never();
      };
      const { loop, clock, events } = makeLoop([hang, "done"], { turnMode });
      expect((await clock.run(loop.run("go"))).text).toBe("done");
      expect(signal?.aborted).toBe(true);
      expect(eventsOf(events, "retry")).toMatchObject([{ kind: "timeout" }]);
    },
  );

  test("spare a slow stream, end a stalled one, and ignore what that says later", async () => {
    let say = (_: string): void => {};
    const trickle = (_: unknown, { onDelta }: GenerateOptions) => {
      say = (text) => onDelta?.({ type: "text", text });
      return never();
    };
    const { loop, clock, events } = makeLoop([trickle, "done"], { managers: { retry } });
    const run = loop.run("go");
    await clock.advance(4_999);
    for (let count = 0; count < 10; count++) {
      say(".");
      await clock.advance(999);
    }
    expect(eventsOf(events, "retry")).toEqual([]);
    await clock.advance(1);
    expect(eventsOf(events, "retry")).toMatchObject([{ kind: "timeout" }]);
    say("late");
    await clock.run(run);
    expect(
      eventsOf(events, "text_delta")
        .map((event) => event.text)
        .join(""),
    ).toBe("..........done");
  });
});

describe("fallback clients", () => {
  test("take over in order, each with its own attempts, for the rest of the run", async () => {
    const [second, third] = [makeClient(down, "second"), makeClient([calls("work"), "done"], "third")];
    const { loop, client, clock, events } = makeLoop(down, {
      tools: [makeTool("work")],
      managers: { fallback: [second, third] },
    });
    await clock.run(loop.run("go"));
    expect([client, second, third].map(({ requests }) => requests.length)).toEqual([4, 4, 2]);
    expect(eventsOf(events, "model_switched")).toMatchObject([
      { from: "scripted", to: "second", reason: "fallback" },
      { from: "second", to: "third", reason: "fallback" },
    ]);
    expect(loop.session.runs[0]?.turns.map((turn) => turn.model)).toEqual(["third", "third"]);
  });

  test("give way to the loop's own client in the next run", async () => {
    const managers = { retry: { maxRetries: 0 }, fallback: [makeClient(["spare"])] };
    const { loop } = makeLoop([down(), "own"], { managers });
    expect([(await loop.run("first")).text, (await loop.run("second")).text]).toEqual(["spare", "own"]);
  });
});

test("a client that breaks its contract fails the run with the reason", async () => {
  const client = { model: "odd", generate: async () => ({ text: "hi" }) } as unknown as ModelClient;
  const { loop } = makeLoop([], { client });
  expect(await failureOf(loop.run("go"))).toMatchObject({
    code: "provider",
    message: expect.stringContaining("reply.parts"),
  });
});

describe("a switch of model by the host", () => {
  const switched = [{ from: "scripted", to: "other", reason: "host" }];

  test("between runs holds for the next", async () => {
    const { loop, events } = makeLoop([]);
    loop.switchModel(makeClient(["from other"], "other"));
    expect((await loop.run("go")).text).toBe("from other");
    expect(eventsOf(events, "model_switched")).toMatchObject(switched);
  });

  test("in a run holds from the next turn, and for later runs", async () => {
    const { loop, events } = makeLoop([calls("work")], { tools: [makeTool("work")] });
    once(loop, "tool_start", () => loop.switchModel(makeClient(["red", "blue"], "other")));
    expect([(await loop.run("first")).text, (await loop.run("second")).text]).toEqual(["red", "blue"]);
    expect(eventsOf(events, "model_switched")).toMatchObject(switched);
  });

  test("during a final reply holds for the turn that guidance earns", async () => {
    const { loop } = makeLoop(["poor answer", "from the old model"]);
    once(loop, "text_delta", () => {
      loop.switchModel(makeClient(["from other"], "other"));
      loop.steering.push("try harder");
    });
    expect((await loop.run("go")).text).toBe("from other");
  });

  test("during a run's last turn is still announced", async () => {
    const { loop, events } = makeLoop(["red"]);
    once(loop, "text_delta", () => loop.switchModel(makeClient(["blue"], "other")));
    await loop.run("first");
    expect((await loop.run("second")).text).toBe("blue");
    expect(eventsOf(events, "model_switched")).toMatchObject(switched);
  });
});
