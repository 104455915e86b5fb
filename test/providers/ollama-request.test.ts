import { BareLoop, type ModelRequest, tool } from "steadyloop";
import { type OllamaOptions, ollama } from "steadyloop/ollama";
import { afterEach, describe, expect, test, vi } from "vitest";
import { callLine, last, line, mockOllama, ndjson, shown } from "./ollama-server.js";
import { failureOf, message, request, spec } from "./requests.js";

const PNG = { type: "image", mediaType: "image/png", data: "iVBORw0KGgo=" } as const;
const tools = [spec("read"), spec("list")];

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function sent(fields: Partial<ModelRequest>, options: Partial<OllamaOptions> = {}) {
  const { connect, chats } = await mockOllama();
  await connect(options).generate(request(fields));
  return chats[0];
}

describe("settings", () => {
  test("all reach their fields, and cutting is off", async () => {
    const providerOptions = { ollama: { think: null, logprobs: true, options: { top_k: 20 } } };
    const settings = { temperature: 0, topP: 0.5, maxOutputTokens: 9, stopSequences: ["x"], seed: 0, providerOptions };
    expect(await sent({ system: "Be brief.", settings }, { think: "low", keepAlive: "1h30m" })).toEqual({
      model: "m",
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Hi" },
      ],
      stream: false,
      truncate: false,
      shift: false,
      keep_alive: "1h30m",
      logprobs: true,
      options: { num_ctx: 16_384, num_predict: 9, temperature: 0, top_p: 0.5, seed: 0, stop: ["x"], top_k: 20 },
    });
  });

  test.each([{ truncate: true }, { shift: true }, { options: { num_ctx: 9 } }, { options: 1 }])(
    "refuse the provider options %j",
    async (extra) => {
      const settings = { providerOptions: { ollama: extra } } as ModelRequest["settings"];
      await expect(sent({ settings })).rejects.toMatchObject({ code: "invalid_input" });
    },
  );

  test("make the tool choice by the offer and a grammar", async () => {
    const only = (name: string) => ({ properties: { name: { const: name } } });
    expect(await sent({ tools, settings: { toolChoice: "none" } })).not.toHaveProperty("tools");
    expect(await sent({ tools, settings: { toolChoice: "auto" } })).not.toHaveProperty("format");
    expect((await sent({ tools, settings: { toolChoice: "required" } }))?.format).toMatchObject({
      anyOf: [only("read"), only("list")],
    });
    expect(await sent({ tools, settings: { toolChoice: { name: "list" } } })).toMatchObject({
      tools: [{ function: { name: "list" } }],
      format: { anyOf: [only("list")] },
    });
  });
});

test("an output schema is claimed only where a grammar works, and is shown to the model", async () => {
  const { connect, chats, facts } = await mockOllama();
  expect([true, false].map((withTools) => connect().supportsOutputSchema?.({ withTools }))).toEqual([false, true]);
  expect(connect({ model: "big:120b-cloud" }).supportsOutputSchema?.({ withTools: false })).toBe(false);
  facts.show = shown(4096, { system: "Be kind." });
  const outputSchema = { type: "object", properties: { a: { type: "string" } } };
  await connect().generate(request({ outputSchema }));
  expect(chats[0]?.format).toEqual(outputSchema);
  expect(chats[0]?.messages[0]?.content).toMatch(/^Be kind\..*"properties"/s);
});

test("a tool's references and unions are written so that the server keeps them", async () => {
  const inputSchema = {
    $defs: { node: { type: "object", properties: { next: { $ref: "#/$defs/node" } } } },
    properties: { any: true, tree: { $ref: "#/$defs/node" }, kind: { oneOf: [{ const: 1 }] } },
  };
  const properties = {
    any: {},
    tree: { type: "object", properties: { next: { type: "object" } } },
    kind: { anyOf: [{ enum: [1] }] },
  };
  expect((await sent({ tools: [{ ...spec("a"), inputSchema }] }))?.tools).toEqual([
    {
      type: "function",
      function: { name: "a", description: "The a tool", parameters: { type: "object", properties } },
    },
  ]);
});

describe("a history", () => {
  test("from another provider is mended on the wire", async () => {
    const messages = [
      message(
        "assistant",
        { type: "reasoning", text: "Foreign", providerData: { anthropic: { model: "m" } } },
        { type: "tool_call", callId: "a", name: "read", input: [1] },
        { type: "tool_call", callId: "b", name: "list", input: {} },
      ),
      message(
        "tool",
        { type: "tool_result", callId: "a", name: "read", content: [PNG] },
        { type: "tool_result", callId: "b", name: "list", content: [], isError: true },
      ),
      message(
        "user",
        "\ud83d [img-0]",
        { type: "image", url: "data:image/png;base64,iVBORw0K\nGgo" },
        { type: "image", url: "https://model.test/a.png" },
        { type: "image", mediaType: "image/png", data: "damaged!" },
        { type: "file", name: "a.txt", mediaType: "text/plain", data: btoa("text") },
      ),
    ];
    const body = await sent({ messages });
    expect(body?.messages).toMatchObject([
      { role: "user" },
      { role: "assistant", tool_calls: [{ id: "a", function: { name: "read", arguments: {} } }, { id: "b" }] },
      { role: "tool", tool_name: "read", tool_call_id: "a" },
      { role: "tool", tool_name: "list", content: "Error: (no output)" },
      { role: "user", images: [PNG.data] },
      { images: [PNG.data], content: expect.stringMatching(/^\ufffd \[img 0\].*a\.png.*left out.*a\.txt.*text$/s) },
    ]);
    expect(JSON.stringify(body)).not.toContain("Foreign");
  });

  test("has a note in place of an image, for a model without vision", async () => {
    const { connect, chats, facts } = await mockOllama();
    facts.show = shown(4096, { capabilities: ["completion"] });
    await connect().generate(request({ messages: [message("user", PNG)] }));
    expect(chats[0]?.messages).toEqual([{ role: "user", content: expect.stringContaining("left out") }]);
  });

  test("grows by what is new, with the model's own thinking, and each message is encoded once", async () => {
    const turns = [1, 2, 3].map((n) => ndjson(line({ thinking: "Hm" }), callLine("a.b", { n }), last()));
    const { connect, chats, paths } = await mockOllama(...turns, ndjson(last("stop", { content: "ok" })));
    const odd = tool({ name: "a.b", description: "Odd", input: { type: "object" }, execute: () => "done" });
    const encode = vi.spyOn(TextEncoder.prototype, "encode");
    await new BareLoop({ client: connect(), tools: [odd] }).run("The task");
    expect(chats[3]?.messages.slice(0, 5)).toEqual(chats[2]?.messages);
    expect(chats[3]?.messages[1]).toMatchObject({ thinking: "Hm" });
    expect(encode.mock.calls.filter(([text]) => text?.includes("The task"))).toHaveLength(1);
    expect(paths.filter((path) => path === "/api/show")).toHaveLength(1);
  });
});

describe("the window", () => {
  test.each<[string, object | number, number | undefined, number]>([
    ["is modest by default", shown(131_072), undefined, 16_384],
    ["is the Modelfile's", shown(131_072, { parameters: 'stop "x"\nnum_ctx   65536' }), undefined, 65_536],
    ["is the option's first", shown(131_072, { parameters: "num_ctx 65536" }), 4096, 4096],
    ["is never above the maximum", shown(2048), 4096, 2048],
    ["is the maximum on request", shown(131_072), Infinity, 131_072],
    ["is the maximum in the cloud", shown(131_072, { remote_host: "https://cloud.test" }), undefined, 131_072],
    ["is set also if the server discloses nothing", 404, Infinity, 16_384],
  ])("%s", async (_, show, contextWindow, window) => {
    const { connect, chats, facts } = await mockOllama([400, { error: "the input length exceeds the context length" }]);
    facts.show = show;
    expect(await connect({ contextWindow }).contextWindow?.({})).toBe(window);
    const error = await failureOf(connect({ contextWindow }).generate(request()));
    expect(error).toMatchObject({ kind: "overflow", limitTokens: window });
    expect(chats[0]?.options).toEqual({ num_ctx: window });
  });

  test("is learnt once a missing model has been pulled", async () => {
    const { connect, facts } = await mockOllama([404, { error: "model 'm' not found" }]);
    const client = connect();
    facts.show = 404;
    await failureOf(client.generate(request()));
    facts.show = shown(2048);
    expect(await client.contextWindow?.({})).toBe(2048);
  });

  test("is not needed for a request to go out", async () => {
    const { connect, facts } = await mockOllama();
    facts.show = 500;
    expect((await connect().generate(request())).finishReason).toBe("stop");
  });

  test.each([
    ["0.9.7", 0],
    ["0.12.5", 0],
    ["0.12.10-rc1", 1],
    ["0.0.0", 1],
  ])("is kept by refusing releases that cut prompts: %s gets %i requests", async (version, count) => {
    const { connect, chats, facts } = await mockOllama();
    facts.version = { version };
    await connect()
      .generate(request())
      .catch((error: Error) => expect(error.message).toContain("Upgrade"));
    expect(chats).toHaveLength(count);
  });
});

test.each(["/", "/v1", "/api/", "/api/chat"])(
  "baseURL may end in %s, and gets no key from the environment",
  async (end) => {
    vi.stubEnv("OLLAMA_API_KEY", "key-of-the-test");
    const { connect, baseURL, paths, keys } = await mockOllama();
    await connect({ baseURL: `${baseURL}/gate${end}` }).generate(request());
    expect(paths.sort()).toEqual(["/gate/api/chat", "/gate/api/show", "/gate/api/version"]);
    expect(keys.filter(Boolean)).toEqual([]);
  },
);

test.each([{ contextWindow: 0 }, { think: "yes" }, { keepAlive: "soon" }, { numCtx: 1 }])(
  "the option %j is refused",
  (option) => {
    const make = () => ollama({ model: "m", baseURL: "http://model.test", ...option } as OllamaOptions);
    expect(make).toThrow(expect.objectContaining({ code: "invalid_input" }));
  },
);

describe("settings.reasoning", () => {
  const fine = ndjson(last("stop", { content: "ok" }));

  test.each([
    ["none", false],
    ["high", "high"],
  ] as const)("%s is sent as think %j, whatever the client's option says", async (reasoning, think) => {
    expect(await sent({ settings: { reasoning } }, { think: "low" })).toMatchObject({ think });
  });

  test.each([
    ['think value "high" is not supported for this model', true],
    ['"m" does not support thinking', undefined],
  ])("gives way with one warning to %j", async (error, think) => {
    const { connect, chats } = await mockOllama([400, { error }], fine);
    const [client, warnings] = [connect(), [] as string[]];
    for (const _ of [1, 2]) {
      await client.generate(request({ settings: { reasoning: "high" } }), { onWarning: (text) => warnings.push(text) });
    }
    expect(chats.map((chat) => chat.think)).toEqual(["high", think, think]);
    expect(warnings).toHaveLength(1);
  });
});
