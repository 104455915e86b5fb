import {
  type AgentOptions,
  agentTool,
  BareLoop,
  forkSession,
  type Hooks,
  handoff,
  LoopManagers,
  type ModelRequest,
  memoryStore,
  outputCap,
  ProviderError,
  readRequest,
  readTranscript,
  ToolRegistry,
} from "steadyloop";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type Provider, useAimock } from "../conformance/aimock.js";
import { ID, named, openLoop, storeWith, watchedStore } from "../durability/stored.js";
import {
  calls,
  eventsOf,
  failureOf,
  makeClient,
  makeLoop,
  makeTool,
  offered,
  once,
  orderOf,
  outline,
  resultsIn,
  type Script,
  sent,
  snapshotOf,
  textIn,
} from "../support/harness.js";

const to = (name: string, options: AgentOptions | (() => AgentOptions)) =>
  handoff({ name, description: name, options });
const pass = (...names: string[]) => ({ calls: names.map((name) => ({ name })) });
const promptsOf = ({ requests }: { requests: readonly ModelRequest[] }) => requests.map(({ system }) => system);
const [search, refund] = [makeTool("search"), makeTool("refund")];
const pay = makeTool("pay", undefined, { needsApproval: true });
const billing = to("billing", { system: "Billing.", tools: [refund, pay] });
const triage = { system: "Triage.", tools: [search, pay, billing] };
const down = new ProviderError("auth", "Down.");

test("the next agent has the conversation under its own prompt, tools, settings and model, in the same run", async () => {
  const usage = { inputTokens: 100, outputTokens: 10 };
  const own = makeClient([{ ...calls("refund", "search"), usage }, { text: "Refunded.", usage }, "Bye."], "careful");
  const options = { client: own, system: "Billing.", tools: [refund], settings: { seed: 2 } };
  const store = memoryStore();
  const { loop, events } = await openLoop(store, [{ ...pass("billing"), usage }], {
    ...triage,
    settings: { temperature: 1 },
    tools: [search, to("billing", options)],
  });
  expect(loop.agent).toBeUndefined();
  const run = await loop.run("Refund me", { settings: { maxOutputTokens: 500 } });
  expect(run).toMatchObject({ text: "Refunded.", turns: 3, usage: { inputTokens: 300 } });
  const [request] = own.requests;
  expect([request?.system, offered(request), request?.settings]).toEqual([
    "Billing.",
    ["refund"],
    { seed: 2, maxOutputTokens: 500 },
  ]);
  expect(sent(request)).toEqual(run.messages.slice(0, 3));
  expect(outline(run.messages)[4]).toMatch(/^tool: refund done \| There is no tool named "search"/);
  expect(orderOf(events, "run_start", "handoff", "model_switched", "run_end")).toEqual([
    "run_start",
    "handoff",
    "run_end",
  ]);
  expect(eventsOf(events, "turn_start").map(({ model }) => model)).toEqual(["scripted", "careful", "careful"]);
  expect([loop.agent, loop.tools.map(({ name }) => name)]).toEqual(["billing", ["refund"]]);
  expect(await loop.run("Thanks")).toMatchObject({ text: "Bye." });
  expect(await readRequest(store, ID, { turn: 2 })).toEqual({ ...request, model: "careful" });
  expect((await readTranscript(store, ID)).messages).toEqual(loop.conversation);
});

describe("within a batch", () => {
  test("the other calls run as the agent that made them, also after a pause, and only one handoff counts", async () => {
    const store = memoryStore();
    const options = { ...triage, tools: [...triage.tools, to("sales", { system: "Sales." })] };
    const reply = { calls: [...pass("billing", "sales").calls, ...named("pay", "search").calls] };
    const first = await openLoop(store, [reply], options);
    await first.loop.run("Go");
    await first.loop.close();
    const { loop, client } = await openLoop(store, ["Done."], options);
    expect(loop.agent).toBeUndefined();
    await loop.resume({ approvals: { pay: true } });
    expect(outline(loop.conversation)[2]).toMatch(/this handoff was not made\. \| pay done \| search done$/);
    expect([loop.agent, promptsOf(client)]).toEqual(["billing", ["Billing."]]);
  });

  test("a handoff that has its result holds through a cancel", async () => {
    const { loop } = makeLoop([{ calls: [{ name: "billing" }, ...named("pay").calls] }], triage);
    await loop.run("Go");
    loop.cancel();
    expect(loop.agent).toBe("billing");
  });

  test("a handoff can need approval, or be blocked by a hook", async () => {
    const script = [pass("billing"), pass("billing"), pass("billing"), "Done."];
    const [decisions, approvals] = [[{ block: "Not yet." }], [false, true]];
    const { loop, client } = makeLoop(script, {
      system: "Triage.",
      tools: [{ ...billing, needsApproval: true }],
      onApproval: () => approvals.shift(),
      managers: { hooks: { beforeTool: () => decisions.shift() } },
    });
    await loop.run("Go");
    expect(promptsOf(client)).toEqual(["Triage.", "Triage.", "Triage.", "Billing."]);
  });
});

describe("the active agent", () => {
  test("is the same after a crash at any record", async () => {
    const script: Script = ({ system, messages }) =>
      system === "Triage." ? pass("billing") : resultsIn(messages).length === 1 ? named("refund") : "Done.";
    const { store, durable } = watchedStore();
    await (await openLoop(store, script, triage)).loop.run("Go");
    for (let length = 2; length <= durable.length; length++) {
      const { loop } = await openLoop(await storeWith(durable.slice(0, length)), script, triage);
      expect(await loop.resume()).toMatchObject({ text: "Done.", turns: 3 });
      expect([loop.agent, resultsIn(loop.conversation).map(({ name }) => name)]).toEqual([
        "billing",
        ["billing", "refund"],
      ]);
    }
  });

  test("is found again through other agents, from a snapshot or a fork", async () => {
    const options = { system: "Triage.", tools: [to("sales", () => ({ system: "Sales.", tools: [billing] }))] };
    const store = memoryStore();
    const { loop } = await openLoop(store, ["Hi.", pass("sales"), pass("billing"), "Done."], options);
    await loop.run("Hi");
    await loop.run("Go");
    const copy = makeLoop(["Bye."], { ...options, machine: snapshotOf(loop) });
    await copy.loop.run("Thanks");
    expect(promptsOf(copy.client)).toEqual(["Billing."]);
    for (const [index, agent] of [undefined, "sales", "billing"].entries()) {
      const sessionId = await forkSession(store, ID, { turn: index + 1 });
      expect((await openLoop(store, [], { ...options, sessionId })).loop.agent).toBe(agent);
    }
  });

  test("is the first, with one warning, if the session's no longer exists", async () => {
    const store = memoryStore();
    const first = await openLoop(store, [pass("billing"), named("pay")], triage);
    await first.loop.run("Go");
    await first.loop.close();
    const { loop, client, events } = await openLoop(store, ["One.", "Two."], { system: "Triage." });
    expect(loop.agent).toBeUndefined();
    await loop.resume({ approvals: { pay: true } });
    await loop.run("Again");
    expect(promptsOf(client)).toEqual(["Triage.", "Triage."]);
    expect(eventsOf(events, "warning")).toMatchObject([{ code: "agent_missing" }]);
    expect(eventsOf(events, "handoff")).toMatchObject([{ from: "billing" }]);
  });

  test("goes back with a rewind past its handoff, and no other", async () => {
    const store = memoryStore();
    const { loop } = await openLoop(store, ["Hi.", pass("billing"), "Done."], triage);
    await loop.run("Hi");
    await loop.run("Go");
    loop.rewindHistoryTo(5);
    expect(loop.agent).toBe("billing");
    loop.rewindHistoryTo(4);
    await loop.close();
    const later = await openLoop(store, ["Again."], triage);
    await later.loop.retry();
    expect(promptsOf(later.client)).toEqual(["Triage."]);
  });

  test("outlives a compaction, and goes back with the summary that stood for its handoff", async () => {
    const long = "Many words. ".repeat(300);
    const { loop } = makeLoop([pass("billing"), long, long, "Short."], triage);
    for (const text of ["One", "Two", "Three"]) await loop.run(text);
    await loop.compact({ targetTokens: 600 });
    expect(resultsIn(loop.conversation)).toEqual([]);
    const note = loop.conversation.findIndex(({ metadata }) => metadata?.source === "compaction");
    loop.rewindHistoryTo(note + 1);
    expect(loop.agent).toBe("billing");
    loop.rewindHistoryTo(note);
    expect(loop.agent).toBeUndefined();
  });

  test("goes back if the run's messages are discarded", async () => {
    const tools = [to("billing", { system: "Be thorough. ".repeat(500), contextWindow: 500 })];
    const { loop } = makeLoop([pass("billing"), "Hi."], { tools });
    expect((await failureOf(loop.run("Go"))).code).toBe("context_exceeded");
    expect(await loop.run("Hi")).toMatchObject({ text: "Hi." });
  });

  test("is the one that switchModel changes", async () => {
    const other = makeClient(["One.", pass("back")], "other");
    const tools = [to("billing", { tools: [to("back", {})] })];
    const { loop } = makeLoop([pass("billing"), "Two."], { tools });
    once(loop, "turn_end", () => loop.switchModel(other));
    expect([(await loop.run("Go")).text, (await loop.run("Back")).text]).toEqual(["One.", "Two."]);
  });
});

describe("agents that hand back", () => {
  const front = (): AgentOptions => ({ system: "Front.", tools: [to("back", back)] });
  const back = (): AgentOptions => ({ system: "Back.", tools: [to("front", front)] });
  const bounce = ({ system }: ModelRequest) => pass(system === "Front." ? "back" : "front");
  const options = { ...front(), managers: { detection: false } } as const;

  test("are told to answer after eight handoffs, and the next run may hand off again", async () => {
    const told = ({ messages }: ModelRequest) => textIn(resultsIn(messages).at(-1)?.content ?? []);
    const script: Script = (request) =>
      sent(request).at(-1)?.role === "tool" && told(request).includes("stays with you") ? "Sorry." : bounce(request);
    const { loop, events } = makeLoop(script, options);
    expect(await loop.run("Go")).toMatchObject({ text: "Sorry.", turns: 10 });
    await loop.run("Again");
    expect(eventsOf(events, "handoff")).toHaveLength(16);
    expect(eventsOf(events, "handoff").slice(0, 2)).toMatchObject([{ to: "back" }, { from: "back", to: "front" }]);
  });

  test("end the run if they go on, also when each turn is in a new loop", async () => {
    const store = memoryStore();
    const turn = async (): Promise<unknown> => {
      const { loop } = await openLoop(store, bounce, options);
      const config = { pauseWhen: () => true };
      await (loop.state === "start" ? loop.run("Go", config) : loop.resume(config)).finally(() => loop.close());
      return turn();
    };
    expect(await failureOf(turn())).toMatchObject({ code: "loop_detected", run: { turns: 10 } });
  });
});

describe("of the loop, the next agent keeps", () => {
  test("the hooks, once each and before its own", async () => {
    const asked: string[] = [];
    const noting = (who: string): Hooks => ({
      beforeInput: () => void asked.push(`${who} input`),
      beforeModel: () => void asked.push(`${who} request`),
      afterModel: () => void asked.push(`${who} reply`),
      beforeTool: () => void asked.push(`${who} call`),
    });
    const shared = noting("loop");
    const tools = [to("billing", { tools: [refund], managers: { hooks: [noting("own"), shared] } })];
    const { loop } = makeLoop([pass("billing"), "Hi.", calls("refund")], { tools, managers: { hooks: shared } });
    await loop.run("Hi");
    asked.length = 0;
    await loop.run("Go", { stopWhen: () => true });
    expect(asked).toEqual(["input", "request", "reply", "call"].flatMap((what) => [`loop ${what}`, `own ${what}`]));
  });

  test("the budget, the turn limit, the output schema and onApproval", async () => {
    const costly = { ...pass("billing"), usage: { inputTokens: 100, outputTokens: 1 } };
    const poor = makeLoop([costly], { ...triage, managers: { budget: { tokens: 100 } } });
    expect((await failureOf(poor.loop.run("Go"))).code).toBe("budget_exhausted");
    expect((await failureOf(makeLoop([costly], triage).loop.run("Go", { maxTurns: 1 }))).code).toBe("max_turns");
    const answer = { calls: [{ name: "final_answer", input: { paid: true } }] };
    const { loop } = makeLoop([costly, calls("pay"), answer], { ...triage, onApproval: () => true });
    expect(await loop.run("Go", { output: z.object({ paid: z.boolean() }) })).toMatchObject({ output: { paid: true } });
  });

  test("the fallbacks, though it begins on its own model", async () => {
    const fallback = makeClient([pass("billing"), "Done."], "fallback");
    const own = makeClient([down], "own");
    const tools = [to("billing", { client: own, system: "Billing." })];
    const { loop } = makeLoop([down], { system: "Triage.", tools, managers: { fallback: [fallback] } });
    await loop.run("Go");
    expect([promptsOf(own), promptsOf(fallback)]).toEqual([["Billing."], ["Triage.", "Billing."]]);
  });

  test.for<[string, AgentOptions["managers"], boolean]>([
    ["the breaker, beside a pipeline of its own", { pipeline: [] }, true],
    ["no breaker, but that of its own bundle", new LoopManagers({ health: { faults: 1 } }), false],
  ])("%s", async ([, managers, loopHasOne]) => {
    let attempts = 0;
    const fail = () => Promise.reject(Object.assign(new Error(`Down ${++attempts}`), { retryable: true }));
    const tools = [to("billing", { tools: [makeTool("flaky", fail)], managers })];
    const health = loopHasOne && { faults: 1 };
    const { loop } = makeLoop([pass("billing"), calls("flaky"), calls("flaky"), "No."], {
      tools,
      managers: { health },
    });
    await loop.run("Go");
    expect(attempts).toBe(1);
  });

  test("no built-in tool that its own pipeline lacks, even with the same registry", async () => {
    const tools: ToolRegistry = new ToolRegistry([to("plain", () => ({ tools, managers: { pipeline: [] } }))]);
    const { loop, client } = makeLoop([pass("plain"), "Done."], { tools, managers: { pipeline: [outputCap()] } });
    await loop.run("Go");
    expect(client.requests.map((request) => request.tools.length)).toEqual([2, 1]);
  });
});

test("a prompt that is a function is asked after each handoff", async () => {
  let asked = 0;
  const system = (name: string) => () => `${name} ${++asked}`;
  const tools = [to("billing", { system: system("Billing"), tools: [refund] })];
  const script = [pass("billing"), calls("refund"), "One.", "Two."];
  const { loop, client } = makeLoop(script, { system: system("Triage"), tools });
  await loop.run("Go");
  await loop.run("Again");
  expect(promptsOf(client)).toEqual(["Triage 1", "Billing 2", "Billing 2", "Billing 3"]);
});

test("a sub-agent's handoff is its own, and holds through a pause", async () => {
  const inner = makeClient([pass("billing"), named("pay"), "Paid."]);
  const tools = [agentTool({ name: "desk", description: "Helps", options: { ...triage, client: inner } })];
  const { loop } = makeLoop([{ calls: [{ name: "desk", callId: "desk", input: { task: "Pay" } }] }, "Done."], {
    tools,
  });
  await loop.run("Go");
  await loop.resume({ approvals: { "desk/pay": true } });
  expect([loop.agent, promptsOf(inner)]).toEqual([undefined, ["Triage.", "Billing.", "Billing."]]);
});

test.for<[string, AgentOptions, string]>([
  ["a misspelt option", { sytem: "Hi" } as AgentOptions, "sytem"],
  ["a budget that would not hold", { managers: { budget: { tokens: 5 } } }, "Move it to the loop's managers"],
])("an agent with %s fails the run, and does not take over", async ([, options, words]) => {
  const { loop } = makeLoop([pass("billing"), "Hi."], { tools: [to("billing", options)] });
  expect(await failureOf(loop.run("Go"))).toMatchObject({
    code: "invalid_input",
    message: expect.stringContaining(words),
  });
  expect([(await loop.run("Hi")).text, loop.agent]).toEqual(["Hi.", undefined]);
});

describe("another provider", () => {
  const signature = btoa("signed");
  const connect = useAimock(({ messages }) => ({
    reasoning: "A thought.",
    reasoningSignature: signature,
    ...(messages.some(({ role }) => role === "tool") || JSON.stringify(messages).includes("now with the agent")
      ? { content: "Done." }
      : { toolCalls: [{ name: "billing", arguments: "{}" }] }),
  }));
  const claude: Provider = { client: "anthropic", model: "claude-haiku-4-5" };
  const gpt: Provider = { client: "openai responses", model: "gpt-6" };
  const mistral: Provider = { client: "openai", model: "mistral-small" };

  test.for([
    [claude, gpt],
    [gpt, mistral],
    [mistral, claude],
  ] as const)("takes the history, though its agent has no tools: %j", async ([from, next]) => {
    const bodies: string[] = [];
    const tools = [to("billing", { client: connect(next, bodies), system: "Billing." })];
    const loop = new BareLoop({ client: connect(from), tools, contextWindow: 0 });
    expect(await loop.run("Go")).toMatchObject({ text: "Done.", turns: 2 });
    expect(bodies).toEqual([expect.stringContaining("Billing.")]);
    expect(bodies[0]).not.toContain(signature);
  });
});
