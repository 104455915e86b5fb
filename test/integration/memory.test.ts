import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { type Embed, inProcessMemory, type Memory, type MemoryOptions } from "steadyloop";
import { fileMemory } from "steadyloop/node";
import { openaiEmbedder } from "steadyloop/openai";
import { postgresMemory, postgresStore } from "steadyloop/postgres";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { recalled, toyModel } from "../memory/embedders.js";
import { BEAGLE, filled, meaningChecks, PORT, VEHICLE } from "../memory/meaning-checks.js";
import { scratchDirectory } from "../memory/processes.js";
import { failureOf } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";
import { type EmbeddingServer, startMiniLm } from "./servers/minilm.js";
import { type Postgres, startPostgres } from "./servers/postgres.js";

const DAY_MS = 86_400_000;
const SET: {
  questions: { kind: string; fact: string; query: string }[];
  otherFacts: string[];
  unrelatedQueries: string[];
} = JSON.parse(readFileSync(new URL("../fixtures/recall-set.json", import.meta.url), "utf8"));
const FACTS = [...SET.questions.map(({ fact }) => fact), ...SET.otherFacts];
const QUERIES = [...SET.questions.map(({ query }) => query), ...SET.unrelatedQueries];

let server: Postgres;
let pool: pg.Pool;
let miniLm: EmbeddingServer;
let scopes = 0;

const poolTo = (connectionString: string) => new pg.Pool({ connectionString }).on("error", () => {});
const newMemory = (options: MemoryOptions = {}) => postgresMemory(pool, { scope: `scope ${++scopes}`, ...options });
const textsIn = async (memory: ReturnType<typeof newMemory>) => (await memory.list()).map(({ text }) => text);

beforeAll(async () => {
  server = await startPostgres();
  pool = poolTo(server.url);
  miniLm = await startMiniLm();
});

afterAll(async () => {
  await pool?.end();
  await Promise.all([server?.stop(), miniLm?.stop()]);
});

describe("postgresMemory", () => {
  it("makes its tables once when many start together, and leaves the sessions' tables alone", async () => {
    const schema = `It's "odd"`;
    const pools = Array.from({ length: 4 }, () => poolTo(server.url));
    onTestFinished(async () => void (await Promise.all(pools.map((own) => own.end()))));
    const open = (own: pg.Pool) => postgresMemory(own, { scope: "s", schema, embed: toyModel().embed });
    await Promise.all(pools.map((own) => open(own).store(VEHICLE)));
    expect(await recalled(open(pool), "car")).toEqual([VEHICLE]);
    const tables = await pool.query("SELECT tablename FROM pg_tables WHERE schemaname = $1", [schema]);
    expect(tables.rows.filter(({ tablename }) => !tablename.startsWith("steadyloop_memor"))).toEqual([]);
    expect(await postgresStore(pool, { schema }).list()).toEqual([]);
  });

  meaningChecks(newMemory);

  it("keeps each scope to itself", async () => {
    const { embed } = toyModel();
    const ann = await filled(postgresMemory(pool, { scope: "ann", embed }));
    const [entry] = await ann.list();
    for (const scope of ["Ann", "ann ", "%", "ann' OR '1'='1", "猫".repeat(500)]) {
      const other = postgresMemory(pool, { scope, embed, maxEntries: 1 });
      expect([await other.list(), await other.recall("car port"), await other.forget(entry?.id as string)]).toEqual([
        [],
        [],
        false,
      ]);
      await filled(other, [VEHICLE, "Tea at five"]);
      await other.consolidate();
      expect(await textsIn(other)).toEqual(["Tea at five"]);
    }
    expect([await textsIn(ann), await recalled(ann, "car")]).toEqual([[VEHICLE, BEAGLE, PORT], [VEHICLE]]);
  });

  it.each([undefined, "", 7, "a\0", "\ud800"])("refuses the scope %j", async (scope) => {
    expect((await failureOf(() => postgresMemory(pool, { scope } as never))).message).toContain("options.scope");
  });

  it("embeds nothing again in another process, and keeps two models' vectors apart", async () => {
    await filled(postgresMemory(pool, { scope: "models", embed: toyModel().embed }));
    for (const [seed, times] of [
      [0, 0],
      [1, 1],
      [0, 0],
      [1, 0],
    ]) {
      const model = toyModel(seed);
      expect(await recalled(postgresMemory(pool, { scope: "models", embed: model.embed }), "car")).toEqual([VEHICLE]);
      expect(model.timesEmbedded(VEHICLE)).toBe(times);
    }
  });

  it("embeds a text once when each run makes its own memory", async () => {
    await filled(postgresMemory(pool, { scope: "runs" }));
    const model = toyModel();
    const runs = Array.from({ length: 5 }, () => postgresMemory(pool, { scope: "runs", embed: model.embed }));
    expect(await Promise.all(runs.map((memory) => recalled(memory, "car")))).toEqual(Array(5).fill([VEHICLE]));
    expect(model.timesEmbedded(VEHICLE)).toBe(1);
  });

  it("merges, renews and forgets as the other memories do", async () => {
    const clock = new VirtualClock();
    const memory = await filled(newMemory({ clock }), ["once", "The twice.", "twice", "recalled"]);
    const keptAfter = async (days: number) => {
      await clock.advance(days * DAY_MS);
      await memory.consolidate();
      return textsIn(memory);
    };
    await keptAfter(100);
    await memory.recall("recalled");
    await keptAfter(0);
    expect([await keptAfter(20), await keptAfter(10), await keptAfter(100_000)]).toEqual([
      ["twice", "recalled"],
      ["recalled"],
      [],
    ]);
  });

  it("takes any text but one with a NUL", async () => {
    const texts = ["'); DROP TABLE x; -- {\\\"", "é".repeat(1000), "用户住在北京"];
    const memory = await filled(newMemory({ halfLifeMs: Infinity }), texts);
    for (const text of texts) expect(await recalled(memory, `${text}\0`)).toEqual([text]);
    expect([await memory.recall(""), (await failureOf(memory.store("a\0"))).code]).toEqual([[], "invalid_input"]);
  });

  it("needs pgvector only with embed, and says so", async () => {
    await pool.query("CREATE ROLE plain LOGIN PASSWORD 'plain'");
    await pool.query("CREATE DATABASE plain OWNER plain");
    const own = poolTo(
      Object.assign(new URL(server.url), { username: "plain", password: "plain", pathname: "plain" }).href,
    );
    onTestFinished(() => own.end());
    expect(await recalled(await filled(postgresMemory(own, { scope: "s" })), "port")).toEqual([PORT]);
    const error = await failureOf(postgresMemory(own, { scope: "s", embed: toyModel().embed }).recall("car"));
    expect([error.code, error.message]).toEqual(["store", expect.stringContaining("CREATE EXTENSION vector")]);
  });
});

describe("fileMemory", () => meaningChecks((options) => fileMemory(join(scratchDirectory(), "memory.json"), options)));

describe("all-MiniLM-L6-v2", () => {
  it("finds a vehicle for a car, and takes a message that is longer than it reads", async () => {
    const [embed, onWarning] = [openaiEmbedder({ model: miniLm.model, baseURL: miniLm.baseURL }), vi.fn()];
    const memory = await filled(inProcessMemory({ embed, embedTimeoutMs: 60_000 }));
    expect([await recalled(memory, "car"), await recalled(memory, "Explain photosynthesis")]).toEqual([[VEHICLE], []]);
    expect(await recalled(memory, `${"Look at this. ".repeat(280)} Whose vehicle?`, { onWarning })).toContain(VEHICLE);
    expect(onWarning).not.toHaveBeenCalled();
  });

  it("recalls more with meaning and keywords than with keywords, and the same in Postgres", async () => {
    const real = openaiEmbedder({ model: miniLm.model, baseURL: miniLm.baseURL });
    const vectors = new Map<string, number[]>();
    // All rankings share the model's work.
    const embed: Embed = async (texts, options) => {
      const fresh = texts.filter((text) => !vectors.has(text));
      for (const [index, vector] of (await real(fresh, options)).entries()) vectors.set(fresh[index] as string, vector);
      return texts.map((text) => vectors.get(text) as number[]);
    };
    await embed([...FACTS, ...QUERIES], { signal: new AbortController().signal });
    const answersOf = async (memory: Memory) => {
      for (const fact of FACTS) await memory.store(fact);
      const answers: string[][] = [];
      for (const query of QUERIES) answers.push(await recalled(memory, query, { limit: 5 }));
      return answers;
    };
    const cosine = (a: string, b: string) =>
      (vectors.get(a) as number[]).reduce(
        (sum, number, index) => sum + number * (vectors.get(b)?.[index] as number),
        0,
      );
    const options = { clock: new VirtualClock(), embedTimeoutMs: 60_000 };
    const answers = {
      keywords: await answersOf(inProcessMemory(options)),
      meaning: QUERIES.map((query) => FACTS.toSorted((a, b) => cosine(query, b) - cosine(query, a)).slice(0, 5)),
      both: await answersOf(inProcessMemory({ ...options, embed })),
      "both, from 0.2": await answersOf(inProcessMemory({ ...options, embed, minSimilarity: 0.2 })),
      "both, from 0.1": await answersOf(inProcessMemory({ ...options, embed, minSimilarity: 0.1 })),
    };

    const hits = (given: string[][], depth: number, kind?: string) =>
      SET.questions.filter(
        (asked, index) => (kind ?? asked.kind) === asked.kind && given[index]?.slice(0, depth).includes(asked.fact),
      ).length;
    const strays = (given: string[][]) => given.slice(SET.questions.length).filter(({ length }) => length > 0).length;
    const rows = Object.entries(answers).map(([name, given]) => {
      const byKind = ["words", "paraphrase", "identifier"].map((kind) => hits(given, 5, kind));
      return `| ${[name, hits(given, 5), ...byKind, hits(given, 1), strays(given)].join(" | ")} |`;
    });
    console.log(["| Ranking | At 5 | Same words | Other words | Identifiers | At 1 | Unrelated |", ...rows].join("\n"));

    expect(hits(answers.both, 5)).toBeGreaterThan(hits(answers.keywords, 5) + 10);
    expect(strays(answers.both)).toBeLessThanOrEqual(strays(answers.keywords) + 2);
    expect(await answersOf(newMemory(options))).toEqual(answers.keywords);
    expect(await answersOf(newMemory({ ...options, embed }))).toEqual(answers.both);
  });
});
