import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { memoryStore, readRequest, type SessionStore } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { describe, expect, it } from "vitest";
import type { SessionsQuery } from "../../src/inspector/protocol.js";
import { ID, named, openLoop, storeWith } from "../durability/stored.js";
import { scratchDirectory } from "../memory/processes.js";
import { makeTool } from "../support/harness.js";
import { inspect, linesOf } from "./site.js";

const fixture = (path: string) => fileURLToPath(new URL(`../fixtures/${path}`, import.meta.url));

async function idsOf(store: SessionStore, query: SessionsQuery): Promise<string[]> {
  const { get } = inspect(store);
  const ids: string[] = [];
  let after: string | undefined;
  do {
    const page = await get("sessions", { ...query, after });
    ids.push(...page.sessions.map(({ id }) => id));
    after = page.after;
  } while (after);
  return ids;
}

describe("the list", () => {
  it("has each session's title, state, turns and cost, and searches them", async () => {
    const store = memoryStore();
    const managers = { budget: { usd: Infinity, prices: { scripted: { input: 2, output: 10 } } } };
    const usage = { inputTokens: 1_000, outputTokens: 100 };
    const done = await openLoop(store, [{ text: "It ships on Monday.", usage }], { sessionId: "done", managers });
    await done.loop.run("Where is my order?");
    const tools = [makeTool("pay", undefined, { needsApproval: true })];
    const metadata = { title: "An invoice", user: "Åsa" };
    await (await openLoop(store, [named("pay")], { sessionId: "asks", tools, metadata })).loop.run("Pay it.");

    const { sessions } = await inspect(store).get("sessions", {});
    expect(sessions.toSorted((a, b) => a.id.localeCompare(b.id))).toMatchObject([
      { id: "asks", title: "An invoice", status: "paused", turns: 1, metadata },
      { id: "done", title: "Where is my order?", status: "completed", model: "scripted", usage: { usd: 0.003 } },
    ]);
    expect(await idsOf(store, { search: " MONDAY  order " })).toEqual(["done"]);
    expect(await idsOf(store, { search: "åsa" })).toEqual(["asks"]);
    expect(await idsOf(store, { search: "monday invoice" })).toEqual([]);
    expect(await idsOf(store, { status: "paused" })).toEqual(["asks"]);
  });

  it.each([
    ["heeds", (store: SessionStore) => store],
    ["ignores", (store: SessionStore) => ({ ...store, list: () => store.list() })],
  ])("gives every session once, in pages, from a store that %s the query", async (_, wrap) => {
    const store = memoryStore();
    // Many are written in the same millisecond.
    for (let count = 0; count < 520; count++) {
      const writer = await store.open(`s${count}`);
      await writer.append(0, ['{"format":"steadyloop.journal","version":2}']);
      await writer.close();
    }
    const all = (await store.list()).map(({ id }) => id);
    expect(await idsOf(wrap(store), {})).toEqual(all);
    const last = all.at(-1) as string;
    expect(await idsOf(wrap(store), { search: last })).toEqual(all.filter((id) => id.includes(last)));
  });
});

describe("a damaged session", () => {
  it("stands in the list with its problem, beside the others", async () => {
    const directory = scratchDirectory();
    const store = fileStore(directory);
    for (const sessionId of ["sound", "torn"]) {
      const { loop } = await openLoop(store, ["Hello."], { sessionId });
      await loop.run("Hi.");
      await loop.close();
    }
    const path = join(directory, "torn.jsonl");
    writeFileSync(path, readFileSync(path, "utf8").replace("Hello.", "Jello."));
    const { get } = inspect(store);
    const { sessions } = await get("sessions", {});
    expect(Object.fromEntries(sessions.map(({ id, status }) => [id, status]))).toEqual({
      sound: "completed",
      torn: "unreadable",
    });
    expect((await get("timeline", { session: "torn" })).session.problem).toMatch(/line \d+/);
  });

  it("shows what came before the damage, and all of it once it is mended", async () => {
    const source = memoryStore();
    const { loop } = await openLoop(source, ["One.", "Two."]);
    await loop.run("1");
    await loop.run("2");
    const records = (await source.read(ID))?.records ?? [];
    const place = records.findLastIndex((record) => record.includes('"input"'));
    const store = await storeWith(records.with(place, '{"type":"reply"}'));
    const { get } = inspect(store);
    for (let polls = 0; polls < 2; polls++) {
      const { session, entries } = await get("timeline", { session: ID });
      expect(session).toMatchObject({ status: "unreadable", problem: expect.stringContaining(`record ${place}`) });
      expect(linesOf(entries)).toEqual(["run completed", "turn 1 replied"]);
    }
    await store.delete(ID);
    await storeWith(records, store);
    expect((await get("timeline", { session: ID })).session).toMatchObject({ status: "completed", turns: 2 });
  });
});

describe("the sessions of earlier releases", () => {
  const contentsOf = (directory: string) =>
    readdirSync(directory, { withFileTypes: true }).map((file) => [
      file.name,
      file.isFile() && readFileSync(join(directory, file.name), "utf8"),
    ]);

  it.each(["release/sessions", "formats"])(
    "in %s open whole, say what they lack, and stay as they are",
    async (folder) => {
      const directory = scratchDirectory();
      cpSync(fixture(folder), directory, { recursive: true });
      const [before, store] = [contentsOf(directory), fileStore(directory)];
      const { get } = inspect(store);
      const { sessions } = await get("sessions", {});
      expect(sessions.length).toBe(readdirSync(directory).filter((name) => name.endsWith(".jsonl")).length);
      for (const { id: session, turns } of sessions) {
        const overview = (await get("timeline", { session })).session;
        expect(overview.problem).toBeUndefined();
        expect(overview.notices.join().includes("version 1 did not record times, system prompts")).toBe(
          session.includes("v1"),
        );
        expect((await get("window", { session })).turns.length).toBeGreaterThan(0);
        for (let turn = 1; turn <= turns; turn++) {
          const recorded = await readRequest(store, session, { turn }).catch(() => undefined);
          expect((await get("turn", { session, turn })).request).toEqual(recorded);
        }
      }
      expect(contentsOf(directory)).toEqual(before);
    },
  );

  it("show a version 1 sub-agent, with no times", async () => {
    const { get } = inspect(fileStore(fixture("release/sessions")));
    const { entries } = await get("timeline", { session: "sub-agent-v1" });
    expect(JSON.stringify(entries)).not.toMatch(/"(at|durationMs)"/);
    const [{ agent = "" } = {}] = entries.flatMap((entry) =>
      entry.kind === "turn" ? entry.calls.flatMap(({ agents }) => agents) : [],
    );
    expect(agent).not.toBe("");
    expect((await get("turn", { session: "sub-agent-v1", agent, turn: 1 })).request?.incomplete).toBe(true);
  });
});
