import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import {
  type AnyTool,
  agentTool,
  BareLoop,
  createBudget,
  forkSession,
  type Hooks,
  handoff,
  type LoopOptions,
  type ModelClient,
  memoryStore,
  ProviderError,
  readSession,
  runSubAgent,
  type SessionStore,
  summarizingCompactor,
  textOf,
  tool,
} from "steadyloop";
import { createHost } from "steadyloop/host";
import { fileStore } from "steadyloop/node";
import { replaySession, scriptedClient } from "steadyloop/testing";
import { describe, expect, test } from "vitest";
import { failureOf } from "../../support/harness.js";
import { call, find, REFUND, record, refund, shop } from "./shop.js";

const having = (text: string) => expect.stringContaining(text);

test("a replay touches no model, tool, middleware, memory, sink, observer, budget or person, and only reads the store", async () => {
  const touched = new Set<string>();
  const noting = <T>(name: string, value?: T) => {
    return (): T => {
      touched.add(name);
      return value as T;
    };
  };
  const model = (name: string, script: Parameters<typeof scriptedClient>[0]): ModelClient => {
    const inner = scriptedClient(script);
    const generate: ModelClient["generate"] = (request) => noting(name, inner.generate(request))();
    return { model: name, generate, contextWindow: noting(`${name}'s probe`, Promise.resolve(3_000)) };
  };
  const read = tool({ name: "read", needsApproval: true, execute: noting("tool", "Words. ".repeat(250)) });
  const long = "Words. ".repeat(500);
  const clerk = { client: model("clerk", [call("read"), "Read."]), tools: [read] };
  const billing = { client: model("billing", [call("read"), call("read"), call("read"), long, long]), tools: [read] };
  const strong = model("strong", [call("clerk", { task: "Read." })]);
  const budget = createBudget({ tokens: 1e9 });
  const options = {
    client: model("first", [call("billing")]),
    tools: [
      agentTool({ name: "clerk", description: "Reads.", options: clerk }),
      handoff({ name: "billing", description: "Bills.", options: billing }),
    ],
    onApproval: noting("person", true),
    managers: {
      budget,
      observers: [noting("observer")],
      pipeline: [(_, next) => noting("middleware", next())()],
      hooks: { beforeModel: ({ request }) => (request.messages.length === 2 ? { client: strong } : undefined) },
      contributors: [() => Promise.reject(new Error("It warns."))],
      memory: {
        store: noting("memory"),
        recall: noting("recall", Promise.resolve([{ id: "1", text: "Ann likes tea." }])),
        consolidate: noting("consolidate"),
      },
      context: {
        prune: { spareTokens: 0, sink: noting("sink") },
        compactor: summarizingCompactor({ client: model("summariser", () => "Notes.") }),
      },
    },
  } satisfies LoopOptions<unknown, never>;
  const { store, loop } = await record([], { ...options, system: undefined }, async (own) => {
    await own.run("Go.");
    await own.run(long);
  });
  const models = ["first", "clerk", "billing", "summariser"].flatMap((name) => [name, `${name}'s probe`]);
  const others = ["strong", "tool", "person", "observer", "middleware", "recall", "consolidate", "sink"];
  expect(touched).toEqual(new Set([...models, ...others]));
  touched.clear();
  const { spent } = budget;
  const readOnly: SessionStore = {
    read: store.read,
    open: noting("open"),
    list: noting("list"),
    delete: noting("delete"),
  };
  expect(await replaySession(readOnly, "chat", options)).toMatchObject({ differences: [], usage: loop.session.usage });
  const context = { ...options.managers.context, window: 1_500 };
  const smaller = await replaySession(readOnly, "chat", { ...options, managers: { ...options.managers, context } });
  expect(smaller.differences).toContainEqual(expect.objectContaining({ what: "the conversation" }));
  expect([[...touched], budget.spent]).toEqual([[], spent]);
});

test("a session that is open elsewhere replays as far as it has come, and no retry is waited for", async () => {
  const store = memoryStore();
  const client = scriptedClient([new ProviderError("rate_limit", "Later.", { retryAfterMs: 100_000 }), ...REFUND]);
  const tools = [find, { ...refund, needsApproval: true }];
  const schedule = (wake: () => void, delayMs: number) => {
    if (delayMs >= 100_000 && delayMs < 120_000) queueMicrotask(wake);
    return () => {};
  };
  const clock = { now: () => 0, schedule };
  await using loop = await BareLoop.open({ client, tools, clock, random: () => 0, store, sessionId: "chat" });
  expect((await loop.run("Refund 7.")).status).toBe("paused");
  expect(await replaySession(store, "chat", { tools })).toEqual({
    differences: [],
    usage: loop.session.usage,
    unchecked: [],
  });
});

test("a fork replays like its source, with rewinds and appends", async () => {
  const { store } = await record([...REFUND, "Two.", "Three."], {}, async (loop) => {
    await loop.run("Refund 7.");
    await loop.run("Two");
    await loop.rewindHistoryTo(1, { tellEffects: true });
    await loop.append({ role: "assistant", content: "Never mind." });
    await loop.run("Three");
  });
  for (const turn of [2, 5]) {
    const fork = await forkSession(store, "chat", { turn });
    expect((await replaySession(store, fork, shop)).differences).toEqual([]);
    expect((await replaySession(store, fork, { ...shop, system: "Other." })).differences).toMatchObject([
      { times: turn },
    ]);
  }
});

/** A second pass over its own output would change that again. */
const stamping: Hooks = {
  beforeInput: ({ messages }) => ({
    messages: messages.map(({ parts }) => ({ role: "user", content: `[checked] ${textOf(parts)}` })),
  }),
};

test("a message that a hook rewrote is not shown to it again", async () => {
  const ways = [
    (loop: BareLoop) => loop.run("Hello."),
    (loop: BareLoop) => loop.append({ role: "user", content: "Hello." }),
  ];
  for (const play of ways) {
    const { replay, differences } = await record(["Hi."], { managers: { hooks: stamping } }, play);
    expect(await replay()).toMatchObject({ differences: [], unchecked: [having("beforeInput refused or changed")] });
    expect(await differences({ managers: {} })).toMatchObject([{ recorded: "rewrites it", now: "lets it pass" }]);
  }
});

test("a hosted session replays with what its setup gives, steering and approvals included", async () => {
  const store = memoryStore();
  const steer = async () => void (await host.send("chat", "Only half.", { mode: "steer" }));
  const setup = () => ({
    client,
    system: ({ context }: { context: unknown }) => `You serve ${context}.`,
    tools: [
      { ...find, execute: steer },
      { ...refund, needsApproval: true },
    ] as AnyTool[],
    managers: { hooks: stamping },
    config: { context: "Ann", maxTurns: 9 },
    metadata: { title: "Refund" },
  });
  const client = scriptedClient(REFUND);
  const host = createHost({ store, setup });
  const { key } = await host.send("chat", "Refund 7.");
  await host.result("chat", key);
  const ends = host.events("chat");
  await host.answer("chat", { approvals: { pay: { input: { euros: 450 } } } });
  for await (const event of ends) if (event.type === "run_end" && event.status === "completed") break;
  await host.close();
  expect(JSON.stringify(client.requests.at(-1)?.messages)).toContain("[checked] Only half.");
  expect((await replaySession(store, "chat", setup())).differences).toEqual([]);
  expect((await replaySession(store, "chat", { ...setup(), managers: {} })).differences).toMatchObject([{ times: 2 }]);
});

test("a sub-agent that a tool's own code starts, and a stopWhen that is not passed, are named as unchecked", async () => {
  const ask = tool({
    name: "ask",
    execute: async (_, context) => (await runSubAgent(context, { client: scriptedClient(["Yes."]) }, "Well?")).text,
  });
  const { replay, loop } = await record([call("ask")], { tools: [ask] }, (own) =>
    own.run("Ask.", { stopWhen: () => true }),
  );
  expect(await replay()).toEqual({
    differences: [],
    usage: loop.session.usage,
    unchecked: [having("config.stopWhen"), having('The tool "ask" ran a sub-agent from its own code')],
  });
});

describe("what release 0.1.0 stored", async () => {
  const directory = fileURLToPath(new URL("../../fixtures/release/sessions", import.meta.url));
  const { toolsWith } = await import(new URL("../../fixtures/release/agent.mjs", import.meta.url).href);
  const tools: AnyTool[] = toolsWith(() => {});
  const store = fileStore(directory);
  const ids = readdirSync(directory).flatMap((name) => /^(.+)\.jsonl$/.exec(name)?.[1] ?? []);

  test.each(ids)("%s has no difference, and says what it lacks", async (id) => {
    const { differences, usage, unchecked } = await replaySession(store, id, { tools, system: "It was not stored." });
    expect([differences, usage]).toEqual([[], (await readSession(store, id))?.session.usage]);
    expect(unchecked).toContainEqual(having("Version 1 of the journal has no system prompt"));
  });

  test("still shows a tool that is gone, and an approval that is", async () => {
    const changed = tools.flatMap((each) => (each.name === "mail" ? [] : { ...each, needsApproval: false }));
    expect((await replaySession(store, "steering-v1", { tools: changed })).differences).toMatchObject([
      { turn: 1, what: 'the tool "mail"', now: "not offered" },
      { turn: 2, what: 'a call to "pay"', recorded: having("waits for approval"), now: having("runs") },
    ]);
  });
});

test.each<[string, string, unknown, string]>([
  ["an unknown session", "other", shop, 'There is no session "other"'],
  ["no options", "chat", undefined, "options"],
  ["an unknown option", "chat", { sytem: "" }, "sytem"],
  ["a bad config", "chat", { config: { maxTurns: 0 } }, "options.config.maxTurns"],
  ["a bad config from a function", "chat", { config: () => ({ maxTurns: 0 }) }, "What options.config returns"],
])("%s is refused by name", async (_, id, options, message) => {
  const { store } = await record(["Hi."]);
  expect(await failureOf(replaySession(store, id, options as never))).toMatchObject({
    code: "invalid_input",
    message: having(message),
  });
});
