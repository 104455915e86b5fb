import { BareLoop, tool } from "steadyloop";
import { openai } from "steadyloop/openai";
import { describe, expect, test, vi } from "vitest";
import type { Message } from "../../src/core/messages.js";
import type { ModelSettings } from "../../src/core/model.js";
import { chunk, completion, DONE } from "../support/chat-completions.js";
import { json, mockServer, type Responder, sse } from "../support/mock-server.js";
import { ask, failureOf, message, offlineClient, request, spec } from "./requests.js";

type Body = Record<string, unknown>;

async function bodyAt(host: string, fields: Parameters<typeof request>[0], model = "m"): Promise<Body> {
  const { client, sent } = offlineClient({ baseURL: `https://${host}/v1`, model, probe: false });
  await client.generate(request(fields));
  const { model: _, stream: __, ...body } = sent[0]?.body ?? {};
  return body;
}

describe("a host", () => {
  // biome-ignore format: one case a line
  test.each<[string, ModelSettings, Body]>([
    ["model.test", { reasoning: "none" }, { reasoning_effort: "none" }],
    ["openrouter.ai", { reasoning: "low" }, { reasoning: { effort: "low" } }],
    ["notopenrouter.ai", { reasoning: "low" }, { reasoning_effort: "low" }],
    ["api.deepseek.com", { reasoning: "high" }, { thinking: { type: "enabled" }, reasoning_effort: "high" }],
    ["api.z.ai", { reasoning: "none" }, { thinking: { type: "disabled" } }],
    ["api.together.xyz", { reasoning: "none" }, { reasoning: { enabled: false } }],
    ["dashscope.aliyuncs.com", { reasoning: "low" }, { enable_thinking: true }],
    ["api.mistral.ai", { seed: 1 }, { random_seed: 1, prompt_cache_key: expect.any(String) }],
  ])("such as %s gets %j in its own form", async (host, settings, fields) => {
    expect(await bodyAt(host, { settings })).toEqual({ messages: expect.anything(), ...fields });
  });

  test("that runs llama.cpp gets settings.reasoning as arguments for its template", async () => {
    let body: Body = {};
    const fetch = async (_: string, init: RequestInit) => {
      if (init.body) body = JSON.parse(String(init.body));
      return Response.json({ data: [{ id: "m", owned_by: "llamacpp" }], choices: [{ message: { content: "ok" } }] });
    };
    const settings = { reasoning: "none", providerOptions: { openai: { chat_template_kwargs: { a: 1 } } } } as const;
    await openai({ model: "m", baseURL: "http://model.test/v1", fetch }).generate(request({ settings }));
    expect(body.chat_template_kwargs).toEqual({ enable_thinking: false, a: 1 });
  });

  test.each([
    ["zai-glm-4.7", { content: "<think>\nHm.</think>\n\nFour." }],
    ["gpt-oss-120b", { content: "Four.", reasoning: "Hm." }],
  ])("such as Cerebras gets the reasoning of %s back where that model reads it", async (model, expected) => {
    const thought = {
      type: "reasoning",
      text: "Hm.",
      providerData: { openai: { model, field: "reasoning" } },
    } as const;
    const messages = [message("user", "2+2?"), message("assistant", thought, "Four."), message("user", "Sure?")];
    const body = await bodyAt("api.cerebras.ai", { messages }, model);
    expect(body.messages).toContainEqual({ role: "assistant", ...expected });
  });

  test("that gives no reason for an overflow is still understood", async () => {
    const kindAt = async (baseURL: string) => {
      const client = openai({ model: "m", baseURL, fetch: async () => new Response(null, { status: 400 }) });
      return (await failureOf(client.generate(request()))).kind;
    };
    expect([await kindAt("https://api.cerebras.ai/v1"), await kindAt("http://model.test")]).toEqual([
      "overflow",
      "bad_request",
    ]);
  });

  test("at OpenAI gets one cache key for each conversation", async () => {
    const keyOf = async (...texts: string[]) =>
      (await bodyAt("api.openai.com", { messages: texts.map((text) => message("user", text)) })).prompt_cache_key;
    expect(await keyOf("Hi")).toMatch(/^[\w-]{9,64}$/);
    expect(await keyOf("Hi", "More")).toBe(await keyOf("Hi"));
    expect(await keyOf("Ho")).not.toBe(await keyOf("Hi"));
  });

  test.each([
    { type: "object", properties: {} },
    { type: "array", items: { type: "object", properties: {} } },
  ])("in strict mode leaves the nested %j open", async (free) => {
    const inputSchema = { type: "object", properties: { free }, required: ["free"] };
    const { tools } = await bodyAt("api.openai.com", { tools: [{ ...spec("f"), inputSchema }], strictTools: true });
    expect(tools).toEqual([
      { type: "function", function: { name: "f", description: "The f tool", parameters: inputSchema } },
    ]);
  });
});

describe("a refusal", () => {
  const file = { type: "file", data: "AAAA", mediaType: "audio/wav" } as const;
  const messages = [
    message("user", "Hi"),
    message("assistant", { type: "tool_call", callId: "c", name: "f", input: {} }),
    message("tool", { type: "tool_result", callId: "c", name: "f", content: [file] }),
  ];
  const forced = { tools: [spec("f")], settings: { toolChoice: "required" } } as const;

  // biome-ignore format: one case a line
  test.each<[string, Parameters<typeof request>[0], RegExp]>([
    ["deepseek-reasoner does not support this tool_choice", forced, /^(?!.*tool_choice).*Reply by calling a tool/],
    ["function_response.name: Name cannot be empty.", {}, /"tool_call_id":"c","name":"f"/],
    ["Anthropic doesn't support tool calling without `tools=` param specified.", {}, /"tools":\[\]/],
    ["Invalid 'messages[3]'. Content blocks are expected to be either text or image_url type.", {}, /left out/],
    ["Unsupported value: 'messages[0].role' does not support 'system' with this model.", { system: "Go." }, /^(?!.*system)/],
  ])("that says %j is mended", async (words, fields, accepted) => {
    const server = await mockServer((response, got) =>
      (accepted.test(got.text) ? completion({ content: "ok" }) : json({ error: { message: words } }, 400))(response, got),
    );
    await openai({ model: "m", baseURL: server.baseURL }).generate(request({ messages, ...fields }));
    expect(server.requests).toHaveLength(2);
  });
});

describe("a completion", () => {
  test("has its citations as sources, each once", async () => {
    const annotations = [
      { type: "url_citation", url_citation: { url: "https://example.com/a", title: "A" } },
      { type: "file", file: {} },
    ];
    const citations = ["https://example.com/a", "https://example.com/b"];
    const { reply } = await ask(
      sse([{ ...chunk({ content: "So." }), citations }, chunk({ annotations }, "stop"), DONE]),
    );
    expect(reply.parts.slice(1)).toEqual([
      { type: "source", url: citations[0], title: "A" },
      { type: "source", url: citations[1] },
    ]);
  });

  test("has reasoning that comes only in its details", async () => {
    const details = (text: string) => chunk({ reasoning_details: [{ type: "reasoning.text", text, index: 0 }] });
    const { reply, deltas } = await ask(sse([details("So"), details(" far"), chunk({ content: "." }, "stop"), DONE]));
    expect(reply.parts[0]).toMatchObject({ type: "reasoning", text: "So far" });
    expect(deltas.map(({ type }) => type)).toEqual(["reasoning", "reasoning", "text"]);
  });

  test("has the searches that a router counted", async () => {
    const usage = { prompt_tokens: 9, completion_tokens: 2, server_tool_use_details: { web_search_requests: 3 } };
    const { reply } = await ask(sse([chunk({ content: "Rain." }, "stop"), { choices: [], usage }, DONE]));
    expect(reply.usage).toEqual({ inputTokens: 9, outputTokens: 2, webSearches: 3 });
  });

  test("that met the output limit keeps its text and usage when a router then calls that an error", async () => {
    const last = {
      error: { code: 400, message: "Token limit reached" },
      usage: { prompt_tokens: 9, completion_tokens: 2 },
    };
    const { reply } = await ask(sse([chunk({ content: "It is" }, "length"), last, DONE]));
    expect(reply).toMatchObject({ finishReason: "length", parts: [{ text: "It is" }], usage: { outputTokens: 2 } });
  });

  test.each<[string, object, object]>([
    ["in words", { refusal: "No." }, {}],
    ["in a router's own field", {}, { native_finish_reason: "refusal" }],
  ])("that refuses %s runs none of its calls", async (_, said, ending) => {
    const tool_calls = [{ id: "c", type: "function", function: { name: "f", arguments: "{}" } }];
    const choice = { delta: { ...said, tool_calls }, finish_reason: "tool_calls", ...ending };
    const { baseURL } = await mockServer(sse([{ choices: [choice] }, DONE]), completion({ content: "Sorry." }));
    const execute = vi.fn(() => "done");
    const tools = [tool({ name: "f", input: { type: "object" }, execute })];
    const run = await new BareLoop({ client: openai({ model: "m", baseURL }), tools }).run("Go");
    expect([run.text, execute.mock.calls]).toEqual(["Sorry.", []]);
  });

  test("has the calls that Groq ran, with their results", async () => {
    const begun = { index: 0, type: "search", arguments: '{"query":"rain"}' };
    const events = [begun, { ...begun, output: "Wet" }].map((entry) => ({
      id: "cmpl",
      ...chunk({ executed_tools: [entry] }),
    }));
    const { reply } = await ask(sse([...events, chunk({ content: "Rain." }, "stop"), DONE]));
    expect(reply).toMatchObject({ finishReason: "stop", parts: [{ type: "provider_tool" }, { type: "text" }] });
    expect(reply.parts[0]).toMatchObject({
      callId: "cmpl_0",
      name: "search",
      input: { query: "rain" },
      result: { output: "Wet" },
    });
  });
});

describe("Claude behind a router", () => {
  const model = "anthropic/claude-sonnet-5";
  const step = tool({
    name: "step",
    input: { type: "object", properties: { n: { type: "number" } } },
    execute: (input) => JSON.stringify(input),
  });
  const unmarked = (value: unknown) =>
    JSON.stringify(value, (key, item) => (key === "cache_control" ? undefined : item));

  test.each([{ finish_reason: "pause_turn" }, { finish_reason: "stop", native_finish_reason: "pause_turn" }])(
    "goes on after %j, though it takes no prefill",
    async (ending) => {
      const { baseURL, requests } = await mockServer(
        sse([{ choices: [{ delta: { content: "Let me search." }, ...ending }] }, DONE]),
        json({ error: { message: "This model does not support assistant message prefill." } }, 400),
        completion({ content: "Rain." }),
      );
      const loop = new BareLoop({ client: openai({ model, baseURL }) });
      expect((await loop.run("Oslo?")).text).toBe("Rain.");
      await loop.run("Sure?");
      const [accepted = [], next = []] = requests.slice(2).map(({ body }) => body.messages as Body[]);
      expect(accepted.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
      expect(unmarked(next.slice(0, 3))).toBe(unmarked(accepted));
    },
  );

  /** Signs each thought with all that came before it, and refuses one whose prefix has changed. */
  function binding(turns: number): Responder {
    return (response, received) => {
      const messages = received.body.messages as Body[];
      const signatureAt = (index: number) => `signed ${unmarked(messages.slice(0, index)).length}`;
      const isStale = ({ reasoning_details: details }: Body, index: number) =>
        details && (details as Body[])[0]?.signature !== signatureAt(index);
      if (messages.some(isStale)) {
        return json({ error: { message: "messages.1.content.0: Invalid `signature` in `thinking` block" } }, 400)(
          response,
          received,
        );
      }
      const n = messages.filter(({ role }) => role === "assistant").length;
      const reasoning_details = [
        { type: "reasoning.text", text: "Hm", signature: signatureAt(messages.length), format: "anthropic-claude-v1" },
      ];
      const calls = [{ id: `c${n}`, function: { name: "step", arguments: JSON.stringify({ n }) } }];
      completion({ reasoning: "Hm", reasoning_details, ...(n < turns ? { tool_calls: calls } : { content: "Done." }) })(
        response,
        received,
      );
    };
  }
  const thoughtsIn = (text = "") => text.match(/signed \d/g)?.length ?? 0;

  test("keeps its thinking across reminders, which stay out of the history", async () => {
    const { baseURL, requests } = await mockServer(binding(20));
    const run = await new BareLoop({ client: openai({ model, baseURL }), tools: [step] }).run("Count.");
    expect([run.turns, requests.length, thoughtsIn(requests.at(-1)?.text)]).toEqual([21, 21, 20]);
    expect(requests.at(-1)?.text.match(/"role":"user"/g)?.length).toBeGreaterThan(1);
    expect(run.messages.filter(({ role }) => role === "user")).toHaveLength(1);
  });

  test("loses only the thinking so far when the prefix changes", async () => {
    const { baseURL, requests } = await mockServer(binding(1), binding(1), binding(4));
    const client = openai({ model, baseURL });
    const { messages } = await new BareLoop({ client, tools: [step] }).run("Count.");
    await new BareLoop({ client, tools: [step], messages, system: "New." }).run("Go on.");
    expect(requests.map(({ text }) => thoughtsIn(text))).toEqual([0, 1, 2, 0, 1, 2]);
  });

  const transient: Message = { ...message("user", "Remember."), metadata: { source: "transient" } };
  const messages = [..."abc"].flatMap((text) => [message("assistant", "Yes?"), message("user", text)]).slice(1);
  const markedIn = (body: Body) =>
    (body.messages as Body[]).flatMap(({ content }) =>
      [content as Body]
        .flat()
        .filter((part) => part.cache_control)
        .map((part) => part.text),
    );

  test("gets cache markers on the system prompt and on the ends of this request's history and the last one's", async () => {
    const body = await bodyAt("openrouter.ai", { system: "Go.", messages: [...messages, transient] }, model);
    expect(markedIn(body)).toEqual(["Go.", "b", "c"]);
    const earlier = await bodyAt("openrouter.ai", { system: "Go.", messages: messages.slice(0, 3) }, model);
    expect(unmarked((body.messages as Body[]).slice(0, 4))).toBe(unmarked(earlier.messages));
  });

  test("gets none if the caller sets cache_control or the router refuses them, and no other model does", async () => {
    const settings = { providerOptions: { openai: { cache_control: null } } };
    expect(markedIn(await bodyAt("openrouter.ai", { messages, settings }, model))).toEqual([]);
    expect(markedIn(await bodyAt("openrouter.ai", { messages }, "openai/gpt-5"))).toEqual([]);
    const { baseURL, requests } = await mockServer(
      json({ error: "cache_control: extra field" }, 400),
      completion({ content: "ok" }),
    );
    await openai({ model, baseURL }).generate(request({ messages }));
    expect(requests.map(({ body }) => markedIn(body).length)).toEqual([2, 0]);
  });
});
