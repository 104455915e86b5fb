import { BareLoop, type ModelSettings, type Part } from "steadyloop";
import { type AnthropicOptions, anthropic } from "steadyloop/anthropic";
import { describe, expect, test, vi } from "vitest";
import { json, sse } from "../support/mock-server.js";
import {
  ask,
  type Body,
  bodyOf,
  delta,
  ending,
  fakeApi,
  message,
  opening,
  refuse,
  request,
  spec,
  start,
  stop,
  text,
  thinking,
  toolUse,
} from "./anthropic-server.js";

describe("the probe", () => {
  async function sentAfter(info: object, settings: ModelSettings): Promise<Body | undefined> {
    let sent: Body | undefined;
    const fetch = async (_url: string, init: RequestInit): Promise<Response> => {
      if (!init.body) return Response.json({ max_input_tokens: 1_000_000, ...info });
      sent = JSON.parse(String(init.body));
      return Response.json({ content: [text("ok")], stop_reason: "end_turn" });
    };
    await new BareLoop({ client: anthropic({ model: "claude-next", fetch }), settings }).run("Hi");
    return sent;
  }

  test.each([
    [undefined, 128_000],
    [500, 500],
    [300_000, 128_000],
  ])("makes a limit of %s the output limit %s", async (maxOutputTokens, sent) => {
    expect((await sentAfter({ max_tokens: 128_000 }, { maxOutputTokens }))?.max_tokens).toBe(sent);
  });

  test("says how a model with an unknown name thinks", async () => {
    const capabilities = { thinking: { types: { adaptive: { supported: false }, enabled: { supported: true } } } };
    expect((await sentAfter({ capabilities }, { reasoning: "medium" }))?.thinking).toEqual({
      type: "enabled",
      budget_tokens: 8192,
    });
  });
});

describe("reasoning", () => {
  const own = (anthropic: Record<string, Record<string, string | number>>) => ({ providerOptions: { anthropic } });

  test("gives way to the caller's own fields", async () => {
    const model = "claude-opus-4-6";
    const budget = { type: "enabled", budget_tokens: 2000 };
    expect(
      (await bodyOf({ settings: { reasoning: "low", ...own({ thinking: budget }) } }, { model })).thinking,
    ).toEqual(budget);
    const settings = { reasoning: "low", ...own({ output_config: { effort: "max" } }) } as const;
    expect((await bodyOf({ settings }, { model })).output_config).toEqual({ effort: "max" });
  });

  // biome-ignore format: one case a line
  test.each<[string, ModelSettings, string, object]>([
    ["claude-haiku-4-5", own({ thinking: { type: "enabled", budget_tokens: 2000 } }), '"thinking.type.enabled" is not supported for this model.', { thinking: { type: "adaptive" } }],
    ["claude-next", { reasoning: "low" }, "adaptive thinking is not supported on this model", { thinking: { budget_tokens: 2048 } }],
    ["claude-next", { reasoning: "none" }, '"thinking.type.disabled" is not supported for this model.', { output_config: { effort: "low" } }],
    ["claude-haiku-4-5", { reasoning: "high" }, "max_tokens: 32000 > 8192, which is the maximum", { max_tokens: 8192, thinking: { budget_tokens: 4096 } }],
  ])("on %s with %j is adapted to %j", async (model, settings, words, sent) => {
    const api = fakeApi((turn) => (turn === 0 ? refuse(words) : [text("ok")]));
    const client = api.client({ model });
    const onWarning = vi.fn();
    for (const _ of [1, 2]) await client.generate(request({ settings }), { onWarning });
    expect(api.bodies.slice(1)).toMatchObject([sent, sent]);
    expect(onWarning).toHaveBeenCalledOnce();
  });
});

test.each<[string, ModelSettings, string]>([
  ["claude-opus-4-7", { temperature: 0.2 }, "temperature"],
  ["claude-3-5-haiku", { reasoning: "high" }, "cannot think"],
  ["claude-opus-5-5", { reasoning: "none" }, "always thinks"],
])("%s is known to refuse %j, and the user hears of it once", async (model, settings, words) => {
  const client = fakeApi().client({ model });
  const onWarning = vi.fn();
  for (const _ of [1, 2]) await client.generate(request({ settings }), { onWarning });
  expect(onWarning.mock.calls).toEqual([[expect.stringContaining(words)]]);
});

test.each([
  ['"ttl"', "system.0.cache_control.ttl: Extra inputs are not permitted", true],
  ["cache_control", "Extra inputs are not permitted, field: 'tools[0].cache_control'", false],
])("a server that refuses %s is served without it", async (word, words, isMarked) => {
  const api = fakeApi((_, body) => (JSON.stringify(body).includes(word) ? refuse(words) : [text("ok")]));
  await api.client({ cache: "1h" }).generate(request());
  expect(api.bodies.map((body) => JSON.stringify(body).includes("cache_control"))).toEqual([true, isMarked]);
});

test("writes that a gateway does not split by lifetime have the lifetime that was asked for", async () => {
  const usage = { input_tokens: 1, cache_creation_input_tokens: 50 };
  const fetch = async () => Response.json({ content: [text("ok")], stop_reason: "end_turn", usage });
  const longWrites = async (cache: "5m" | "1h") =>
    (await anthropic({ model: "m", fetch, cache }).generate(request())).usage?.longCacheWriteTokens;
  expect([await longWrites("1h"), await longWrites("5m")]).toEqual([50, undefined]);
});

test("only Anthropic is told that a browser may call it", async () => {
  const api = fakeApi();
  for (const baseURL of [undefined, "https://example.com"]) await api.client({ baseURL }).generate(request());
  expect(api.heads.map(({ headers }) => headers.get("anthropic-dangerous-direct-browser-access"))).toEqual([
    "true",
    null,
  ]);
});

describe("provider tools", () => {
  const bash = { type: "bash_20250124", name: "bash" };

  test("replace the offer of the loop's tool of the same name, and obey toolChoice", async () => {
    const options = { providerTools: [bash] };
    expect((await bodyOf({ tools: [spec("bash"), spec("read")] }, options)).tools).toMatchObject([
      { name: "read" },
      bash,
    ]);
    expect(await bodyOf({ settings: { toolChoice: "none" } }, options)).toMatchObject({
      tools: [bash],
      tool_choice: { type: "none" },
    });
  });

  test("get no cache marker if they are loaded later", async () => {
    const providerTools = [{ ...bash, defer_loading: true }];
    expect((await bodyOf({}, { providerTools, cache: "5m" })).tools).toEqual(providerTools);
  });

  test.each([{ bash }, [{ name: "bash" }]])("are refused as %j", (providerTools) => {
    expect(() => anthropic({ model: "m", apiKey: "k", providerTools } as AnthropicOptions)).toThrow("providerTools");
  });
});

test("citations of documents and search results are sources, and go back as a request takes them", async () => {
  const page = { type: "page_location", document_title: "Manual", document_index: 0 };
  const results = ["https://example.com/a", "kb-7"].map((source) => ({
    type: "search_result_location",
    source,
    title: null,
  }));
  const content = [{ ...text("So."), citations: [{ ...page, file_id: null }, ...results] }];
  const { reply } = await ask(json({ content, stop_reason: "end_turn" }));
  expect(reply.parts.slice(1)).toEqual(
    [{ title: "Manual" }, { url: "https://example.com/a" }, { title: "kb-7" }].map((one) => ({
      type: "source",
      ...one,
    })),
  );
  const body = await bodyOf(
    { messages: [message("user", "Hi"), message("assistant", ...(reply.parts as Part[]))] },
    { model: "m" },
  );
  expect(body.messages[1]?.content).toEqual([{ ...text("So."), citations: [page, ...results] }]);
});

test("a summary that the server made is counted, continues the turn, and goes back", async () => {
  const iterations = [
    { type: "compaction", input_tokens: 900, output_tokens: 40 },
    { type: "message", input_tokens: 50, output_tokens: 2 },
  ];
  const summary = { content: "So far.", encrypted_content: "SEALED" };
  const events = [
    opening(),
    start(0, { type: "compaction", content: null }),
    delta(0, { type: "compaction_delta", ...summary }),
    stop(0),
  ];
  const { reply } = await ask(
    sse([...events, ...ending("compaction", { input_tokens: 50, output_tokens: 2, iterations })]),
  );
  expect(reply).toMatchObject({ continues: true, usage: { inputTokens: 950, outputTokens: 42 } });
  const messages = [message("user", "Hi"), message("assistant", ...(reply.parts as Part[])), message("user", "Go")];
  expect((await bodyOf({ messages }, { model: "m" })).messages[1]?.content).toEqual([
    { type: "compaction", ...summary },
  ]);
});

test("the calls and thinking of a model that declined are dropped when the server falls back to another", async () => {
  const declined = [{ ...thinking("no"), signature: "s" }, toolUse("a")];
  const content = [...declined, { type: "fallback", from: { model: "a" }, to: { model: "b" } }, toolUse("b")];
  const { reply } = await ask(json({ content, stop_reason: "tool_use" }));
  expect(reply.parts).toMatchObject([{ type: "reasoning", text: "" }, { callId: "b" }]);
});

test("blocks that nest too deeply to be stored are left out, and the answer stays", async () => {
  const deep: unknown = JSON.parse(`${"[".repeat(200)}${"]".repeat(200)}`);
  const content = [
    { type: "server_tool_use", id: "a", name: "web_search", input: { deep } },
    { type: "server_tool_use", id: "b", name: "web_search", input: {} },
    { type: "web_search_tool_result", tool_use_id: "b", content: deep },
    { ...text("Wet."), citations: [{ type: "char_location", deep }] },
  ];
  const fetch = async () => Response.json({ content, stop_reason: "end_turn", stop_details: { deep } });
  const loop = new BareLoop({ client: anthropic({ model: "m", fetch, probe: false }), turnMode: "nonStreaming" });
  expect((await loop.run("Hi")).text).toBe("Wet.");
});
