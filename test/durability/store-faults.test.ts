import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { forkSession, LoopError, listSessions, memoryStore, readSession, type SessionStore, textOf } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { expect, test } from "vitest";
import { scratchDirectory } from "../memory/processes.js";
import { eventsOf, failureOf, makeTool, never, outline } from "../support/harness.js";
import { settled, VirtualClock } from "../support/virtual-clock.js";
import { ID, named, openLoop, watchedStore } from "./stored.js";

const tools = [makeTool("pay")];
const hasResult = (records: readonly string[]) => records.some((record) => record.includes('"tool_settled"'));
const refused = () => Object.assign(new Error("connect ECONNREFUSED"), { code: "ECONNREFUSED" });

test("a result waits for a store that is away for ten seconds, and tool_end waits with it", async () => {
  const storeClock = new VirtualClock();
  const backAt = storeClock.now() + 10_000;
  const { store, types } = watchedStore((records) => {
    if (hasResult(records) && storeClock.now() < backAt) throw refused();
  });
  const { loop } = await openLoop(store, [named("pay"), "done"], { tools, storeClock });
  let storedAtEnd: string[] = [];
  loop.on("tool_end", () => (storedAtEnd = types()));
  const run = loop.run("Pay.");
  for (let step = 0; step < 110; step++) await settled().then(() => storeClock.advance(100));
  expect((await run).text).toBe("done");
  expect(storedAtEnd).toContain("tool_settled");
  expect(types().filter((type) => type === "tool_settled")).toHaveLength(1);
});

test("if the store stays away, the run fails at the deadline, and no event claims the result", async () => {
  const storeClock = new VirtualClock();
  const { store } = watchedStore((records) => hasResult(records) && Promise.reject(refused()));
  const { loop, events } = await openLoop(store, [named("pay")], { tools, storeClock, storeTimeoutMs: 5_000 });
  const failure = failureOf(loop.run("Pay."));
  for (let step = 0; step < 60; step++) await settled().then(() => storeClock.advance(100));
  expect(await failure).toMatchObject({ code: "store", message: expect.stringContaining("ECONNREFUSED") });
  expect(eventsOf(events, "tool_end").map(({ isError, content }) => [isError, textOf(content)])).toEqual([
    [true, expect.stringContaining("no recorded result")],
  ]);
});

test.each(["cancel", "close"] as const)("%s returns within 2 s though an append hangs", async (how) => {
  const storeClock = new VirtualClock();
  let hangs = false;
  const { store } = watchedStore((records) => {
    hangs ||= hasResult(records);
    return hangs && never();
  });
  const { loop } = await openLoop(store, [named("pay")], { tools, storeClock });
  const run = failureOf(loop.run("Pay."));
  while (!hangs) await settled();
  let returned = false;
  void Promise.allSettled([run, loop[how]()]).then(() => (returned = true));
  await storeClock.advance(2_000);
  expect(returned).toBe(true);
  await loop.close().catch(() => undefined);
  expect((await readSession(store, ID))?.state).toBe("awaiting_tools");
});

test("an open that hangs fails after ten times the deadline of a write", async () => {
  const storeClock = new VirtualClock();
  const failure = failureOf(openLoop({ ...memoryStore(), open: never }, [], { storeClock, storeTimeoutMs: 3_000 }));
  await storeClock.advance(30_000);
  expect(await failure).toMatchObject({ code: "store", message: expect.stringContaining("30000 ms") });
});

test("a fork that dies after any record is no session, and can be made again", async () => {
  const store = memoryStore();
  const { loop } = await openLoop(store, [named("pay"), "done"], { tools });
  await loop.run("Pay.");
  await loop.close();
  const length = (await store.read(ID))?.records.length ?? 0;
  for (let kept = 1; kept < length; kept++) {
    const dying: SessionStore = {
      ...store,
      async open(id) {
        const writer = await store.open(id);
        const append = (position: number, records: readonly string[]) =>
          writer
            .append(position, records.slice(0, kept))
            .then(() => Promise.reject(new LoopError("session_locked", "Killed.")));
        return { ...writer, append };
      },
    };
    await failureOf(forkSession(dying, ID, { to: "copy" }));
    expect(await readSession(store, "copy"), `after ${kept} records`).toBeUndefined();
    expect((await listSessions(store)).sessions.map(({ id }) => id)).toEqual([ID]);
    await forkSession(store, ID, { to: "copy" });
    expect(outline((await readSession(store, "copy"))?.conversation ?? []).at(-1)).toBe("assistant: done");
    await store.delete("copy");
  }
});

test("close waits for a store that is slow to free its lock", async () => {
  const [inner, storeClock] = [memoryStore(), new VirtualClock()];
  const open = async (id: string) => {
    const writer = await inner.open(id);
    return {
      ...writer,
      close: () => new Promise<void>((resolve) => storeClock.schedule(resolve, 5_000)).then(writer.close),
    };
  };
  const { loop } = await openLoop({ ...inner, open }, [], { storeClock });
  await storeClock.run(loop.close());
  await expect(inner.delete(ID)).resolves.toBe(true);
});

test("close does not wait for the read that an old key needs", async () => {
  const { store } = watchedStore();
  let hangs = false;
  const { loop } = await openLoop({ ...store, read: (id) => (hangs ? never() : store.read(id)) }, ["A.", "B."]);
  for (const key of ["a", "b"]) await loop.run(key, { key });
  hangs = true;
  const failure = failureOf(loop.run("a", { key: "a" }));
  await settled();
  await loop.close();
  expect((await failure).code).toBe("cancelled");
});

test.each([
  ["encrypts", (record: string) => JSON.stringify(btoa(record)), (record: string) => atob(JSON.parse(record))],
  ["only scrubs what it writes", (record: string) => record.replaceAll("SECRET", "hidden"), undefined],
])("a wrapper that %s, and passes on all arguments, leaves nothing in the clear", async (_, encode, decode) => {
  const directory = scratchDirectory();
  const inner = fileStore(directory);
  const decoded = (stored) => (stored && decode ? { ...stored, records: stored.records.map(decode) } : stored);
  const store: SessionStore = {
    ...inner,
    read: async (...given) => decoded(await inner.read(...given)),
    async open(...given) {
      const writer = await inner.open(...given);
      return { ...decoded(writer), append: (position, records) => writer.append(position, records.map(encode)) };
    },
  };
  for (const visit of [1, 2]) {
    const { loop } = await openLoop(store, ["ok"]);
    await loop.run("SECRET ".repeat(4_000));
    await loop.close();
    expect((await readSession(store, await forkSession(store, ID)))?.conversation).toHaveLength(2 * visit);
  }
  const files = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.filter(({ name }) => readFileSync(join(directory, name), "utf8").includes("SECRET"))).toEqual([]);
});
