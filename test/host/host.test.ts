import { agentTool, LoopError, listSessions, memoryStore, ProviderError } from "steadyloop";
import { createHost } from "steadyloop/host";
import { fileStore } from "steadyloop/node";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { scratchDirectory } from "../memory/processes.js";
import { failureOf, makeClient } from "../support/harness.js";
import { hostConformance, readUntil, world } from "./conformance.js";

describe("on memoryStore", () => hostConformance(memoryStore));
describe("on fileStore", () => hostConformance(() => fileStore(scratchDirectory())));

test("each limit refuses with its name, and a full queue still takes a cancel", async () => {
  const { host, halfway, asked } = world(memoryStore);
  const one = await host({ maxRunning: 1, maxWaiting: 1, maxQueued: 1, maxMessageChars: 1_000 });
  await one.send("chat", "slow");
  await halfway;
  await one.send("chat", "queued", { key: "queued" });
  await one.send("other", "waits", { key: "waits" });
  const refusals = [one.send("chat", "more"), one.send("third", "more"), one.send("chat", "x".repeat(1_000))];
  expect(await Promise.all(refusals.map(failureOf))).toMatchObject([
    { code: "busy", message: expect.stringContaining("maxQueued is 1") },
    { code: "busy", message: expect.stringContaining("1 more wait") },
    { code: "invalid_input", message: expect.stringContaining("maxMessageChars is 1000") },
  ]);
  expect(asked).toEqual(["slow"]);
  await one.cancel("chat");
  await one.result("chat", "queued");
  expect(asked).toEqual(["slow", "waits", "queued"]);
});

test.each([
  ["throws", () => Promise.reject(new LoopError("invalid_input", "No such user.")), /No such user/],
  ["gives a bad option", (client) => ({ client, maxTokens: 5 }), /maxTokens/],
  ["gives a bad config", (client) => ({ client, config: { maxTurns: -1 } }), /maxTurns/],
])("a setup that %s fails that run alone", async (_, broken, message) => {
  const { host, client, errors } = world(memoryStore);
  const one = await host({ setup: ({ data }) => (data ? broken(client) : { client }) });
  await one.send("chat", "one", { key: "a", data: true });
  await one.send("chat", "two", { key: "b" });
  expect((await failureOf(one.result("chat", "a"))).message).toMatch(message);
  expect([(await one.result("chat", "b")).text, errors.length]).toEqual(["Re: two", 1]);
});

test("an input that is too large for the window fails its run, and the next goes on", async () => {
  const one = await world(memoryStore).host();
  const { key } = await one.send("chat", "word ".repeat(400_000));
  expect((await failureOf(one.result("chat", key))).code).toBe("context_exceeded");
  expect((await one.result("chat", (await one.send("chat", "two")).key)).text).toBe("Re: two");
});

test("a sub-agent's call is approved through the host, and a typed answer and metadata come back", async () => {
  const { host, client, tools, paid, store } = world(memoryStore);
  const helper = agentTool({ name: "helper", description: "Helps.", options: { client, tools } });
  const parent = makeClient([
    { calls: [{ name: "helper", callId: "h", input: { task: "pay" } }] },
    { calls: [{ name: "final_answer", input: { total: 1 } }] },
  ]);
  const config = { output: z.object({ total: z.number() }) };
  const one = await host({ setup: () => ({ client: parent, tools: [helper], config, metadata: { title: "Pay" } }) });
  await one.send("chat", "go", { key: "a" });
  expect(await one.result("chat", "a")).toMatchObject({ waiting: [{ callId: "h/c1" }] });
  await one.answer("chat", { approvals: { "h/c1": true } });
  expect([await one.result("chat", "a"), paid.length]).toMatchObject([{ output: { total: 1 } }, 1]);
  await readUntil(one, (event) => event.type === "run_end" && event.status === "completed");
  expect((await listSessions(await store)).sessions).toMatchObject([{ metadata: { title: "Pay" } }]);
});

test("the text of a failed attempt is taken back, live or after a rejoin", async () => {
  let attempts = 0;
  const { host } = world(memoryStore);
  let fail = () => {};
  const generate = async (_, { onDelta }) => {
    onDelta({ type: "text", text: `Attempt ${++attempts}` });
    if (attempts === 1) await new Promise((_, reject) => (fail = () => reject(new ProviderError("network", "Cut."))));
    return { parts: [{ type: "text", text: "Attempt 2" }], finishReason: "stop" };
  };
  const one = await host({
    setup: () => ({ client: { model: "m", generate }, managers: { retry: { baseDelayMs: 0 } } }),
  });
  await one.send("chat", "go", { key: "a" });
  const { cursor } = (await readUntil(one, ({ type }) => type === "text_delta")).at(-1);
  const live = readUntil(one, ({ type }) => type === "response", cursor);
  fail();
  await one.result("chat", "a");
  for (const events of [await live, await readUntil(one, ({ type }) => type === "response", cursor)])
    expect(events.map(({ type }) => type)).toEqual(["attempt_reset", "retry", "text_delta", "response"]);
});

test("a reader that never reads holds nothing up, and leaving ends no run", async () => {
  const { host, halfway, goOn } = world(memoryStore);
  const one = await host();
  const stalled = one.events("chat")[Symbol.asyncIterator]();
  const first = stalled.next();
  const leaving = new AbortController();
  const idle = one.events("other", { signal: leaving.signal })[Symbol.asyncIterator]().next();
  await one.send("chat", "slow", { key: "a" });
  await halfway;
  leaving.abort();
  goOn();
  expect([(await one.result("chat", "a")).text, (await first).value.type, (await idle).done]).toEqual([
    "Re: slow",
    "run_start",
    true,
  ]);
  await stalled.return();
});

test("bad cursors and a store with no inbox are refused by name", async () => {
  const one = await world(memoryStore).host();
  expect((await failureOf(() => one.events("chat", { after: "junk" }))).message).toMatch(/not a cursor/);
  expect((await failureOf(readUntil(one, () => true, "99-0"))).message).toMatch(/not a cursor of the session/);
  const store = { ...memoryStore(), inbox: undefined };
  expect((await failureOf(() => createHost({ store, setup: () => ({}) }))).message).toMatch(/inbox/);
});

test("a session that is deleted and begun again ends its old readers, and serves new ones", async () => {
  const { host, store } = world(memoryStore);
  const one = await host();
  const old = failureOf(readUntil(one, () => false));
  for (const key of ["a", "b"]) await one.result("chat", (await one.send("chat", key, { key })).key);
  await expect.poll(async () => (await store).delete("chat").catch(() => false)).toBe(true);
  await one.send("chat", "anew");
  expect((await old).message).toMatch(/was deleted/);
  expect((await readUntil(one, ({ type }) => type === "run_end")).at(-1)).toMatchObject({ text: "Re: anew" });
});

test("a session stays open for the messages that wait, each with its own result, and is then let go", async () => {
  const store = memoryStore();
  let opened = 0;
  const counting = { ...store, open: (...given) => ++opened && store.open(...given) };
  const { host, halfway } = world(() => counting);
  const one = await host();
  await one.send("chat", "slow", { key: "slow" });
  await halfway;
  const keys = ["a", "b", "c"];
  for (const key of keys) await one.send("chat", key, { key });
  const results = Promise.all(keys.map((key) => one.result("chat", key)));
  await one.cancel("chat");
  expect((await results).map(({ text }) => text)).toEqual(["Re: a", "Re: b", "Re: c"]);
  expect(opened).toBe(1);
  await (await store.open("chat")).close();
});
