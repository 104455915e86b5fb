import { getEncoding } from "js-tiktoken";
import { type AnyTool, searchSelector } from "steadyloop";
import { describe, expect, it } from "vitest";
import { calls, failureOf, makeLoop, once, resultsIn, type Script, snapshotOf, textIn } from "../support/harness.js";
import { manyTools, namedTool, namesIn, search } from "./many-tools.js";

const TOOLS = manyTools();

function selecting(script: Script, options?: Parameters<typeof searchSelector>[0], tools: AnyTool[] = TOOLS) {
  const harness = makeLoop(script, { tools, managers: { toolSelector: searchSelector(options) } });
  const own = new Set(["search_tools", ...tools.map(({ name }) => name)]);
  const offers = () => harness.client.requests.map((request) => namesIn(request).filter((name) => own.has(name)));
  const results = () => resultsIn(harness.loop.conversation).map(({ content }) => textIn(content));
  return { ...harness, offers, results };
}

describe("the search selector", () => {
  it("offers everything, with no search tool, when there are only a few", async () => {
    const few = TOOLS.slice(0, 8);
    const { loop, offers } = selecting(["ok"], {}, few);
    await loop.run("hello");
    expect(offers()).toEqual([few.map(({ name }) => name)]);
  });

  it("offers what fits the task, and what is named in `always`", async () => {
    const { loop, offers } = selecting(["ok"], { maxTools: 1, always: ["list_hotel", "not_registered"] });
    await loop.run("Please approve these refunds");
    expect(offers()).toEqual([["search_tools", "list_hotel", "approve_refund"]]);
  });

  it.each([3, 12, 30])("keeps 500 tools of %i fields under 2,000 tokens a request", async (fields) => {
    const script = [search("flight"), search("export", "secret", "hotel"), calls("count_lead"), "ok"];
    const { loop, client } = selecting(script, {}, manyTools(fields));
    await loop.run("Create an invoice for the customer");
    const encoding = getEncoding("cl100k_base");
    for (const { tools } of client.requests) expect(encoding.encode(JSON.stringify(tools)).length).toBeLessThan(2000);
    expect(namesIn(client.requests.at(-1))).toContain("count_lead");
  });

  it("offers all that a search reports, and lets older tools leave", async () => {
    const { loop, offers, results } = selecting([search("flight"), search("share video"), calls("share_video"), "ok"]);
    await loop.run("hello");
    for (const turn of [0, 1]) {
      const reported = results()[turn]?.match(/(?<=^- )\w+/gm) ?? [];
      expect(reported).toHaveLength(5);
      expect(offers()[turn + 1]).toEqual(expect.arrayContaining(reported));
    }
    expect(offers()[2]).toHaveLength(9);
    expect(offers()[2]).toContain("create_flight");
    expect(results()[2]).toBe("share_video done");
  });

  it("offers the best of each search when one turn makes several", async () => {
    const { loop, offers } = selecting([search("list hotel", "delete secret", "count_lead"), "ok"], { maxTools: 3 });
    await loop.run("hello");
    expect(offers()[1]?.toSorted()).toEqual(["count_lead", "delete_secret", "list_hotel", "search_tools"]);
  });

  it("says so when a search finds nothing, and changes nothing", async () => {
    const { loop, offers, results } = selecting([
      search("zebra"),
      { calls: [{ name: "search_tools", input: {} }] },
      "ok",
    ]);
    await loop.run("Create an invoice");
    expect(results()[0]).toContain("No further tool matches");
    expect(offers()[2]).toEqual(offers()[0]);
  });

  it("adds a registered tool that the model called without its being offered", async () => {
    const { loop, results } = selecting([calls("list_hotel"), calls("list_hotel"), "ok"]);
    await loop.run("hello");
    expect(results().map((text) => text === "list_hotel done")).toEqual([false, true]);
  });

  it("keeps the offer and its order while tools are used, and for a like task", async () => {
    const script = [calls("create_invoice"), calls("delete_invoice"), calls("unknown"), "ok", "fine"];
    const { loop, client } = selecting(script);
    await loop.run("Create an invoice");
    await loop.run("Create another invoice");
    for (const { tools } of client.requests) expect(tools).toEqual(client.requests[0]?.tools);
  });

  it("follows steering and a new task", async () => {
    const { loop, offers } = selecting([calls("create_invoice"), calls("share_video"), "ok", "fine"]);
    once(loop, "tool_end", () => loop.steering.push("Also share the video"));
    await loop.run("Create an invoice");
    await loop.run("Count the hotels");
    expect(offers()[1]).toContain("share_video");
    expect(offers()[2]).toEqual(offers()[1]);
    expect(offers()[3]).toContain("count_hotel");
  });

  it("offers an oversized tool once it is asked for, until the run ends", async () => {
    const tools = [...TOOLS, namedTool("giant", "Launch a rocket", 200)];
    const { loop, offers } = selecting([search("rocket"), calls("giant"), calls("giant"), "ok", "fine"], {}, tools);
    await loop.run("rocket");
    await loop.run("hello");
    expect(offers().map((names) => names.includes("giant"))).toEqual([false, true, true, true, false]);
  });

  it("carries on after a restart, even between a search and its offer", async () => {
    const { loop, client } = selecting([search("flight"), search("hotel"), "ok"]);
    const snapshots: ReturnType<typeof snapshotOf>[] = [];
    loop.on("turn_end", () => void snapshots.push(snapshotOf(loop)));
    await loop.run("Create an invoice");
    const managers = { toolSelector: searchSelector() };
    const restarted = makeLoop(["ok"], { machine: snapshots[1], tools: TOOLS, managers });
    await restarted.loop.resume();
    const chosen = (names: string[]) => names.filter((name) => TOOLS.some((tool) => tool.name === name));
    expect(chosen(namesIn(restarted.client.requests[0]))).toEqual(chosen(namesIn(client.requests[2])));
  });

  it("runs an offered tool after a restart, although a search in the same turn is about to push it out", async () => {
    const reply = { calls: [...search("hotel").calls, ...calls("create_invoice").calls] };
    const { loop } = selecting([reply, "ok"], { maxTools: 2 });
    let machine: ReturnType<typeof snapshotOf> | undefined;
    once(loop, "tool_start", () => {
      machine = snapshotOf(loop);
    });
    await loop.run("Create an invoice");
    const managers = { toolSelector: searchSelector({ maxTools: 2 }) };
    const run = await makeLoop(["ok"], { machine, tools: TOOLS, managers }).loop.resume();
    expect(textIn(resultsIn(run.messages)[1]?.content ?? [])).toBe("create_invoice done");
  });

  it("follows the registry", async () => {
    const { loop, client } = selecting([search("rocket"), "ok"]);
    once(loop, "tool_end", () => {
      loop.toolRegistry.remove("create_invoice");
      loop.toolRegistry.register(namedTool("launch", "Launch a rocket"));
    });
    await loop.run("Create an invoice");
    expect(namesIn(client.requests[1])).toContain("launch");
    expect(namesIn(client.requests[1])).not.toContain("create_invoice");
  });

  it("gives way to a tool that has the search tool's name", async () => {
    const { loop, client } = selecting(["ok"], {}, [...TOOLS, namedTool("search_tools", "Search the shed")]);
    await loop.run("the shed");
    expect(namesIn(client.requests[0])).toEqual(expect.arrayContaining(["search_tools", "search_tools_2"]));
  });

  it("reads the list of tools once, not at every turn", async () => {
    let reads = 0;
    const tools = new Proxy(TOOLS, {
      get(target, key) {
        reads++;
        return Reflect.get(target, key);
      },
    });
    const select = searchSelector();
    const info = { tools, offered: [], task: [], turn: 1, calls: [], context: undefined };
    const signal = new AbortController().signal;
    await select({ ...info, signal });
    reads = 0;
    const call = { type: "tool_call", callId: "1", name: "search_tools", input: { query: "hotel" } } as const;
    expect(await select({ ...info, signal, turn: 2, offered: ["list_lead", "other"], calls: [call] })).toHaveLength(7);
    expect(reads).toBe(0);
  });

  it("refuses a bad option", async () => {
    expect((await failureOf(() => searchSelector({ maxTools: 0 }))).message).toContain("options.maxTools");
  });
});
