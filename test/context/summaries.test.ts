import { type ModelRequest, type SummarizingOptions, summarizingCompactor } from "steadyloop";
import { expect, test } from "vitest";
import { deferred, failureOf, makeClient, never, outline, sent } from "../support/harness.js";
import { chat, dump, refusal, reporting, sizedLoop, sizedTool, sizeOf, text, toolTurn, warningsIn } from "./sizes.js";

const history = [...chat(1_000), ...toolTurn("a", 1_000), ...chat(7_000)];

function summarising(options: SummarizingOptions, messages = history) {
  return sizedLoop(() => "ok", { messages, context: { compactor: summarizingCompactor(options) } });
}

test("the loop's own model gets the old turns as plain text, and its summary goes into a user message", async () => {
  const isSummary = (request: ModelRequest) => request.system !== "be brief";
  const { loop, client } = sizedLoop((request) => reporting(0, { text: isSummary(request) ? "the gist" : "ok" }), {
    system: "be brief",
    tools: [sizedTool("read", 0)],
    messages: history,
    context: { compactor: summarizingCompactor({ instructions: "keep the paths" }) },
  });
  const run = await loop.run("the task");
  const asked = client.requests.filter(isSummary);
  for (const { tools, messages, system } of asked) {
    expect(tools).toEqual([]);
    expect(messages).toMatchObject([{ role: "user", parts: [{ type: "text" }] }]);
    expect(system).toContain("keep the paths");
  }
  expect(dump(asked)).toMatch(/the task.*called read.*a begins/);
  const lines = outline(sent(client.requests.at(-1)));
  expect(lines).toContainEqual(expect.stringMatching(/^user: .*the gist$/s));
  expect(lines.slice(-2)).toEqual([`assistant: ${text(500, "old 14:")}`, "user: the task"]);
  expect(run).toMatchObject({ text: "ok", turns: 1, usage: { outputTokens: client.requests.length } });
});

test.each([
  { source: "the loop", window: 10_000, options: {} },
  { source: "the option", window: 2_000, options: { contextWindow: 2_000 } },
  { source: "its probe", window: 3_000, probe: async () => 3_000 },
  { source: "the loop if its probe fails", window: 10_000, probe: () => Promise.reject(new Error("no route")) },
])("pieces fit the summariser's window, from $source, and miss nothing", async ({ window, options, probe }) => {
  let pieces = 0;
  const client = { ...makeClient(() => text(50_000, `notes ${++pieces}:`)), contextWindow: probe };
  const harness = summarising({ client, ...options }, chat(40_000));
  await harness.loop.run("go");
  expect(warningsIn(harness)).toEqual([]);
  for (const [index, request] of client.requests.entries()) {
    expect(sizeOf(request) + (request.settings.maxOutputTokens ?? window)).toBeLessThanOrEqual(window);
    if (index > 0) expect(dump(request)).toContain(`notes ${index}:`);
  }
  expect(new Set(dump([client.requests, harness.client.requests]).match(/old \d+:/g)).size).toBe(80);
  expect(sizeOf(harness.client.requests[0])).toBeLessThan(6_000);
});

test("one message larger than the window is cut to fit its piece", async () => {
  const client = makeClient(() => "the gist");
  const { loop } = summarising({ client }, [...chat(500), ...toolTurn("a", 50_000), ...chat(1_000)]);
  await loop.run("go");
  expect(dump(client.requests)).toMatch(/a begins.*a ends/);
  expect(Math.max(...client.requests.map(sizeOf))).toBeLessThan(10_000);
});

test.each([
  ["fails", () => new Error("out of credit")],
  ["is refused as too large", () => refusal()],
  ["writes nothing", () => ({ reasoning: "hm", text: " " })],
  ["hangs", never],
])("if the summariser %s, the default compactor stands in, and the next run works", async (_, reply) => {
  const harness = summarising({ client: makeClient(reply) });
  const { loop, client, clock } = harness;
  expect((await clock.run(loop.run("go"))).text).toBe("ok");
  expect(warningsIn(harness)).toEqual(["compactor_failed"]);
  expect(dump(client.requests[0])).toContain("earlier messages were removed");
  expect(sizeOf(client.requests[0])).toBeLessThan(6_000);
  expect((await loop.run("again")).text).toBe("ok");
});

test("a summary outlives a later summariser that fails", async () => {
  let works = true;
  const { loop, client } = summarising({ client: makeClient(() => (works ? "the gist" : new Error("down"))) });
  await loop.run("go");
  works = false;
  await loop.run(text(6_000));
  expect(dump(client.requests.at(-1))).toMatch(/the gist.*earlier messages were removed/);
});

test("a cancel reaches a summariser that hangs, and loses no message", async () => {
  const asked = deferred<AbortSignal | undefined>();
  let hangs = true;
  const client = makeClient((_, { signal }) => {
    asked.resolve(signal);
    return hangs ? never() : "the gist";
  });
  const harness = summarising({ client });
  const failure = failureOf(harness.loop.run("go"));
  const signal = await asked.promise;
  harness.loop.cancel();
  expect((await failure).code).toBe("cancelled");
  expect(signal?.aborted).toBe(true);
  expect(sizeOf(harness.loop.conversation)).toBe(9_000);
  expect(warningsIn(harness)).toEqual([]);
  hangs = false;
  expect((await harness.loop.run("again")).text).toBe("ok");
});
