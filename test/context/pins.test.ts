import {
  BareLoop,
  type Compactor,
  defaultCompactor,
  type JsonObject,
  LoopMachine,
  type MessageInput,
  memoryStore,
  ProviderError,
  summarizingCompactor,
} from "steadyloop";
import { replaySession, scriptedClient } from "steadyloop/testing";
import { describe, expect, test } from "vitest";
import { calls, eventsOf, makeClient, makeLoop, makeTool } from "../support/harness.js";
import { counter, dump, refusal, sizedLoop, sizedTool, sizeOf, text, WINDOW, warningsIn } from "./sizes.js";

const callWith = (name: string, input: JsonObject) => ({ calls: [{ name, input }] });
// Longer than what a compactor is shown of a pin.
const PADDING = "x".repeat(300);
const GUIDE = text(1_000, `guide:${PADDING}`);
const guide = makeTool("guide", () => GUIDE, { pin: true });
const reads = (turns: number) => Array.from({ length: turns }, () => calls("read"));
const timesIn = (content: unknown, part: string) => dump(content).split(`"${part}"`).length - 1;
const rule = (content: string, pin: MessageInput["pin"] = true): MessageInput => ({ role: "user", content, pin });

const compactors: Record<string, Compactor> = {
  default: defaultCompactor,
  summarising: summarizingCompactor({ client: scriptedClient(() => "Notes.") }),
  "last-turn": ({ task, messages }) => [...task, ...messages.slice(-2)],
  rebuilding: ({ messages }) => [
    { role: "user", content: "Go on." },
    ...messages.slice(-2).map(({ role, parts }) => ({ role, parts })),
  ],
};

describe.each(Object.entries(compactors))("with the %s compactor", (_, compactor) => {
  test("a pinned result and message are in every request once, also after a reopen", async () => {
    const RULE = text(600, `rule:${PADDING}`);
    const client = makeClient([calls("guide", "read"), ...reads(14), "done", ...reads(14), "done"]);
    const store = memoryStore();
    const options = {
      tools: [guide, sizedTool("read", 1_000)],
      contextWindow: WINDOW,
      managers: { context: { counter, compactor } },
    };
    const seen: string[] = [];
    for (const input of ["First", "Second"]) {
      const loop = await BareLoop.open({ ...options, client, store, sessionId: "s" });
      loop.on("*", (event) => seen.push(event.type === "warning" ? event.code : event.type));
      if (input === "First") await loop.append(rule(RULE));
      await loop.run(input);
      await loop.close();
    }
    expect(seen.filter((type) => type === "compacted").length).toBeGreaterThan(3);
    expect(seen.filter((type) => /_(failed|exceeded)$/.test(type))).toEqual([]);
    for (const request of client.requests.slice(1)) {
      expect([timesIn(request, GUIDE), timesIn(request, RULE)]).toEqual([1, 1]);
      expect(sizeOf(request)).toBeLessThanOrEqual(WINDOW * 0.8);
    }
    // The result is stored when it settles and when it moves, and no later compaction stores it again.
    const records = (await store.read("s"))?.records.filter((record) => !record.includes('"type":"transients"'));
    expect([GUIDE, RULE].map((part) => records?.filter((record) => record.includes(part)).length)).toEqual([2, 1]);
    expect((await replaySession(store, "s", options)).differences).toEqual([]);
  });
});

test("prune passes over a pinned result", async () => {
  const { loop, client, events } = sizedLoop([calls("guide"), ...reads(7), "done"], {
    tools: [guide, sizedTool("read", 1_000)],
    context: { prune: true },
  });
  await loop.run("Go");
  expect(eventsOf(events, "pruned")).not.toEqual([]);
  expect(timesIn(client.requests.at(-1), GUIDE)).toBe(1);
});

test("of the pins with one key only the latest stays, and errors and unpinned calls do not", async () => {
  const plan = makeTool("plan", ({ n }) => (n === 3 ? Promise.reject(new Error("plan 3")) : text(500, `plan ${n}`)), {
    pin: ({ n }) => n !== 4 && "plan",
  });
  const script = [...[1, 2, 3, 4].map((n) => callWith("plan", { n })), ...reads(12), "done"];
  const { loop, events } = sizedLoop(script, { tools: [plan, sizedTool("read", 1_000)] });
  await loop.run("Go");
  expect(dump(loop.conversation).match(/plan \d/g)).toEqual(["plan 2"]);
  expect(eventsOf(events, "tool_end").flatMap(({ pin }) => pin ?? [])).toEqual(["plan", "plan"]);
});

test("an input, steering, a hook's rewrite and a background result keep their pins, also in a snapshot", async () => {
  const job = makeTool("job", () => text(300, "job:"), { pin: true, background: true });
  const script = [calls("job"), "waiting"];
  const { loop } = sizedLoop(() => script.shift() ?? "done", {
    tools: [job, sizedTool("read", 1_000)],
    context: { userShare: 0 },
    managers: {
      hooks: { beforeInput: ({ messages }) => ({ messages: messages.map(({ role, parts }) => ({ role, parts })) }) },
    },
  });
  const stop = loop.on("turn_start", () => {
    loop.steering.push(rule(text(300, "steered:")));
    stop();
  });
  await loop.run(rule(text(300, "input:")));
  script.splice(0, script.length, ...reads(12), "done");
  await loop.run("Next");
  const { conversation } = LoopMachine.fromJSON(JSON.stringify(loop.machine));
  expect(dump(conversation)).toContain("earlier messages were removed");
  expect(conversation.filter(({ pin }) => pin)).toHaveLength(3);
  for (const label of ["input:", "steered:", "job:"]) expect(timesIn(conversation, text(300, label))).toBe(1);
});

describe("past the share", () => {
  test("the host's message and the newest results stay, and the model and the host are told what went", async () => {
    const doc = makeTool("doc", ({ n }) => text(800, `doc ${n}`), { pin: true });
    const script = [...[1, 2, 3].map((n) => callWith("doc", { n })), ...reads(5), "done"];
    const { loop, events } = sizedLoop(script, {
      tools: [doc, sizedTool("read", 1_000)],
      messages: [rule(text(600, "rule:"))],
    });
    await loop.run("Go");
    expect(dump(loop.conversation).match(/doc \d|rule:/g)).toEqual(["rule:", "doc 2", "doc 3"]);
    expect(dump(loop.conversation)).toContain('no room to keep the result of doc {\\"n\\":1}');
    expect(eventsOf(events, "warning")).toMatchObject([
      { code: "pins_exceeded", message: expect.stringContaining('Removed: the result of doc {"n":1}.') },
    ]);
  });

  test("one that is larger than the share is cut once, to what the others leave", async () => {
    const harness = sizedLoop([calls("guide"), calls("book"), ...reads(16), "done"], {
      tools: [guide, sizedTool("book", 4_000, { pin: true }), sizedTool("read", 1_000)],
    });
    await harness.loop.run("Go");
    const pinned = harness.loop.conversation.filter(({ pin }) => pin);
    expect(timesIn(pinned, GUIDE)).toBe(1);
    expect(dump(pinned)).toMatch(/book 1:■+\\n\[… \d+ characters were cut/);
    expect(sizeOf(pinned)).toBeLessThanOrEqual(WINDOW / 4);
    expect(warningsIn(harness)).toEqual(["pins_exceeded"]);
  });

  test("a large input and a salvage take the room that they need", async () => {
    const { loop, client } = sizedLoop(
      [calls("guide"), "done", refusal({ limitTokens: 1_000 }), "done", calls("guide"), "done", "done"],
      {
        tools: [guide],
      },
    );
    await loop.run("Go");
    await loop.run("Again");
    expect(sizeOf(client.requests.at(-1))).toBeLessThan(500);
    await loop.run("Load it");
    expect((await loop.run(text(9_400))).text).toBe("done");
  });

  test("a compactor that ignores its target gives way to the default one", async () => {
    const harness = sizedLoop([calls("guide"), ...reads(12), "done"], {
      tools: [guide, sizedTool("read", 1_000)],
      context: { compactor: ({ task, messages }) => [...task, ...messages.slice(1).slice(-18)] },
    });
    expect((await harness.loop.run("Go")).text).toBe("done");
    expect(warningsIn(harness)).toContain("compactor_failed");
    expect(timesIn(harness.loop.conversation, GUIDE)).toBe(1);
  });
});

test("a pin that the provider refuses is set aside, also after it has moved", async () => {
  let isPicky = false;
  const script = [calls("guide"), ...reads(9)];
  const { loop } = sizedLoop(
    (request) =>
      isPicky && dump(request).includes("guide:")
        ? new ProviderError("bad_request", "That is not allowed.", { status: 400 })
        : (script.shift() ?? "done"),
    { tools: [guide, sizedTool("read", 1_000)] },
  );
  await loop.run("Go");
  expect(dump(loop.conversation)).toContain("Kept from an earlier turn");
  isPicky = true;
  await loop.run("Again").catch(() => undefined);
  expect((await loop.run("And again")).text).toBe("done");
});

test("a pin stays when a request is refused for its bytes", async () => {
  const script = [calls("guide"), ...reads(8)];
  const { loop, client } = sizedLoop(
    (request) =>
      dump(request.messages).length > 14_000
        ? new ProviderError("too_large", "Too large.", { status: 413 })
        : (script.shift() ?? "done"),
    { tools: [guide, makeTool("read", () => "y".repeat(2_000))] },
  );
  await loop.run("Go");
  expect(dump(loop.conversation)).toContain("Kept from an earlier turn");
  for (const request of client.requests.slice(1)) expect(timesIn(request, GUIDE)).toBe(1);
});

test("a moved result keeps its place, so a rewind to a later message leaves it", async () => {
  const { loop } = sizedLoop([calls("guide"), "done", ...reads(9), "done"], {
    tools: [guide, sizedTool("read", 1_000)],
  });
  await loop.run("First");
  await loop.run("Second, a task that stands alone");
  loop.rewindHistoryTo(loop.conversation.findIndex((message) => dump(message).includes("Second")));
  expect(loop.conversation.map(({ pin }) => pin)).toEqual([undefined, true]);
  await loop.compact();
  expect(timesIn(loop.conversation, GUIDE)).toBe(1);
});

test("the output cap leaves a pinned result whole, up to half of the window", async () => {
  const long = makeTool("long", ({ words }) => "word ".repeat(Number(words)), { pin: true });
  const { loop, events } = makeLoop([callWith("long", { words: 8_000 }), callWith("long", { words: 30_000 }), "done"], {
    tools: [long],
    contextWindow: 32_000,
  });
  await loop.run("Go");
  expect(eventsOf(events, "tool_end").map(({ content }) => dump(content).includes("characters cut"))).toEqual([
    false,
    true,
  ]);
});

test("a bad pin is refused with its cause", async () => {
  const broken = makeTool("broken", () => "ran", { pin: () => 3 as never });
  const { loop } = makeLoop([calls("broken"), "done"], { tools: [broken] });
  await expect(loop.append({ role: "assistant", content: "Hi", pin: true })).rejects.toThrow(
    "pin is only for a user message",
  );
  await expect(loop.append(rule("Hi", ""))).rejects.toThrow("pin must be true, false or a key");
  expect(() => makeTool("t", () => "", { pin: 1 as never })).toThrow("pin must be");
  await loop.run("Go");
  expect(dump(loop.conversation)).toContain("pin function failed, so the tool did not run");
});
