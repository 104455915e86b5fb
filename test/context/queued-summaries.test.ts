import { createBudget, rateLimit, summarizingCompactor } from "steadyloop";
import { expect, test } from "vitest";
import { makeClient, never } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";
import { chat, dump, sizedLoop, warningsIn } from "./sizes.js";

const context = { compactor: summarizingCompactor(), timeoutMs: 1_000 };

test("a summary's deadline stands still in a client's queue, and runs again after it", async () => {
  const clock = new VirtualClock();
  const start = clock.now();
  const client = rateLimit(makeClient(["first", "second", never]), { requestsPerMinute: 1, clock });
  const loops = [1, 2, 3].map(() => sizedLoop([], { client, clock, context, messages: chat(4_000) }));
  await clock.run(Promise.all(loops.map(({ loop }) => loop.compact())));
  expect(loops.map(warningsIn)).toEqual([[], [], ["compactor_failed"]]);
  expect(dump(loops[1].loop.conversation)).toContain("second");
  expect(clock.now() - start).toBe(2 * 63_000 + 1_000);
});

test("summaries reserve from a shared budget, and wait for it outside their deadline", async () => {
  const clock = new VirtualClock();
  const budget = createBudget({ tokens: 11_000 });
  const reply = { text: "notes", usage: { inputTokens: 2_900, outputTokens: 100 } };
  const client = makeClient(() => new Promise((resolve) => clock.schedule(() => resolve(reply), 900)));
  const options = { client, clock, context, messages: chat(4_000), managers: { budget } };
  const loops = Array.from({ length: 5 }, () => sizedLoop([], options));
  await clock.run(Promise.all(loops.map(({ loop }) => loop.compact())));
  expect(loops.map((harness) => warningsIn(harness).length)).toEqual([0, 0, 0, 1, 1]);
  expect(budget.spent.tokens).toBe(9_000);
});
