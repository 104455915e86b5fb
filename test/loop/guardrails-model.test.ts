import {
  type AfterModel,
  type BeforeModel,
  forkSession,
  type Hooks,
  memoryStore,
  ProviderError,
  readRequest,
  readTranscript,
} from "steadyloop";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { feedsIn, ID, named, openLoop, storeWith, watchedStore } from "../durability/stored.js";
import {
  calls,
  eventsOf,
  failureOf,
  instantRetries,
  makeClient,
  makeLoop,
  makeTool,
  never,
  offered,
  once,
  orderOf,
  outline,
  type Script,
  sent,
  textIn,
} from "../support/harness.js";

const SECRET = "swordfish";
const usage = { inputTokens: 100, outputTokens: 10 };
const read = makeTool("read", undefined, { readOnly: true });
const pay = makeTool("pay", undefined, { needsApproval: true });
const down = new ProviderError("auth", "Down.");
const has = (what: unknown): boolean => JSON.stringify(what).includes(SECRET);

describe("beforeModel blocks", () => {
  const hooks: Hooks = { beforeModel: ({ request }) => (has(request.messages) ? { block: "a secret" } : undefined) };

  test("a run's first request, for the fallback too, and its input leaves the conversation", async () => {
    const fallback = makeClient([], "fallback");
    const { loop, client, events } = makeLoop(["One.", "Two."], { managers: { hooks, fallback: [fallback] } });
    await loop.run("Hi");
    const error = await failureOf(loop.run(SECRET));
    expect([error.code, outline(error.discarded ?? [])]).toEqual(["blocked", [`user: ${SECRET}`]]);
    expect(eventsOf(events, "gate")).toMatchObject([{ gate: "request", decision: "block", reason: "a secret" }]);
    expect(await loop.run("Again")).toMatchObject({ text: "Two." });
    expect(has([client.requests, fallback.requests])).toBe(false);
  });

  test("a later request, and the work that was done stays", async () => {
    const { loop } = makeLoop([calls("leak")], { tools: [makeTool("leak", () => SECRET)], managers: { hooks } });
    const error = await failureOf(loop.run("Go"));
    expect([error.code, error.discarded]).toEqual(["blocked", undefined]);
    expect(outline(loop.conversation)).toEqual(["user: Go", "assistant: leak()", `tool: ${SECRET}`]);
  });

  test("for good, also if the process dies before the run has ended", async () => {
    const { store, durable } = watchedStore();
    await failureOf((await openLoop(store, [], { managers: { hooks } })).loop.run(SECRET));
    const length = feedsIn(durable).findIndex(({ type }) => type === "gate") + 2;
    const { loop } = await openLoop(await storeWith(durable.slice(0, length)), []);
    expect([(await failureOf(loop.resume())).code, loop.conversation]).toEqual(["blocked", []]);
  });

  test.for<[string, () => unknown, string]>([
    ["throws", () => Promise.reject(new Error("Offline")), "Offline"],
    ["returns false", () => false, "must be an object"],
    ["names a tool that the agent lacks", () => ({ tools: ["raed"] }), 'no tool named "raed"'],
    ["brings a tool with a name that is taken", () => ({ tools: [makeTool("read")] }), 'another tool named "read"'],
    ["forces a tool that it left out", () => ({ tools: [], settings: { toolChoice: "required" } }), "no tools"],
  ])("if it %s", async ([, beforeModel, words]) => {
    const { loop } = makeLoop([], { tools: [read], managers: { hooks: { beforeModel } as Hooks } });
    const { code, message, cause } = await failureOf(loop.run("Go"));
    expect([code, message, cause]).toEqual(["blocked", expect.stringContaining(words), expect.anything()]);
  });
});

describe("beforeModel changes", () => {
  test("the model, prompt, settings and tools of one turn, as readRequest tells", async () => {
    const store = memoryStore();
    const strong = makeClient([calls("extra", "pay")], "strong");
    const change = { client: strong, system: "Think.", settings: { seed: 7 }, tools: ["read", makeTool("extra")] };
    const { loop, client, events } = await openLoop(store, [calls("read"), "Done."], {
      system: "Be brief.",
      settings: { temperature: 0 },
      tools: [read, pay],
      managers: { hooks: { beforeModel: ({ turn }) => (turn === 2 ? change : undefined) } },
    });
    await loop.run("Go");
    const requests = [client.requests[0], strong.requests[0], client.requests[1]];
    const usual = ["Be brief.", { temperature: 0 }, ["read", "pay"]];
    expect(requests.map((request) => [request?.system, request?.settings, offered(request)])).toEqual([
      usual,
      ["Think.", { temperature: 0, seed: 7 }, ["read", "extra"]],
      usual,
    ]);
    expect(outline(loop.conversation)[4]).toMatch(/^tool: extra done \| There is no tool named "pay"/);
    const models = eventsOf(events, "turn_start").map(({ model }) => model);
    expect([models, orderOf(events, "model_switched")]).toEqual([["scripted", "strong", "scripted"], []]);
    for (const [index, request] of requests.entries())
      expect(await readRequest(store, ID, { turn: index + 1 })).toEqual({ ...request, model: models[index] });
  });

  test("what the next hook sees, and may filter the request's own tools", async () => {
    const hooks: Hooks[] = [
      { beforeModel: ({ context }) => ({ system: `For ${context}.` }) },
      {
        beforeModel: ({ request: { system, tools } }) => ({
          system: `${system} Be brief.`,
          tools: tools.filter(({ name }) => name !== "pay"),
        }),
      },
    ];
    const script = [{ calls: [{ name: "final_answer", input: { n: 1 } }] }];
    const { loop, client } = makeLoop(script, { tools: [read, pay], managers: { hooks } });
    const run = await loop.run("Go", { context: "Ann", output: z.object({ n: z.number() }) });
    expect(run).toMatchObject({ output: { n: 1 } });
    expect([client.requests[0]?.system, offered(client.requests[0])]).toEqual(["For Ann. Be brief.", ["read"]]);
  });

  test("each attempt, and a fallback takes over from its client", async () => {
    const strong = makeClient([new ProviderError("server", "Busy."), down], "strong");
    const fallback = makeClient(["Done."], "fallback");
    const turns: number[] = [];
    const beforeModel = ({ turn }: BeforeModel) => ({ client: strong, system: `Attempt ${turns.push(turn)}` });
    const { clock, managers } = instantRetries();
    const options = { clock, managers: { ...managers, hooks: { beforeModel }, fallback: [fallback] } };
    const { loop, events } = makeLoop([], options);
    await loop.run("Go");
    expect([turns, fallback.requests[0]?.system]).toEqual([[1, 1, 1], "Attempt 3"]);
    expect(eventsOf(events, "model_switched")).toMatchObject([{ from: "strong", to: "fallback" }]);
  });

  test("the price of the turn", async () => {
    const strong = makeClient([{ text: "Done.", usage }], "strong");
    const prices = { scripted: { input: 1, output: 1 }, strong: { input: 10_000, output: 0 } };
    const hooks = { beforeModel: () => ({ client: strong }) };
    const { loop } = makeLoop([], { managers: { hooks, budget: { usd: 5, prices } } });
    expect((await loop.run("Go")).usage.usd).toBe(1);
  });

  test("the tools of a turn that another process resumes", async () => {
    const store = memoryStore();
    const options = {
      managers: { hooks: { beforeModel: ({ turn }: BeforeModel) => ({ tools: [pay].slice(turn - 1) }) } },
    };
    const first = await openLoop(store, [named("pay")], options);
    await first.loop.run("Go");
    await first.loop.close();
    const { loop } = await openLoop(store, ["Paid."], options);
    await loop.resume({ approvals: { pay: true } });
    expect(outline(loop.conversation)[2]).toBe("tool: pay done");
  });

  test("nothing if it throws when it is asked for those tools again, and a cancel is still a cancel", async () => {
    const answers = [() => ({ tools: [pay] }), () => Promise.reject(new Error("Offline")), () => undefined];
    const hooks: Hooks = { beforeModel: () => answers.shift()?.() };
    const { loop } = makeLoop([named("pay"), never], { managers: { hooks } });
    await loop.run("Go");
    once(loop, "turn_start", () => loop.cancel());
    expect((await failureOf(loop.resume({ approvals: { pay: true } }))).code).toBe("cancelled");
    expect(outline(loop.conversation)[2]).toContain("no longer available");
  });
});

describe("afterModel", () => {
  const ifSecret = (decision: object): Hooks => ({
    afterModel: async ({ message }) => (has(message) ? decision : undefined),
  });
  const bad = { text: `It is ${SECRET}`, reasoning: SECRET, calls: [{ name: "send", input: { SECRET } }], usage };

  async function guarded(script: Script, hooks: Hooks | Hooks[]) {
    const { store, durable } = watchedStore();
    const ran: unknown[] = [];
    const tools = [makeTool("send", (input) => ran.push(input))];
    const harness = await openLoop(store, script, { tools, managers: { hooks, fallback: [makeClient([], "other")] } });
    const shown = () => eventsOf(harness.events, "text_delta").map(({ text }) => text);
    const leaked = () => has([durable, harness.events, harness.client.requests, ran]);
    return { ...harness, store, durable, shown, leaked };
  }

  test("decides before any text is shown", async () => {
    const seen: unknown[] = [];
    const afterModel = ({ message, turn, context }: AfterModel) =>
      void seen.push(textIn(message.parts), turn, context, shown());
    const { loop, shown } = await guarded(["All is well."], { afterModel });
    await loop.run("Go", { context: "ann" });
    expect([seen, shown()]).toEqual([["All is well.", 1, "ann", []], ["All is well."]]);
  });

  test("blocks: the reply is paid for, no call runs, and no fallback is asked", async () => {
    const { loop, leaked } = await guarded([bad, "Fine."], ifSecret({ block: "a secret" }));
    const error = await failureOf(loop.run("Go"));
    expect(error).toMatchObject({ code: "blocked", message: "A hook blocked the reply: a secret", run: { usage } });
    expect(await loop.retry()).toMatchObject({ text: "Fine." });
    expect(leaked()).toBe(false);
  });

  test("blocks if it throws, and only the cause has the error's words", async () => {
    const thrown = new Error(`Cannot judge "${SECRET}"`);
    const { loop, leaked } = await guarded([bad], { afterModel: () => Promise.reject(thrown) });
    expect(await failureOf(loop.run("Go"))).toMatchObject({ code: "blocked", cause: thrown });
    expect(leaked()).toBe(false);
  });

  test("replaces a reply, for later hooks too", async () => {
    const hooks = [ifSecret({ reply: "I cannot say." }), ifSecret({ block: "a secret" })];
    const { loop, store, shown, leaked } = await guarded([bad], hooks);
    expect(await loop.run("Go")).toMatchObject({ status: "completed", text: "I cannot say.", usage });
    expect(outline((await readTranscript(store, ID)).messages)).toEqual(["user: Go", "assistant: I cannot say."]);
    expect([shown(), leaked()]).toEqual([["I cannot say."], false]);
  });

  test("has the model try again within the turn, with feedback that does not stay", async () => {
    const script = [bad, { ...calls("send"), usage }, { text: "Done.", usage }];
    const { loop, client, store, leaked } = await guarded(script, ifSecret({ retry: "Keep it secret." }));
    expect(await loop.run("Go")).toMatchObject({ turns: 2, usage: { inputTokens: 300, outputTokens: 30 } });
    const told = client.requests.map(({ messages }) => JSON.stringify(messages).includes("Keep it secret."));
    expect([told, leaked()]).toEqual([[false, true, false], false]);
    expect((await readRequest(store, ID, { turn: 1 })).messages).toEqual(client.requests[1]?.messages);
  });

  test("blocks at the third rejection of a turn, also across a crash at any record", async () => {
    const hooks = ifSecret({ retry: "Keep it secret." });
    const { loop, client, durable } = await guarded(() => bad, hooks);
    expect([(await failureOf(loop.run("Go"))).code, client.requests.length]).toEqual(["blocked", 3]);
    for (let length = 2; length <= durable.length; length++) {
      const records = durable.slice(0, length);
      const after = await openLoop(await storeWith(records), () => bad, { managers: { hooks } });
      expect((await failureOf(after.loop.resume())).code).toBe("blocked");
      expect(after.client.requests).toHaveLength(3 - feedsIn(records).filter(({ type }) => type === "gate").length);
    }
  });

  test("counts rejections across a fallback, which gets the feedback", async () => {
    const fallback = makeClient(() => bad, "fallback");
    const { loop } = makeLoop([bad, down], { managers: { hooks: ifSecret({ retry: "Hush." }), fallback: [fallback] } });
    expect([(await failureOf(loop.run("Go"))).code, fallback.requests.length]).toEqual(["blocked", 2]);
    expect(JSON.stringify(fallback.requests[0]?.messages)).toContain("Hush.");
  });

  test("gets no retry that the budget does not cover", async () => {
    const { loop } = makeLoop([bad], { managers: { hooks: ifSecret({ retry: "Hush." }), budget: { tokens: 110 } } });
    expect((await failureOf(loop.run("Go"))).code).toBe("budget_exhausted");
  });

  test("streams if the host opts for it, and takes back what it rejects", async () => {
    const hooks = { ...ifSecret({ reply: "No." }), streamUnchecked: true };
    const { loop, events, durable, shown } = await guarded([SECRET], hooks);
    await loop.run("Go");
    expect(orderOf(events, "text_delta", "attempt_reset")).toEqual(["text_delta", "attempt_reset", "text_delta"]);
    expect([shown(), has(durable)]).toEqual([[SECRET, "No."], false]);
    const mixed = await guarded([SECRET], [hooks, { afterModel() {} }]);
    await mixed.loop.run("Go");
    expect(mixed.leaked()).toBe(false);
  });

  test("shows nothing of a reply that a cancel finds unchecked, which is paid for", async () => {
    const afterModel = () => {
      loop.cancel();
      return never();
    };
    const { loop, leaked } = await guarded([bad], { afterModel });
    expect(await failureOf(loop.run("Go"))).toMatchObject({ code: "cancelled", run: { usage } });
    expect(leaked()).toBe(false);
  });

  test("sees a typed answer, and a reply in its place must fit the schema", async () => {
    const output = z.object({ word: z.string() });
    const script = [{ calls: [{ name: "final_answer", input: { word: SECRET } }] }];
    const fitting = await guarded(script, ifSecret({ reply: '{"word":"none"}' }));
    expect(await fitting.loop.run("Go", { output })).toMatchObject({ output: { word: "none" } });
    const prose = await guarded(script, ifSecret({ reply: "No." }));
    expect((await failureOf(prose.loop.run("Go", { output }))).code).toBe("invalid_output");
  });
});

describe("a system prompt that is a function", () => {
  test("is asked once for each run, with the context and the metadata", async () => {
    const { store, durable } = watchedStore();
    let asked = 0;
    const { loop, client } = await openLoop(store, [calls("read"), "One.", "Two.", "Three."], {
      tools: [read],
      metadata: { plan: "gold" },
      async system({ context, metadata }) {
        asked++;
        return `${context} has ${metadata.plan}.`;
      },
    });
    for (const context of ["Ann", "Ann", "Bo"]) await loop.run("Hi", { context });
    const prompts = ["Ann has gold.", "Ann has gold.", "Ann has gold.", "Bo has gold."];
    expect([asked, client.requests.map(({ system }) => system)]).toEqual([3, prompts]);
    expect((await readRequest(store, ID, { turn: 3 })).system).toBe("Ann has gold.");
    expect(feedsIn(durable).filter((feed) => feed.type === "prompt" && feed.text)).toHaveLength(2);
  });

  test("keeps its answer through a pause, a reopen, a fork and a fallback", async () => {
    const store = memoryStore();
    const first = await openLoop(store, [calls("read")], { tools: [read], system: () => "Monday." });
    await first.loop.run("Go", { pauseWhen: () => true });
    await first.loop.close();
    for (const sessionId of [await forkSession(store, ID), ID]) {
      const fallback = makeClient(["One."], "fallback");
      const options = { sessionId, system: () => "Tuesday.", managers: { fallback: [fallback] } };
      const { loop, client } = await openLoop(store, [down, "Two."], options);
      await loop.resume();
      await loop.run("Again");
      const prompts = [...fallback.requests, ...client.requests].map(({ system }) => system);
      expect(prompts).toEqual(["Monday.", "Monday.", "Tuesday."]);
    }
  });

  test("counts against the window", async () => {
    const { loop } = makeLoop([], { contextWindow: 1_000, system: () => "Be brief. ".repeat(1_000) });
    expect((await failureOf(loop.run("Hi"))).message).toContain("the system prompt is too large");
  });

  test("that fails or gives no string fails the run, which can be retried", async () => {
    const answers = [() => Promise.reject(new Error("Offline")), () => undefined, () => "Be brief."];
    const { loop, client } = makeLoop(["Fine."], { system: () => answers.shift()?.() as string });
    expect((await failureOf(loop.run("Hi"))).code).toBe("failed");
    expect((await failureOf(loop.retry())).code).toBe("invalid_input");
    await loop.retry();
    expect([client.requests[0]?.system, outline(sent(client.requests[0]))]).toEqual(["Be brief.", ["user: Hi"]]);
  });
});
