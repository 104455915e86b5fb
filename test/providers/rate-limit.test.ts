import {
  type GenerateOptions,
  type ModelClient,
  type ModelReply,
  type ModelRequest,
  ProviderError,
  type RateLimitOptions,
  rateLimit,
  textOf,
} from "steadyloop";
import { describe, expect, it } from "vitest";
import { eventsOf, failureOf, type HarnessOptions, makeClient, makeLoop, never } from "../support/harness.js";
import { settled, VirtualClock } from "../support/virtual-clock.js";

const DONE: ModelReply = { parts: [{ type: "text", text: "done" }], finishReason: "stop" };
const throttled = (retryAfterMs?: number) => new ProviderError("rate_limit", "Slow down.", { retryAfterMs });
const using = (tokens: number): ModelReply => ({ ...DONE, usage: { inputTokens: tokens - 1, outputTokens: 1 } });

interface World {
  /** Since the start. */
  now(): number;
  sleep(delayMs: number): Promise<void>;
}

/** A limited client over `serve`, with a record of what left and when. */
function limitedBy(
  limits: RateLimitOptions,
  serve: (index: number, world: World) => ModelReply | Promise<ModelReply> = () => DONE,
  clock = new VirtualClock(),
) {
  const start = clock.now();
  const world: World = {
    now: () => clock.now() - start,
    sleep: (delayMs) => new Promise((resolve) => clock.schedule(resolve, delayMs)),
  };
  const sentAt: number[] = [];
  const sent: string[] = [];
  const generate = async ({ messages }: ModelRequest) => {
    sentAt.push(world.now());
    return serve(sent.push(textOf(messages[0].parts)) - 1, world);
  };
  const client = rateLimit({ model: "served", generate } as ModelClient, { ...limits, clock });
  const ask = (text = "Go.", options?: GenerateOptions, settings = {}) =>
    client.generate(
      { messages: [{ id: "m", role: "user", parts: [{ type: "text", text }] }], tools: [], settings },
      options,
    );
  const askMany = (count: number) => clock.run(Promise.allSettled(Array.from({ length: count }, () => ask())));
  const loopWith = (options: HarnessOptions = {}) => makeLoop([], { ...options, client, clock });
  const runBatch = (count: number, options?: HarnessOptions) =>
    clock.run(Promise.all(Array.from({ length: count }, (_, index) => loopWith(options).loop.run(`Item ${index}.`))));
  return { clock, world, sent, sentAt, ask, askMany, loopWith, runBatch };
}

/** Three ways to allow so many requests a second. Each says whether it takes a request at this time. */
const SERVERS = {
  "a fixed window"(limit: number) {
    const counts = new Map<number, number>();
    return (now: number) => {
      const second = Math.floor(now / 1_000);
      return (counts.set(second, (counts.get(second) ?? 0) + 1).get(second) as number) <= limit;
    };
  },
  "a sliding window"(limit: number) {
    const taken: number[] = [];
    return (now: number) => now - (taken.at(-limit) ?? -Infinity) >= 1_000 && taken.push(now) > 0;
  },
  "a token bucket"(limit: number) {
    let [tokens, at] = [limit, 0];
    return (now: number) => {
      [tokens, at] = [Math.min(limit, tokens + ((now - at) * limit) / 1_000), now];
      return tokens >= 1 && tokens-- > 0;
    };
  },
};

describe.each(Object.entries(SERVERS))("200 loops, against 20 requests a second by %s,", (_, server) => {
  const serving = (retryAfterMs?: number) => {
    const takes = server(20);
    return async (index: number, { now, sleep }: World) => {
      await sleep((index * 37) % 45);
      if (!takes(now())) throw throttled(retryAfterMs);
      return DONE;
    };
  };

  it("draw no refusal, and end within 1.2 times the least possible time", async () => {
    const { runBatch, sent, world } = limitedBy({ requestsPerMinute: 1_200 }, serving(1_000));
    await runBatch(200);
    expect(sent).toEqual(Array.from({ length: 200 }, (_, index) => `Item ${index}.`));
    expect(world.now()).toBeLessThan(1.2 * 9_000);
  });

  it.each([
    [{ requestsPerMinute: 6_000 }, 1_000],
    [{ requestsPerMinute: 6_000 }, undefined],
    [{ concurrency: 8 }, 1_000],
    [{}, 1_000],
  ])("all complete under the wrong limits %o, with Retry-After %s", async (limits, retryAfterMs) => {
    const { runBatch, sent, world } = limitedBy(limits, serving(retryAfterMs));
    await runBatch(200);
    expect(sent.length - 200).toBeLessThan(Object.keys(limits).length > 0 ? 25 : 200);
    expect(world.now()).toBeLessThan(2 * 9_000);
  });
});

describe("the pace", () => {
  it("holds nothing back that is within it, and saves nothing up while idle", async () => {
    const { clock, askMany, sentAt } = limitedBy({ requestsPerMinute: 60 });
    await askMany(1);
    await clock.advance(60_000);
    await askMany(3);
    expect(sentAt).toEqual([0, 60_000, 61_050, 62_100]);
  });

  it.each([
    [3, 1_200],
    [3, 120_000],
  ])("is kept by timers that fire %i ms late, at %i a minute", async (lateMs, requestsPerMinute) => {
    const clock = new VirtualClock();
    const schedule = clock.schedule.bind(clock);
    clock.schedule = (callback, delayMs) => schedule(callback, delayMs + lateMs);
    const { askMany, sentAt } = limitedBy({ requestsPerMinute }, undefined, clock);
    await askMany(201);
    expect((sentAt[200] * requestsPerMinute) / 60_000 / 200).toBeCloseTo(1.07, 1);
  });

  it("lets no more requests fly than `concurrency`, and a failure frees its place", async () => {
    const { askMany, sentAt } = limitedBy({ concurrency: 2 }, async (index, { sleep }) => {
      await sleep(100);
      if (index === 0) throw new Error("A bug.");
      return DONE;
    });
    expect((await askMany(5)).map(({ status }) => status)).toEqual(["rejected", ...Array(4).fill("fulfilled")]);
    expect(sentAt).toEqual([0, 0, 100, 100, 200]);
  });
});

describe("tokensPerMinute", () => {
  it("holds in every minute, by reported usage", async () => {
    const { askMany, sentAt } = limitedBy({ tokensPerMinute: 10_000, concurrency: 1 }, () => using(3_000));
    await askMany(7);
    expect(sentAt).toEqual([0, 0, 0, 61_000, 61_000, 61_000, 122_000]);
  });

  it("counts the prompt and maxOutputTokens in flight, and gives back what was not used", async () => {
    const serve = (_: number, { sleep }: World) => sleep(100).then(() => using(10));
    const { clock, ask, sentAt } = limitedBy({ tokensPerMinute: 10_000 }, serve);
    const large = () => ask("word ".repeat(2_000), undefined, { maxOutputTokens: 3_000 });
    await clock.run(Promise.all([large(), large(), large()]));
    expect(sentAt).toEqual([0, 0, 100]);
  });

  it("gives a request above the whole limit a minute to itself, and lets no smaller one pass it", async () => {
    const { clock, ask, sentAt } = limitedBy({ tokensPerMinute: 5_000 });
    await clock.run(Promise.all([ask(), ask("word ".repeat(10_000)), ask()]));
    expect(sentAt).toEqual([0, 61_000, 122_000]);
  });

  it("does not count a refused request", async () => {
    const refusal = new ProviderError("bad_request", "No.", { status: 400 });
    const { askMany, sentAt } = limitedBy({ tokensPerMinute: 1_500 }, () => Promise.reject(refusal));
    await askMany(3);
    expect(sentAt).toEqual([0, 0, 0]);
  });
});

describe("a 429", () => {
  it("pauses all requests, slows them, and is forgotten", async () => {
    const serve = (index: number) => (index === 0 ? Promise.reject(throttled(5_000)) : DONE);
    const { askMany, sentAt } = limitedBy({ requestsPerMinute: 60 }, serve);
    await askMany(10);
    expect(sentAt.slice(0, 3)).toEqual([0, 5_000, 6_575]);
    expect(sentAt[9] - sentAt[8]).toBeCloseTo(1_050, -1);
  });

  it("slows the pace once for requests that were in flight together", async () => {
    const serve = (index: number, { sleep }: World) =>
      index < 10 ? sleep(100).then(() => Promise.reject(throttled())) : DONE;
    const { askMany, sentAt } = limitedBy({ concurrency: 10 }, serve);
    await askMany(12);
    expect(sentAt.slice(10)).toEqual([1_100, 1_175]);
  });

  it("with a very long wait sends every loop to its fallback, and the server gets nothing until then", async () => {
    const serve = (index: number) => (index === 0 ? Promise.reject(throttled(3_600_000)) : DONE);
    const { clock, runBatch, sentAt } = limitedBy({ concurrency: 1 }, serve);
    const managers = { fallback: [makeClient(() => "fallen back", "other")] };
    const texts = async (count: number) => (await runBatch(count, { managers })).map(({ text }) => text);
    expect([...(await texts(3)), ...(await texts(1))]).toEqual(Array(4).fill("fallen back"));
    await clock.advance(3_500_000);
    expect(await texts(1)).toEqual(["done"]);
    expect(sentAt).toEqual([0, 3_600_000]);
  });
});

describe("a cancel", () => {
  it("takes a request out of the queue, and the next gets its turn", async () => {
    const { clock, ask, sent, sentAt } = limitedBy({ requestsPerMinute: 60 });
    const controller = new AbortController();
    const replies = [ask("a"), ask("b", { signal: controller.signal }), ask("c")];
    controller.abort("enough");
    await expect(replies[1]).rejects.toBe("enough");
    await expect(ask("d", { signal: controller.signal })).rejects.toBe("enough");
    await clock.run(replies[2]);
    expect([sent, sentAt]).toEqual([
      ["a", "c"],
      [0, 1_050],
    ]);
  });

  it("of a whole batch sends no more, leaves no timer, and frees the place of a client that ignores it", async () => {
    const serve = (index: number) => (index === 0 ? never() : DONE);
    const { clock, loopWith, askMany, sent } = limitedBy({ concurrency: 1, requestsPerMinute: 60 }, serve);
    const controller = new AbortController();
    const failures = [1, 2, 3].map(() => failureOf(loopWith().loop.run("Go.", { signal: controller.signal })));
    await clock.advance(5_000);
    controller.abort();
    expect((await Promise.all(failures)).map(({ code }) => code)).toEqual(Array(3).fill("cancelled"));
    await settled();
    expect([sent.length, clock.pending]).toEqual([1, []]);
    expect(await askMany(1)).toMatchObject([{ status: "fulfilled" }]);
  });
});

describe.each(["streaming", "nonStreaming"] as const)("the deadlines of a %s turn", (turnMode) => {
  it("start when its request leaves the queue", async () => {
    const { clock, world, ask, loopWith } = limitedBy({ requestsPerMinute: 1 }, (index) => (index ? never() : DONE));
    await ask();
    const retry = { firstTokenTimeoutMs: 2_000, idleTimeoutMs: 500, maxRetries: 0 };
    const { loop, events } = loopWith({ turnMode, managers: { retry } });
    expect(await failureOf(clock.run(loop.run("Go.")))).toMatchObject({ cause: { kind: "timeout" } });
    expect([world.now(), eventsOf(events, "retry")]).toEqual([65_000, []]);
  });
});

describe("the limited client", () => {
  class Own implements ModelClient {
    readonly model = "own";
    #closed = false;
    get closed() {
      return this.#closed;
    }
    async generate(_: ModelRequest, options?: GenerateOptions) {
      options?.onDelta?.({ type: "text", text: "do" });
      options?.onDelta?.({ type: "text", text: "ne" });
      return DONE;
    }
    async contextWindow() {
      return this.#closed ? undefined : 4_096;
    }
    supportsToolConstraints = () => true;
    supportsOutputSchema({ withTools }: { withTools: boolean }) {
      return !withTools;
    }
    async [Symbol.asyncDispose]() {
      this.#closed = true;
    }
  }

  it("has every member of the client, also in a copy, and no other", async () => {
    const limited = rateLimit(Object.freeze(new Own()));
    const copy: ModelClient = { ...limited };
    expect([copy.model, await copy.contextWindow?.({}), copy.supportsToolConstraints?.()]).toEqual([
      "own",
      4_096,
      true,
    ]);
    expect([true, false].map((withTools) => limited.supportsOutputSchema({ withTools }))).toEqual([false, true]);
    await limited[Symbol.asyncDispose]();
    expect(limited.closed).toBe(true);
    expect(Object.keys(rateLimit({ model: "plain", generate: never })).sort()).toEqual(["generate", "model"]);
  });

  it("streams", async () => {
    const { loop, events } = makeLoop([], { client: rateLimit(new Own()) });
    await loop.run("Go.");
    expect(eventsOf(events, "text_delta").map(({ text }) => text)).toEqual(["do", "ne"]);
  });

  it.each([{ requestsPerMinute: 0 }, { tokensPerMinute: Number.NaN }, { concurrency: 1.5 }, { rpm: 60 }])(
    "refuses the options %o",
    async (options) => {
      const error = await failureOf(() => rateLimit(new Own(), options as never));
      expect(error).toMatchObject({ code: "invalid_input", message: expect.stringContaining(Object.keys(options)[0]) });
    },
  );
});
