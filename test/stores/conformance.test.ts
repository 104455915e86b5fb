import { type Inbox, memoryStore, type SessionPages, type SessionStore, type SessionWriter } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { storeConformance } from "steadyloop/testing";
import { describe, expect, test } from "vitest";
import { scratchDirectory } from "../memory/processes.js";

function withWriter(store: SessionStore, change: (writer: SessionWriter, id: string) => Partial<SessionWriter>) {
  return {
    async open(id: string) {
      const writer = await store.open(id);
      return { ...writer, ...change(writer, id) };
    },
  };
}

function altered(change: (store: SessionStore) => Partial<SessionStore>): SessionStore {
  const store = memoryStore();
  return { ...store, ...change(store) };
}

describe.each<[string, () => SessionStore | Promise<SessionStore>]>([
  ["memoryStore", memoryStore],
  ["fileStore", async () => fileStore(scratchDirectory())],
  [
    "a store that keeps no outputs",
    () => altered((store) => withWriter(store, () => ({ saveOutput: undefined, loadOutput: undefined }))),
  ],
  [
    "a store with only the released methods",
    () =>
      altered((store) => ({
        open: (id) => store.open(id),
        read: (id) => store.read(id),
        inbox: undefined,
        list: async (most: unknown = 100) => (await store.list()).slice(0, Number(BigInt(most as number))),
      })),
  ],
])("%s", (_, makeStore) => {
  for (const { name, run } of storeConformance(makeStore)) test(name, run);
});

const mapIds = (map: (id: string) => string) => (store: SessionStore) => ({
  open: (id: string) => store.open(map(id)),
  read: (id: string) => store.read(map(id)),
});
const mapRecords = (map: (record: string) => string) => (store: SessionStore) =>
  withWriter(store, (writer) => ({ append: (at, records) => writer.append(at, records.map(map)) }));
const mapPages = (change: (pages: SessionPages) => Partial<SessionPages>) => (store: SessionStore) =>
  ({
    async open(id, options) {
      const writer = await store.open(id, options);
      return { ...writer, pages: writer.pages && { ...writer.pages, ...change(writer.pages) } };
    },
  }) satisfies Partial<SessionStore>;
const mapInbox = (change: (inbox: Inbox) => Partial<Inbox>) => (store: SessionStore) => ({
  inbox: store.inbox && { ...store.inbox, ...change(store.inbox) },
});

test.each<[string, RegExp, (store: SessionStore) => Partial<SessionStore>]>([
  ["ignores case", /ids that differ/, mapIds((id) => id.toLowerCase())],
  ["normalises ids", /ids that differ/, mapIds((id) => id.normalize())],
  ["shortens ids", /ids that differ/, mapIds((id) => id.slice(0, 100))],
  ["parses records", /unchanged/, mapRecords((record) => JSON.stringify(JSON.parse(record)))],
  ["cuts long records", /unchanged/, mapRecords((record) => record.slice(0, 65_535))],
  ["reads one page", /in order/, (store) => withWriter(store, ({ records }) => ({ records: records.slice(0, 1_000) }))],
  [
    "has no lock",
    /one writer/,
    (store) => ({ open: (id) => store.open(id).catch(() => store.open(crypto.randomUUID())) }),
  ],
  [
    "throws its own error for a lock",
    /one writer/,
    (store) => ({ open: (id) => store.open(id).catch(() => Promise.reject(new Error("busy"))) }),
  ],
  ["never frees a lock", /one writer/, (store) => withWriter(store, () => ({ close: async () => {} }))],
  [
    "ignores the position",
    /wrong position/,
    (store) =>
      withWriter(store, (writer, id) => ({
        append: async (_, records) => writer.append((await store.read(id))?.records.length ?? 0, records),
      })),
  ],
  [
    "buffers appends until close",
    /as soon as/,
    (store) =>
      withWriter(store, (writer) => {
        const buffer: string[] = [];
        return {
          append: async (_, records) => void buffer.push(...records),
          close: () => writer.append(writer.records.length, buffer).finally(writer.close),
        };
      }),
  ],
  ["invents sessions", /first record/, (store) => ({ read: async (id) => (await store.read(id)) ?? { records: [] } })],
  ["lists oldest first", /newest first/, (store) => ({ list: async () => (await store.list()).reverse() })],
  [
    "lists times in seconds",
    /newest first/,
    (store) => ({ list: async () => (await store.list()).map(({ id }) => ({ id, updatedAt: Date.now() / 1_000 })) }),
  ],
  ["deletes nothing", /delete removes/, () => ({ delete: async () => true })],
  [
    "ignores the lock in delete",
    /cannot be deleted/,
    (store) => ({ delete: (id) => store.delete(id).catch(() => true) }),
  ],
  ["loses outputs", /last as long/, (store) => withWriter(store, () => ({ saveOutput: async () => {} }))],
  ["reads past a page's end", /^pages/, mapPages((pages) => ({ read: (from, to) => pages.read(from, to + 1) }))],
  ["gives empty pages", /^pages/, mapPages(() => ({ read: async () => [] }))],
  [
    "trims a checkpoint",
    /last one saved/,
    mapPages((pages) => ({
      saveCheckpoint: async (saved) => pages.saveCheckpoint?.({ ...saved, text: saved.text.trim() }),
    })),
  ],
  [
    "takes a prefix for a pattern",
    /query/,
    (store) => ({
      async list({ prefix = "", limit } = {}) {
        const pattern = new RegExp(`^${prefix.replace("%", ".*")}`);
        return (await store.list()).filter(({ id }) => pattern.test(id)).slice(0, limit);
      },
    }),
  ],
  [
    "sorts letters by id",
    /oldest first/,
    mapInbox((inbox) => ({ list: async (id) => (await inbox.list(id)).sort((a, b) => (a.id < b.id ? -1 : 1)) })),
  ],
  [
    "ignores the case of a letter's id",
    /letters unchanged/,
    mapInbox((inbox) => ({
      put: (id, letter, most) => inbox.put(id, { ...letter, id: letter.id.toLowerCase() }, most),
    })),
  ],
  [
    "counts letters, and then adds one",
    /puts at once/,
    mapInbox((inbox) => ({
      put: async (id, letter, most) => ((await inbox.list(id)).length < most ? inbox.put(id, letter, 99) : "full"),
    })),
  ],
  [
    "withdraws a taken letter",
    /that is taken/,
    mapInbox((inbox) => ({ remove: (id, letter) => inbox.remove(id, letter) })),
  ],
  [
    "parks nothing",
    /as due/,
    mapInbox((inbox) => ({ mark: (id, letter, marks) => inbox.mark(id, letter, { ...marks, parked: false }) })),
  ],
  ["keeps a deleted session's letters", /loses letters/, () => ({ inbox: memoryStore().inbox })],
  [
    "cuts what it publishes",
    /^a channel/,
    mapInbox(({ channel }) => ({
      channel: channel && { ...channel, publish: (id, text) => channel.publish(id, text.slice(0, 2_000)) },
    })),
  ],
])("the suite fails a store that %s", async (_, name, change) => {
  const check = storeConformance(() => altered(change)).find((candidate) => name.test(candidate.name));
  await expect(check?.run()).rejects.toThrow(/^Expected|is open in/);
});

test("a failed check leaves no lock behind", async () => {
  const store = altered(() => ({ read: async () => ({ records: [] }) }));
  await expect(storeConformance(() => store)[0]?.run()).rejects.toThrow();
  await (await store.open("s")).close();
});
