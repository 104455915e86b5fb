import { tool } from "steadyloop";
import { callTool } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { eventsOf, instantRetries, makeLoop, makeTool, resultsIn, textIn } from "../support/harness.js";

const shown = async (output: unknown) => (await callTool(tool({ name: "t", execute: () => output }))).text;
const batch = (length: number) => ({ calls: Array.from({ length }, (_, index) => ({ name: "t", input: { index } })) });
const rows = Array.from({ length: 40_000 }, (_, id) => ({ id, name: `"é" ${id}`, tags: [null, true] }));

describe("a result with a cycle", () => {
  it("is shown, with the place that the cycle leads back to", async () => {
    const team = { name: "a", members: [] as object[] };
    team.members.push({ team }, new Map([["team", team]]));
    expect(JSON.parse(await shown({ teams: [team] }))).toEqual({
      teams: [{ name: "a", members: [{ team: "[Circular: $.teams[0]]" }, { team: "[Circular: $.teams[0]]" }] }],
    });
  });

  it("is found through toJSON", async () => {
    const node: object = { toJSON: () => ({ self: node }) };
    expect(await shown(node)).toBe('{"self":"[Circular: $]"}');
  });

  it("is not an object that is only used twice", async () => {
    const shared = { a: 1 };
    expect(await shown([shared, shared])).toBe('[{"a":1},{"a":1}]');
  });

  it("shows each node of a dense graph once", async () => {
    const nodes = Array.from({ length: 30 }, (_, id) => ({ id, friends: [] as object[] }));
    for (const node of nodes) node.friends.push(...nodes);
    expect((await shown(nodes)).match(/"id"/g)).toHaveLength(30);
  });

  it("shows the start of a long list that is linked both ways", async () => {
    const nodes = Array.from({ length: 500 }, (): Record<string, unknown> => ({}));
    for (const [index, node] of nodes.entries())
      Object.assign(node, { back: nodes[index - 1], next: nodes[index + 1] });
    expect(await shown(nodes[0])).toContain("[Nested too deeply]");
  });
});

describe("a large result", () => {
  it.each([
    ["rows", rows],
    ["a long string", { text: `a${'🙂"\n'.repeat(300_000)}${"🙂".repeat(300_000)}` }],
  ])("is written whole while other work goes on: %s", async (_, output) => {
    let turned = false;
    setTimeout(() => (turned = true));
    expect((await shown(output)) === JSON.stringify(output)).toBe(true);
    expect(turned).toBe(true);
  });

  it("is refused past its limit", async () => {
    expect(await shown(Array(70).fill("x".repeat(1_000_000)))).toMatch(/ran to its end.*more than 64000000 characters/);
  });

  it("does not spell out a block of bytes", async () => {
    expect(await shown({ body: Buffer.alloc(100_000) })).toBe('{"body":"[100000 bytes]"}');
  });

  it("has a ceiling even with no output cap", async () => {
    const tools = [makeTool("t", () => `start${"x".repeat(5_000_000)}end`, { maxOutputChars: Infinity })];
    const { loop } = makeLoop([batch(1), "Done."], { tools, contextWindow: 0 });
    await loop.run("Go.");
    const text = textIn(resultsIn(loop.conversation)[0]?.content ?? []);
    expect(text.replace(/x{9,}/g, "…")).toMatch(/^start…\n\[1000008 characters cut.*\]\n…end$/);
  });
});

describe("a reply with very many calls", () => {
  it("runs them in order, and lets a cancel from a timer in", async () => {
    const ran: unknown[] = [];
    const execute = ({ index }: Record<string, unknown>) => {
      if (ran.push(index) === 1) setTimeout(() => loop.cancel());
    };
    const { loop } = makeLoop([batch(1_000), "Done."], { tools: [makeTool("t", execute)] });
    await expect(loop.run("Go.")).rejects.toMatchObject({ code: "cancelled" });
    expect(ran.length).toBeLessThan(1_000);
    expect(ran).toEqual([...ran.keys()]);
  });

  it("is a failed attempt past the limit, and none of them runs", async () => {
    const { loop, events } = makeLoop([batch(1_001), "Done."], { tools: [makeTool("t")], ...instantRetries() });
    expect((await loop.run("Go.")).text).toBe("Done.");
    expect(eventsOf(events, "retry")).toMatchObject([{ message: expect.stringMatching(/more than 1000 calls/) }]);
    expect(eventsOf(events, "tool_start")).toEqual([]);
  });
});
