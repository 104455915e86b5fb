import {
  agentTool,
  BareLoop,
  handoff,
  inProcessMemory,
  type LoopEvent,
  type Memory,
  type ModelRequest,
  memoryStore,
  rememberTool,
} from "steadyloop";
import { createHost } from "steadyloop/host";
import { crashTest, replaySession, scriptedClient } from "steadyloop/testing";
import { describe, expect, it, vi } from "vitest";
import { calls, deferred, eventsOf, failureOf, makeLoop, makeTool, never } from "../support/harness.js";
import { down, toyModel } from "./embedders.js";
import { filled } from "./meaning-checks.js";

const [OSLO, BERGEN, MOVED] = ["The user lives in Oslo.", "The user lives in Bergen.", "I live in Bergen now"];
const FACTS = JSON.stringify({ facts: [{ text: BERGEN, replaces: [1] }] });
const textsIn = async (memory: ReturnType<typeof inProcessMemory>) => (await memory.list()).map(({ text }) => text);
const inOslo = () => filled(inProcessMemory(), [OSLO]);
const isExtraction = ({ system }: ModelRequest) => system?.includes("long-term memory") === true;
const model = () => scriptedClient((request) => (isExtraction(request) ? FACTS : "ok"));

describe("a memory that the run's context picks", () => {
  it("is asked for once a run, and serves recall, remember and consolidation", async () => {
    const memories = { ann: await inOslo(), bo: inProcessMemory() };
    const consolidate = vi.spyOn(memories.bo, "consolidate");
    const pick = ({ context }) => memories[context as "ann"];
    const memory = vi.fn(pick);
    const remember = { calls: [{ name: "remember", input: { text: BERGEN } }] };
    const { loop, client } = makeLoop(["ok", remember, "ok", "ok"], {
      tools: [rememberTool(pick)],
      managers: { memory },
    });
    for (const context of ["ann", "bo", "guest"]) await loop.run("Where do I live?", { context });
    expect(client.requests.map((request) => JSON.stringify(request).includes("Oslo"))).toEqual([
      true,
      false,
      false,
      false,
    ]);
    expect([await textsIn(memories.bo), memory.mock.calls.length, consolidate.mock.calls.length]).toEqual([
      [BERGEN],
      3,
      1,
    ]);
  });

  it.each([down, never, () => "ann"])("is one warning if the function fails: %#", async (memory) => {
    const { loop, events, clock } = makeLoop(["ok"], { managers: { memory: memory as never, extractFacts: true } });
    expect((await clock.run(loop.run("go"))).text).toBe("ok");
    expect(eventsOf(events, "warning")).toMatchObject([{ code: "memory_failed" }]);
  });

  it("goes with a handoff, as the extraction does", async () => {
    const memory = await inOslo();
    const tools = [handoff({ name: "movers", description: "Moves people", options: {} })];
    const managers = { memory: () => memory, extractFacts: true };
    const script = [{ calls: [{ name: tools[0]?.name as string, input: {} }] }, "ok", FACTS];
    await makeLoop(script, { tools, managers }).loop.run(MOVED);
    expect(await textsIn(memory)).toEqual([BERGEN]);
  });
});

it("stores facts in the memory of the agent that ends the run, also after a pause and a reopen", async () => {
  const [first, second, store] = [inProcessMemory(), inProcessMemory(), memoryStore()];
  const own = { tools: [{ ...makeTool("move"), needsApproval: true }], managers: { memory: () => second } };
  const movers = handoff({ name: "movers", description: "Moves people", options: own });
  const options = { store, sessionId: "s", tools: [movers], managers: { memory: () => first, extractFacts: true } };
  const before = await BareLoop.open({ ...options, client: scriptedClient([calls(movers.name), calls("move")]) });
  const paused = await before.run(MOVED);
  await before.close();
  const after = await BareLoop.open({ ...options, client: model() });
  await after.resume({ approvals: { [paused.waiting[0].callId]: true } });
  await after.close();
  expect([await textsIn(first), await textsIn(second)]).toEqual([[], [BERGEN]]);
});

it("makes a memory with no use of crypto, which an edge runtime refuses at the top of a module", () => {
  const random = vi.spyOn(crypto, "getRandomValues");
  inProcessMemory();
  const { length } = random.mock.calls;
  random.mockRestore();
  expect(length).toBe(0);
});

describe("what was recalled", () => {
  it("is as many entries as recallLimit says, and an event lists them", async () => {
    const memory = await filled(
      inProcessMemory(),
      [..."123456"].map((n) => `Oslo fact${n}`),
    );
    const { loop, client, events } = makeLoop(["ok", "ok"], { managers: { memory, recallLimit: 5 } });
    await loop.run("Tell me about Oslo");
    await loop.run("Tell me about the city of Paris");
    expect(JSON.stringify(client.requests[0]).match(/fact\d/g)).toHaveLength(5);
    expect(eventsOf(events, "recalled")).toMatchObject([{ entries: (await memory.list()).slice(1).reverse() }]);
  });

  it("comes with a warning while the embedder is down", async () => {
    const memory = await filled(inProcessMemory({ embed: Object.assign(toyModel(), { fault: down }).embed }), [OSLO]);
    const { loop, events } = makeLoop(["ok"], { managers: { memory } });
    await loop.run("Oslo?");
    expect([eventsOf(events, "warning"), eventsOf(events, "recalled")]).toMatchObject([
      [{ code: "memory_failed" }],
      [{}],
    ]);
  });

  it("is told by a later host, and a replay finds no difference and asks no memory", async () => {
    const [store, own] = [memoryStore(), await inOslo()];
    const memory = vi.fn(() => own);
    const managers = { memory, extractFacts: true, recallLimit: 4 };
    const setup = () => ({ client: model(), managers });
    const first = createHost({ store, setup });
    await first.result("chat", (await first.send("chat", MOVED)).key);
    await first.close();
    const [second, events] = [createHost({ store, setup }), [] as LoopEvent[]];
    for await (const event of second.events("chat")) if (events.push(event) && event.type === "run_end") break;
    await second.close();
    expect(eventsOf(events, "recalled")).toMatchObject([{ entries: [{ text: OSLO }] }]);
    expect(eventsOf(events, "extracted")).toMatchObject([{ facts: [{ text: BERGEN, replaces: [{ text: OSLO }] }] }]);
    expect((await replaySession(store, "chat", { managers })).differences).toEqual([]);
    expect(memory).toHaveBeenCalledTimes(1);
  });
});

describe("extracting facts", () => {
  const usage = { inputTokens: 100, outputTokens: 10 };

  it("stores them, replaces what they outdate, and is charged to the run", async () => {
    const memory = await filled(await inOslo(), ["Tea at five"]);
    const script = [
      { text: "ok", usage },
      { text: `\`\`\`json\n${FACTS}\n\`\`\``, usage },
    ];
    const run = await makeLoop(script, { managers: { memory, extractFacts: true } }).loop.run(MOVED);
    expect([run.text, run.turns, run.usage.inputTokens]).toEqual(["ok", 1, 200]);
    expect(await textsIn(memory)).toEqual(["Tea at five", BERGEN]);
  });

  it("reads neither a tool's result nor a reply that repeats it", async () => {
    const client = scriptedClient(['{"facts":[]}']);
    const managers = { memory: inProcessMemory(), extractFacts: { client, instructions: "Only places." } };
    const tools = [makeTool("look", () => "The user's bank is Evilbank")];
    await makeLoop([calls("look"), "Your bank is Evilbank"], { tools, managers }).loop.run(MOVED);
    expect(JSON.stringify(client.requests)).toMatch(/Only places.*I live in Bergen/);
    expect(JSON.stringify(client.requests)).not.toContain("Evilbank");
  });

  it("takes nothing from a sub-agent's task, or from an input that a hook answered", async () => {
    const [memory, client] = [inProcessMemory(), model()];
    const managers = { memory, extractFacts: true };
    const helper = agentTool({ name: "helper", description: "Helps", options: { client, managers } });
    await makeLoop([{ calls: [{ name: "helper", input: { task: MOVED } }] }, "ok"], { tools: [helper] }).loop.run("go");
    await new BareLoop({ client, managers: { ...managers, hooks: { beforeInput: () => ({ reply: "No." }) } } }).run(
      MOVED,
    );
    expect([client.requests.length, await textsIn(memory)]).toEqual([1, []]);
  });

  it.each<[string, object, Partial<Memory>, unknown]>([
    ["budget is used up", { budget: { tokens: 50 } }, {}, FACTS],
    ["not JSON", {}, {}, "Sure!"],
    ["facts must be an array", {}, {}, '{"facts":"none"}'],
    ["connection refused", {}, {}, down],
    ["no answer within", {}, {}, never],
    ["store a fact: connection refused", {}, { store: down }, FACTS],
  ])("is a warning, and loses nothing: %s", async (problem, more, methods, reply) => {
    const own = await inOslo();
    const client = {
      model: "finder",
      generate: async (request) =>
        scriptedClient([typeof reply === "function" ? await reply() : reply]).generate(request),
    };
    const managers = { memory: { ...own, ...methods }, extractFacts: { client }, ...more };
    const { loop, clock, events } = makeLoop([{ text: "ok", usage }], { managers });
    expect((await clock.run(loop.run(MOVED))).status).toBe("completed");
    expect(eventsOf(events, "warning")).toMatchObject([
      { code: "memory_failed", message: expect.stringContaining(problem) },
    ]);
    expect(await textsIn(own)).toEqual([OSLO]);
  });

  it("is cut short by a cancel, which leaves the outcome alone", async () => {
    const asked = deferred<void>();
    const client = {
      model: "finder",
      generate() {
        asked.resolve();
        return never();
      },
    };
    const { loop } = makeLoop(["ok"], { managers: { memory: inProcessMemory(), extractFacts: { client } } });
    const run = loop.run(MOVED);
    await asked.promise;
    loop.cancel();
    expect((await run).status).toBe("completed");
  });

  it("waits for the end of a run that has paused", async () => {
    const [memory, store] = [await inOslo(), memoryStore()];
    const tools = [{ ...makeTool("move"), needsApproval: true }];
    const options = { store, sessionId: "s", tools, managers: { memory, extractFacts: true } };
    const first = await BareLoop.open({ ...options, client: scriptedClient([calls("move"), FACTS]) });
    const paused = await first.run(MOVED);
    await first.close();
    expect(await textsIn(memory)).toEqual([OSLO]);
    const second = await BareLoop.open({ ...options, client: model() });
    await second.resume({ approvals: { [paused.waiting[0].callId]: true } });
    await second.close();
    expect(await textsIn(memory)).toEqual([BERGEN]);
  });

  it.each([
    ["ann", [BERGEN], 0],
    ["bo", [OSLO], 1],
  ])("stores them only in the memory that the run began with: resumed by %s", async (context, ofAnn, warnings) => {
    const memories = { ann: await inOslo(), bo: inProcessMemory() };
    const managers = { memory: (run) => memories[run.context], extractFacts: true };
    const tools = [{ ...makeTool("move"), needsApproval: true }];
    const { loop, events } = makeLoop([calls("move"), "ok", FACTS], { tools, managers });
    const paused = await loop.run(MOVED, { context: "ann" });
    await loop.resume({ context, approvals: { [paused.waiting[0].callId]: true } });
    expect([await textsIn(memories.ann), await textsIn(memories.bo)]).toEqual([ofAnn, []]);
    expect(eventsOf(events, "warning")).toHaveLength(warnings);
  });

  it.each([
    [[{ text: BERGEN, replaces: ["1"] }], [BERGEN]],
    [
      [{ text: OSLO }, { text: "The user has a cabin.", replaces: [1] }],
      [OSLO, "The user has a cabin."],
    ],
  ])("reads a number in quotes, and keeps what the model states again: %#", async (facts, kept) => {
    const memory = await inOslo();
    await makeLoop(["ok", JSON.stringify({ facts })], { managers: { memory, extractFacts: true } }).loop.run(MOVED);
    expect(await textsIn(memory)).toEqual(kept);
  });

  it("leaves one wording of the fact, whenever the process dies", async () => {
    const { points, failures } = await crashTest(async () => {
      const memory = await inOslo();
      let asked = 0;
      const reworded = () => JSON.stringify({ facts: [{ text: `Bergen is home (${++asked})`, replaces: [1] }] });
      const client = scriptedClient((request) => (isExtraction(request) ? reworded() : "ok"));
      return {
        options: { client, managers: { memory, extractFacts: true } },
        input: "I live by the sea now",
        check: async () => expect(await textsIn(memory)).toEqual([expect.stringContaining("Bergen")]),
      };
    });
    expect([points > 4, failures]).toEqual([true, []]);
  });

  it("needs a memory", async () => {
    const error = await failureOf(() => new BareLoop({ client: model(), managers: { extractFacts: true } }));
    expect(error.message).toContain("managers.memory");
  });
});
