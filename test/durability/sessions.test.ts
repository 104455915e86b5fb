import { BareLoop, FrontierProfile, forkSession, memoryStore, readSession, type SessionStore } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { describe, expect, test } from "vitest";
import { scratchDirectory } from "../memory/processes.js";
import { calls, failureOf, heldTool, makeClient, makeTool, outline, resultsIn, textIn } from "../support/harness.js";
import { ID, named, openLoop, storeWith } from "./stored.js";

const HEADER = '{"format":"steadyloop.journal","version":1}';
const outlineOf = async (store: SessionStore, id: string) =>
  outline((await readSession(store, id))?.conversation ?? []);

describe.each<[string, () => SessionStore]>([
  ["memoryStore", memoryStore],
  ["fileStore", () => fileStore(scratchDirectory())],
])("with %s", (_, makeStore) => {
  test("a session goes on where it was, and takes `messages` only when it is new", async () => {
    const store = makeStore();
    const messages = [{ role: "user", parts: [{ type: "text", text: "earlier" }] }] as const;
    const first = await openLoop(store, ["one", "undone"], { messages });
    await first.loop.run("a");
    await first.loop.run("b");
    first.loop.rewindHistoryTo(3);
    await first.loop.close();
    const { loop } = await openLoop(store, ["two"], { messages });
    expect(loop.session).toEqual(first.loop.session);
    await loop.run("c");
    expect(outline(loop.conversation)).toEqual([
      "user: earlier",
      "user: a",
      "assistant: one",
      "user: c",
      "assistant: two",
    ]);
  });

  test("a session without an id gets one, by which it is listed and deleted", async () => {
    const store = makeStore();
    const { loop } = await openLoop(store, [], { sessionId: undefined });
    expect(await store.list()).toMatchObject([{ id: loop.session.id }]);
    await loop.close();
    expect(await store.delete(loop.session.id)).toBe(true);
    expect([await store.list(), await readSession(store, loop.session.id)]).toEqual([[], undefined]);
  });

  test("a second loop is locked out until the first is closed or gives up its machine", async () => {
    const store = makeStore();
    const first = await openLoop(store, []);
    expect((await failureOf(openLoop(store, []))).code).toBe("session_locked");
    await first.loop.close();
    const { loop } = await openLoop(store, []);
    loop.intoMachine();
    await loop.close();
    await openLoop(store, []);
  });

  test("an open that fails on its options frees the lock", async () => {
    const store = makeStore();
    expect((await failureOf(openLoop(store, [], { tools: [makeTool("a"), makeTool("a")] }))).code).toBe(
      "invalid_input",
    );
    await openLoop(store, []);
  });

  test("readSession sees a run in flight and what it waits for, and disturbs neither", async () => {
    const store = makeStore();
    const slow = heldTool("slow");
    const tools = [slow.tool, makeTool("pay", undefined, { needsApproval: true })];
    const { loop } = await openLoop(store, [named("slow", "pay")], { tools });
    const running = loop.run("go");
    await slow.started;
    const view = await readSession(store, ID);
    expect(view).toMatchObject({ state: "awaiting_tools", waiting: [], conversation: loop.conversation });
    view?.machine.cancel();
    slow.result.resolve("ok");
    const run = await running;
    expect(await readSession(store, ID)).toMatchObject({ state: "paused", waiting: "waiting" in run && run.waiting });
  });

  test("a cut output can be read after a restart", async () => {
    const store = makeStore();
    const tools = [makeTool("dump", () => `${"a ".repeat(20_000)}NEEDLE${" z".repeat(20_000)}`)];
    const first = await openLoop(store, [named("dump"), "ok"], { tools });
    expect(outline((await first.loop.run("go")).messages)[2]).not.toContain("NEEDLE");
    await first.loop.close();
    const read = { calls: [{ name: "read_cut_output", input: { cut: "dump", offset: 40_000 } }] };
    const run = await (await openLoop(store, [read, "ok"], { tools })).loop.run("more");
    expect(outline(run.messages)[2]).toMatch(/^tool: NEEDLE z/);
  });

  test.each([
    ["is not JSON", [HEADER, "{]}"], /record 1/],
    ["is of no known kind", [HEADER, '{"type":"teleport"}'], /record 1/],
    ["is out of turn", [HEADER, '{"type":"offer","tools":[]}', '{"type":"cancel"}'], /record 2/],
    ["names a newer format", [HEADER.replace("1", "3")], /version 3.*upgrade/],
  ])("a record that %s is named and left as it is", async (_, records, message) => {
    const store = await storeWith(records, makeStore());
    for (const work of [() => openLoop(store, []), () => readSession(store, ID), () => forkSession(store, ID)])
      expect(await failureOf(work)).toMatchObject({ code: "corrupt_session", message: expect.stringMatching(message) });
    expect((await store.read(ID))?.records).toEqual(records);
    expect(await store.delete(ID)).toBe(true);
  });

  describe("a fork", () => {
    async function source() {
      const store = makeStore();
      const keys: string[] = [];
      const tools = [
        makeTool("write", (_, { idempotencyKey }) => `write ${keys.push(idempotencyKey)}`),
        makeTool("pay", undefined, { needsApproval: true }),
      ];
      const { loop } = await openLoop(store, [named("write"), "one", calls("write"), named("pay")], { tools });
      await loop.run("a");
      await loop.run("b");
      return { store, tools, keys, whole: outline(loop.conversation) };
    }

    test.each([
      [1, 3, "awaiting_model"],
      [2, 4, "terminal"],
      [3, 7, "awaiting_model"],
      [undefined, 7, "awaiting_model"],
    ])("at turn %s has %i messages, and never a call that still waits", async (turn, length, state) => {
      const { store, whole } = await source();
      const id = await forkSession(store, ID, { turn });
      expect(await outlineOf(store, id)).toEqual(whole.slice(0, length));
      expect(await readSession(store, id)).toMatchObject({ state, waiting: [], session: { id } });
    });

    test("goes its own way, repeats no call, and has idempotency keys of its own", async () => {
      const { store, tools, keys, whole } = await source();
      for (const to of ["left", "right"]) {
        await forkSession(store, ID, { to, turn: 1 });
        const reply = { calls: [{ name: "write", callId: "again", input: {} }] };
        await (await openLoop(store, [reply, to], { tools, sessionId: to })).loop.resume();
        expect((await outlineOf(store, to)).at(-1)).toBe(`assistant: ${to}`);
      }
      expect([keys.length, new Set(keys).size]).toEqual([4, 4]);
      expect(await outlineOf(store, ID)).toEqual(whole);
    });

    test("is refused without a source, past the last finished turn, or onto a session that exists", async () => {
      const { store } = await source();
      await forkSession(store, ID, { to: "taken", turn: 1 });
      for (const [id, options] of [
        ["missing", {}],
        [ID, { turn: 4 }],
        [ID, { turn: 0 }],
        [ID, { to: "taken" }],
      ] as const)
        expect((await failureOf(forkSession(store, id, options))).code).toBe("invalid_input");
      expect(await store.list()).toHaveLength(2);
      expect(await outlineOf(store, "taken")).toHaveLength(3);
    });
  });
});

test.each([
  [undefined, true],
  [FrontierProfile, false],
])("a session that is opened again has the aids of its profile (%#)", async (profile, wired) => {
  const store = memoryStore();
  const first = await openLoop(store, ["hello"]);
  await first.loop.run("hi");
  await first.loop.close();
  const script = makeClient([...Array.from({ length: 6 }, () => calls("dump")), "done"]);
  const client = { ...script, supportsToolConstraints: () => true };
  const { loop } = await openLoop(store, [], { client, profile, tools: [makeTool("dump", () => "a ".repeat(10_000))] });
  const run = await loop.run("go");
  expect({
    capped: textIn(resultsIn(run.messages)[0]?.content ?? []).length < 20_000,
    reminded: script.requests.some(({ messages }) => messages.at(-1)?.metadata?.source === "transient"),
    strict: script.requests[0]?.strictTools === true,
  }).toEqual({ capped: wired, reminded: wired, strict: wired });
});

test("the constructor says that a store is for open", async () => {
  const error = await failureOf(() => new BareLoop({ client: makeClient([]), store: memoryStore() } as never));
  expect(error.message).toContain("BareLoop.open");
});

test("whatever a store throws reaches the host as a store error", async () => {
  const cause = new Error("connection refused");
  const store = { ...memoryStore(), open: () => Promise.reject(cause), read: () => Promise.reject(cause) };
  for (const work of [() => openLoop(store, []), () => readSession(store, ID)])
    expect(await failureOf(work)).toMatchObject({ code: "store", cause });
});
