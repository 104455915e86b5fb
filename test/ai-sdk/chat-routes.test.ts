import * as v7 from "ai";
import { LoopError, memoryStore, ProviderError } from "steadyloop";
import { type ChatHandlerOptions, type ChatHistory, chatHandler } from "steadyloop/ai-sdk";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { API, CHAT, call, outline, SESSION, site, slow, until } from "./chat-site.js";

const said = (text: string, id = text) => ({
  id: SESSION,
  messages: [{ id, role: "user", parts: [{ type: "text", text }] }],
  trigger: "submit-message",
});

type Site = ReturnType<typeof site>;
const everyRoute = ({ post, fetch, stop }: Site) =>
  Promise.all([post(said("Hi")), fetch(`${CHAT}/messages`), fetch(`${CHAT}/stream`), fetch(`${CHAT}/changes`), stop()]);

function readerOf(response: Response) {
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  const next = async () => new TextDecoder().decode((await reader.read()).value);
  async function upTo(text: string): Promise<void> {
    while (!(await next()).includes(text));
  }
  return { next, upTo, cancel: () => reader.cancel() };
}

describe("authorize", () => {
  it.each([
    [false, 403],
    [undefined, 403],
    [{ allowed: false }, 500],
    ["no", 500],
  ])("keeps every route from the store when it gives %j", async (verdict, status) => {
    const store = memoryStore();
    const read = vi.spyOn(store, "read");
    const authorize = vi.fn((_: unknown) => verdict as boolean);
    const responses = await everyRoute(site(v7, [], { host: { store }, handler: { authorize, onError() {} } }));
    expect(responses.map((response) => response.status)).toEqual(Array(5).fill(status));
    expect(authorize.mock.calls).toEqual(Array(5).fill([{ request: expect.any(Request), sessionId: SESSION }]));
    expect(read).not.toHaveBeenCalled();
  });

  it("may answer by itself, or give data for setup", async () => {
    const authorize: ChatHandlerOptions["authorize"] = ({ request }) => {
      const user = request.headers.get("x-user");
      return user ? { data: { user } } : Response.redirect("http://shop.test/login", 303);
    };
    const { post, setup } = site(v7, ["Hello."], { handler: { authorize } });
    expect((await post(said("Hi"))).status).toBe(303);
    await (await post(said("Hi"), { "x-user": "ada" })).text();
    expect(setup.mock.calls).toEqual([[{ sessionId: SESSION, data: { user: "ada" } }]]);
  });

  it("is required", () => {
    expect(() => chatHandler(site(v7, []).host, {} as ChatHandlerOptions)).toThrow(
      /options.authorize must be a function/,
    );
  });
});

describe("a request", () => {
  it("is never cached", async () => {
    const shop = site(v7, ["Hello."]);
    for (const response of [...(await everyRoute(shop)), await shop.post("{")])
      expect(response.headers.get("cache-control")).toContain("no-store");
  });

  it.each([
    [{ origin: "http://other.test" }, 403],
    [{ origin: "null" }, 403],
    [{ "sec-fetch-site": "same-site", origin: "http://blog.shop.test" }, 403],
    [{ origin: "https://shop.test" }, 204],
    [{ "sec-fetch-site": "same-origin", origin: "https://proxied.test" }, 204],
    [{ "sec-fetch-site": "cross-site", origin: "https://app.test" }, 204],
  ])("that writes with %j gets %i", async (headers, status) => {
    const { fetch } = site(v7, [], { handler: { allowedOrigins: ["https://app.test"] } });
    expect((await fetch(`${CHAT}/stop`, { method: "POST", headers })).status).toBe(status);
  });

  it("with a mistake gets a 4xx, and is not reported", async () => {
    const onError = vi.fn();
    const { post, fetch, requests } = site(v7, [], { handler: { onError, maxBodyBytes: 300 } });
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(100)) });
    const headers = { "content-type": "application/json" };
    const foreign = btoa(encodeURIComponent('{"position":9,"count":1}')).replaceAll("=", "");
    const cases: [Promise<Response>, number][] = [
      [post("{"), 400],
      [post("null"), 400],
      [post({ ...said("Hi"), id: "" }), 400],
      [post({ ...said("Hi"), messages: [] }), 400],
      [post(said(" ")), 400],
      [post({ id: SESSION, messages: [{ id: "a", role: "assistant", parts: [] }] }), 409],
      [post(said("Hi"), { "content-type": "text/plain" }), 415],
      [fetch(API, { method: "POST", headers, body: endless, duplex: "half" }), 413],
      [fetch(`${CHAT}/messages?limit=0`), 400],
      [fetch(`${CHAT}/messages?before=x`), 400],
      [fetch(`${CHAT}/messages?before=${foreign}`), 400],
      [fetch(`${API}/%E0/messages`), 400],
      [fetch(`${CHAT}/stop`), 404],
      [fetch(API, { method: "PUT" }), 405],
    ];
    const statuses = await Promise.all(cases.map(async ([response]) => (await response).status));
    expect(statuses).toEqual(cases.map(([, status]) => status));
    expect([onError.mock.calls, requests]).toEqual([[], []]);
  });

  it("gets a 429 when the queue is full", async () => {
    const { post } = site(v7, [slow("Hm").reply], { host: { maxQueued: 0 } });
    await readerOf(await post(said("One"))).upTo("Hm");
    expect((await post(said("Two"))).status).toBe(429);
  });

  it("that fails on our side gets a 5xx with no internals", async () => {
    const store = memoryStore();
    const onError = vi.fn();
    const shop = site(v7, [], { host: { store }, handler: { onError } });
    vi.spyOn(store, "read").mockRejectedValue(new Error("db.internal is down"));
    for (const response of await everyRoute(shop))
      expect([response.status, await response.text()]).toEqual([503, expect.not.stringContaining("db.internal")]);
    expect(onError).toHaveBeenCalledTimes(5);

    const authorize = () => Promise.reject(new LoopError("invalid_input", "db.internal"));
    const response = await site(v7, [], { handler: { authorize, onError } }).post(said("Hi"));
    expect([response.status, await response.text()]).toEqual([500, "Something went wrong."]);
  });

  it("runs once when it comes three times at once", async () => {
    const { post, requests } = site(v7, ["Hello."]);
    const bodies = await Promise.all([1, 2, 3].map(async () => (await post(said("Hi", "not a plain id"))).text()));
    expect(bodies).toEqual(Array(3).fill(expect.stringContaining('"type":"finish"')));
    expect(requests).toHaveLength(1);
  });
});

describe("a stream", () => {
  it("is a 204 where there is no run to resume", async () => {
    expect((await site(v7, []).fetch(`${CHAT}/stream`)).status).toBe(204);
  });

  it("sends a comment after a silence, and leaves no timer behind", async () => {
    const { fetch } = site(v7, []);
    const { next, upTo, cancel } = readerOf(await fetch(`${CHAT}/changes`));
    await upTo("open");
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const comment = next();
    await vi.advanceTimersByTimeAsync(15_000);
    expect(await comment).toBe(":\n\n");
    void next();
    await vi.advanceTimersByTimeAsync(0);
    await cancel();
    await vi.advanceTimersByTimeAsync(0);
    expect(vi.getTimerCount()).toBe(0);
  });

  it("of changes tells when a run begins and ends", async () => {
    const { fetch, post } = site(v7, ["Hello."]);
    const { next, upTo } = readerOf(await fetch(`${CHAT}/changes`));
    await upTo("open");
    await post(said("Hi"));
    expect([await next(), await next()]).toEqual(['data: {"type":"run_start"}\n\n', 'data: {"type":"run_end"}\n\n']);
  });

  it("says so when its host closes in mid-run", async () => {
    const { reply, end } = slow("Hm");
    const { open, host } = site(v7, [reply]);
    const { chat, shows } = await open();
    void chat.sendMessage({ text: "Hi" });
    await shows("streaming", "Hi", "Hm");
    void host.close();
    end({ text: "Hm", calls: [call("look")] });
    await until(() => chat.error?.message).toMatch(/restarting/);
  });
});

describe("the history", () => {
  it("comes in pages that split no run, each with its endings", async () => {
    const look = (id: string) => ({ calls: [call("look", id)] });
    const failure = new ProviderError("auth", "No key");
    const { post, history } = site(v7, [
      look("a"),
      look("b"),
      "A",
      { calls: [call("refund")] },
      failure,
      look("c"),
      "D",
    ]);
    for (const text of ["One", "Two", "Three", "Four"]) await (await post(said(text))).text();
    const whole = await history();
    expect(outline(whole.messages).filter((line) => line.startsWith("("))).toEqual(["(stopped)", "(failed)"]);
    for (const limit of [1, 2, 3, 5]) {
      let page: ChatHistory = await history(`?limit=${limit}`);
      const pages = [page.messages];
      while (page.before) {
        page = await history(`?limit=${limit}&before=${page.before}`);
        pages.unshift(page.messages);
      }
      expect(pages.length).toBeGreaterThan(1);
      expect(pages.flat()).toEqual(whole.messages);
    }
  });

  it("has a message whose run is about to start, and a resumed stream brings its reply", async () => {
    const { post, open, setup, stored } = site(v7, ["Hello."]);
    const options = setup(undefined);
    const { reply, end } = slow("");
    setup.mockImplementation((async () => (await reply({} as never, {})) && options) as never);
    await post(said("Hi"));
    expect(await stored()).toEqual(["running", "Hi"]);
    const { chat, shows } = await open();
    void chat.resumeStream();
    await shows("submitted", "Hi");
    end("Set up.");
    await shows("ready", "Hi", "Hello.");
  });

  it("words a failure as runErrorText does, like the stream", async () => {
    const handler = { runErrorText: ({ code }: { code: string }) => `Sorry: ${code}` };
    const { post, history } = site(v7, [new ProviderError("auth", "No key")], { handler });
    expect(await (await post(said("Hi"))).text()).toContain("Sorry: provider");
    expect((await history()).error).toBe("Sorry: provider");
  });
});
