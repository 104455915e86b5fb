import { agentTool, LoopError, listSessions, memoryStore, ProviderError } from "steadyloop";
import { createHost } from "steadyloop/host";
import { fileStore } from "steadyloop/node";
import { describe, expect, onTestFinished, test, vi } from "vitest";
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

test("a reader and a result hear of a run that another process began and ended between two sweeps", async () => {
  const directory = scratchDirectory();
  const { host, halfway, goOn } = world(() => fileStore(directory));
  const store = fileStore(directory);
  const [list, read] = [vi.fn(store.inbox.list), vi.spyOn(store, "read")];
  const far = await host({ store: { ...store, inbox: { ...store.inbox, list } }, sweepMs: 3_600_000 });
  const reading = readUntil(far, ({ type }) => type === "run_end");
  const near = await host();
  await near.send("chat", "slow", { key: "a" });
  await halfway;
  const result = far.result("chat", "a");
  await expect.poll(() => list.mock.settledResults.length > 0 && read.mock.settledResults.length > 1).toBe(true);
  goOn();
  await near.result("chat", "a");
  await far.recover();
  expect([(await reading).at(-1), await result]).toMatchObject([{ text: "Re: slow" }, { text: "Re: slow" }]);
});

test("a sweep reads nothing for an idle reader if the channel reaches everyone", async () => {
  const store = memoryStore();
  const read = vi.spyOn(store, "read");
  const one = await world(() => store).host();
  void readUntil(one, () => false);
  await new Promise(setImmediate);
  read.mockClear();
  await one.recover();
  await new Promise(setImmediate);
  expect(read).not.toHaveBeenCalled();
});

test("a full queue takes an interrupt, and a full queue or host takes a key that has run", async () => {
  const { host, halfway, asked } = world(memoryStore);
  const one = await host({ maxQueued: 1, maxRunning: 1, maxWaiting: 0 });
  for (const id of ["idle", "chat"]) {
    await one.result(id, (await one.send(id, "done", { key: "done" })).key);
    await new Promise(setImmediate);
  }
  await one.send("chat", "slow");
  await halfway;
  await one.send("chat", "queued", { key: "queued" });
  for (const id of ["idle", "chat"]) {
    expect((await failureOf(one.send(id, "more"))).code).toBe("busy");
    await one.send(id, "done", { key: "done" });
  }
  await one.send("chat", "urgent", { mode: "interrupt" });
  await one.result("chat", "queued");
  expect(asked).toEqual(["done", "done", "slow", "urgent", "queued"]);
});

test.each([[[]], [["zero"]]])("of two waiting edits of one message the later stays, after %j", async (earlier) => {
  const { host, halfway, goOn, said } = world(memoryStore);
  const one = await host();
  for (const text of earlier) await one.send("chat", text);
  await one.send("chat", { id: "m1", role: "user", content: "slow" });
  await halfway;
  for (const key of ["first", "second"]) await one.send("chat", key, { key, replaces: "m1" });
  goOn();
  await one.result("chat", "second");
  expect(await said()).toEqual([...earlier, "second"].flatMap((text) => [`user: ${text}`, `assistant: Re: ${text}`]));
});

test("sweeps try a damaged session ever less often, and recover() tries it at once", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const store = memoryStore();
  const writer = await store.open("chat");
  await writer.append(0, ["{}"]);
  await writer.close();
  const { host, errors } = world(() => store);
  const one = await host({ sweepMs: 1_000 });
  await new Promise(setImmediate);
  await one.send("chat", "one", { key: "a" });
  const failedAt = [];
  for (let sweep = 0; sweep <= 20; sweep++) {
    await new Promise(setImmediate);
    if (errors.splice(0).length > 0) failedAt.push(sweep);
    if (sweep < 20) await vi.advanceTimersByTimeAsync(1_000);
  }
  expect(failedAt).toEqual([0, 1, 3, 6, 11, 20]);
  await one.recover();
  await expect.poll(() => errors).toMatchObject([{ code: "corrupt_session" }]);
});
