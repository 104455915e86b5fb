import type { SessionPages, SessionStore } from "steadyloop";
import { expect, onTestFinished, test } from "vitest";

export const PAGED = { paged: true } as const;
const ID = "s";

export function numbered(count: number, size: number, tag = "é"): string[] {
  return Array.from({ length: count }, (_, index) => JSON.stringify({ index, text: tag.padEnd(size, "x") }));
}

export async function withCheckpoint(store: SessionStore, records: readonly string[], position: number) {
  const writer = await store.open(ID, PAGED);
  await writer.append(0, records);
  await writer.pages?.saveCheckpoint?.({ position, text: `up to ${position}` });
  await writer.close();
  return store;
}

export async function allIn(pages: SessionPages | undefined, from = 0, to = pages?.length ?? 0): Promise<string[]> {
  if (from >= to) return [];
  const page = (await pages?.read(from, to)) ?? [];
  expect(page.length).toBeGreaterThan(0);
  return [...page, ...(await allIn(pages, from + page.length, to))];
}

/** What our own stores promise, and the conformance suite cannot ask of a user's. */
export function builtInChecks(makeStore: () => SessionStore, { isLasting = true } = {}): void {
  async function opened(store = makeStore()) {
    const writer = await store.open(ID, PAGED);
    onTestFinished(writer.close);
    return { store, writer };
  }

  test("a checkpoint comes back to the next writer and to readers, through a spread writer too", async () => {
    const store = await withCheckpoint(makeStore(), numbered(5, 10), 3);
    const writer = { ...(await opened(store)).writer };
    expect(writer.pages).toMatchObject({ length: 5, checkpoint: { position: 3, text: "up to 3" } });
    await writer.append(5, ["{}"]);
    await { ...writer.pages }.saveCheckpoint?.({ position: 6, text: "" });
    const { pages } = (await store.read(ID, PAGED)) ?? {};
    expect(pages).toMatchObject({ length: 6, checkpoint: { position: 6, text: "" } });
    expect([await pages?.read(5, 6), pages?.saveCheckpoint]).toEqual([["{}"], undefined]);
  });

  test.each([
    [{ position: 2, text: "" }, "at most the number of stored records, 1"],
    [{ position: 0, text: "" }, "above 0"],
    [{ position: 1, text: "\ud800" }, "well-formed"],
  ])("a checkpoint that could not come back as it is gets refused (%#)", async (checkpoint, text) => {
    const { writer } = await opened();
    await writer.append(0, ["{}"]);
    const refusal = { code: "invalid_input", message: expect.stringContaining(text) };
    await expect(writer.pages?.saveCheckpoint?.(checkpoint)).rejects.toMatchObject(refusal);
    await writer.append(1, ["{}"]);
  });

  test("outputs of sub-agents have a pool of their own, and both pools are bounded", async () => {
    const { store, writer } = await opened();
    const own = Array.from({ length: 33 }, (_, index) => `call_${index}`);
    const nested = Array.from({ length: 257 }, (_, index) => `agent_${index % 8}/call_${index}`);
    for (const id of [...own.slice(0, 20), ...nested, ...own.slice(20)]) await writer.saveOutput?.(id, `text of ${id}`);
    await writer.append(0, ["{}"]);
    const { pages } = (await store.read(ID, PAGED)) ?? {};
    const lost = [];
    for (const id of [...own, ...nested]) if ((await pages?.loadOutput?.(id)) !== `text of ${id}`) lost.push(id);
    expect(lost).toEqual([own[0], nested[0]]);
  });

  test("an output does not outlive a writer that stored no record", async () => {
    const { store, writer } = await opened();
    await writer.saveOutput?.("call", "text");
    await writer.close();
    expect(await (await opened(store)).writer.loadOutput?.("call")).toBeUndefined();
  });

  if (!isLasting) return;

  test("a page is about a megabyte, or one larger record", async () => {
    const records = [...numbered(1, 1_500_000), ...numbered(30, 100_000)];
    const { pages } = (await (await withCheckpoint(makeStore(), records, 31)).read(ID, PAGED)) ?? {};
    const lengths = [
      await pages?.read(0, 31),
      await pages?.read(1, 31),
      await pages?.read(29, 99),
      await pages?.read(31, 99),
    ];
    expect(lengths.map((page) => page?.length)).toEqual([1, 10, 2, 0]);
    await expect(pages?.read(-1, 2)).rejects.toMatchObject({ code: "invalid_input" });
  });

  test("a reader's pages outlast appends, and never show another session that took the id", async () => {
    const records = numbered(20, 10);
    const store = await withCheckpoint(makeStore(), records, 20);
    const { pages } = (await store.read(ID, PAGED)) ?? {};
    const { writer } = await opened(store);
    await writer.append(20, ["{}"]).finally(writer.close);
    expect(await pages?.read(0, 99)).toEqual(records);
    await store.delete(ID);
    const refusal = { code: "store", message: expect.stringContaining("deleted or replaced") };
    await expect(pages?.read(0, 20)).rejects.toMatchObject(refusal);
    await withCheckpoint(store, numbered(20, 10, "è"), 20);
    await expect(pages?.read(0, 20)).rejects.toMatchObject(refusal);
  });

  test("a list heeds its query, and refuses a bad one", async () => {
    const store = await withCheckpoint(makeStore(), ["{}"], 1);
    expect([await store.list({ limit: 0 }), await store.list({ prefix: "t" })]).toEqual([[], []]);
    expect(await store.list({ prefix: ID, limit: Infinity })).toMatchObject([{ id: ID }]);
    await expect(store.list({ limit: -1 })).rejects.toMatchObject({ code: "invalid_input" });
  });
}
