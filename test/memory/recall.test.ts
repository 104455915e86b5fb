import { inProcessMemory } from "steadyloop";
import { describe, expect, it } from "vitest";
import { failureOf } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";

const DAY_MS = 86_400_000;

async function memoryOf(texts: string[], options: Parameters<typeof inProcessMemory>[0] = {}) {
  const clock = new VirtualClock();
  const memory = inProcessMemory({ clock, ...options });
  for (const text of texts) await memory.store(text);
  return {
    memory,
    recall: async (query: string, limit?: number) => (await memory.recall(query, { limit })).map(({ text }) => text),
    async keptAfter(days: number) {
      await clock.advance(days * DAY_MS);
      await memory.consolidate();
      return (await memory.list()).map(({ text }) => text);
    },
  };
}

const FACTS = [
  "The staging database is on port 5433",
  "Releases are deployed from GitHub",
  "Zoë is allergic to peanuts",
  "Set MAX_RETRIES in the config",
  "用户住在北京",
  "我的猫是白色的",
  "会議は毎週火曜日です",
  "서울에 살고 있습니다",
  "ฉันชอบกาแฟดำ",
];

describe("recall", () => {
  it.each([
    ["Which port do the databases use?", 0],
    ["how is deploying done", 1],
    ["github", 1],
    ["Can ZOE eat this?", 2],
    ["maxRetries", 3],
    ["北京今天天气怎么样", 4],
    ["猫", 5],
    ["次の会議はいつですか", 6],
    ["서울 날씨는 어떻습니까", 7],
    ["ซื้อกาแฟให้ฉัน", 8],
  ])("finds only the entry that bears on %j", async (query, index) => {
    expect(await (await memoryOf(FACTS)).recall(query)).toEqual([FACTS[index]]);
  });

  it.each(["", "what is the", "Is it on or in?", "这是我的吗", "これはですか", "ฉัน", "sailing boats"])(
    "finds nothing for %j",
    async (query) => expect(await (await memoryOf(FACTS)).recall(query)).toEqual([]),
  );

  it("puts the best match first, and gives three unless told otherwise", async () => {
    const { recall } = await memoryOf(["redis cache size", "cache a1", "cache b2", "cache c3", "redis host"]);
    expect((await recall("redis cache"))[0]).toBe("redis cache size");
    expect([(await recall("cache")).length, (await recall("cache", 1)).length]).toEqual([3, 1]);
  });

  it("does not match a long query by one word that most entries have", async () => {
    const { recall } = await memoryOf(Array.from({ length: 10 }, (_, index) => `The user owns item${index}`));
    expect(await recall("Add a user table to the schema")).toEqual([]);
    expect(await recall("the user")).toHaveLength(3);
  });

  it("prefers the fresher of two similar matches", async () => {
    const { memory, recall, keptAfter } = await memoryOf(["office Oslo"]);
    await keptAfter(60);
    await memory.store("office moved to Bergen");
    expect(await recall("office")).toEqual(["office moved to Bergen", "office Oslo"]);
  });
});

describe("the host", () => {
  it("lists and forgets entries, and a repeated text stays one entry", async () => {
    const { memory, recall } = await memoryOf([]);
    const entry = await memory.store("tea at five");
    expect(await memory.store(" tea at five\n")).toEqual(entry);
    expect(await memory.list()).toEqual([entry]);
    expect(await recall("tea")).toHaveLength(1);
    expect([await memory.forget(entry.id), await memory.forget(entry.id)]).toEqual([true, false]);
    expect(await recall("tea")).toEqual([]);
  });

  it("is told of a bad option or text", async () => {
    expect((await failureOf(() => inProcessMemory({ maxEntrys: 1 } as never))).message).toContain('"maxEntries"');
    expect((await failureOf(inProcessMemory().store(" "))).code).toBe("invalid_input");
    expect((await failureOf(inProcessMemory().store("x".repeat(1001)))).message).toContain("1001 characters");
  });
});

describe("consolidation", () => {
  it("forgets an unused entry after eight half-lives of 14 days, however often it runs", async () => {
    const { keptAfter } = await memoryOf(["tea"]);
    for (let day = 1; day <= 111; day++) expect(await keptAfter(1)).toEqual(["tea"]);
    expect(await keptAfter(2)).toEqual([]);
  });

  it("keeps an entry for longer if it was stored twice or recalled", async () => {
    const { recall, keptAfter } = await memoryOf(["once", "twice", "twice", "recalled"]);
    await keptAfter(100);
    await recall("recalled");
    await keptAfter(0);
    expect(await keptAfter(20)).toEqual(["twice", "recalled"]);
    expect(await keptAfter(10)).toEqual(["recalled"]);
    expect(await keptAfter(100)).toEqual([]);
  });

  it("forgets nothing with an endless half-life", async () => {
    expect(await (await memoryOf(["tea"], { halfLifeMs: Infinity })).keptAfter(10_000)).toEqual(["tea"]);
  });

  it("keeps the strongest entries within the bound, and the later of equals", async () => {
    const { keptAfter } = await memoryOf(["strong", "strong", "early", "middle", "late"], { maxEntries: 2 });
    expect(await keptAfter(0)).toEqual(["strong", "late"]);
  });

  it.each([
    ["The user prefers dark mode in the editor.", "user really prefers  dark mode in their editor"],
    ["Don’t deploy on Fridays!", "Please do not deploy on fridays"],
    ['The branch is "main".', "Branch is main"],
    ["用户住在北京。", "用户住在北京"],
  ])("merges %j into %j, with the strength of both", async (earlier, later) => {
    expect(await (await memoryOf([earlier, later])).keptAfter(120)).toEqual([later]);
  });

  const LONG = "for the nightly billing export job that runs in the main European cluster of the payments team";
  it.each([
    ["Use port 5432", "Use port 5433"],
    ["Use two replicas", "Use three replicas"],
    ["The offset is -5", "The offset is 5"],
    ["The limit is 1.5 MB", "The limit is 1.5 Mb"],
    ["Do retry", "Do not retry"],
    ["You can retry", "You can't retry"],
    ["No, retries", "No retries"],
    ["Bitte wiederholen", "Bitte nie wiederholen"],
    ["用户喜欢咖啡", "用户不喜欢咖啡"],
    ["Ann reports to Bo", "Bo reports to Ann"],
    ["Use C++", "Use C#"],
  ])("keeps both %j and %j", async (...pair) => {
    const texts = pair.map((text) => `${text} ${LONG}`);
    expect(await (await memoryOf(texts)).keptAfter(0)).toEqual(texts);
  });
});

it("ranks after many stores and forgets as a memory that was filled afresh", async () => {
  let seed = 7;
  const below = (count: number) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % count;
  };
  const words = (count: number) => Array.from({ length: count }, () => `w${below(1 + below(25))}`).join(" ");
  const { memory, recall } = await memoryOf([]);
  for (let round = 0; round < 12; round++) {
    for (let count = 0; count < 20; count++) await memory.store(words(1 + below(5)));
    for (const { id } of await memory.list()) if (below(2) === 0) await memory.forget(id);
    const fresh = await memoryOf((await memory.list()).map(({ text }) => text));
    const query = words(3);
    const all = await fresh.recall(query, 1000);
    expect([await recall(query, 1000), await recall(query, 2)]).toEqual([all, all.slice(0, 2)]);
  }
});
