// Once `cancel` has resolved, nothing more begins, wherever the run stood and whichever host was asked.
import { agentTool, type Inbox, memoryStore, type SessionStore } from "steadyloop";
import { expect, test, vi } from "vitest";
import { deferred, failureOf, makeClient, makeTool } from "../support/harness.js";
import { world } from "./conformance.js";

const NEVER_MS = 3_600_000;
const withInbox = (store: SessionStore, more: Partial<Inbox>) => ({
  ...store,
  inbox: { ...(store.inbox as Inbox), ...more },
});
const unconnected = () => withInbox(memoryStore(), { channel: undefined });

/** `pass` waits until the test opens it. */
function gate() {
  const [reached, opened] = [deferred(), deferred()];
  const pass = () => {
    reached.resolve();
    return opened.promise;
  };
  return { pass, reached: reached.promise, open: opened.resolve };
}

test.each(["the same host", "a host that it cannot hear"])(
  "an approved call is cancelled during setup by %s",
  async (by) => {
    const { host, client, tools, paid } = world(unconnected);
    const { pass, reached, open } = gate();
    let setups = 0;
    const setup = async () => {
      if (++setups === 2) await pass();
      return { client, tools };
    };
    const [one, other] = [await host({ setup, sweepMs: NEVER_MS }), await host({ sweepMs: NEVER_MS })];
    await one.result("chat", (await one.send("chat", "pay", { key: "a" })).key);
    await one.answer("chat", { approvals: { c1: true } });
    await reached;
    await (by === "the same host" ? one : other).cancel("chat");
    open();
    expect([(await failureOf(one.result("chat", "a"))).code, paid]).toEqual(["cancelled", []]);
  },
);

test("a message that is cancelled while it waits for the host sends no request", async () => {
  const { host, asked, halfway, goOn, said } = world(memoryStore);
  const one = await host({ maxRunning: 1 });
  await one.send("other", "slow");
  await halfway;
  await one.send("chat", "one", { key: "a" });
  await one.cancel("chat");
  goOn();
  expect((await failureOf(one.result("chat", "a"))).code).toBe("cancelled");
  expect([asked, await said()]).toEqual([["slow"], ["user: one"]]);
});

test("a cancel ends the messages that interrupt too, and leaves the one that is queued", async () => {
  const { host, asked, halfway, goOn } = world(memoryStore);
  const one = await host({ maxRunning: 1 });
  await one.result("chat", (await one.send("chat", "pay", { key: "a" })).key);
  await one.send("other", "slow");
  await halfway;
  await one.send("chat", "queued", { key: "queued" });
  for (const key of ["b", "c"]) await one.send("chat", key, { key, mode: "interrupt" });
  await one.cancel("chat");
  goOn();
  for (const key of ["a", "b", "c"]) expect((await failureOf(one.result("chat", key))).code).toBe("cancelled");
  await one.result("chat", "queued");
  expect(asked).toEqual(["pay", "slow", "queued"]);
});

test.each([
  ["call", false, false],
  ["read-only call", true, false],
  ["call of a sub-agent", false, true],
  ["read-only call of a sub-agent", true, true],
])("with no channel, a cancel from another host stops the next %s", async (_, readOnly, isInner) => {
  const { host } = world(unconnected);
  const { pass, reached, open } = gate();
  const mail = vi.fn(() => "Sent.");
  const generate = async () => {
    await pass();
    return { parts: [{ type: "tool_call", name: "mail", input: {} }], finishReason: "tool_calls" };
  };
  const options = { client: { model: "m", generate }, tools: [makeTool("mail", mail, { readOnly })] };
  const outer = {
    client: makeClient([{ calls: [{ name: "helper", input: { task: "Mail." } }] }]),
    tools: [agentTool({ name: "helper", description: "Helps.", options })],
  };
  const one = await host({ setup: () => (isInner ? outer : options), sweepMs: NEVER_MS });
  await one.send("chat", "go", { key: "a" });
  await reached;
  await (await host({ sweepMs: NEVER_MS })).cancel("chat");
  open();
  expect((await failureOf(one.result("chat", "a"))).code).toBe("cancelled");
  expect(mail).not.toHaveBeenCalled();
});

test("quick turns share one read of the inbox", async () => {
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  const real = memoryStore();
  const list = vi.fn((real.inbox as Inbox).list);
  const one = await world(() => withInbox(real, { list })).host({
    setup: ({ data }) => {
      const calls = Array.from({ length: Number(data) }, (_, n) => ({ calls: [{ name: "work", input: { n } }] }));
      return { client: makeClient([...calls, "Done."]), tools: [makeTool("work", ({ n }) => `Did ${n}.`)] };
    },
    sweepMs: NEVER_MS,
  });
  const readsFor = async (turns: number) => {
    await one.result(`chat${turns}`, (await one.send(`chat${turns}`, "go", { data: turns })).key);
    await new Promise(setImmediate);
    return list.mock.calls.filter(([id]) => id === `chat${turns}`).length;
  };
  const reads = [await readsFor(0), await readsFor(20)];
  clock.mockRestore();
  expect(reads[1]).toBe(reads[0]);
});

test.each(["before", "after"])(
  "an interrupt that is withdrawn %s it is taken has no effect, or all of it",
  async (when) => {
    const real = memoryStore();
    const inbox = real.inbox as Inbox;
    const { pass, reached, open } = gate();
    let isArmed = false;
    // The withdrawal comes when the host has read the interrupt, or when the run has ended.
    const list: Inbox["list"] = async (id) => {
      const letters = await inbox.list(id);
      const hasEnded = (await real.read(id))?.records.some((record) => record.includes('"finalize"'));
      if (isArmed && (when === "before" || hasEnded)) await pass();
      return letters;
    };
    const { host, halfway, goOn } = world(() => real);
    const one = await host({ store: withInbox(real, { list }), sweepMs: NEVER_MS });
    const other = await host({ sweepMs: NEVER_MS });
    await one.send("chat", "slow", { key: "a" });
    await halfway;
    isArmed = true;
    await other.send("chat", "urgent", { key: "b", mode: "interrupt" });
    await reached;
    const withdrawn = await other.withdraw("chat", "b");
    open();
    await new Promise(setImmediate);
    goOn();
    const { status } = await other.result("chat", "a").catch((error) => error.run);
    expect([withdrawn, status]).toEqual(when === "before" ? [true, "completed"] : [false, "cancelled"]);
  },
);
