import { getEventListeners, once } from "node:events";
import type { ServerResponse } from "node:http";
import { type OpenAIOptions, openai } from "steadyloop/openai";
import { afterEach, describe, expect, test, vi } from "vitest";
import { failureOf, request } from "./requests.js";
import { type Route, routeServer } from "./route-server.js";

const MODELS = "/v1/models";
const reason = new Error("Stop");

const list = (...data: unknown[]) => ({ [MODELS]: { data } });
const props = (n_ctx: unknown) => ({ "/props": { default_generation_settings: { n_ctx }, total_slots: 2 } });
const sized = (max_model_len: unknown) => list({ id: "m", max_model_len });
const instance = (id: string, context_length: number) => ({ id, config: { context_length } });
const studio = (key: string, ...loaded_instances: object[]) => ({
  ...list({ id: "m", owned_by: "organization_owner" }),
  "/api/v1/models": { models: [{ key, max_context_length: 131072, loaded_instances }] },
});
const oldStudio = (fields: object) => ({
  ...list({ id: "m", owned_by: "organization_owner" }),
  "/api/v1/models": { error: "Unexpected endpoint or method." },
  "/api/v0/models": { data: [{ id: "m", max_context_length: 131072, ...fields }] },
});

function answer(status: number, headers: Record<string, string> = {}): Route {
  return (response) => response.writeHead(status, headers).end(JSON.stringify(sized(99)[MODELS]));
}

async function connect(routes: Record<string, Route>, options: Partial<OpenAIOptions> = {}, path = "/v1") {
  const server = await routeServer(routes);
  const client = openai({ model: "m", baseURL: server.origin + path, ...options });
  return { ...server, client, probe: async (signal?: AbortSignal) => client.contextWindow?.({ signal }) };
}

afterEach(() => void vi.useRealTimers());

// biome-ignore format: one case a line
test.each<[string, number | undefined, Record<string, Route>, string?]>([
  ["llama.cpp, under any name", 4096, list({ id: "x.gguf", owned_by: "llamacpp", meta: { n_ctx: 4096, n_ctx_train: 8192 } })],
  ["llama.cpp with only /props", 4096, { ...list({ id: "m", meta: { n_ctx_train: 8192 } }), ...props(4096) }],
  ["llama.cpp's router, by alias", 2048, list({ id: "a", meta: { n_ctx: 512 } }, { id: "b", aliases: ["m"], meta: { n_ctx: 2048 } })],
  ["llama.cpp's router with nothing loaded", undefined, { ...list({ id: "m", owned_by: "llamacpp" }), ...props(0) }],
  ["a gateway whose /props may be another model's", undefined, { ...list({ id: "a" }, { id: "m" }), ...props(512) }],
  ["vLLM", 8192, list({ id: "a", max_model_len: 512 }, { id: "m", max_model_len: 8192 })],
  ["vLLM with an adapter", 8192, list({ id: "a", max_model_len: 8192 }, { id: "m", parent: "a", max_model_len: null })],
  ["vLLM without this model", undefined, list({ id: "a", max_model_len: 8192 })],
  ["LM Studio, by instance", 8192, studio("m", instance("m:2", 2048), instance("m", 8192))],
  ["LM Studio, by key", 2048, studio("m", instance("a", 8192), instance("b", 2048))],
  ["LM Studio with another model loaded", undefined, studio("a", instance("a", 8192))],
  ["LM Studio with nothing loaded", undefined, studio("m")],
  ["an older LM Studio", 4096, oldStudio({ loaded_context_length: 4096 })],
  ["an older LM Studio with nothing loaded", undefined, oldStudio({ state: "not-loaded" })],
  ["OpenRouter", 8192, list({ id: "m", context_length: 131072, top_provider: { context_length: 8192 } })],
  ["OpenRouter with a routing suffix", 8192, list({ id: "m", context_length: 8192, top_provider: { context_length: null } }), "m:nitro"],
  ["OpenRouter without this variant", undefined, list({ id: "m", context_length: 8192 }), "m:free"],
  ["Groq", 8192, list({ id: "m", context_window: 8192 })],
  ["Mistral", 8192, list({ id: "m-2512", aliases: ["m"], max_context_length: 8192 })],
  ["Together", 8192, { [MODELS]: [{ id: "m", context_length: 8192 }] }],
  ["Copilot", 8192, list({ id: "m", capabilities: { limits: { max_context_window_tokens: 9999, max_prompt_tokens: 8192 } } })],
  ["Hugging Face", 2048, list({ id: "m", providers: [{ context_length: 8192 }, {}, { context_length: 2048 }] })],
  ["Hugging Face with a provider", 8192, list({ id: "m", providers: [{ provider: "a", context_length: 8192 }, { context_length: 2048 }] }), "m:a"],
  ["a server with no such paths", undefined, {}],
  ["a web page", undefined, { [MODELS]: (response) => response.end("<html>") }],
  ["odd JSON", undefined, { ...list(null, 7, [], { max_model_len: 512 }), "/props": null }],
  ["a refusal that quotes a window", undefined, { [MODELS]: answer(401) }],
])("the window of %s is %s", async (_, window, routes, model = "m") => {
  expect(await (await connect(routes, { model })).probe()).toBe(window);
});

test("Gemini's window is in its own API, which takes the key in another header", async () => {
  const asked: unknown[] = [];
  const fetch = async (url: string, { headers }: RequestInit) => {
    asked.push([new URL(url).pathname, Object.fromEntries(new Headers(headers))]);
    return Response.json({ data: [{ id: "models/m", owned_by: "google" }], inputTokenLimit: 8192 });
  };
  const client = openai({ model: "m", baseURL: "http://model.test/v1beta/openai/", apiKey: "k", fetch });
  expect(await client.contextWindow?.({})).toBe(8192);
  expect(asked[1]).toEqual(["/v1beta/models/m", { "x-goog-api-key": "k" }]);
});

test.each([0, -1, 1.5, 1e30, "4096", true])("%j is no window", async (value) => {
  expect(await (await connect({ ...sized(value), ...props(value) })).probe()).toBeUndefined();
});

test.each<Partial<OpenAIOptions>>([
  {},
  { baseURL: "https://eu.api.openai.com/v1" },
  { baseURL: "http://127.0.0.1/v1", probe: false },
])("nothing is sent with %j", async (options) => {
  const fetch = vi.fn();
  expect(await openai({ model: "m", fetch, ...options }).contextWindow?.({})).toBeUndefined();
  expect(fetch).not.toHaveBeenCalled();
});

describe.each([
  ["Node's client", undefined],
  ["fetch", fetch],
])("over %s", (_, fetch) => {
  test.each([
    ["/a/v1/?v=1", ["/a/v1/models?v=1", "/a/props?v=1"]],
    ["/a/v1/chat/completions", ["/a/v1/models", "/a/props"]],
    ["/a", ["/a/models", "/a/props"]],
  ])("the probe of %s keeps the prefix, the query and the key", async (path, expected) => {
    const routes = { ...props(512), "/a/props": props(4096)["/props"] };
    const { probe, urls, requests } = await connect(routes, { fetch, apiKey: "test-key" }, path);
    expect(await probe()).toBe(4096);
    expect(urls()).toEqual(expected);
    for (const { method, headers } of requests) {
      expect([method, headers.authorization, headers["content-type"]]).toEqual(["GET", "Bearer test-key", undefined]);
    }
  });

  test("a redirect to another origin sends nothing there", async () => {
    const other = await routeServer(sized(512));
    const { probe } = await connect({ [MODELS]: answer(307, { location: other.origin + MODELS }) }, { fetch });
    expect(await probe()).toBeUndefined();
    expect(other.requests).toEqual([]);
  });

  test("an answer that is too long is hung up on", async () => {
    let closed: Promise<unknown> | undefined;
    const endless: Route = (response) => {
      closed = once(response, "close");
      response.write(JSON.stringify(sized(512)[MODELS]) + " ".repeat(9_000_000));
    };
    expect(await (await connect({ [MODELS]: endless }, { fetch })).probe()).toBeUndefined();
    await closed;
  });

  test.each<[string, Route]>([
    ["server", answer(503)],
    ["rate_limit", answer(429)],
    ["network", (response) => response.write('{"data":', () => response.destroy())],
  ])("a %s fault rejects, and is not remembered", async (kind, route) => {
    const { probe, routes } = await connect({ [MODELS]: route }, { fetch });
    expect((await failureOf(probe())).kind).toBe(kind);
    Object.assign(routes, sized(4096));
    expect(await probe()).toBe(4096);
  });
});

describe("many callers", () => {
  /** A server that leaves it to the test to answer the first probe. */
  async function holding() {
    let hold: Route = null;
    const held = new Promise<ServerResponse>((resolve) => {
      hold = resolve;
    });
    return { held, ...(await connect({ [MODELS]: hold })) };
  }

  test.each([4096, undefined])("share the answer %s for 10 s", async (window) => {
    vi.useFakeTimers({ toFake: ["performance"] });
    const { probe, routes, requests } = await connect(list({ id: "a" }, { id: "m", max_model_len: window }));
    expect(await Promise.all(Array.from({ length: 50 }, () => probe()))).toEqual(Array(50).fill(window));
    Object.assign(routes, sized(2048));
    vi.advanceTimersByTime(9_999);
    expect([await probe(), requests.length]).toEqual([window, 1]);
    vi.advanceTimersByTime(1);
    expect(await probe()).toBe(2048);
  });

  test.each<[string, Route]>([
    ["an overflow", (response) => response.writeHead(400).end('{"error":{"code":"context_length_exceeded"}}')],
    ["a lost connection", (response) => response.destroy()],
  ])("get a new answer after %s", async (_, route) => {
    const { client, probe, routes } = await connect({ ...sized(4096), "/v1/chat/completions": route });
    await probe();
    Object.assign(routes, sized(2048));
    await failureOf(client.generate(request()));
    expect(await probe()).toBe(2048);
  });

  test("are not harmed by the cancel of one, and are left no listener", async () => {
    const { probe, held } = await holding();
    const [leaver, stayer] = [new AbortController(), new AbortController()];
    const [left, stayed] = [probe(leaver.signal), probe(stayer.signal)];
    const response = await held;
    leaver.abort(reason);
    await expect(left).rejects.toBe(reason);
    response.end(JSON.stringify(sized(4096)[MODELS]));
    expect(await stayed).toBe(4096);
    for (const { signal } of [leaver, stayer]) expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test("hang up once all have cancelled, and the next asks anew", async () => {
    const { probe, held, routes } = await holding();
    const controller = new AbortController();
    const outcomes = Promise.allSettled([probe(controller.signal), probe(controller.signal)]);
    const closed = once(await held, "close");
    controller.abort(reason);
    expect(await outcomes).toEqual(Array(2).fill({ status: "rejected", reason }));
    await closed;
    Object.assign(routes, sized(4096));
    expect(await probe()).toBe(4096);
    await expect(probe(controller.signal)).rejects.toBe(reason);
  });
});
