// What happens when other hosts act between two steps of one.
import { type Inbox, memoryStore, type SessionStore, type SessionWriter } from "steadyloop";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred, makeTool } from "../support/harness.js";
import { readUntil, world } from "./conformance.js";

const NEVER_MS = 3_600_000;

test("a run that began while a host was taking the lock is resumed with its data", async () => {
  const real = memoryStore();
  const { host, client, halfway, goOn } = world(() => real);
  const [opening, mayOpen, working, mayReturn] = [deferred(), deferred(), deferred(), deferred()];
  const given: unknown[] = [];
  const open: SessionStore["open"] = async (id, options) => {
    opening.resolve();
    await mayOpen.promise;
    return real.open(id, options);
  };
  const pay = makeTool("pay", () => {
    working.resolve();
    return mayReturn.promise;
  });
  const first = await host({ setup: () => ({ client, tools: [pay] }) });
  await first.send("chat", "slow");
  await halfway;
  const setup = ({ data }) => {
    given.push(data);
    return { client };
  };
  const late = await host({ store: { ...real, open }, setup });
  await opening.promise;

  await first.send("chat", "pay", { key: "b", data: "ada" });
  goOn();
  await working.promise;
  const closing = first.close();
  mayReturn.resolve();
  await closing;
  mayOpen.resolve();
  await late.result("chat", "b");
  expect(given).toEqual(["ada"]);
});

test("a host that has lost its lock removes no answer that it knows nothing of", async () => {
  const real = memoryStore();
  const inbox = real.inbox as Inbox;
  const { host, paid } = world(() => real);
  const [stalled, mayGoOn] = [deferred(), deferred()];
  let writer: SessionWriter | undefined;
  let hasEnded = false;
  const open: SessionStore["open"] = async (id, options) => {
    const opened = await real.open(id, options);
    writer = opened;
    const append: SessionWriter["append"] = async (position, records) => {
      await opened.append(position, records);
      hasEnded ||= records.some((record) => record.includes('"finalize"'));
    };
    return { ...opened, append };
  };
  const list: Inbox["list"] = async (id) => {
    if (hasEnded) {
      await writer?.close();
      stalled.resolve();
      await mayGoOn.promise;
    }
    return inbox.list(id);
  };
  const stale = await host({ store: { ...real, open, inbox: { ...inbox, list, channel: undefined } } });
  await stale.send("chat", "one");
  await stalled.promise;

  const second = await host();
  await second.result("chat", (await second.send("chat", "pay", { key: "b" })).key);
  // The host that takes the answer goes before it can act on it.
  const put = inbox.put;
  inbox.put = (...letter) => second.close().then(() => put(...letter));
  await second.answer("chat", { approvals: { c1: true } });
  const closing = stale.close();
  mayGoOn.resolve();
  await closing;
  expect(await (await host()).result("chat", "b")).toMatchObject({ status: "completed" });
  expect(paid).toHaveLength(1);
});

test("a sweep leaves a session alone once after news of its run, and recover() does not", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const real = memoryStore();
  const { host, halfway } = world(() => real);
  const open = vi.fn(real.open);
  const other = await host({ store: { ...real, open }, sweepMs: 1_000 });
  const sweep = async () => {
    await vi.advanceTimersByTimeAsync(1_000);
    await new Promise(setImmediate);
  };
  await (await host({ sweepMs: NEVER_MS })).send("chat", "slow");
  await halfway;
  await readUntil(other, ({ type }) => type === "text_delta");
  await other.recover();
  await expect.poll(() => open.mock.calls.length).toBe(1);
  await sweep();
  expect(open).toHaveBeenCalledTimes(1);
  await sweep();
  expect(open).toHaveBeenCalledTimes(2);
});
