import { BareLoop, type LoopEvent, tool } from "steadyloop";
import { type OpenAIOptions, openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { ModelDelta } from "../../src/core/model.js";
import { completion } from "../support/chat-completions.js";
import { json, mockServer, type Responder, sse } from "../support/mock-server.js";
import { called, type Item, responseBody, responseEvents, said, thought } from "../support/responses.js";
import { failureOf, message, request, spec } from "./requests.js";

type Fields = Parameters<typeof request>[0];

/** Streams if the request asks for it. */
function response(output: readonly Item[], fields: Item = {}): Responder {
  const body = responseBody(output, fields);
  return (outgoing, received) => (received.body.stream ? sse(responseEvents(body)) : json(body))(outgoing, received);
}

const weather = tool({
  name: "weather",
  description: "The weather",
  input: z.object({ city: z.string(), days: z.number().optional() }),
  execute: ({ city }) => `Rain in ${city}`,
});
const ok = response([said("ok")]);
const refuse = (words: string, status = 400) => json({ error: { message: words } }, status);
const image = { type: "image", data: "AAAA", mediaType: "image/png" } as const;
/** A call goes back without its status. */
const resent = (item: Item): Item => (item.type === "function_call" ? { ...item, status: undefined } : item);
const someUsage = { usage: { input_tokens: 9, output_tokens: 2 } };

async function serving(responders: Responder[], options: Partial<OpenAIOptions> = {}) {
  const { baseURL, requests } = await mockServer(...responders);
  const client = openai({ model: "m", baseURL, api: "responses", ...options });
  const input = (index: number) => requests.at(index)?.body.input as Item[];
  return { client, requests, input, baseURL };
}

async function read(responder: Responder, fields: Fields = { tools: [spec("f")] }) {
  const deltas: ModelDelta[] = [];
  const { client } = await serving([responder]);
  const reply = await client.generate(request(fields), { onDelta: (delta) => deltas.push(delta) });
  return { ...reply, deltas, parts: reply.parts.map(({ providerData: _, ...part }) => part) };
}

/** The body that OpenAI itself would get. */
async function bodyAtOpenAI(fields: Fields, options: Partial<OpenAIOptions> = { api: "responses" }) {
  let body: Item = {};
  const warnings: string[] = [];
  const fetch = async (url: string, init: RequestInit) => {
    body = { url, ...JSON.parse(String(init.body)) };
    return Response.json(responseBody([said("ok")]));
  };
  const client = openai({ model: "m", fetch, ...options });
  for (const _ of [1, 2]) await client.generate(request(fields), { onWarning: (text) => warnings.push(text) });
  return { body, warnings };
}

describe.each(["streaming", "nonStreaming"] as const)("%s turns", (turnMode) => {
  test("a call runs, and the reply goes back as the items that it came in", async () => {
    const first = [
      thought("rs_1", "One.", "Two."),
      said("Looking.", { phase: "commentary" }),
      called("c1", "weather", { city: "Oslo" }),
    ];
    const usage = {
      input_tokens: 90,
      output_tokens: 30,
      input_tokens_details: { cached_tokens: 64, cache_write_tokens: 8 },
      output_tokens_details: { reasoning_tokens: 20 },
    };
    const { client, requests, input } = await serving([
      response(first, { usage }),
      response([said("Rain.")], { usage }),
    ]);
    const run = await new BareLoop({ client, system: "Be brief.", tools: [weather], turnMode }).run("Oslo?");

    expect(run.text).toBe("Rain.");
    expect(run.messages[1]?.parts[0]).toMatchObject({ type: "reasoning", text: "One.\n\nTwo." });
    expect(run.usage).toEqual({
      inputTokens: 180,
      outputTokens: 60,
      cachedInputTokens: 128,
      cacheWriteTokens: 16,
      reasoningTokens: 40,
    });
    expect(requests[1]).toMatchObject({
      url: "/v1/responses",
      body: { instructions: "Be brief.", store: false, include: ["reasoning.encrypted_content"] },
    });
    expect(requests[1]?.body.tools).toContainEqual(
      expect.objectContaining({ type: "function", name: "weather", strict: false }),
    );
    expect(input(1)).toEqual([
      ...input(0),
      ...first.map(resent),
      { type: "function_call_output", call_id: "c1", output: "Rain in Oslo" },
    ]);
  });

  test("the provider's own calls and its citations are parts and events, and are replayed", async () => {
    const cited = { type: "url_citation", url: "https://example.com/a", title: "A", start_index: 0, end_index: 4 };
    const output = [
      { type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "rain" } },
      { type: "mcp_call", id: "mcp_1", name: "ask", server_label: "wiki", arguments: '{"q":1}', output: "Wet" },
      { type: "shell_call", id: "sh_1", call_id: "s", action: { commands: ["ls"] }, status: "completed" },
      { type: "shell_call_output", id: "sho_1", call_id: "s", output: [{ stdout: "a" }] },
      { type: "image_generation_call", id: "ig_1", status: "completed", revised_prompt: "Rain", result: "AAAA" },
      said("Rain.", {}, [cited, cited, { type: "file_citation", file_id: "f", filename: "b.pdf", index: 0 }]),
      { type: "compaction", id: "cmp_1", encrypted_content: "x" },
    ];
    const providerTools = [{ type: "web_search" }];
    const { client, requests, input } = await serving([response(output, someUsage), ok], { providerTools });
    const loop = new BareLoop({ client, turnMode });
    const stream = loop.stream("Rain?");
    const events: LoopEvent[] = [];
    for await (const event of stream) events.push(event);
    const run = await stream.result;

    expect(run.usage.webSearches).toBe(1);
    expect(run.sources).toEqual([
      { type: "source", url: cited.url, title: "A" },
      { type: "source", title: "b.pdf" },
    ]);
    expect(events.filter(({ type }) => type === "provider_tool")).toMatchObject([
      { callId: "ws_1", name: "web_search", input: { query: "rain" } },
      { name: "ask", input: { q: 1 }, result: "Wet" },
      { name: "shell", input: { commands: ["ls"] }, result: [{ stdout: "a" }] },
      { name: "image_generation", input: { revised_prompt: "Rain" } },
    ]);
    expect(run.messages[1]?.parts).toContainEqual(expect.objectContaining(image));
    expect(JSON.stringify(run.messages).match(/AAAA|Wet/g)).toHaveLength(2);
    await loop.run("More?");
    expect(requests[1]?.body.tools).toEqual(providerTools);
    expect(input(1).slice(1, -1)).toEqual(output);
  });

  test("a typed answer is the final message, without the remarks before it", async () => {
    const output = [said("Working.", { id: "msg_0", phase: "commentary" }), said('{"n":1}', { phase: "final_answer" })];
    const { client, requests } = await serving([response(output)]);
    const run = await new BareLoop({ client, turnMode }).run("N?", { output: z.object({ n: z.number() }) });
    expect(run).toMatchObject({ output: { n: 1 }, turns: 1 });
    expect(requests[0]?.body.text).toMatchObject({ format: { type: "json_schema", name: "answer", strict: false } });
  });
});

describe("with no option", () => {
  const byPath =
    (words: string, status?: number): Responder =>
    (outgoing, received) =>
      (received.url.endsWith("/responses") ? ok : refuse(words, status))(outgoing, received);
  const NEEDS =
    "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses instead.";

  test.each([
    [NEEDS, 400],
    ["This model is only supported in v1/responses and not in v1/chat/completions.", 404],
    ["Invalid value: 'web_search'. Supported values are: 'function' and 'custom'.", 400],
  ])("a refusal that says %j switches the client for good", async (words, status) => {
    const { client, requests } = await serving([byPath(words, status)], {
      api: undefined,
      providerTools: [{ type: "web_search" }],
    });
    const settings = { providerOptions: { openai: { reasoning_effort: "low" } } };
    const asked = () => client.generate(request({ tools: [spec("f")], settings }));
    await Promise.all([asked(), asked()]);
    await asked();
    expect(requests.map(({ url }) => url.split("/").at(-1)).sort()).toEqual([
      "completions",
      "completions",
      ...Array(3).fill("responses"),
    ]);
    expect(requests.at(-1)?.body.reasoning).toEqual({ effort: "low" });
  });

  test("options for Responses that Chat refused before the switch are sent after it", async () => {
    const strictChat: Responder = (outgoing, received) => {
      const unknown = ["reasoning", "include"].find((field) => field in received.body);
      return byPath(unknown ? `Unknown parameter: '${unknown}'.` : NEEDS)(outgoing, received);
    };
    const { client, requests } = await serving([strictChat], { api: undefined });
    const own = { reasoning: { summary: "auto" }, include: ["web_search_call.results"] };
    await client.generate(request({ settings: { reasoning: "low", providerOptions: { openai: own } } }));
    expect(requests.at(-1)?.body).toMatchObject({
      reasoning: { effort: "low", summary: "auto" },
      include: ["reasoning.encrypted_content", "web_search_call.results"],
    });
  });

  test('a client that is held to "chat" stays there, and says what to change', async () => {
    const { client, requests } = await serving([byPath(NEEDS)], { api: "chat" });
    expect((await failureOf(client.generate(request()))).message).toContain('Remove api: "chat"');
    expect(requests).toHaveLength(1);
  });

  test.each<Partial<OpenAIOptions>>([
    { providerTools: [{ type: "web_search" }] },
    { baseURL: "https://api.openai.com/v1/responses" },
  ])("%j goes to Responses at once", async (options) => {
    expect((await bodyAtOpenAI({}, options)).body.url).toBe("https://api.openai.com/v1/responses");
  });
});

describe("a request", () => {
  test("carries options that were written for Chat over, and warns once of those that have no place", async () => {
    const own = {
      reasoning_effort: "high",
      reasoning: { summary: "auto" },
      verbosity: "low",
      max_completion_tokens: 99,
      response_format: { type: "json_schema", json_schema: { name: "a", schema: {} } },
      web_search_options: { user_location: { type: "approximate", approximate: { city: "Oslo" } } },
      stream_options: { include_usage: true },
      include: ["web_search_call.action.sources"],
      presence_penalty: 1,
      prompt_cache_key: null,
    };
    const { body, warnings } = await bodyAtOpenAI({
      settings: { seed: 1, reasoning: "low", providerOptions: { openai: own } },
    });
    expect(body).toEqual({
      url: "https://api.openai.com/v1/responses",
      model: "m",
      input: [{ role: "user", content: "Hi" }],
      tools: [{ type: "web_search", user_location: { type: "approximate", city: "Oslo" } }],
      reasoning: { effort: "high", summary: "auto" },
      text: { verbosity: "low", format: { type: "json_schema", name: "a", schema: {} } },
      max_output_tokens: 99,
      include: ["reasoning.encrypted_content", "web_search_call.action.sources"],
      store: false,
      stream: false,
    });
    expect(warnings).toEqual([expect.stringContaining("seed"), expect.stringContaining("presence_penalty")]);
  });

  test("at OpenAI has strict tools, a strict answer and a choice by name", async () => {
    const outputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const settings = { toolChoice: { name: "f" }, maxOutputTokens: 5 };
    expect(
      (await bodyAtOpenAI({ tools: [spec("f"), spec("g")], strictTools: true, outputSchema, settings })).body,
    ).toMatchObject({
      tools: [{ name: "f", strict: true }, { name: "g" }],
      tool_choice: { type: "function", name: "f" },
      text: { format: { strict: true, schema: { additionalProperties: false } } },
      max_output_tokens: 16,
    });
  });

  const call = message("assistant", { type: "tool_call", callId: "c", name: "f", input: {} });
  const pictured = [
    message("user", "Hi"),
    call,
    message("tool", { type: "tool_result", callId: "c", name: "f", content: [image] }),
  ];
  const inputImage = { type: "input_image", image_url: "data:image/png;base64,AAAA", detail: "auto" };

  test("has media in the API's own parts, and a note for what it cannot take", async () => {
    const user = message(
      "user",
      image,
      { type: "file", data: "AAAA", mediaType: "application/pdf" },
      { type: "file", url: "https://example.com/a.pdf" },
      { type: "file", data: btoa("a,b"), mediaType: "text/csv", name: "t.csv" },
      { type: "file", data: "AAAA", mediaType: "audio/wav" },
    );
    const { body } = await bodyAtOpenAI({ messages: [user, ...pictured.slice(1)] });
    const [first, , result] = body.input as Item[];
    expect(first?.content).toEqual([
      inputImage,
      { type: "input_file", filename: "file.pdf", file_data: "data:application/pdf;base64,AAAA" },
      { type: "input_file", file_url: "https://example.com/a.pdf" },
      { type: "input_text", text: "Contents of t.csv:\na,b" },
      { type: "input_text", text: expect.stringContaining("left out") },
    ]);
    expect(result?.output).toEqual([inputImage]);
  });

  test.each<[string, RegExp]>([
    ["Encrypted content is not supported with this model.", /^(?!.*include)/],
    ["The `reasoning_text` in the thinking mode must be passed back to the API.", /reasoning_text.*function_call/],
    ["System role not supported", /^(?!.*instructions).*Go\..*"type":"message"/],
  ])("that is refused with %j is mended", async (words, accepted) => {
    const { client, requests } = await serving([refuse(words), ok]);
    await client.generate(request({ system: "Go.", messages: pictured }));
    expect(requests.map(({ text }) => accepted.test(text))).toEqual([false, true]);
  });

  test("to a build of llama.cpp that loses earlier replies fails, and says what to change", async () => {
    const { client, requests } = await serving([refuse("'type' must be one of 'output_text' or 'refusal'"), ok]);
    expect((await failureOf(client.generate(request()))).message).toContain('Update it, or give openai() api: "chat"');
    expect(requests).toHaveLength(1);
  });

  test("gives a tool's image in a message of its own to a server that takes only text in a result", async () => {
    const { client, input } = await serving([refuse("Output of tool call should be 'Input text'"), ok]);
    await client.generate(request({ messages: pictured }));
    expect(input(1).slice(2)).toMatchObject([
      { output: expect.any(String) },
      { role: "user", content: [{}, inputImage] },
    ]);
  });
});

describe("a history", () => {
  const turn = [thought("rs_1"), called("c1", "weather", { city: "Oslo" })];
  const plainCall = { type: "function_call", call_id: "c1", name: "weather", arguments: '{"city":"Oslo"}' };

  test("goes without ids if its reasoning was not given encrypted, since nothing is stored", async () => {
    const { client, input } = await serving([response([{ ...turn[0], encrypted_content: null }, turn[1] as Item]), ok]);
    await new BareLoop({ client, tools: [weather] }).run("Oslo?");
    expect(input(1).slice(1, -1)).toEqual([plainCall]);
  });

  test("moves to another model and to Chat without what only its author can read", async () => {
    const search = { type: "web_search_call", id: "ws_1", status: "completed", action: {} };
    const cited = said("Rain.", {}, [{ type: "url_citation", url: "https://example.com" }]);
    const { client, baseURL, input, requests } = await serving([
      response(turn),
      response([search, cited]),
      ok,
      completion({ content: "ok" }),
    ]);
    const { messages } = await new BareLoop({ client, tools: [weather] }).run("Oslo?");
    await new BareLoop({ client: openai({ model: "other", baseURL, api: "responses" }), messages }).run("And?");
    expect(input(2).slice(1, -1)).toEqual([
      plainCall,
      expect.anything(),
      { type: "message", role: "assistant", content: "Rain." },
    ]);
    await new BareLoop({ client: openai({ model: "m", baseURL }), messages }).run("And?");
    expect(requests[3]?.text).toContain("Rain.");
    expect(requests[3]?.text).not.toMatch(/rs_1|ws_1|sealed|example/);
  });

  test("loses only the reasoning so far when that cannot be verified, also for a new client", async () => {
    const second = [thought("rs_2"), called("c2", "weather", { city: "Lima" })];
    const refusal = refuse("The encrypted content for item rs_1 could not be verified.");
    const { client, baseURL, input } = await serving([response(turn), refusal, response(second), ok]);
    const { messages } = await new BareLoop({ client, tools: [weather] }).run("Oslo?");
    expect(input(3).slice(1, -1)).toEqual([plainCall, expect.anything(), ...second.map(resent)]);
    await new BareLoop({ client: openai({ model: "m", baseURL, api: "responses" }), messages }).run("And?");
    expect(input(4).slice(0, input(3).length)).toEqual(input(3));
  });

  test("keeps a transient in place once the server has said that reasoning is bound to its prefix", async () => {
    const input_transformations = [{ type: "reasoning", action: "removed", reason: "prefix_mismatch", id: "rs_0" }];
    const { client, input } = await serving([response(turn), response(turn, { input_transformations }), ok]);
    const transient = { ...message("user", "Remember."), metadata: { source: "transient" } };
    for (const expected of [false, true]) {
      const { parts } = await client.generate(request({ messages: [message("user", "Hi"), transient] }));
      const kept = parts.map((part) => (part.type === "tool_call" ? { ...part, callId: "c1", input: {} } : part));
      const { client: next, input: sent } = await serving([ok]);
      await next.generate(request({ messages: [message("user", "Hi"), message("assistant", ...kept)] }));
      expect(sent(0)[1]).toEqual(expected ? input(-1)[1] : turn[0]);
    }
  });
});

describe("a stream", () => {
  test("counts searches, and not the pages that were opened, unless the server gives its own count", async () => {
    const output = ["search", "open_page", "search"].map((type, n) => ({
      type: "web_search_call",
      id: `ws_${n}`,
      action: { type },
    }));
    const counted = json(responseBody(output, { ...someUsage, tool_usage: { web_search: { num_requests: 5 } } }));
    const { client } = await serving([response(output, someUsage), counted]);
    expect((await client.generate(request())).usage?.webSearches).toBe(2);
    expect((await client.generate(request())).usage?.webSearches).toBe(5);
  });

  const output = [thought("rs_1", "Hm"), said("Two calls."), called("a", "f", { n: 1 }), called("b", "f", { n: 2 })];
  const events = responseEvents(responseBody(output));
  const last = events.at(-1) as Item;
  const without = (...fields: string[]) =>
    events.map((event) => ({ ...event, ...Object.fromEntries(fields.map((field) => [field, undefined])) }));
  let serial = 0;

  test.each<[string, unknown[]]>([
    ["as OpenAI sends it", events],
    ["with no indexes", without("output_index")],
    ["with no item ids", without("item_id")],
    ["with one index for all", events.map((event) => ({ ...event, output_index: 0 }))],
    [
      "with a new id in each event",
      events.map((event) =>
        JSON.parse(JSON.stringify(event), (key, value) => (/^(item_)?id$/.test(key) ? `x${serial++}` : value)),
      ),
    ],
    ["with no deltas", events.filter(({ type }) => !String(type).endsWith("delta"))],
    ["with no finished items", events.filter(({ type }) => type !== "response.output_item.done")],
    ["with an empty list at its end", [...events.slice(0, -1), { ...last, response: responseBody([]) }]],
    ["of only its last event", [last]],
  ])("is read %s", async (_, sent) => {
    const { parts, deltas, finishReason } = await read(sse(sent, "hang"));
    expect(finishReason).toBe("tool_calls");
    expect(parts).toEqual([
      { type: "reasoning", text: "Hm" },
      { type: "text", text: "Two calls." },
      { type: "tool_call", callId: "a", name: "f", inputText: '{"n":1}' },
      { type: "tool_call", callId: "b", name: "f", inputText: '{"n":2}' },
    ]);
    expect(deltas.map((delta) => ("text" in delta ? delta.text : "")).join("")).toBe('HmTwo calls.{"n":1}{"n":2}');
    expect(deltas.at(-1)).toMatchObject({ index: 1, callId: "b" });
  });

  test("shows no progress while the model thinks in silence", async () => {
    let progress = 0;
    const { client } = await serving([sse(events.slice(0, 2))]);
    await failureOf(client.generate(request(), { onDelta: () => progress++, onProgress: () => progress++ }));
    expect(progress).toBe(0);
  });

  test("gives up a printed call", async () => {
    const { parts } = await read(response([said('Sure.\n<tool_call>{"name":"f","arguments":{}}</tool_call>')]));
    expect(parts).toMatchObject([{ type: "text" }, { type: "tool_call", name: "f" }]);
    expect(JSON.stringify(parts)).not.toContain("<tool_call>");
  });

  test.each<[string, Item[], Item, string]>([
    ["its limit", output, { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }, "length"],
    ["a filter", output, { status: "incomplete", incomplete_details: { reason: "content_filter" } }, "content_filter"],
    ["a refusal", [said("", { content: [{ type: "refusal", refusal: "No." }] })], {}, "content_filter"],
  ])("that is ended by %s says so", async (_, items, fields, finishReason) => {
    const reply = await read(response(items, fields));
    expect([reply.finishReason, reply.finishDetails]).toEqual([finishReason, fields.incomplete_details]);
  });

  const failed = (code: string) => response([], { status: "failed", error: { code, message: "No" } });
  const halfCall = events.slice(0, -3);

  test.each<[string, Responder, string, RegExp?]>([
    ["it closes early", sse(events.slice(0, -1)), "network"],
    ["[DONE] comes early", sse([...halfCall, "data: [DONE]\n\n"]), "network"],
    ["it completes with half a call", sse([...halfCall, { type: "response.completed", response: {} }]), "network"],
    ["the server fails", failed("server_error"), "server"],
    ["it is throttled", failed("rate_limit_exceeded"), "rate_limit"],
    ["the prompt is too long", sse([{ type: "error", code: "context_length_exceeded", message: "No" }]), "overflow"],
    ["the reply is a completion", completion({ content: "ok" }), "bad_reply"],
    [
      "a result is too deep to store",
      response([{ type: "mcp_call", output: JSON.parse("[".repeat(200) + "]".repeat(200)) }]),
      "bad_reply",
      /nests/,
    ],
    ["the request is only queued", json(responseBody([], { status: "queued" })), "bad_request", /background/],
    [
      "the host is to approve",
      response([{ type: "mcp_approval_request", id: "a" }]),
      "bad_request",
      /require_approval/,
    ],
    [
      "the host is to run a tool",
      response([{ type: "computer_call", id: "a", call_id: "a" }]),
      "bad_request",
      /ordinary tool/,
    ],
  ])("fails if %s", async (_, responder, kind, words = /./) => {
    expect(await failureOf(read(responder))).toMatchObject({ kind, message: expect.stringMatching(words) });
  });
});
