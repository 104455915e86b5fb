import {
  type ContextOptions,
  type LoopOptions,
  type ModelClient,
  type ModelRequest,
  ProviderError,
  summarizingCompactor,
  tool,
} from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, record } from "./shop.js";

const TURNS = 30;
const prices = { scripted: { input: 3, output: 15, cachedInput: 0.3 } };
const read = tool({
  name: "read",
  input: z.object({ page: z.number() }),
  readOnly: true,
  execute: ({ page }) => `Page ${page} says many things. `.repeat(40 + ((page * 7) % 50)),
});

/** Its replies are the same whatever it is sent. It counts in its own way, and caches the start of the last request. */
function provider(): ModelClient {
  let [page, last] = [0, [] as string[]];
  const tokensIn = (pieces: string[]): number => Math.ceil(pieces.join("").length / 3.3);
  return scriptedClient(({ system, tools, messages }: ModelRequest) => {
    const pieces = [JSON.stringify([system, tools]), ...messages.map(({ parts }) => JSON.stringify(parts))];
    const cached = pieces.slice(
      0,
      pieces.findIndex((piece, place) => piece !== last[place]),
    );
    last = pieces;
    const usage = { inputTokens: tokensIn(pieces), cachedInputTokens: tokensIn(cached), outputTokens: 30 };
    return ++page < TURNS ? { ...call("read", { page }), usage } : { text: "Done.", usage };
  });
}

const agent = (context: ContextOptions) =>
  ({ tools: [read], managers: { context, budget: { prices } } }) satisfies Partial<LoopOptions>;
const recordings = new Map<ContextOptions, ReturnType<typeof record>>();

function session(context: ContextOptions): ReturnType<typeof record> {
  const recording = recordings.get(context) ?? record([], { ...agent(context), client: provider() });
  recordings.set(context, recording);
  return recording;
}

const summarising = (options = {}) =>
  summarizingCompactor({ client: scriptedClient(() => "Pages were read. ".repeat(60)), ...options });

const ROOMY = { window: 100_000 };
const SMALL = { window: 8_000 };
const SUMMARY_REQUEST = expect.stringContaining("request for a summary is not stored");
const PRUNED = { window: 12_000, prune: true };
const SUMMARISED = { window: 8_000, compactor: summarising() };

describe("the usage under other context settings is close to what a real run with them has", () => {
  test.each<[string, ContextOptions, ContextOptions, object]>([
    [
      "a smaller window",
      ROOMY,
      SMALL,
      { recorded: "stays as it is", now: expect.stringMatching(/^is compacted from/) },
    ],
    ["a larger window", SMALL, ROOMY, { recorded: expect.stringMatching(/^is compacted/), now: "stays as it is" }],
    ["prune", ROOMY, PRUNED, { now: expect.stringMatching(/^is pruned from/) }],
    ["summaries that were never written", ROOMY, SUMMARISED, { now: expect.stringMatching(/^is summarised/) }],
    ["no more summaries", SUMMARISED, ROOMY, { recorded: expect.stringMatching(/^is summarised/) }],
    ["another compactor", SMALL, SUMMARISED, { now: expect.stringMatching(/^is summarised/) }],
  ])("%s", async (_, before, after, difference) => {
    const [recorded, real] = [await session(before), (await session(after)).loop.session.usage];
    const unchecked = before.compactor ? [SUMMARY_REQUEST] : [];
    expect(await recorded.replay()).toEqual({ differences: [], usage: recorded.loop.session.usage, unchecked });
    const { usage, differences } = await recorded.replay(agent(after));
    expect(differences).toMatchObject([{ what: "the conversation", times: 1, ...difference }]);
    expect(usage.estimated).toBe(true);
    for (const field of ["inputTokens", "cachedInputTokens", "usd"] as const) {
      // How much a summariser would write is a guess, and output is dear.
      const tolerance = field === "usd" && after.compactor ? 0.2 : 0.05;
      expect(Math.abs((usage[field] ?? 0) / (real[field] ?? 0) - 1), field).toBeLessThan(tolerance);
    }
  });
});

test("a session that had no prices gets today's", async () => {
  const { replay, loop } = await record([{ text: "Hi.", usage: { inputTokens: 1_000, outputTokens: 100 } }]);
  expect(loop.session.usage.usd).toBeUndefined();
  expect((await replay({ managers: { budget: { prices } } })).usage.usd).toBeCloseTo(0.0045, 6);
});

test("a summariser that failed is no difference, and is named as unchecked", async () => {
  const client = scriptedClient(() => new ProviderError("server", "Down."));
  const { replay } = await session({ ...SMALL, compactor: summarising({ client }) });
  expect(await replay()).toMatchObject({
    differences: [],
    unchecked: [expect.stringContaining("A compactor failed"), SUMMARY_REQUEST],
  });
});

test("a summariser that keeps other messages is found", async () => {
  const { differences } = await session(SUMMARISED);
  const changed = agent({ ...SMALL, compactor: summarising({ maxSummaryTokens: 50 }) });
  expect(await differences(changed)).toMatchObject([{ what: "the conversation" }]);
});

test("a manual compaction with a target of its own is taken as recorded, and named as unchecked", async () => {
  const { replay } = await record([], { ...agent(ROOMY), client: provider() }, async (loop) => {
    await loop.run("Read.");
    await loop.compact({ targetTokens: 2_000 });
    await loop.run("More.");
  });
  expect(await replay()).toMatchObject({ differences: [], unchecked: [expect.stringContaining("loop.compact()")] });
});
