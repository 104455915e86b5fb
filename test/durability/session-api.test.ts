import {
  forkSession,
  listSessions,
  type Message,
  memoryStore,
  ProviderError,
  readRequest,
  readSession,
  readTranscript,
  type SessionStore,
  tool,
} from "steadyloop";
import { toUIMessages } from "steadyloop/ai-sdk";
import { fileStore } from "steadyloop/node";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { scratchDirectory } from "../memory/processes.js";
import { calls, eventsOf, failureOf, heldTool, makeLoop, makeTool, outline, sent } from "../support/harness.js";
import { feedsIn, ID, named, openLoop } from "./stored.js";

const refusal = () => new ProviderError("auth", "No key.");
const pay = makeTool("pay", undefined, { needsApproval: true });

/** A store with only the methods and arguments of the first release. */
function plainStore(): SessionStore {
  const inner = memoryStore();
  return { open: (id) => inner.open(id), read: (id) => inner.read(id), list: () => inner.list(), delete: inner.delete };
}

describe.each([
  ["memoryStore", memoryStore],
  ["fileStore", () => fileStore(scratchDirectory())],
  ["a store without pages", plainStore],
])("in %s,", (_, makeStore) => {
  /** Opens the session for one piece of work, as a server does. */
  function visitor(store = makeStore()) {
    const visit = async <T>(
      script: Parameters<typeof openLoop>[1],
      work: (harness: Awaited<ReturnType<typeof openLoop>>) => T,
      options = {},
    ): Promise<Awaited<T>> => {
      const harness = await openLoop(store, script, { tools: [pay, makeTool("work")], ...options });
      try {
        return await work(harness);
      } finally {
        await harness.loop.close();
      }
    };
    return { store, visit };
  }

  test("a key gives its first result again, however many runs followed", async () => {
    const { visit } = visitor();
    const output = z.object({ total: z.number() });
    const answer = { calls: [{ name: "final_answer", input: { total: 3 } }] };
    const first = await visit([calls("work"), answer], ({ loop }) => loop.run("Count.", { key: "a", output }));
    expect(await visit([], ({ loop }) => loop.run("Count.", { key: "a", output }))).toEqual(first);
    await visit(["Two."], ({ loop }) => loop.run("Next.", { key: "b" }));
    expect(await visit([], ({ loop }) => loop.run("Other words.", { key: "a", output }))).toEqual(first);
    expect(await visit([], ({ loop }) => loop.session.runs.length)).toBe(2);
  });

  test("a key goes on with its open run, and tries a failed one again only while that is the last", async () => {
    const { visit } = visitor();
    const again = (key: string) => (harness) => harness.loop.run(`Say ${key}.`, { key });
    await visit([calls("work")], ({ loop }) => loop.run("Say a.", { key: "a", pauseWhen: () => true }));
    await failureOf(visit([refusal()], again("a")));
    expect((await visit(["A."], again("a"))).text).toBe("A.");
    await failureOf(visit([refusal()], again("b")));
    await visit(["C."], again("c"));
    expect(await failureOf(visit([], again("b")))).toMatchObject({ code: "provider", message: /No key/ });
    expect(await visit([], ({ loop }) => outline(loop.conversation))).toEqual([
      "user: Say a.",
      "assistant: work()",
      "tool: work done",
      "assistant: A.",
      "user: Say b.",
      "user: Say c.",
      "assistant: C.",
    ]);
  });

  test.each([0, 1])("a key whose answer was rewound to length %i runs anew", async (length) => {
    const { visit } = visitor();
    for (const reply of ["First.", "Second."]) {
      await visit([], ({ loop }) => loop.rewindHistoryTo(length));
      await visit([reply], ({ loop }) => loop.run("Why?", { key: "a" }));
    }
    expect((await visit([], ({ loop }) => loop.run("Why?", { key: "a" }))).text).toBe("Second.");
    expect(await visit([], ({ loop }) => outline(loop.conversation))).toEqual(["user: Why?", "assistant: Second."]);
  });

  test("a fork at the turn before a failure can go on, and has the latest metadata", async () => {
    const { store, visit } = visitor();
    await failureOf(visit([calls("work"), refusal()], ({ loop }) => loop.run("Work.")));
    await visit([], ({ loop }) => loop.setMetadata({ title: "Late" }));
    const sessionId = await forkSession(store, ID, { turn: 1 });
    const went = await visit(["done"], async ({ loop }) => [(await loop.resume()).text, loop.metadata], { sessionId });
    expect(went).toEqual(["done", { title: "Late" }]);
  });

  test("retry answers the conversation as it stands, and append adds to it with no request", async () => {
    const { visit } = visitor();
    expect((await failureOf(visit([], ({ loop }) => loop.retry()))).message).toMatch(/is empty/);
    await failureOf(visit([refusal()], ({ loop }) => loop.run("One.")));
    await visit(["First."], ({ loop }) => loop.retry());
    expect((await failureOf(visit([], ({ loop }) => loop.retry()))).message).toMatch(/ends in a reply/);
    const events = await visit([], async ({ loop, events }) => {
      await loop.append([
        { role: "assistant", content: "A person took over." },
        { role: "user", content: "Two." },
      ]);
      return events;
    });
    expect(events.map(({ type }) => type)).toEqual(["appended"]);
    const request = await visit(["Second."], ({ loop, client }) => loop.retry().then(() => client.requests[0]));
    expect(outline(sent(request))).toEqual([
      "user: One.",
      "assistant: First.",
      "assistant: A person took over.",
      "user: Two.",
    ]);
  });

  test("metadata is set once by open, patched later, and listed in pages", async () => {
    const { store, visit } = visitor();
    for (const sessionId of ["ada/1", "bob/1", "ada/2", "ada/3"]) {
      await visit([], () => undefined, { sessionId, metadata: { title: sessionId, draft: true } });
    }
    await visit(
      [named("pay")],
      async ({ loop }) => {
        await loop.run("Pay.");
        await loop.setMetadata({ draft: undefined, stars: 2 });
      },
      { sessionId: "ada/1", metadata: { title: "ignored" } },
    );
    const first = await listSessions(store, { prefix: "ada/", limit: 2 });
    const second = await listSessions(store, { prefix: "ada/", limit: 2, after: first.after });
    const all = [...first.sessions, ...second.sessions];
    expect(all.map(({ id }) => id).sort()).toEqual(["ada/1", "ada/2", "ada/3"]);
    expect(all.map(({ updatedAt }) => updatedAt)).toEqual(all.map(({ updatedAt }) => updatedAt).sort((a, b) => b - a));
    expect(second.after).toBeUndefined();
    const paused = all.find(({ id }) => id === "ada/1");
    expect(paused).toMatchObject({ state: "paused", waiting: [{ callId: "pay" }] });
    expect(paused?.metadata).toEqual({ title: "ada/1", stars: 2 });
  });

  test("the transcript has all that was said, whatever compaction did, and comes in pages", async () => {
    const { store, visit } = visitor();
    for (let index = 0; index < 40; index++) {
      const script = index % 4 ? [`Reply ${index}.`] : [calls("work"), `Reply ${index}.`];
      await visit(script, ({ loop }) => loop.run(`${index} ${"word ".repeat(200)}`), { contextWindow: 3_000 });
    }
    const whole = await readTranscript(store, ID);
    expect((await readSession(store, ID))?.conversation.length).toBeLessThan(50);
    expect(whole.messages).toHaveLength(100);
    expect(toUIMessages(whole)).toHaveLength(80);
    for (const limit of [1, 7]) {
      const paged: Message[] = [];
      let before: string | undefined;
      do {
        const page = await readTranscript(store, ID, { limit, before });
        expect(page.messages[0]?.role).not.toBe("tool");
        paged.unshift(...page.messages);
        before = page.before;
      } while (before);
      expect(paged).toEqual(whole.messages);
    }
  });

  test("a rewound message is gone from the transcript and from a fork, and its id can be used again", async () => {
    const { store, visit } = visitor();
    const question = { id: "m1", role: "user", content: "Why?" } as const;
    for (const reply of ["First.", "Second.", "Third."]) {
      const events = await visit([reply], async ({ loop, events }) => {
        loop.rewindHistoryTo(0);
        await loop.run(question);
        return events;
      });
      expect(eventsOf(events, "rewound")).toMatchObject(reply === "First." ? [] : [{ length: 0, removed: 2 }]);
      expect(eventsOf(events, "input")).toMatchObject([{ messages: [{ id: "m1" }] }]);
    }
    expect(outline((await readTranscript(store, ID)).messages)).toEqual(["user: Why?", "assistant: Third."]);
    await visit([], ({ loop }) => loop.rewindHistoryTo(1));
    expect(outline((await readSession(store, await forkSession(store, ID)))?.conversation ?? [])).toEqual([
      "user: Why?",
    ]);
  });

  test("a fork after a cancel has no open run, and can read a cut output", async () => {
    const { store, visit } = visitor();
    const tools = [pay, makeTool("big", () => `${"a ".repeat(20_000)}needle${" b".repeat(20_000)}`)];
    await visit([named("big"), named("pay")], ({ loop }) => loop.run("Go.").then(() => loop.cancel()), { tools });
    const sessionId = await forkSession(store, ID);
    expect((await readSession(store, sessionId))?.state).toBe("terminal");
    const read = { calls: [{ name: "read_cut_output", input: { cut: "big", offset: 39_000 } }] };
    const run = await visit([read, "Found."], ({ loop }) => loop.run("Look."), { tools, sessionId });
    expect(outline(run.messages)[2]).toContain("needle");
  });

  test("readRequest gives each request as the client got it", async () => {
    const { store, visit } = visitor();
    const requests = [];
    for (const system of ["Be brief.", "Be kind.", "Be brief."]) {
      const managers = { contributors: [({ turn }) => `It is turn ${turn}.`] };
      const work = async ({ loop, client }) => {
        await loop.run("Work.", { settings: { temperature: requests.length / 10 } });
        requests.push(...client.requests);
      };
      await visit([calls("work"), "done"], work, { system, managers });
    }
    for (const [index, { system, tools, messages, settings }] of requests.entries()) {
      expect(await readRequest(store, ID, { turn: index + 1 })).toEqual({
        model: "scripted",
        system,
        tools,
        messages,
        settings,
      });
    }
    const defined = feedsIn((await store.read(ID))?.records ?? []).filter(({ type }) => type === "define");
    expect(defined).toHaveLength(3);
    expect((await failureOf(readRequest(store, ID, { turn: 7 }))).message).toMatch(/has 6 turns/);
  });

  test("an input that is refused as too large is never stored", async () => {
    const { store, visit } = visitor();
    await visit([], async ({ loop, events }) => {
      const error = await failureOf(loop.run("word ".repeat(400_000)));
      expect([error.code, error.run?.status, error.discarded?.length]).toEqual(["context_exceeded", "failed", 1]);
      expect(loop.stopReason).toBe(error);
      expect(events.map(({ type }) => type)).toEqual(["run_start", "run_end"]);
    });
    expect((await store.read(ID))?.records.join("").length).toBeLessThan(1_000);
  });
});

test("two callers with one key share one run", async () => {
  const held = heldTool("work");
  const { loop, client } = makeLoop([calls("work"), "done"], { tools: [held.tool] });
  const first = loop.run("Work.", { key: "a" });
  await held.started;
  const second = loop.run("Work.", { key: "a" });
  expect((await failureOf(loop.run("Work.", { key: "b" }))).code).toBe("busy");
  held.result.resolve("ok");
  expect(await second).toEqual(await first);
  expect(client.requests).toHaveLength(2);
});

test("an event's position is that of the record which it tells of", async () => {
  const store = memoryStore();
  const { loop, events } = await openLoop(store, [calls("work"), "done"], { tools: [makeTool("work")] });
  await loop.run("Work.");
  const records = (await store.read(ID))?.records ?? [];
  const told = Object.fromEntries(events.map(({ type, position }) => [type, JSON.parse(records[position] ?? "").type]));
  expect(told).toMatchObject({
    input: "input",
    turn_start: "request",
    text_delta: "request",
    response: "reply",
    tool_start: "tool_started",
    tool_end: "tool_settled",
    run_end: "finalize",
  });
  const positions = events.map(({ position }) => position);
  expect(positions).toEqual(positions.toSorted((a, b) => a - b));
});

test.each(["note", "transient", "correction", "summary", "steering"])(
  'input whose metadata says source: "%s" is the task like any other',
  async (source) => {
    const store = memoryStore();
    const tools = [makeTool("work", () => "word ".repeat(400))];
    const script = [...Array.from({ length: 12 }, () => calls("work")), "done"];
    const { loop, client, events } = await openLoop(store, script, { tools, contextWindow: 3_000 });
    await loop.run({ id: "mine", role: "user", content: "My task.", metadata: { source } });
    expect(eventsOf(events, "compacted").length).toBeGreaterThan(0);
    expect(client.requests.at(-1)?.messages.find(({ id }) => id === "mine")?.metadata).toEqual({ source });
    expect(toUIMessages(await readTranscript(store, ID))[0]?.id).toBe("mine");
  },
);

test("a write at the host that is abandoned evicts what was cached", async () => {
  let value = "old";
  const read = makeTool("read", () => value, { readOnly: true, cacheable: true });
  const write = tool({ name: "write", description: "Runs at the host.", input: z.looseObject({}) });
  const reading = { calls: [{ name: "read", input: {} }] };
  const { loop } = makeLoop([reading, calls("write"), reading, "done"], { tools: [read, write] });
  await loop.run("Read, then write.");
  value = "new";
  expect(outline((await loop.run("Read again.")).messages)[2]).toBe("tool: new");
});
