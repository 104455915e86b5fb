import { historyTool, memoryStore, summarizingCompactor, textOf } from "steadyloop";
import { describe, expect, test } from "vitest";
import { named, openLoop } from "../durability/stored.js";
import { calls, failureOf, makeClient, makeLoop, makeTool, resultsIn } from "../support/harness.js";

const FILLER = "Nothing of note is in this line of the report. ".repeat(30);
const REPORT = `${FILLER}The locker code is Q-7731, for the café's deliveries. ${FILLER}`;
const tools = [
  historyTool(),
  makeTool("report", () => REPORT, { readOnly: true }),
  makeTool("pad", ({ serial }) => `${serial}: ${"word ".repeat(450)}`, { readOnly: true }),
];
const pads = (count: number) => Array.from({ length: count }, () => calls("pad"));
const small = { window: 4000 };

/** Its model makes the calls that it is queued, and else says "Done.". */
async function agent(open, options = {}) {
  const queue = [];
  const harness = await open(() => queue.shift() ?? "Done.", { tools, managers: { context: small }, ...options });
  const work = (input, ...replies) => queue.push(...replies) && harness.loop.run(input);
  const ask = async (input) => {
    const run = await work("Look back", { calls: [{ name: "search_history", input }] });
    return textOf(resultsIn(run.messages)[0].content);
  };
  return { ...harness, work, ask };
}

describe.each([
  ["in a store", (script, options) => openLoop(memoryStore(), script, options)],
  ["with no store", async (script, options) => makeLoop(script, options)],
])("a session %s", (_, open) => {
  test.each([
    ["compaction", small],
    ["prune", { ...small, prune: { at: 0.4, spareTokens: 0 } }],
  ])("finds what %s took out", async (_, context) => {
    const { loop, work, ask } = await agent(open, { managers: { context } });
    await work("Get the report", named("report"), ...pads(10));
    expect(JSON.stringify(loop.conversation)).not.toContain("Q-7731");
    for (const query of ["locker codes", "q-7731", "CAFE delivery"])
      expect(await ask({ query })).toMatch(/^\[result of report, at \{"id":"report","offset":\d+\}\]\n.*Q-7731/);
    expect(await ask({ query: "zebra (" })).toMatch(/^None of the \d+ removed/);
  });

  test("reads all that was removed, page by page, from the start", async () => {
    const { loop, work, ask } = await agent(open);
    await work("Get the report", named("report"), ...pads(4));
    await loop.compact({ targetTokens: 200 });
    const pages = [await ask({})];
    pages.push(await ask(JSON.parse(/To read on: (.*)\]$/.exec(pages[0])[1])));
    const text = pages.join("").replace(/\n*\[(result of report|To read on).*?\}\]\n?/g, "");
    expect(text).toContain(`report({"for":"report"})${REPORT}`);
    expect(await ask({ id: "nothing" })).toContain('No removed message has the id "nothing"');
  });

  test("does not find what was rewound, blocked, or is still there", async () => {
    const hooks = {
      beforeModel: ({ request }) =>
        textOf(request.messages.at(-1).parts).includes("forbidden") ? { block: "No." } : undefined,
    };
    const { loop, work, ask } = await agent(open, { managers: { hooks, context: small } });
    await work("A visible walrus", "Yes.");
    expect(await ask({ query: "walrus" })).toMatch(/^Nothing has been removed/);
    const { length } = loop.conversation;
    await work("A rewound walrus", "Yes.");
    loop.rewindHistoryTo(length);
    expect((await failureOf(loop.run("A forbidden walrus"))).code).toBe("blocked");
    await work("Work", ...pads(10));
    expect(await ask({ query: "walrus" })).not.toMatch(/rewound|forbidden/);
  });
});

test("it reaches what an earlier process compacted", async () => {
  const store = memoryStore();
  const open = (script, options) => openLoop(store, script, options);
  const first = await agent(open);
  await first.work("Get the report", named("report"), ...pads(10));
  await first.loop.close();
  expect(await (await agent(open)).ask({ query: "locker" })).toContain("Q-7731");
});

test.each([
  ["note", () => undefined],
  ["summary", () => summarizingCompactor({ client: makeClient(() => "Notes.") })],
])("a compaction's %s mentions the tool only if the agent has it", async (_, compactor) => {
  for (const own of [tools, tools.slice(1)]) {
    const { loop } = makeLoop([...pads(10), "Done."], {
      tools: own,
      managers: { context: { ...small, compactor: compactor() } },
    });
    await loop.run("Work");
    const standIn = loop.conversation.find(({ metadata }) => metadata?.source);
    expect(textOf(standIn.parts).includes("search_history")).toBe(own === tools);
  }
});
