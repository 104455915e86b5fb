import { handoff, LoopError, memoryStore, readTranscript, textOf, tool } from "steadyloop";
import { createHost } from "steadyloop/host";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { failureOf, heldTool, makeClient, never } from "../support/harness.js";

/** "call NAME" calls that tool, a result is passed on, and anything else is echoed. */
function reply({ messages }) {
  const last = messages.findLast(({ metadata }) => metadata?.source !== "transient");
  const text = textOf(last.parts);
  if (last.role === "tool") return "Noted.";
  if (last.metadata?.backgroundCall) return `Result: ${text.split("\n")[1]}`;
  return text.startsWith("call ")
    ? { calls: [{ name: text.slice(5), callId: "c", input: { amount: 250 } }] }
    : `Re: ${text}`;
}

function world(options, store = memoryStore()) {
  const client = makeClient(reply);
  const setup = vi.fn(({ data }) => ({ client, ...options, config: { context: data } }));
  const errors = [];
  const host = createHost({ store, setup, onError: (error) => errors.push(error) });
  onTestFinished(async () => {
    await host.close();
    expect(errors).toEqual([]);
  });
  const say = async (text, more = {}) => host.result("s", (await host.send("s", text, more)).key);
  const until = async (isLast) => {
    const events = [];
    for await (const event of host.events("s")) if (events.push(event) && isLast(event)) break;
    return events;
  };
  const hasSaid = (text) => until((event) => event.type === "response" && textOf(event.message.parts) === text);
  return { host, store, client, setup, say, until, hasSaid };
}

test("the user chats on during a background call, whose result then gets a run with its message's key and data", async () => {
  const slow = heldTool("slow", { background: true });
  const { host, store, setup, say, until, hasSaid } = world({ tools: [slow.tool] });
  await host.send("s", "call slow", { key: "job", data: "ada" });
  const result = host.result("s", "job");
  await hasSaid("Noted.");
  expect([(await say("one")).text, (await say("two")).text]).toEqual(["Re: one", "Re: two"]);
  expect((await slow.started).signal.aborted).toBe(false);
  slow.result.resolve("42");
  expect((await result).text).toBe("Result: 42");
  expect(setup.mock.lastCall[0].data).toBe("ada");
  const events = await until((event) => event.type === "run_end" && event.text === "Result: 42");
  expect(events.filter(({ type }) => type === "background_end")).toMatchObject([{ callId: "c", key: "job" }]);
  expect(await store.inbox.list("s")).toEqual([]);
});

test("a cancel ends a background call that an earlier run left", async () => {
  const slow = heldTool("slow", { background: true });
  const { host, say, hasSaid } = world({ tools: [slow.tool] });
  await host.send("s", "call slow", { key: "job" });
  await hasSaid("Noted.");
  await say("one");
  await host.cancel("s");
  expect((await failureOf(host.result("s", "job"))).code).toBe("cancelled");
  expect((await slow.started).signal.aborted).toBe(true);
});

test("a background call with no execute holds no message up, and is answered on another host", async () => {
  const tools = [tool({ name: "ask", background: true })];
  const first = world({ tools });
  expect(await first.say("call ask", { key: "job" })).toMatchObject({ status: "paused", waiting: [{ callId: "c" }] });
  expect((await first.say("one")).text).toBe("Re: one");
  expect((await first.host.result("s", "job")).status).toBe("paused");
  await first.host.close();
  const { host } = world({ tools }, first.store);
  await host.answer("s", { results: { c: { output: "Yes" } } });
  expect((await host.result("s", "job")).text).toBe("Result: Yes");
});

test("a background call goes on while a later run waits for an approval", async () => {
  const slow = heldTool("slow", { background: true });
  const pay = tool({ name: "pay", needsApproval: true, execute: () => "Paid" });
  const { host, say, until, hasSaid } = world({ tools: [slow.tool, pay] });
  await host.send("s", "call slow", { key: "job" });
  await hasSaid("Noted.");
  const { waiting } = await say("call pay", { key: "pay" });
  slow.result.resolve("42");
  await until(({ type }) => type === "background_end");
  await host.answer("s", { approvals: { [waiting[0].callId]: true } });
  expect((await host.result("s", "pay")).text).toBe("Noted.");
  expect((await host.result("s", "job")).text).toBe("Result: 42");
});

test("one message's result gets through while another's call waits for the host", async () => {
  const slow = heldTool("slow", { background: true });
  const { host, say, hasSaid } = world({ tools: [slow.tool, tool({ name: "ask", background: true })] });
  await say("call ask", { key: "ask" });
  await host.send("s", "call slow", { key: "job" });
  await slow.started;
  await say("one");
  await host.result("s", "ask");
  slow.result.resolve("42");
  await hasSaid("Result: 42");
  expect([(await host.result("s", "job")).status, (await host.result("s", "ask")).status]).toEqual([
    "completed",
    "paused",
  ]);
});

test("a run that a close left with a turn to take goes on, though a background call waits for the host", async () => {
  const held = heldTool("held");
  const tools = [held.tool, tool({ name: "ask", background: true })];
  const client = makeClient([
    {
      calls: [
        { name: "ask", input: {} },
        { name: "held", input: {} },
      ],
    },
    "Asked.",
  ]);
  const first = world({ tools, client });
  await first.host.send("s", "Go", { key: "m" });
  await held.started;
  const closing = first.host.close();
  held.result.resolve("ok");
  await closing;
  expect(await world({ tools, client }, first.store).host.result("s", "m")).toMatchObject({
    status: "paused",
    text: "Asked.",
  });
});

test("an edit that does not fit leaves the call waiting, and one that does runs exactly", async () => {
  const execute = vi.fn(() => "Paid");
  const { host, say } = world({
    tools: [tool({ name: "pay", input: z.object({ amount: z.number().max(500) }), needsApproval: true, execute })],
  });
  await say("call pay", { key: "m" });
  await host.answer("s", { approvals: { c: { input: { amount: 900 } } } });
  expect((await host.result("s", "m")).waiting).toMatchObject([
    { input: { amount: 250 }, problem: expect.stringContaining("amount") },
  ]);
  await host.answer("s", { approvals: { c: { input: { amount: 50 } } } });
  await host.result("s", "m");
  expect(execute.mock.calls.map(([input]) => input)).toEqual([{ amount: 50 }]);
});

test("what beforeInput blocks or rewrites reaches no inbox, and it is asked once", async () => {
  const store = memoryStore();
  const put = vi.spyOn(store.inbox, "put");
  const beforeInput = vi.fn(({ messages, context }) => {
    const text = textOf(messages[0].parts);
    if (text.includes("bomb")) return { block: `Not for ${context}.` };
    return text === "hours?"
      ? { reply: "Nine to five." }
      : { messages: [{ role: "user", content: text.replace(/\d+/, "#") }] };
  });
  const { say, setup, client } = world({ managers: { hooks: { beforeInput } } }, store);
  expect(await failureOf(say("a bomb", { data: "ada" }))).toMatchObject({
    code: "blocked",
    message: expect.stringContaining("Not for ada."),
  });
  expect([(await say("card 4111")).text, (await say("hours?")).text]).toEqual(["Re: card #", "Nine to five."]);
  expect(
    JSON.stringify([put.mock.calls.map(([, { text }]) => text), (await readTranscript(store, "s")).messages]),
  ).not.toMatch(/bomb|card 4111/);
  expect([beforeInput.mock.calls.length, setup.mock.calls.length, client.requests.length]).toEqual([3, 3, 1]);
});

const masking = {
  beforeInput: ({ messages }) => ({
    messages: [{ role: "user", content: `<${textOf(messages[0].parts).replace(/\d+/, "#")}>` }],
  }),
};

test("a message that no hook could see, because setup failed, is not stored", async () => {
  const { setup } = world({ managers: { hooks: masking } });
  const working = setup.getMockImplementation();
  const host = createHost({
    store: memoryStore(),
    onError: () => {},
    setup: (session) => (session.data ? Promise.reject(new LoopError("store", "Down.")) : working(session)),
  });
  await host.send("s", "card 4111", { key: "a", data: true });
  expect(await failureOf(host.result("s", "a"))).toMatchObject({
    code: "store",
    message: expect.stringMatching(/Down.*Send it again/),
  });
  expect((await host.result("s", (await host.send("s", "hello")).key)).text).toBe("Re: <hello>");
  expect((await host.store.read("s")).records.join()).not.toContain("card");
  await host.close();
});

test("after a handoff, the loop's hook and the agent's each see a message once, before the inbox", async () => {
  const billing = handoff({ name: "billing", description: "Bills.", options: { managers: { hooks: masking } } });
  const beforeInput = vi.fn();
  const { say, store } = world({ tools: [billing], managers: { hooks: { beforeInput } } });
  await say("call billing");
  const put = vi.spyOn(store.inbox, "put");
  expect([(await say("card 4111")).text, beforeInput.mock.calls.length]).toEqual(["Re: <card #>", 2]);
  expect(put.mock.calls[0][1].text).not.toContain("card 4111");
});

test("a cancel rejects a send whose hook hangs, and the next message gets through", async () => {
  const beforeInput = vi.fn().mockImplementationOnce(never);
  const { host, say } = world({ managers: { hooks: { beforeInput } } });
  const sending = failureOf(host.send("s", "one"));
  await vi.waitFor(() => expect(beforeInput).toHaveBeenCalled());
  await host.cancel("s");
  expect([(await sending).code, beforeInput.mock.calls[0][0].signal.aborted, (await say("two")).text]).toEqual([
    "cancelled",
    true,
    "Re: two",
  ]);
});

test("a cancel keeps no text that afterModel has yet to pass", async () => {
  const { host, store, until } = world({ managers: { hooks: { afterModel: never, streamUnchecked: true } } });
  await host.send("s", "secret", { key: "m" });
  await until(({ type }) => type === "text_delta");
  await host.cancel("s");
  await failureOf(host.result("s", "m"));
  await host.close();
  expect((await store.read("s")).records.join()).not.toContain("Re: ");
});

test.each([[false], [{ input: { amount: 50 } }]])(
  "%o is refused behind an approval that is still in the inbox",
  async (second) => {
    const { host, say, setup } = world({ tools: [tool({ name: "pay", needsApproval: true, execute: () => "Paid" })] });
    await say("call pay");
    const [options, slow] = [setup.mock.results[0].value, heldTool("slow").result];
    setup.mockImplementationOnce(() => slow.promise.then(() => options));
    await host.answer("s", { approvals: { c: true } });
    expect((await failureOf(host.answer("s", { approvals: { c: second } }))).message).toMatch(/approved already/);
    slow.resolve();
  },
);

test("the waiting calls of two messages can both be seen, and answered in any order", async () => {
  const { host, say } = world({ tools: [tool({ name: "ask", background: true })] });
  const [a, b] = [await say("call ask", { key: "a" }), await say("call ask", { key: "b" })];
  expect((await host.result("s", "a")).waiting).toEqual(a.waiting);
  await host.answer("s", { results: { [a.waiting[0].callId]: { output: "A" } } });
  expect([(await host.result("s", "a")).text, (await host.result("s", "b")).waiting]).toEqual(["Result: A", b.waiting]);
});

test("a host that is closing still takes another's cancel of its background call", async () => {
  const slow = heldTool("slow", { background: true });
  const first = world({ tools: [slow.tool] });
  await first.host.send("s", "call slow", { key: "job" });
  await first.hasSaid("Noted.");
  const closing = first.host.close();
  await world({ tools: [slow.tool] }, first.store).host.cancel("s");
  await closing;
  expect((await slow.started).signal.aborted).toBe(true);
});
