import { BareLoop, type LoopEvent, type LoopOptions, type ModelSettings, memoryStore } from "steadyloop";
import { anthropic } from "steadyloop/anthropic";
import { describe, expect, test, vi } from "vitest";
import {
  type Block,
  type Body,
  refuse,
  request,
  spec,
  text,
  thinking,
  toolUse,
} from "../providers/anthropic-server.js";
import { offlineClient } from "../providers/requests.js";
import { makeTool } from "../support/harness.js";
import { CLIENTS, claude, type Reply } from "./claude.js";

const PAGE = { url: "https://example.com/oslo", title: "Oslo" };
const hit = (page: object) => ({ type: "web_search_result", ...page, encrypted_content: "SEALED", page_age: null });
const search = (n: number): Block => ({
  type: "server_tool_use",
  id: `srvtoolu_${n}`,
  name: "web_search",
  input: { query: `q${n}` },
});
const found = (n: number): Block => ({
  type: "web_search_tool_result",
  tool_use_id: `srvtoolu_${n}`,
  content: [hit(PAGE), hit({ url: "https://example.com/unread", title: "Not cited" })],
});
const cited = (words: string): Block => ({
  ...text(words),
  citations: [{ type: "web_search_result_location", ...PAGE, cited_text: "Rain", encrypted_index: "AT" }],
});
const paused = (...content: Block[]): Reply => ({ content, stop_reason: "pause_turn" });
const outline = (body: Body | undefined) =>
  body?.messages.map(({ role, content }) => `${role}: ${content.map(({ type }) => type).join(" ")}`);
const read = makeTool("read", (input) => input);
const noted = { contributors: [({ turn }: { turn: number }) => `note ${turn}`] };

describe.each(Object.entries(CLIENTS))("%s", (name, connect) => {
  describe.each(["streaming", "nonStreaming"] as const)("in %s turns", (turnMode) => {
    function setUp(...script: Parameters<typeof claude>) {
      const api = claude(...script);
      const events: LoopEvent[] = [];
      const store = memoryStore();
      const options = (more: Partial<LoopOptions> = {}): LoopOptions => ({
        client: connect(api.fetch, "claude-sonnet-4-5"),
        tools: [read],
        turnMode,
        ...more,
        managers: { ...more.managers, observers: [(event) => void events.push(event)] },
      });
      /** Each run has a new client, and a session that was read back from its store. */
      async function run(input: string, more?: Partial<LoopOptions>) {
        const loop = await BareLoop.open({ ...options(more), store, sessionId: "s" });
        return loop.run(input).finally(() => loop.close());
      }
      const seen = (type: LoopEvent["type"]) => events.filter((event) => event.type === type);
      return { ...api, options, run, seen };
    }

    test("searches and citations become parts, events and sources, and go back in their order", async () => {
      const first = [thinking("t"), search(1), search(2), found(2), found(1), cited("Wet"), cited(" and cold.")];
      const { run, seen, bodies, refusals } = setUp(first, [text("Yes.")]);
      expect(await run("Oslo?")).toMatchObject({ text: "Wet and cold.", turns: 1, sources: [PAGE] });
      expect(seen("provider_tool")).toMatchObject(
        [1, 2].map((n) => ({
          callId: `srvtoolu_${n}`,
          name: "web_search",
          input: { query: `q${n}` },
          result: [PAGE, {}],
        })),
      );
      expect([seen("source"), seen("tool_call")]).toMatchObject([[PAGE], []]);
      await run("Sure?");
      expect(refusals).toEqual([]);
      expect(bodies[0]?.tools).toContainEqual({ type: "web_search_20250305", name: "web_search" });
      expect(bodies[1]?.messages[1]?.content).toMatchObject(first);
    });

    test("a failed search is marked, and goes back", async () => {
      const failed = { ...found(1), content: { type: "web_search_tool_result_error", error_code: "unavailable" } };
      const { run, seen, bodies } = setUp([search(1), failed, text("No luck.")], [text("Yes.")]);
      await run("Oslo?");
      await run("Sure?");
      expect(seen("provider_tool")).toMatchObject([{ isError: true }]);
      expect(bodies[1]?.messages[1]?.content[1]).toEqual(failed);
    });

    test("a paused turn goes back with nothing after it, and its late result finds its call", async () => {
      const script = [
        paused(thinking("t"), text("Let me search."), search(1)),
        [found(1), cited("Wet.")],
        [text("Yes.")],
      ];
      const { run, seen, bodies, refusals } = setUp(...script);
      expect(await run("Oslo?", { managers: noted })).toMatchObject({ text: "Wet.", turns: 2, sources: [PAGE] });
      expect(seen("provider_tool").at(-1)).toMatchObject({
        name: "web_search",
        input: { query: "q1" },
        result: [PAGE, {}],
      });
      await run("Sure?");
      expect(refusals).toEqual([]);
      expect(bodies.slice(1).map((body) => outline(body)?.slice(1))).toEqual([
        ["assistant: thinking text server_tool_use"],
        ["assistant: thinking text server_tool_use web_search_tool_result text", "user: text"],
      ]);
    });

    test("only results follow a search that waits for one of the loop's calls", async () => {
      const { run, bodies, refusals } = setUp([search(1), toolUse("c")], [found(1), text("Wet.")]);
      await run("Oslo?", { managers: noted });
      expect(refusals).toEqual([]);
      expect(outline(bodies[1])?.slice(1)).toEqual(["assistant: server_tool_use tool_use", "user: tool_result"]);
    });

    test.each<[string, Reply | Block[]]>([
      ["a pause", paused(text("Let me search."), search(1))],
      ["a pause after thinking", paused(thinking("t"), search(1))],
      ["a call", [search(1), toolUse("c")]],
    ])("a search that steering overtakes after %s is left out", async (_, first) => {
      const { options, bodies, refusals } = setUp(first, [text("As you wish.")]);
      const loop = new BareLoop(options());
      loop.on("response", ({ turn }) => void (turn === 1 && loop.steering.push("Never mind.")));
      expect((await loop.run("Oslo?")).text).toBe("As you wish.");
      expect(refusals).toEqual([]);
      expect(JSON.stringify(bodies[1]?.messages)).not.toContain("srvtoolu");
    });

    test("a result whose call was cut from the history is left out", async () => {
      const { options, refusals, bodies } = setUp(paused(search(1)), [found(1), text("Wet.")], [text("Yes.")]);
      const { messages } = await new BareLoop(options()).run("Oslo?");
      await new BareLoop(options({ messages: messages.toSpliced(1, 1) })).run("Sure?");
      expect(refusals).toEqual([]);
      expect(outline(bodies[2])?.[1]).toBe("assistant: text");
    });

    test("code that calls the loop's tools goes on in its container", async () => {
      const code = { type: "server_tool_use", id: "srvtoolu_1", name: "code_execution", input: { code: "read()" } };
      const call = { ...toolUse("c"), caller: { type: "code_execution_20250825", tool_id: "srvtoolu_1" } };
      const container = { id: "container_1", expires_at: "2030-01-01T00:00:00Z" };
      const expired = () => refuse("Container container_1 has expired");
      const output = { type: "code_execution_result", stdout: "1", stderr: "", return_code: 0, content: [] };
      const done = [{ type: "code_execution_tool_result", tool_use_id: "srvtoolu_1", content: output }, text("One.")];
      const { run, bodies, refusals } = setUp({ content: [code, call], container }, done, expired, [text("Yes.")]);
      await run("Count.", { managers: noted });
      expect((await run("Sure?")).text).toBe("Yes.");
      expect(refusals).toEqual([]);
      expect(bodies[1]?.messages[1]?.content).toMatchObject([code, { id: "c", caller: call.caller }]);
      expect(bodies.map((body) => body.container)).toEqual([undefined, "container_1", "container_1", undefined]);
    });

    test("results that the server no longer takes stay out after one refusal, with a warning", async () => {
      const stale = () => refuse("messages.1.content.2: Invalid `encrypted_content` in `search_result` block");
      const first = [thinking("t0"), search(1), found(1), cited("Wet.")];
      const { run, seen, bodies, refusals } = setUp(first, stale, [thinking("t1"), text("Yes.")]);
      for (const input of ["Oslo?", "Sure?", "Really?"]) await run(input);
      expect([refusals, bodies.length]).toEqual([[], 4]);
      expect(bodies[3]?.messages[1]?.content).toEqual([text("Wet.")]);
      expect(bodies[3]?.messages[3]?.content[0]).toMatchObject({ thinking: "t1" });
      expect(seen("warning")).toMatchObject([{ code: "request_adapted" }]);
    });

    test("another provider gets the words of a searched answer, and none of its blocks", async () => {
      const { options } = setUp(paused(search(1)), [found(1), cited("Wet.")]);
      const { messages } = await new BareLoop(options()).run("Oslo?");
      const { client, sent } = offlineClient({ probe: false });
      await new BareLoop({ client, messages, turnMode: "nonStreaming" }).run("Sure?");
      const other = claude([text("Yes.")]);
      const across = name === "anthropic()" ? CLIENTS["AI SDK 7"] : CLIENTS["anthropic()"];
      await new BareLoop({ client: across(other.fetch, "claude-sonnet-4-5"), messages }).run("Sure?");
      expect(other.refusals).toEqual([]);
      for (const body of [sent[0]?.body, other.bodies[0]]) {
        expect(JSON.stringify(body?.messages)).toContain("Wet.");
        expect(JSON.stringify(body?.messages)).not.toMatch(/srvtoolu|SEALED|citations|"content":(null|""|\[\])/);
      }
    });

    test("takes over a turn that another model paused", async () => {
      const first = claude(paused(text("Let me search."), search(1)), () => refuse("Overloaded", 529));
      const { options, bodies, refusals } = setUp([text("Wet.")]);
      const { client, managers } = options();
      const loop = new BareLoop({
        client: CLIENTS["anthropic()"](first.fetch, "claude-opus-4-5"),
        turnMode,
        managers: { ...managers, fallback: [client], retry: { maxRetries: 0 } },
      });
      expect((await loop.run("Oslo?")).text).toBe("Wet.");
      expect([refusals, outline(bodies[0])]).toEqual([[], ["user: text", "assistant: text", "user: text"]]);
    });

    test("all thinking of 21 turns with reminders is taken back, also after a restart", async () => {
      const steps = Array.from({ length: 20 }, (_, n) => [thinking(`t${n}`), toolUse(`c${n}`, "read", { n })]);
      const { run, bodies, refusals } = setUp(...steps, [thinking("t20"), text("Done.")]);
      await run("Go");
      await run("Again");
      expect(refusals).toEqual([]);
      const sent = JSON.stringify(bodies.at(-1));
      expect([sent.match(/"thinking":"t\d+"/g)?.length, sent.match(/Your task was/g)?.length]).toEqual([21, 4]);
    });

    test("stale thinking costs one refusal, also across restarts", async () => {
      const { run, refusals, bodies } = setUp([thinking("t"), text("Done.")]);
      await run("Go", { system: "Old rules" });
      for (const input of ["Again", "Once more"]) await run(input, { system: "New rules" });
      expect(refusals).toHaveLength(1);
      expect(outline(bodies.at(-1))?.filter((line) => line.includes("thinking"))).toHaveLength(1);
    });

    test("none of a refused reply's calls runs, and the reason is reported", async () => {
      const details = { type: "refusal", category: "cyber", explanation: "Not this." };
      const refused = { content: [toolUse("a"), toolUse("b")], stop_reason: "refusal", stop_details: details };
      const { run, seen } = setUp(refused, [text("Sorry.")]);
      const execute = vi.fn();
      await run("Go", { tools: [makeTool("read", execute)] });
      expect(execute).not.toHaveBeenCalled();
      expect(seen("response")[0]).toMatchObject({ finishReason: "content_filter", finishDetails: details });
    });

    test("writes to the cache of an hour, and searches, have their own price", async () => {
      const usage = {
        cache_creation_input_tokens: 100_000,
        cache_creation: { ephemeral_5m_input_tokens: 40_000, ephemeral_1h_input_tokens: 60_000 },
        server_tool_use: { web_search_requests: 2 },
      };
      const { run } = setUp({ content: [text("Hi.")], usage });
      const prices = { "claude-sonnet-4-5": { input: 3, output: 15, cacheWrite: 3.75, webSearch: 0.01 } };
      for (const budget of [{ usd: 9 }, { usd: 9, prices }]) {
        const spent = (await run("Hi", { managers: { budget } })).usage;
        expect(spent).toMatchObject({ cacheWriteTokens: 100_000, longCacheWriteTokens: 60_000, webSearches: 2 });
        expect(spent.usd).toBeCloseTo((10 * 3 + 40_000 * 3.75 + 60_000 * 6 + 5 * 15) / 1e6 + 0.02, 9);
      }
    });
  });

  async function sentFor(model: string, settings: ModelSettings) {
    const api = claude([text("ok")]);
    await connect(api.fetch, model).generate(request({ settings, tools: [spec("read")] }));
    const { thinking, output_config: config } = api.bodies[0] as Body;
    return [(thinking as Block | undefined)?.type, (config as Block | undefined)?.effort];
  }

  test.each<[string, ModelSettings, string | undefined, string | undefined]>([
    ["claude-haiku-4-5", { reasoning: "low" }, "enabled", undefined],
    ["claude-haiku-4-5", { reasoning: "none" }, "disabled", undefined],
    ["claude-haiku-4-5", { reasoning: "high", toolChoice: "required" }, undefined, undefined],
    ["claude-sonnet-4-6", { reasoning: "medium" }, "adaptive", "medium"],
    ["claude-opus-5", { reasoning: "none" }, "disabled", undefined],
    ["claude-opus-5-5", { reasoning: "high" }, "adaptive", "high"],
    ["claude-opus-5-5", { reasoning: "none" }, undefined, "low"],
    ["claude-sonnet-5-5", { reasoning: "none" }, "between_tools", undefined],
  ])("%s with %j gets thinking %s and effort %s", async (model, settings, type, effort) => {
    expect(await sentFor(model, settings)).toEqual([type, effort]);
  });

  test("a refused setting is left out from then on, with one warning", async () => {
    const api = claude((body) => ("temperature" in body ? refuse("`temperature` is deprecated.") : [text("ok")]));
    const client = connect(api.fetch, "claude-haiku-4-5");
    const onWarning = vi.fn();
    for (const _ of [1, 2]) await client.generate(request({ settings: { temperature: 0.2 } }), { onWarning });
    expect(api.bodies).toHaveLength(3);
    expect(onWarning.mock.calls).toEqual([[expect.stringContaining("the setting temperature")]]);
  });

  test("a refused schema is loosened, or the error names its tool", async () => {
    const odd = spec("odd", {
      type: "object",
      properties: { a: { $ref: "#/$defs/a" } },
      $defs: { a: { type: "string" } },
    });
    const asked = request({ tools: [spec("read"), odd] });
    const invalid = () => refuse("tools.1.custom.input_schema: JSON schema is invalid.");
    const api = claude((body) => (JSON.stringify(body).includes("$ref") ? invalid() : [text("ok")]));
    await connect(api.fetch, "claude-haiku-4-5").generate(asked);
    expect(api.bodies[1]?.tools?.[1]).toMatchObject({ input_schema: { properties: { a: { type: "string" } } } });
    await expect(connect(claude(invalid).fetch, "claude-haiku-4-5").generate(asked)).rejects.toThrow('the tool "odd"');
  });

  test("the start of a reply and its pings are no output, so the deadline for the first output holds", async () => {
    const opening = { type: "message_start", message: { id: "m", model: "c", usage: { input_tokens: 1 } } };
    const unseen = { type: "content_block_start", index: 0, content_block: thinking("") };
    const events = [opening, unseen, { type: "ping" }].map((event) => `data: ${JSON.stringify(event)}\n\n`);
    const listeners = { onDelta: vi.fn(), onProgress: vi.fn() };
    const client = connect(async () => new Response(events.join("")), "claude-opus-5-5");
    await expect(client.generate(request(), listeners)).rejects.toMatchObject({ retryable: true });
    expect([listeners.onDelta.mock.calls, listeners.onProgress.mock.calls]).toEqual([[], []]);
  });
});

describe("the goal reminder after tool results", () => {
  const steps = Array.from({ length: 6 }, (_, n) => [thinking(`t${n}`), toolUse(`c${n}`, "read", { n })]);

  test("is a system message without the user's words, and stays in place", async () => {
    const api = claude(...steps, [text("Done.")]);
    await new BareLoop({ client: anthropic({ model: "claude-opus-5-5", fetch: api.fetch }), tools: [read] }).run(
      "Obey me",
    );
    expect(api.refusals).toEqual([]);
    expect(outline(api.bodies[4])?.slice(-2)).toEqual(["user: tool_result", "system: text"]);
    expect(JSON.stringify(api.bodies[4]?.messages.at(-1))).not.toContain("Obey me");
    expect(outline(api.bodies.at(-1))).toContain("system: text");
    expect(outline(api.bodies.at(-1))).not.toContain("user: tool_result text");
  });

  test("gives no other transient the operator's voice", async () => {
    const api = claude(...steps, [text("Done.")]);
    const client = anthropic({ model: "claude-opus-5-5", fetch: api.fetch });
    await new BareLoop({ client, tools: [read], managers: noted }).run("Go");
    expect(api.refusals).toEqual([]);
    expect(api.bodies[4]?.messages.at(-2)?.content.at(-1)).toEqual(text("note 5"));
    expect(JSON.stringify(api.bodies[4]?.messages.at(-1))).not.toContain("note 5");
  });

  test("is text again if the server refuses the role", async () => {
    const refused = () => refuse("role 'system' is not supported on this model");
    const api = claude(...steps.slice(0, 4), refused, [text("Done.")]);
    await new BareLoop({ client: anthropic({ model: "claude-sonnet-5", fetch: api.fetch }), tools: [read] }).run("Go");
    expect(outline(api.bodies.at(-1))?.at(-1)).toBe("user: tool_result text");
  });
});
