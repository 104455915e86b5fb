import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { memoryStore } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ID } from "../durability/stored.js";
import { scratchDirectory } from "../memory/processes.js";
import { allIn, builtInChecks, numbered, PAGED, withCheckpoint } from "./built-in.js";

describe("fileStore", () => builtInChecks(() => fileStore(scratchDirectory())));
describe("memoryStore", () => builtInChecks(memoryStore, { isLasting: false }));

const RECORDS = numbered(300, 1_000);

async function sample(records = RECORDS, position = records.length - 10) {
  const directory = scratchDirectory();
  const store = await withCheckpoint(fileStore(directory), records, position);
  const [path, checkpoint] = [join(directory, `${ID}.jsonl`), join(directory, `${ID}.checkpoint`)];
  return { directory, store, path, checkpoint };
}

type Sample = Awaited<ReturnType<typeof sample>>;

function rewrite(path: string, change: (text: string) => string): void {
  writeFileSync(path, change(readFileSync(path, "utf8")));
}

/** Gives a function that says how many bytes were asked of open files since it was last called. */
async function countReads(path: string): Promise<() => number> {
  const handle = await open(path);
  await handle.close();
  const read = vi.spyOn(Object.getPrototypeOf(handle), "read");
  onTestFinished(() => read.mockRestore());
  return () => read.mock.calls.splice(0).reduce((sum, [buffer]) => sum + (buffer as Buffer).length, 0);
}

test("opening from a checkpoint reads no more of a long file than of a short one", async () => {
  const [short, long] = [await sample(), await sample(numbered(9_000, 1_000))];
  const bytesRead = await countReads(short.path);
  const costs: number[] = [];
  for (const { store } of [short, long]) {
    const writer = await store.open(ID, PAGED);
    for (const { pages } of [writer, (await store.read(ID, PAGED)) ?? writer])
      expect(await allIn(pages, (pages?.checkpoint?.position ?? 1) - 1)).toHaveLength(11);
    await writer.close();
    costs.push(bytesRead());
  }
  expect(costs[0]).toBeGreaterThan(0);
  expect(costs[1]).toBeLessThan((costs[0] as number) * 1.01);
});

test("an old range is found without a scan from the start, and a pass reads the file less than twice", async () => {
  const records = numbered(9_000, 1_000);
  const { store, path } = await sample(records);
  const { pages } = (await store.read(ID, PAGED)) ?? {};
  const bytesRead = await countReads(path);
  expect(await pages?.read(7_000, 7_002)).toEqual(records.slice(7_000, 7_002));
  expect(bytesRead()).toBeLessThan(600_000);
  expect((await allIn(pages)).join()).toBe(records.join());
  expect(bytesRead()).toBeLessThan(statSync(path).size * 2);
});

test("any range has its records, whatever their sizes, the appends and the line ends", async () => {
  const sizes = fc.array(fc.oneof(fc.nat(200), fc.nat(90_000)), { minLength: 1, maxLength: 30, size: "max" });
  const ranges = fc.array(fc.tuple(fc.nat(), fc.nat()), { minLength: 6, maxLength: 6 });
  const ends = fc.constantFrom("\n", "\r\n", "\n\n");
  const property = fc.asyncProperty(sizes, fc.nat(), ranges, ends, async (lengths, cut, wanted, lineEnd) => {
    const records = lengths.map((length, index) => JSON.stringify([index, "é".repeat(length / 2)]));
    const first = (cut % records.length) + 1;
    const { store, path } = await sample(records.slice(0, first), first);
    rewrite(path, (text) => text.replaceAll("\n", lineEnd).trimEnd());
    const writer = await store.open(ID, PAGED);
    await writer.append(first, records.slice(first));
    for (const [a, b] of wanted) {
      const from = a % records.length;
      const to = from + 1 + (b % (records.length - from));
      await writer.pages?.saveCheckpoint?.({ position: to, text: "text" });
      const { pages } = (await store.read(ID, PAGED)) ?? {};
      expect(pages).toMatchObject({ length: records.length, checkpoint: { position: to } });
      for (const each of [pages, writer.pages]) expect(await allIn(each, from, to)).toEqual(records.slice(from, to));
    }
    await writer.close();
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test.each<[string, (sample: Sample) => unknown]>([
  ["is missing", ({ checkpoint }) => rmSync(checkpoint)],
  ["is of a newer version", ({ checkpoint }) => rewrite(checkpoint, (text) => text.replace(":1,", ":2,"))],
  ["is ahead of a file that was cut", ({ path }) => rewrite(path, (text) => text.slice(0, text.indexOf('{"n":200,')))],
  [
    "is ahead of a file that was cut inside its last record",
    ({ path }) => rewrite(path, (text) => text.slice(0, text.indexOf('{"n":290,') - 9)),
  ],
  [
    "belongs to a file that was saved again with CRLF",
    ({ path }) => rewrite(path, (text) => text.replaceAll("\n", "\r\n")),
  ],
  [
    "belongs to another file of that name and size, with the same last records",
    async ({ path }) => writeFileSync(path, readFileSync((await sample(RECORDS.with(1, RECORDS[2] as string))).path)),
  ],
])("a checkpoint that %s is ignored, and nothing is lost", async (_, change) => {
  const found = await sample();
  await change(found);
  const { records = [] } = (await found.store.read(ID)) ?? {};
  expect(records.length).toBeGreaterThanOrEqual(200);
  const writer = await found.store.open(ID, PAGED);
  expect(writer.pages).toMatchObject({ length: records.length, checkpoint: undefined });
  await writer.append(records.length, ["{}"]);
  expect(await allIn(writer.pages, 0, records.length + 1)).toEqual([...records, "{}"]);
  await writer.close();
});

test("a checkpoint that is damaged or cut at any byte is ignored", async () => {
  const { store, checkpoint } = await sample(["{}", "[]"], 1);
  const bytes = readFileSync(checkpoint);
  for (const [at, byte] of bytes.entries()) {
    for (const damaged of [bytes.with(at, byte ^ 1), bytes.subarray(0, at)]) {
      writeFileSync(checkpoint, damaged);
      expect((await store.read(ID, PAGED))?.pages, `byte ${at}`).toMatchObject({ length: 2, checkpoint: undefined });
    }
  }
});

test("damage after a checkpoint is named at once, and damage before it when it is read", async () => {
  const { store, path } = await sample();
  const corrupt = (text: string) => ({ code: "corrupt_session", message: expect.stringContaining(text) });
  const sound = readFileSync(path, "utf8");
  writeFileSync(path, sound.replace('"index":295', '"index":592'));
  await expect(store.open(ID, PAGED)).rejects.toMatchObject(corrupt("record 295, on line 297"));
  writeFileSync(path, sound.replace('"index":150', '"index":510'));
  await expect(allIn((await store.read(ID, PAGED))?.pages)).rejects.toMatchObject(corrupt("record 150, on line 152"));
});

test("a line whose number is damaged never passes for another record", async () => {
  const { store, path } = await sample();
  const sound = readFileSync(path, "utf8");
  const outcomes = new Set<unknown>();
  // The search for a record looks first at the middle of the file.
  for (let middle = 142; middle < 150; middle++) {
    for (const number of [100, 101]) {
      writeFileSync(path, sound.replace(`{"n":${middle},`, `{"n":${number},`));
      const { pages } = (await store.read(ID, PAGED)) ?? {};
      outcomes.add(await pages?.read(101, 102).then(String, (error) => error.code));
    }
  }
  expect(outcomes).toEqual(new Set([RECORDS[101], "corrupt_session"]));
});

test("a checkpoint outlasts a dead writer and its torn record, and is private", async () => {
  const { directory, store, path, checkpoint } = await sample();
  appendFileSync(path, '{"n":300,"cr');
  mkdirSync(join(directory, `${ID}.lock`));
  const writer = await store.open(ID, PAGED);
  expect(writer).toMatchObject({
    pages: { checkpoint: { position: 290 } },
    warnings: [expect.stringContaining("torn")],
  });
  await writer.append(300, ["{}"]).finally(writer.close);
  expect((await store.read(ID))?.records).toEqual([...RECORDS, "{}"]);
  if (process.platform !== "win32")
    expect([path, checkpoint].map((file) => statSync(file).mode & 0o077)).toEqual([0, 0]);
});

test("a writer that lost its lock saves no checkpoint", async () => {
  const { directory, store } = await sample();
  const old = await store.open(ID, PAGED);
  rmSync(join(directory, `${ID}.lock`), { recursive: true });
  const next = await store.open(ID, PAGED);
  await expect(old.pages?.saveCheckpoint?.({ position: 1, text: "late" })).rejects.toMatchObject({
    code: "session_locked",
  });
  await Promise.all([old.close(), next.close()]);
  expect((await store.read(ID, PAGED))?.pages?.checkpoint?.position).toBe(290);
});

test("a checkpoint that cannot be written harms nothing, and delete leaves no file", async () => {
  const { directory, store, checkpoint } = await sample();
  rmSync(checkpoint);
  mkdirSync(checkpoint);
  const writer = await store.open(ID, PAGED);
  await expect(writer.pages?.saveCheckpoint?.({ position: 1, text: "text" })).rejects.toMatchObject({ code: "store" });
  expect(readdirSync(join(directory, `${ID}.lock`))).toEqual(["held"]);
  await writer.append(300, ["{}"]).finally(writer.close);
  expect((await store.read(ID, PAGED))?.pages?.length).toBe(301);
  await store.delete(ID);
  expect(readdirSync(directory)).toEqual([]);
});
