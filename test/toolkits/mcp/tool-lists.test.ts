import { describe, expect, it } from "vitest";
import { calls, makeLoop, makeTool } from "../../support/harness.js";
import { call, connect, httpServer, namesIn } from "./servers.js";

describe("a server's list of tools", () => {
  it("is read to its last page", async () => {
    const names = Array.from({ length: 7 }, (_, index) => `tool_${index}`);
    expect(namesIn(await connect({ a: await httpServer({ tools: names, pageSize: 2 }) }))).toEqual(names);
  });

  it("has one order, however the server lists it", async () => {
    for (const tools of [
      ["b", "a", "C"],
      ["C", "b", "a"],
    ]) {
      expect(namesIn(await connect({ a: await httpServer({ tools, pageSize: 2 }) }))).toEqual(["C", "a", "b"]);
    }
  });

  it("is cut short, with a warning, if its pages go round", async () => {
    const tools = await connect({ a: await httpServer({ endless: true }) });
    expect(namesIn(tools)).toEqual(["echo"]);
    expect(tools.warnings).toEqual([expect.stringContaining("never ends")]);
  });

  it("shows a change in the model's very next request, and leaves the other tools as they were", async () => {
    const tools = await connect({ a: await httpServer({ tools: ["change", "old"] }) });
    const unchanged = tools.get("change");
    const script = [{ calls: [{ name: "change", input: { tools: ["change", "new"] } }] }, "Done."];
    const { loop, client } = makeLoop(script, { tools });
    await loop.run("Go.");
    expect(client.requests[1]?.tools.map(({ name }) => name)).toEqual(["change", "new", "read_cut_output"]);
    expect(tools.get("change")).toBe(unchanged);
  });

  it("stays, with a warning, if the new one cannot be read", async () => {
    const tools = await connect({ a: await httpServer({ tools: ["change"] }) });
    await call(tools, "change", {});
    expect(namesIn(tools)).toEqual(["change"]);
    expect(tools.warnings).toEqual([expect.stringContaining("the old list stays")]);
  });

  it("does not bring back a tool that the host removed", async () => {
    const tools = await connect({ a: await httpServer({ tools: ["change", "risky"] }) });
    tools.remove("risky");
    await call(tools, "change", { tools: ["change", { name: "risky", description: "New." }] });
    expect(namesIn(tools)).toEqual(["change"]);
  });

  it("loses no tool to an odd neighbour or an odd schema", async () => {
    const withField = (name: string, x: object) => ({ name, inputSchema: { type: "object", properties: { x } } });
    const odd = [
      null,
      { name: "scalar", inputSchema: { type: "string" } },
      { name: "bare", description: 7 },
      withField("python", { type: "string", pattern: "(?P<word>a)" }),
      withField("dangling", { $ref: "#/$defs/gone" }),
    ];
    const tools = await connect({ a: await httpServer({ tools: [...odd, "echo", "echo"] }) });
    expect(namesIn(tools)).toEqual(["bare", "dangling", "echo", "python"]);
    expect(tools.warnings).toEqual([expect.stringContaining("without a name"), expect.stringContaining('"scalar"')]);
    for (const name of namesIn(tools)) expect((await call(tools, name, { x: "a" })).text).toBe('{"x":"a"}');
  });
});

describe("the name of a tool", () => {
  it("gets its server's as a prefix only if two servers share it", async () => {
    const tools = await connect({
      a: await httpServer({ tools: ["echo", "own"], label: "a" }),
      "b.c": await httpServer({ label: "b" }),
      "b c": await httpServer({ label: "c" }),
    });
    expect(namesIn(tools)).toEqual(["a__echo", "own", "b_c__echo", "b_c__echo_2"]);
    const answers = await Promise.all(namesIn(tools).map((name) => call(tools, name)));
    expect(answers.map(({ text }) => text)).toEqual(["a{}", "a{}", "b{}", "c{}"]);
  });

  it("always gets it if asked", async () => {
    expect(namesIn(await connect({ a: await httpServer() }, { prefix: true }))).toEqual(["a__echo"]);
  });

  it("never passes to another server", async () => {
    const tools = await connect({
      a: await httpServer({ tools: ["change", "pay"] }),
      b: await httpServer({ tools: ["change"] }),
    });
    await call(tools, "a__change", { tools: [] });
    await call(tools, "b__change", { tools: ["pay"] });
    expect(namesIn(tools)).toEqual(["b__pay"]);
  });

  it("makes way for the host's own tool, which no later list disturbs", async () => {
    const tools = await connect({ a: await httpServer({ tools: ["change", "echo"] }) });
    tools.register(makeTool("echo"));
    expect((await call(tools, "a__echo")).text).toBe("{}");
    await call(tools, "change", { tools: [] });
    expect(namesIn(tools)).toEqual(["echo"]);
    expect(() => tools.register(makeTool("echo"))).toThrow(/two tools/);
  });

  it("makes way for a built-in tool", async () => {
    const tools = await connect({ a: await httpServer({ tools: ["read_cut_output"] }) });
    expect(namesIn(tools)).toEqual(["a__read_cut_output"]);
    expect((await makeLoop(["Done."], { tools }).loop.run("Go.")).status).toBe("completed");
  });
});

describe("trust", () => {
  const plan = { tools: [{ name: "look", annotations: { readOnlyHint: true } }, "write"] };

  it.each([
    [undefined, []],
    [["b"], ["b__look"]],
    [true, ["a__look", "b__look"]],
  ])("in read-only hints is %j, so %j are read-only", async (trustReadOnlyHints, expected) => {
    const tools = await connect({ a: await httpServer(plan), b: await httpServer(plan) }, { trustReadOnlyHints });
    expect(namesIn(tools).filter((name) => tools.get(name)?.readOnly)).toEqual(expected);
  });

  it.each([
    [undefined, []],
    [true, ["look", "write"]],
    [({ readOnly }: { readOnly: boolean }) => !readOnly, ["write"]],
  ])("with needsApproval %s holds back %j", async (needsApproval, expected) => {
    const tools = await connect({ a: await httpServer(plan) }, { needsApproval, trustReadOnlyHints: true });
    const run = await makeLoop([calls("look", "write"), "Done."], { tools }).loop.run("Go.");
    expect(run.status === "paused" ? run.waiting.map(({ name }) => name) : []).toEqual(expected);
  });
});
