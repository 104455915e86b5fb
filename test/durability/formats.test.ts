import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LoopMachine, tool } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { expect, test } from "vitest";
import { z } from "zod";
import { scratchDirectory } from "../memory/processes.js";
import { failureOf, makeLoop, makeTool, outline, resultsIn } from "../support/harness.js";
import { feedsIn, openLoop } from "./stored.js";

const sessionId = "journal-v1";
const JOURNAL = new URL(`../fixtures/formats/${sessionId}.jsonl`, import.meta.url);
const SNAPSHOT = readFileSync(new URL("../fixtures/formats/snapshot-v1.json", import.meta.url), "utf8");
const tools = [
  makeTool("pay", ({ euros }) => `paid ${euros} now`, { needsApproval: true }),
  tool({ name: "ask", description: "Asks the user.", input: z.looseObject({}) }),
];

function storeWithFixture() {
  const directory = scratchDirectory();
  copyFileSync(JOURNAL, join(directory, `${sessionId}.jsonl`));
  return fileStore(directory);
}

const fromSnapshot = (text: string) => async () => makeLoop(["done"], { tools, machine: LoopMachine.fromJSON(text) });

test.each([
  ["journal", () => openLoop(storeWithFixture(), ["done"], { tools, sessionId })],
  ["snapshot", fromSnapshot(SNAPSHOT)],
  ["snapshot that went through Windows", fromSnapshot(`\ufeff${SNAPSHOT.replaceAll("\n", "\r\n")}\r\n`)],
])("a version 1 %s opens, and its paused run finishes", async (_, open) => {
  const { loop } = await open();
  expect(loop.session.runs.map((run) => run.ending?.type)).toEqual(["completed", "cancelled", "failed", undefined]);
  expect(loop.session.usage).toMatchObject({ inputTokens: 407, outputTokens: 40 });
  expect(loop.waiting.map(({ callId }) => callId)).toEqual(["call_3", "call_5"]);
  expect(await loop.resume()).toMatchObject({
    waiting: [
      { kind: "approval", callId: "call_3", input: { euros: 12 } },
      { kind: "result", callId: "call_5" },
    ],
  });
  await loop.resume({ approvals: { call_3: true }, results: { call_5: { output: "yes" } } });
  expect(loop.waiting).toEqual([]);
  expect(outline(loop.conversation)).toEqual([
    "user: A greeting.",
    "user: What do I owe?",
    "assistant: <reasoning> read()",
    expect.stringMatching(/^tool: .*removed/),
    "user: In euros.",
    'assistant: {"euros":42}',
    "user: Pay it in three parts.",
    "assistant: pay() pay() pay() ask() pay()",
    "tool: paid 10 | paid 12 now | paid 20 now | yes | denied",
    "assistant: done",
  ]);
  expect(resultsIn(loop.conversation).at(-1)?.denied).toEqual({ reason: "Too much." });
});

test("the journal fixture holds every kind of feed, and the docs describe each", async () => {
  const { message } = await failureOf(() => new LoopMachine().apply({ type: 0 } as never));
  const kinds = Array.from(message.matchAll(/"(\w+)"/g), ([, kind]) => kind);
  const held = feedsIn((await storeWithFixture().read(sessionId))?.records ?? []).map((feed) => feed.type);
  expect(new Set(held)).toEqual(new Set(kinds));
  const docs = readFileSync(new URL("../../docs/formats.md", import.meta.url), "utf8");
  expect(kinds.filter((kind) => !docs.includes(`\n| \`${kind}\` |`))).toEqual([]);
});

test("the store writes the fixture's records as the same bytes", async () => {
  const directory = scratchDirectory();
  const writer = await fileStore(directory).open(sessionId);
  await writer.append(0, (await storeWithFixture().read(sessionId))?.records ?? []);
  await writer.close();
  expect(readFileSync(join(directory, `${sessionId}.jsonl`), "utf8")).toBe(readFileSync(JOURNAL, "utf8"));
});
