import { chmodSync, copyFileSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { forkSession, memoryStore, readSession } from "steadyloop";
import { fileMemory, fileStore } from "steadyloop/node";
import { expect, onTestFinished, test, vi } from "vitest";
import { ID, named, openLoop, storeWith } from "../durability/stored.js";
import { scratchDirectory } from "../memory/processes.js";
import { failureOf, makeTool } from "../support/harness.js";

const filesIn = (directory: string) => readdirSync(directory, { recursive: true, encoding: "utf8" });

test("any string is refused as an id, or is one portable file inside the directory", async () => {
  const parent = scratchDirectory();
  const store = fileStore(join(parent, "store"));
  const examples = ["../out", "a/../..", "..", "C:\\x", "NUL", "com1", "s.lock", "s.jsonl", " ", "-", "界".repeat(200)];
  const property = fc.asyncProperty(fc.string({ unit: "binary" }), async (id) => {
    const writer = await store.open(id).catch((error) => void expect(error.code).toBe("invalid_input"));
    if (!writer) return void expect(examples).not.toContain(id);
    await writer.append(0, ["{}"]);
    await writer.close();
    expect(filesIn(parent)).toEqual([
      "store",
      expect.stringMatching(/^store.(?!(nul|com1)\.)[a-z0-9_+-]{1,80}\.jsonl$/),
    ]);
    expect(await store.list()).toMatchObject([{ id }]);
    expect(await store.delete(id)).toBe(true);
  });
  await fc.assert(property, { numRuns: 40, examples: examples.map((id) => [id]) });
});

test.each(["", "a\nb", "a\0", "\ud800", "x".repeat(201), 7 as never])(
  "a bad id is refused everywhere (%#)",
  async (id) => {
    const directory = scratchDirectory();
    for (const store of [memoryStore(), fileStore(directory)]) {
      const uses = [store.open, store.read, store.delete].map((use) => () => use(id));
      for (const work of [
        ...uses,
        () => readSession(store, id),
        () => forkSession(store, id),
        () => openLoop(store, [], { sessionId: id }),
      ])
        expect((await failureOf(work)).code).toBe("invalid_input");
    }
    expect(filesIn(directory)).toEqual([]);
  },
);

test.skipIf(process.platform === "win32")(
  "every file is its owner's alone, also after a checkout opened it up",
  async () => {
    const parent = scratchDirectory();
    const store = fileStore(join(parent, "new", "store"));
    const shared = () => filesIn(parent).filter((file) => statSync(join(parent, file)).mode & 0o077);
    const { loop } = await openLoop(store, [named("dump"), "ok"], {
      tools: [makeTool("dump", () => "a ".repeat(20_000))],
    });
    await loop.run("go");
    expect(filesIn(parent).join()).toMatch(/(?=.*s\.outputs\/1-)(?=.*s\.lock\/held\/)/);
    expect(shared()).toEqual([]);
    await loop.close();
    chmodSync(join(parent, "new", "store", "s.jsonl"), 0o644);
    await openLoop(store, []);
    expect(shared()).toEqual([]);
  },
);

test("an append resolves only after a sync, and one whose sync fails is taken back", async () => {
  const directory = scratchDirectory();
  const store = await storeWith(["{}"], fileStore(directory));
  const handle = await open(join(directory, `${ID}.jsonl`));
  await handle.close();
  const writer = await store.open(ID);
  const sync = vi.spyOn(Object.getPrototypeOf(handle), "datasync").mockRejectedValueOnce(new Error("i/o error"));
  onTestFinished(() => sync.mockRestore());
  await expect(writer.append(1, ["[]"])).rejects.toThrow("i/o error");
  await writer.close();
  expect(await store.read(ID)).toEqual({ records: ["{}"], warnings: [] });
});

test("close waits for an append that is under way", async () => {
  const store = fileStore(scratchDirectory());
  const writer = await store.open(ID);
  await Promise.all([writer.append(0, ["{}"]), writer.close()]);
  expect((await store.read(ID))?.records).toEqual(["{}"]);
});

test("a record with a line break is refused before it can damage the file", async () => {
  const store = await storeWith(["{}"], fileStore(scratchDirectory()));
  const writer = await store.open(ID);
  expect((await failureOf(writer.append(1, ["{\n}"]))).code).toBe("invalid_input");
  await writer.close();
  expect((await store.read(ID))?.records).toEqual(["{}"]);
});

test("a loop that lost its lock runs no tool and writes nothing, even at the right position", async () => {
  const directory = scratchDirectory();
  const store = fileStore(directory);
  let runs = 0;
  const tools = [makeTool("pay", () => ++runs, { needsApproval: true })];
  const old = await openLoop(store, [named("pay")], { tools });
  await old.loop.run("go");
  rmSync(join(directory, `${ID}.lock`), { recursive: true });
  const { loop } = await openLoop(store, ["done"], { tools });
  const before = await store.read(ID);
  expect((await failureOf(old.loop.resume({ approvals: { pay: true } }))).code).toBe("session_locked");
  await old.loop.close();
  expect(await store.read(ID)).toEqual(before);
  expect((await loop.resume({ approvals: { pay: true } })).status).toBe("completed");
  expect(runs).toBe(1);
});

test.skipIf(process.platform === "win32")(
  "a write that an evicted writer had begun cannot reach the session",
  async () => {
    const directory = scratchDirectory();
    const store = await storeWith(["{}"], fileStore(directory));
    const sleeper = await open(join(directory, `${ID}.jsonl`), "a");
    mkdirSync(join(directory, `${ID}.lock`));
    const writer = await store.open(ID);
    await sleeper.appendFile("late\n").finally(() => sleeper.close());
    await writer.append(1, ["[]"]);
    await writer.close();
    expect(await store.read(ID)).toEqual({ records: ["{}", "[]"], warnings: [] });
  },
);

test("a deleted session leaves no file, and its last writer cannot bring one back", async () => {
  const directory = scratchDirectory();
  const store = fileStore(directory);
  const writer = await store.open(ID);
  await writer.append(0, ["{}"]);
  await writer.saveOutput?.("call", "text");
  await writer.close();
  await store.delete(ID);
  await expect(writer.saveOutput?.("call", "late")).rejects.toMatchObject({ code: "session_locked" });
  expect(filesIn(directory)).toEqual([]);
});

test("the list passes over other files, and takes a copy for a session", async () => {
  const directory = scratchDirectory();
  const store = await storeWith(["{}"], fileStore(directory));
  writeFileSync(join(directory, "data.jsonl"), '{"a":1}\n{"a":2}\n');
  mkdirSync(join(directory, "folder.jsonl"));
  copyFileSync(join(directory, `${ID}.jsonl`), join(directory, "copy.jsonl"));
  expect((await store.list()).map(({ id }) => id).sort()).toEqual(["copy", ID]);
});

test("reading makes no directory, and a directory that cannot be made is a store error", async () => {
  const parent = scratchDirectory();
  const store = fileStore(join(parent, "store"));
  expect([await store.list(), await store.read(ID), await store.delete(ID), filesIn(parent)]).toEqual([
    [],
    undefined,
    false,
    [],
  ]);
  writeFileSync(join(parent, "store"), "a file");
  expect(await failureOf(store.open(ID))).toMatchObject({ code: "store", message: expect.stringContaining(parent) });
});

test("a file: URL names the same store as its path", async () => {
  const directory = join(scratchDirectory(), "with space");
  const writer = await fileStore(pathToFileURL(`${directory}/`)).open(ID);
  await writer.append(0, ["{}"]);
  await writer.close();
  expect(await fileStore(directory).list()).toMatchObject([{ id: ID }]);
});

test.each([fileStore, fileMemory])("%o refuses what is neither a path nor a file: URL", (make) => {
  for (const given of [new URL("https://example.test/a"), "", undefined as never]) {
    expect(() => make(given)).toThrow(expect.objectContaining({ code: "invalid_input" }));
  }
});
