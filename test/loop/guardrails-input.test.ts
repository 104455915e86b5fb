import {
  type BeforeInput,
  type Hooks,
  type InputDecision,
  LoopError,
  memoryStore,
  ProviderError,
  readRequest,
  readTranscript,
} from "steadyloop";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { ID, named, openLoop, storeWith, watchedStore } from "../durability/stored.js";
import {
  calls,
  deferred,
  eventsOf,
  failureOf,
  heldTool,
  makeClient,
  makeLoop,
  makeTool,
  never,
  once,
  orderOf,
  outline,
  type Script,
  sent,
  textIn,
} from "../support/harness.js";

const CARD = "4111-1111";
const said = ({ messages }: BeforeInput): string => messages.map(({ parts }) => textIn(parts)).join("\n");
const user = (content: string) => ({ role: "user", content }) as const;
const ifCard = (decide: (input: BeforeInput) => InputDecision): Hooks => ({
  beforeInput: async (input) => (said(input).includes(CARD) ? decide(input) : undefined),
});
const blocking = ifCard(() => ({ block: "a card number" }));
const masking = ifCard((input) => ({ messages: [user(said(input).replace(CARD, "[card]"))] }));
const pay = makeTool("pay", undefined, { needsApproval: true });

async function guarded(script: Script, hooks: Hooks | Hooks[], tools = [pay]) {
  const { store, durable } = watchedStore();
  const fallback = makeClient([], "fallback");
  const harness = await openLoop(store, script, { tools, managers: { hooks, fallback: [fallback] } });
  const { client, events, loop } = harness;
  const traces = () => JSON.stringify([durable, events, client.requests, fallback.requests, loop.machine]);
  return { ...harness, store, durable, traces };
}

describe("a block", () => {
  test("is a stored run with no messages, and the next message gets through", async () => {
    const { loop, client, events, store, traces } = await guarded(["Hello."], blocking);
    const error = await failureOf(loop.run(`Use ${CARD}`));
    expect(error).toMatchObject({ code: "blocked", run: { messages: [], turns: 0 } });
    expect(error.message).toBe("A hook blocked the input: a card number");
    expect(events).toMatchObject([
      { type: "run_start" },
      { type: "gate", gate: "input", decision: "block", reason: "a card number" },
      { type: "run_end", status: "failed", error: { code: "blocked" } },
    ]);
    await loop.run("Hi");
    expect(outline(sent(client.requests[0]))).toEqual(["user: Hi"]);
    expect(loop.session.runs.map(({ ending }) => ending?.type)).toEqual(["failed", "completed"]);
    expect(outline((await readTranscript(store, ID)).messages)).toEqual(["user: Hi", "assistant: Hello."]);
    expect(traces()).not.toContain(CARD);
  });

  test("holds after a crash at any record, with no hook to ask", async () => {
    const { loop, durable } = await guarded(["One."], blocking);
    await loop.run("Hi");
    const before = durable.length;
    await failureOf(loop.run(CARD));
    for (let length = before + 1; length <= durable.length; length++) {
      const after = await openLoop(await storeWith(durable.slice(0, length)), []);
      expect((await failureOf(after.loop.resume())).code).toBe("blocked");
      expect(outline(after.loop.conversation)).toEqual(["user: Hi", "assistant: One."]);
    }
  });

  test("leaves an open run alone", async () => {
    const { loop, durable, traces } = await guarded([named("pay"), "Paid."], blocking);
    await loop.run("Pay");
    const records = durable.length;
    expect((await failureOf(loop.run(CARD))).code).toBe("blocked");
    expect(durable).toHaveLength(records);
    expect(await loop.resume({ approvals: { pay: true } })).toMatchObject({ text: "Paid." });
    expect(traces()).not.toContain(CARD);
  });

  test("leaves a failed run to retry, and lets its own key be used again", async () => {
    const down = new ProviderError("auth", "Down.");
    const { loop, client } = makeLoop([down, "One.", "Two."], { managers: { hooks: blocking } });
    await failureOf(loop.run("Hi"));
    await failureOf(loop.run(CARD));
    await loop.retry();
    expect(outline(sent(client.requests[1]))).toEqual(["user: Hi"]);
    await failureOf(loop.run(CARD, { key: "k" }));
    expect((await failureOf(loop.run(CARD, { key: "k" }))).code).toBe("blocked");
    expect(await loop.run("No card", { key: "k" })).toMatchObject({ text: "Two." });
  });

  test.for<[string, (input: BeforeInput) => unknown]>([
    ["throws an error that quotes the input", (input) => JSON.parse(said(input))],
    ["returns the text in place of a decision", said],
    ["returns false", () => false],
    ["misspells its decision", () => ({ blok: "No." })],
    ["leaves no message", () => ({ messages: [] })],
    ["gives an assistant's message", () => ({ messages: [{ role: "assistant", content: "Hi" }] })],
  ])("comes from a hook that %s", async ([, beforeInput]) => {
    const { loop, traces } = await guarded([], { beforeInput } as Hooks);
    expect((await failureOf(loop.run(`x ${CARD}`))).code).toBe("blocked");
    expect(traces()).not.toContain(CARD);
  });

  async function expectCause(thrown: Error): Promise<void> {
    const { loop } = await guarded(
      [named("pay")],
      ifCard(() => {
        throw thrown;
      }),
    );
    expect((await failureOf(loop.run(CARD))).cause).toBe(thrown);
    await loop.run("Pay");
    expect((await failureOf(loop.run(CARD))).cause).toBe(thrown);
  }

  test("has what the hook threw as its cause, beside an open run too", () => expectCause(new Error("Offline")));
  test("has the error of a loop that the hook ran as its cause", () => expectCause(new LoopError("provider", "Down.")));
});

describe("a rewrite", () => {
  test("is all that later hooks, the store, events and the model see", async () => {
    const { loop, store, traces } = await guarded(["Fine."], [masking, blocking]);
    await loop.run({ id: "m1", metadata: { from: "web" }, ...user(`Use ${CARD}`) });
    expect(loop.conversation[0]).toMatchObject({ id: "m1", metadata: { from: "web" } });
    expect(outline(sent(await readRequest(store, ID)))).toEqual(["user: Use [card]"]);
    expect(traces()).not.toContain(CARD);
  });

  test("may lay new content over a copy of the message", async () => {
    const hooks = ifCard(({ messages }) => ({ messages: messages.map((each) => ({ ...each, content: "[card]" })) }));
    const { loop, traces } = await guarded(["Fine."], hooks);
    await loop.run(CARD);
    expect(traces()).not.toContain(CARD);
  });

  test("may add a message, which takes no other's id", async () => {
    const hooks: Hooks = { beforeInput: ({ messages }) => ({ messages: [user("Note"), ...messages] }) };
    const { loop } = makeLoop(["Fine."], { managers: { hooks } });
    await loop.run({ id: "m1", ...user("Hi") });
    expect(outline(loop.conversation.filter(({ id }) => id === "m1"))).toEqual(["user: Hi"]);
  });
});

describe("a ready reply", () => {
  const hooks: Hooks = { beforeInput: (input) => (said(input).includes("hours") ? { reply: "9 to 5." } : undefined) };

  test("is a turn with no request and no cost, which later requests have", async () => {
    const { loop, events, store } = await guarded(["Bye."], hooks);
    const run = await loop.run("Your hours?");
    expect(run).toMatchObject({ status: "completed", text: "9 to 5.", turns: 1, usage: { inputTokens: 0 } });
    expect(events.map(({ type }) => type).join(" ")).toBe(
      "run_start input gate turn_start text_delta response turn_end run_end",
    );
    await loop.run("Thanks");
    expect((await failureOf(readRequest(store, ID, { turn: 1 }))).message).toContain("no request for turn 1");
    const told = ["user: Your hours?", "assistant: 9 to 5.", "user: Thanks"];
    expect(outline(sent(await readRequest(store, ID, { turn: 2 })))).toEqual(told);
    expect(outline((await readTranscript(store, ID)).messages)).toEqual([...told, "assistant: Bye."]);
  });

  test("is given after a crash at any record", async () => {
    const { loop, durable } = await guarded([], hooks);
    await loop.run("Your hours?");
    for (let length = 2; length <= durable.length; length++) {
      const after = await openLoop(await storeWith(durable.slice(0, length)), []);
      await after.loop.resume();
      expect(outline(after.loop.conversation)).toEqual(["user: Your hours?", "assistant: 9 to 5."]);
    }
  });

  test("does not spare the input a later hook", async () => {
    const { loop, traces } = await guarded([], [hooks, masking]);
    expect(await loop.run(`hours ${CARD}`)).toMatchObject({ text: "9 to 5." });
    expect(traces()).not.toContain(CARD);
  });

  test("must fit the schema of a typed run, and is never corrected by a model", async () => {
    const { loop, client } = makeLoop([], {
      managers: { hooks: { beforeInput: (input) => ({ reply: said(input) }) } },
    });
    const output = z.object({ open: z.boolean() });
    expect(await loop.run('{"open":true}', { output })).toMatchObject({ output: { open: true } });
    expect((await failureOf(loop.run("Closed.", { output }))).code).toBe("invalid_output");
    expect(client.requests).toEqual([]);
  });

  test("does not pass for a provider's acceptance of what came before it", async () => {
    const refusing: Script = ({ messages }) =>
      JSON.stringify(messages).includes("poison") ? new ProviderError("bad_request", "Refused.") : "Fine.";
    const { loop } = makeLoop(refusing, { managers: { hooks } });
    await loop.run("Hi");
    await loop.run("hours and poison");
    expect(await loop.run("Hi again")).toMatchObject({ text: "Fine." });
  });
});

describe("steering", () => {
  test.for<[string, Hooks, string[]]>([
    ["rewritten", masking, ["user: Use [card]", "user: Hurry"]],
    ["dropped if it is blocked", blocking, ["user: Hurry"]],
    ["dropped if the hook answers it", ifCard(() => ({ reply: "No cards." })), ["user: Hurry"]],
  ])("is %s, and the run goes on", async ([, hooks, told]) => {
    const { loop, client, events, traces } = await guarded([calls("read"), "Done."], hooks, [makeTool("read")]);
    once(loop, "tool_start", () => [`Use ${CARD}`, "Hurry"].map((text) => loop.steering.push(text)));
    await loop.run("Go");
    expect(outline(sent(client.requests[1])).slice(3)).toEqual(told);
    expect(eventsOf(events, "gate").filter(({ gate }) => gate === "input")).toHaveLength(2 - told.length);
    expect(loop.steering.takeLeftovers()).toEqual([]);
    expect(traces()).not.toContain(CARD);
  });

  test("keeps its order, and a run neither ends nor pauses while a slow hook has it", async () => {
    const beforeInput = (input: BeforeInput) =>
      said(input).startsWith("Slow") ? new Promise<void>((resolve) => setImmediate(resolve)) : undefined;
    const script = [() => steer("Slow 1", "Quick").then(() => "One."), () => steer("Slow 2").then(() => named("pay"))];
    const store = memoryStore();
    const { loop } = await openLoop(store, script, { tools: [pay], managers: { hooks: { beforeInput } } });
    const steer = async (...texts: string[]): Promise<unknown> => texts.map((text) => loop.steering.push(text));
    expect(await loop.run("Go")).toMatchObject({ status: "paused" });
    await loop.close();
    const later = await openLoop(store, ["Two."], { tools: [pay] });
    await later.loop.resume({ approvals: { pay: true } });
    const users = outline(later.loop.conversation.filter(({ role }) => role === "user"));
    expect(users).toEqual(["user: Go", "user: Slow 1", "user: Quick", "user: Slow 2"]);
  });

  test("that a cancel finds unchecked goes back to the host, and nowhere else", async () => {
    const slow = heldTool("slow");
    const beforeInput = (input: BeforeInput) => (said(input) === CARD ? never() : undefined);
    const { loop, traces } = await guarded([calls("slow")], { beforeInput }, [slow.tool]);
    const running = failureOf(loop.run("Go"));
    await slow.started;
    loop.steering.push(CARD);
    loop.cancel();
    slow.result.resolve("Done.");
    expect((await running).code).toBe("cancelled");
    expect(outline(loop.steering.takeLeftovers())).toEqual([`user: ${CARD}`]);
    expect(traces()).not.toContain(CARD);
  });
});

describe("append", () => {
  test("screens each user message with its context, and adds none if one is blocked", async () => {
    const contexts: unknown[] = [];
    const noting: Hooks = { beforeInput: ({ context }) => void contexts.push(context) };
    const masked = await guarded([], [noting, masking]);
    await masked.loop.append([user(CARD), { role: "assistant", content: "Noted." }], { context: "ann" });
    expect(outline(masked.loop.conversation)).toEqual(["user: [card]", "assistant: Noted."]);
    expect(contexts).toEqual(["ann"]);
    const blocked = await guarded([], blocking);
    expect((await failureOf(blocked.loop.append([user("Hi"), user(CARD)]))).code).toBe("blocked");
    expect(blocked.loop.conversation).toEqual([]);
    expect(masked.traces() + blocked.traces()).not.toContain(CARD);
  });

  test("has added its messages when the loop is free again", async () => {
    const { loop } = makeLoop(() => "Fine.", { managers: { hooks: masking } });
    const appending = loop.append(user("First"));
    while (
      await loop.compact().then(
        () => false,
        (error) => error.code === "busy",
      )
    );
    expect(outline(loop.conversation)).toEqual(["user: First"]);
    await appending;
  });
});

test("a cancel ends the wait for the hook, which has the signal, and no run begins", async () => {
  const asked = deferred<BeforeInput>();
  const beforeInput = (input: BeforeInput) => {
    asked.resolve(input);
    return never();
  };
  const { loop, events } = makeLoop([], { managers: { hooks: { beforeInput } } });
  const running = failureOf(loop.run("Hi", { context: "ann" }));
  const { signal, context } = await asked.promise;
  expect((await failureOf(loop.run("Too soon"))).code).toBe("busy");
  loop.cancel();
  expect([(await running).code, signal.aborted, context]).toEqual(["cancelled", true, "ann"]);
  expect([loop.state, orderOf(events, "run_start")]).toEqual(["start", []]);
});

test.each([
  ["finalize()", (loop) => loop.finalize()],
  ["leaving the stream", (_, stream) => stream[Symbol.asyncIterator]().return()],
])("%s ends a run whose input is still being checked", async (_, stop) => {
  const { loop } = makeLoop([], { managers: { hooks: { beforeInput: never } } });
  const stream = loop.stream("Hello");
  await stop(loop, stream);
  expect([(await failureOf(stream.result)).code, loop.conversation]).toEqual(["cancelled", []]);
});

test("a key that is sent again after its reply was rewound does not double a rewritten input", async () => {
  const { loop } = makeLoop(["One.", "Two."], { managers: { hooks: masking } });
  await loop.run(CARD, { key: "k" });
  loop.rewindHistoryTo(1);
  await loop.run(CARD, { key: "k" });
  expect(outline(loop.conversation)).toEqual(["user: [card]", "assistant: Two."]);
});
