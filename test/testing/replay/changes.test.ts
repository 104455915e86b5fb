import { type AnyTool, agentTool, FrontierProfile, type Hooks, handoff, inProcessMemory, textOf } from "steadyloop";
import { type ReplayDifference, type ReplayOptions, scriptedClient } from "steadyloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, find, REFUND, record, refund, shop } from "./shop.js";

const having = (text: string) => expect.stringContaining(text);
const hooked = (hooks: Hooks): ReplayOptions => ({ managers: { hooks } });
const withRefund = (change: object): ReplayOptions => ({ tools: [find, { ...refund, ...change } as AnyTool] });
const REFUND_CALL = { turn: 2, what: 'a call to "refund"', recorded: 'runs: {"euros":900}' };

describe("a change is found where it first shows", async () => {
  const { replay, differences, loop } = await record(REFUND);

  test("and without one there is nothing to tell", async () => {
    expect(await replay()).toEqual({ differences: [], usage: loop.session.usage, unchecked: [] });
  });

  test("a system prompt, once and cut to the place that differs", async () => {
    const system = `${shop.system} ${"Mind the rules. ".repeat(50)}`;
    const long = await record(REFUND, { system });
    expect(await long.differences({ system: system.replace("customer's", "shop's") })).toEqual([
      {
        turn: 1,
        what: "the system prompt",
        recorded: "…at the state of an order. Answer in the customer's language. Mind the rules. Mind the ru…",
        now: "…at the state of an order. Answer in the shop's language. Mind the rules. Mind the ru…",
        times: 3,
      },
    ]);
  });

  test.each<[string, ReplayOptions, Partial<ReplayDifference>[]]>([
    ["a description", withRefund({ description: "Pays." }), [{ what: 'the description of "refund"', now: "Pays." }]],
    [
      "a schema that refuses the call",
      withRefund({ input: z.object({ euros: z.number().max(100) }) }),
      [
        { turn: 1, what: 'the input schema of "refund"', now: having('"maximum":100') },
        { ...REFUND_CALL, now: having('is refused: The input for "refund" is not valid') },
      ],
    ],
    [
      "a tool that is gone",
      { tools: [find] },
      [
        { what: 'the tool "refund"', recorded: "offered", now: "not offered" },
        { ...REFUND_CALL, now: having("no longer available") },
      ],
    ],
    ["a new tool", { tools: [find, refund, { name: "wave" }] }, [{ what: 'the tool "wave"', now: "offered" }]],
    [
      "the order of tools",
      { tools: [refund, find] },
      [{ what: "the order of the tools", now: having("refund, find") }],
    ],
    [
      "an approval",
      withRefund({ needsApproval: true }),
      [{ ...REFUND_CALL, now: 'waits for approval: {"euros":900}' }],
    ],
    [
      "a tool for the host",
      withRefund({ execute: undefined }),
      [{ ...REFUND_CALL, now: having("waits for its result") }],
    ],
    ["a background tool", withRefund({ background: true }), [{ ...REFUND_CALL, now: having("in the background") }]],
    ["a read-only tool", withRefund({ readOnly: true }), [{ ...REFUND_CALL, now: having("as read-only") }]],
    ["a setting", { settings: { temperature: 0 } }, [{ what: "settings.temperature", recorded: "(none)", now: "0" }]],
    ["a run's setting", { config: { settings: { seed: 4 } } }, [{ what: "settings.seed", now: "4" }]],
    ["a profile", { profile: FrontierProfile }, [{ what: 'the tool "read_cut_output"', now: "not offered" }]],
    [
      "earlier messages",
      { messages: [{ role: "user", content: "Hi." }] },
      [{ what: "options.messages", recorded: "(none)", now: "Hi." }],
    ],
    [
      "a contributor",
      { managers: { contributors: [({ turn }) => (turn > 1 ? "It is Monday." : undefined)] } },
      [{ turn: 2, what: "the transients", recorded: "(none)", now: "It is Monday.", times: 2 }],
    ],
    ["a memory", { managers: { memory: inProcessMemory() } }, [{ what: "the memory", now: "is asked" }]],
    [
      "a selector",
      { managers: { toolSelector: ({ tools, turn }) => tools.slice(turn === 3 ? 1 : 0) } },
      [{ turn: 3, what: 'the tool "find"', now: "not offered" }],
    ],
    [
      "a hook that blocks a call",
      hooked({ beforeTool: ({ name }) => (name === "refund" ? { block: "Too much." } : undefined) }),
      [{ ...REFUND_CALL, now: having("did not run: Too much.") }],
    ],
    [
      "a hook that rewrites a call",
      hooked({ beforeTool: ({ name }) => (name === "refund" ? { input: { euros: 50 } } : undefined) }),
      [{ ...REFUND_CALL, now: 'runs: {"euros":50}' }],
    ],
    [
      "a hook that rewrites the input",
      hooked({ beforeInput: () => ({ messages: [{ role: "user", content: "Refund order #." }] }) }),
      [{ turn: 1, what: "what beforeInput decides", now: "rewrites it to: Refund order #." }],
    ],
    ["a hook that blocks the input", hooked({ beforeInput: () => ({ block: "No." }) }), [{ now: "blocks it: No." }]],
    ["a hook that answers the input", hooked({ beforeInput: () => ({ reply: "No." }) }), [{ now: "answers: No." }]],
    [
      "a hook that blocks a request",
      hooked({ beforeModel: ({ turn }) => (turn === 3 ? { block: "No." } : undefined) }),
      [{ turn: 3, what: "what beforeModel decides", recorded: "lets it pass", now: "blocks it: No." }],
    ],
    [
      "a hook that chooses a model",
      hooked({ beforeModel: () => ({ client: scriptedClient([], { model: "strong" }) }) }),
      [{ what: "the model", recorded: "scripted", now: "strong" }],
    ],
    [
      "a hook that sends a reply back",
      hooked({ afterModel: ({ message }) => (textOf(message.parts) ? { retry: "Name the sum." } : undefined) }),
      [{ turn: 3, what: "what afterModel decides", now: "sends it back: Name the sum." }],
    ],
    ["a turn limit", { config: { maxTurns: 2 } }, [{ turn: 3, what: "the run", now: "ends with max_turns" }]],
    ["a stopWhen", { config: { stopWhen: ({ turn }) => turn === 2 } }, [{ turn: 2, now: "is ended by stopWhen" }]],
    ["a budget", { managers: { budget: { tokens: 10 } } }, [{ turn: 2, now: having("budget_exhausted") }]],
    ["a window that nothing fits", { contextWindow: 50 }, [{ turn: 1, now: having("context_exceeded") }]],
    [
      "a prompt that throws",
      { system: () => Promise.reject(new Error("No user.")) },
      [{ turn: 1, what: "the run", recorded: "goes on", now: "fails: No user." }],
    ],
  ])("%s", async (_, changes, expected) => {
    expect(await differences(changes)).toMatchObject(expected);
  });
});

describe("a guard that is gone is found", () => {
  const quietly = (loop: { run(input: string): Promise<unknown> }) => loop.run("Refund 7.").catch(() => undefined);
  test.each<[string, Hooks, Partial<ReplayDifference>]>([
    ["of calls", { beforeTool: () => ({ block: "No." }) }, { what: 'a call to "find"', now: having("runs") }],
    ["of input", { beforeInput: () => ({ block: "No." }) }, { recorded: "blocks it: No.", now: "lets it pass" }],
    ["of requests", { beforeModel: () => ({ block: "No." }) }, { recorded: "blocks it: No.", now: "lets it pass" }],
    ["of replies", { afterModel: () => ({ reply: "No." }) }, { recorded: "replaces it", now: "lets it pass" }],
  ])("%s", async (_, hooks, expected) => {
    const { differences } = await record(REFUND, { managers: { hooks } }, quietly);
    expect(await differences()).toEqual([]);
    expect((await differences({ managers: {} }))[0]).toMatchObject(expected);
  });

  test("an approval", async () => {
    const { differences } = await record(REFUND, { ...withRefund({ needsApproval: true }), onApproval: () => false });
    expect(await differences()).toEqual([]);
    expect(await differences(shop)).toMatchObject([{ recorded: having("waits for approval"), now: having("runs") }]);
  });

  test("a budget", async () => {
    const { differences } = await record(REFUND, { managers: { budget: { tokens: 10 } } }, quietly);
    expect(await differences()).toEqual([]);
    expect(await differences({ managers: {} })).toMatchObject([
      { recorded: having("budget_exhausted"), now: "goes on" },
    ]);
  });

  test("loop detection", async () => {
    const { differences } = await record(() => call("find", { order: 7 }), {}, quietly);
    expect(await differences()).toEqual([]);
    expect(await differences({ managers: { detection: false } })).toMatchObject([
      { turn: 4, what: "the transients" },
      { turn: 11, recorded: having("loop_detected"), now: "goes on" },
    ]);
  });
});

test("a typed answer is judged by today's schema, and without one that is said", async () => {
  const output = z.object({ euros: z.number() });
  const { replay, differences } = await record([call("final_answer", { euros: 900 })], {}, (loop) =>
    loop.run("How much?", { output }),
  );
  expect(await replay({ config: { output } })).toMatchObject({ differences: [], unchecked: [] });
  expect(await replay()).toMatchObject({ differences: [], unchecked: [having("config.output")] });
  expect(await differences({ config: { output: output.refine(({ euros }) => euros < 100) } })).toMatchObject([
    { what: 'a call to "final_answer"', now: having("is refused") },
    { turn: 1, what: "the run", recorded: "accepts the answer" },
  ]);
});

test("a prompt that is a function gets each run's context and the metadata of that time", async () => {
  const system = ({ context, metadata }: { context: unknown; metadata: object }) => JSON.stringify([context, metadata]);
  const { differences } = await record(["One.", "Two."], { system }, async (loop) => {
    await loop.run("One", { key: "ann", context: "ann" });
    await loop.setMetadata({ plan: "gold" });
    await loop.run("Two", { key: "bob", context: "bob" });
  });
  expect(await differences({ config: ({ key }) => ({ context: key }) })).toEqual([]);
  expect(await differences({ config: { context: "ann" } })).toMatchObject([
    { turn: 2, now: '["ann",{"plan":"gold"}]' },
  ]);
});

test("a change in a sub-agent or in the target of a handoff is named by its agent", async () => {
  const team = (clerkPrompt: string, billingPrompt: string) => [
    agentTool({
      name: "clerk",
      description: "Looks things up.",
      options: { client: scriptedClient([call("find", { order: 7 }), "900."]), system: clerkPrompt, tools: [find] },
    }),
    handoff({ name: "billing", description: "Takes over.", options: { system: billingPrompt } }),
  ];
  const script = [call("clerk", { task: "Order 7?" }), call("billing"), "Done."];
  const { replay, differences, loop } = await record(script, { tools: team("Look.", "Bill.") });
  expect(await replay()).toEqual({ differences: [], usage: loop.session.usage, unchecked: [] });
  const changed = await replay({ tools: team("Look hard. ".repeat(20), "Bill.") });
  expect(changed.differences).toMatchObject([
    { turn: 1, within: 'turn 1 of the sub-agent "clerk"', what: "the system prompt", recorded: "Look.", times: 2 },
  ]);
  expect(changed.usage.inputTokens).toBeGreaterThan(loop.session.usage.inputTokens + 80);
  expect(await differences({ tools: team("Look.", "Charge.") })).toMatchObject([
    { turn: 3, within: 'the agent "billing"', recorded: "Bill.", now: "Charge." },
  ]);
  expect((await differences({ tools: team("Look.", "Bill.").slice(0, 1) })).at(-1)).toMatchObject({
    what: 'the agent "billing"',
    now: "is gone",
  });
});

describe("a sub-agent's config is taken whole", () => {
  type Config = Parameters<typeof agentTool>[0]["config"];
  const output = z.object({ euros: z.number() });
  const LOOKS = [call("find", { order: 7 }), "900."];
  test.each<[string, Config, Config, Parameters<typeof scriptedClient>[0], Partial<ReplayDifference>]>([
    ["settings that are gone", { settings: { seed: 1 } }, {}, LOOKS, { what: "settings.seed", now: "(none)" }],
    ["a new output", {}, { output }, LOOKS, { what: "config.output", recorded: "(none)" }],
    ["an output that is gone", { output }, {}, [call("final_answer", { euros: 9 })], { what: "config.output" }],
    ["a turn limit that is gone", { maxTurns: 1 }, {}, LOOKS, { recorded: "ends with max_turns", now: "goes on" }],
    ["a stopWhen that is gone", { stopWhen: () => true }, {}, LOOKS, { recorded: having("stopWhen"), now: "goes on" }],
  ])("%s", async (_, before, after, script, expected) => {
    const team = (config: Config) => ({
      tools: [
        agentTool({
          name: "clerk",
          description: "Looks.",
          options: { client: scriptedClient(script), tools: [find] },
          config,
        }),
      ],
    });
    const { replay } = await record([call("clerk", { task: "Order 7?" }), "Done."], team(before));
    expect(await replay()).toMatchObject({ differences: [], unchecked: [] });
    const { differences, unchecked } = await replay(team(after));
    expect([differences.at(-1), unchecked]).toMatchObject([{ within: having("clerk"), ...expected }, []]);
  });
});

test("providerOptions are named as unchecked, wherever they come from", async () => {
  const settings = { providerOptions: { openai: { seed: 1 } } };
  const { replay } = await record(REFUND);
  for (const changes of [{ settings }, { config: { settings } }, hooked({ beforeModel: () => ({ settings }) })])
    expect(await replay(changes)).toMatchObject({ differences: [], unchecked: [having("providerOptions")] });
});
