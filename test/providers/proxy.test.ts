import { once } from "node:events";
import type { IncomingMessage, RequestListener } from "node:http";
import { inspect } from "node:util";
import { BareLoop, type LoopEvent } from "steadyloop";
import { openai } from "steadyloop/openai";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { completionBody } from "../support/chat-completions.js";
import { keepOnLoopback, listen, makeIdentity, type ProxyOptions, startProxy, trust } from "./proxy-server.js";
import { failureOf, request } from "./requests.js";

const KEY = "sk-key-of-the-test";
const PASSWORD = "p@ss/word-of-the-test";
const USER_INFO = `ada:${encodeURIComponent(PASSWORD)}`;
const TOKEN = btoa(`ada:${PASSWORD}`);
const ANY_SECRET = /of-the-test|YWRhOn/;

const serverIdentity = makeIdentity("DNS:model.test");
const proxyIdentity = makeIdentity("IP:127.0.0.1");
const answer: RequestListener = (_, response) => response.end(JSON.stringify(completionBody({ content: "ok" })));

let lookedUp: string[];

beforeEach(() => {
  lookedUp = keepOnLoopback();
  trust(serverIdentity, proxyIdentity);
});
afterEach(() => vi.unstubAllEnvs());

async function setUp(scheme: string, options: ProxyOptions & { host?: string; listener?: RequestListener } = {}) {
  const received: IncomingMessage[] = [];
  const { port } = await listen(
    (incoming, response) => {
      received.push(incoming);
      incoming.resume().on("end", () => (options.listener ?? answer)(incoming, response));
    },
    scheme === "https" ? serverIdentity : undefined,
  );
  const proxy = await startProxy(port, options);
  const variable = `${scheme.toUpperCase()}_PROXY`;
  vi.stubEnv(variable, `${options.identity ? "https" : "http"}://${USER_INFO}@${proxy.address}`);
  const baseURL = `${scheme}://${options.host ?? "model.test"}:${port}/v1`;
  return { proxy, received, port, variable, client: openai({ model: "m", baseURL, apiKey: KEY, probe: false }) };
}

function printed(value: unknown): string {
  return inspect(value, { depth: null, showHidden: true });
}

describe.each(["https", "http"])("a request to an %s server", (scheme) => {
  test.each([
    ["a plain", undefined],
    ["a TLS", proxyIdentity],
  ])("goes through %s proxy, with its credentials, on one connection", async (_, identity) => {
    const { client, proxy, received, port } = await setUp(scheme, { identity });
    for (let turn = 0; turn < 3; turn++) expect((await client.generate(request())).finishReason).toBe("stop");
    expect(proxy.sockets).toHaveLength(1);
    expect(proxy.requests[0]).toMatchObject({
      url: scheme === "https" ? `model.test:${port}` : `http://model.test:${port}/v1/chat/completions`,
      headers: { "proxy-authorization": `Basic ${TOKEN}` },
    });
    expect(received[2]?.headers).toMatchObject({ host: `model.test:${port}`, authorization: `Bearer ${KEY}` });
    expect(lookedUp).toEqual([]);
  });

  test("prefers the lower-case variable, which needs no scheme", async () => {
    const { client, proxy, port, variable } = await setUp(scheme);
    const preferred = await startProxy(port);
    vi.stubEnv(variable.toLowerCase(), preferred.address);
    await client.generate(request());
    expect([preferred.requests.length, proxy.requests.length]).toEqual([1, 0]);
  });

  test.each([
    [407, "auth", 0],
    [403, scheme === "https" ? "bad_request" : "auth", 0],
    [502, scheme === "https" ? "network" : "server", 1],
  ])("that the proxy refuses with %i shows no password in any event or error", async (status, kind, retries) => {
    const { client } = await setUp(scheme, {
      intercept(socket, { headers }) {
        const body = `${PASSWORD} ${USER_INFO} ${JSON.stringify(headers)}`;
        socket.end(
          `HTTP/1.1 ${status} ${PASSWORD}\r\nconnection: close\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
        );
      },
    });
    const events: LoopEvent[] = [];
    const observers = [(event: LoopEvent) => void events.push(event)];
    const loop = new BareLoop({ client, managers: { observers, retry: { maxRetries: 1, baseDelayMs: 0 } } });
    const error = await loop.run("Hi").catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ cause: { kind, status } });
    expect(events.filter(({ type }) => type === "retry")).toHaveLength(retries);
    expect(printed([error, events])).not.toMatch(ANY_SECRET);
  });

  test("names the proxy and its variable if that does not answer, and does not go direct", async () => {
    const { client, proxy, received, variable } = await setUp(scheme, { intercept: (socket) => socket.destroy() });
    const error = await failureOf(client.generate(request()));
    expect(error).toMatchObject({ kind: "network", message: expect.stringMatching(`${proxy.address}.*${variable}`) });
    expect(error.cause).toMatchObject({ cause: { code: "ECONNRESET" } });
    expect(received).toEqual([]);
  });

  test("hangs up on a silent proxy after a cancel", async () => {
    const controller = new AbortController();
    let ended: Promise<unknown> | undefined;
    const { client } = await setUp(scheme, {
      intercept(socket) {
        ended = once(socket.resume(), "end");
        controller.abort("Stop");
      },
    });
    await expect(client.generate(request(), { signal: controller.signal })).rejects.toBe("Stop");
    await ended;
  });

  test("is resent if its idle connection was dead", async () => {
    let count = 0;
    const listener: RequestListener = (incoming, response) =>
      ++count === 2 ? response.destroy() : answer(incoming, response);
    const { client, proxy } = await setUp(scheme, { listener });
    for (let turn = 0; turn < 2; turn++) await client.generate(request());
    expect(proxy.sockets).toHaveLength(2);
  });

  test.each(["socks5://ada:word-of-the-test@127.0.0.1", "http://ada.test:1/word-of-the-test@127.0.0.1", "http://"])(
    "is not sent if the proxy is given as %s",
    async (address) => {
      const { client, received, variable } = await setUp(scheme);
      vi.stubEnv(variable, address);
      const error = await client.generate(request()).catch((thrown: unknown) => thrown);
      expect(error).toMatchObject({ code: "invalid_input", message: expect.stringContaining(variable) });
      expect(printed(error)).not.toMatch(ANY_SECRET);
      expect([received, lookedUp]).toEqual([[], []]);
    },
  );
});

describe("a tunnel", () => {
  test("keeps the key from the proxy, and the password from the server", async () => {
    const { client, proxy, received } = await setUp("https");
    await client.generate(request());
    expect(printed(proxy.requests[0]?.headers)).not.toContain(KEY);
    expect(received[0]?.headers).not.toHaveProperty("proxy-authorization");
  });

  test.each(["SSH-2.0 PASSWORD\r\n\r\n", "HTTP/1.1 200 OK\r\nPASSWORD\r\n\r\n"])(
    "fails, and shows no password, if the proxy answers %j",
    async (reply) => {
      const { client } = await setUp("https", {
        intercept: (socket) => socket.end(reply.replace("PASSWORD", PASSWORD)),
      });
      const error = await failureOf(client.generate(request()));
      expect(error).toMatchObject({ kind: "network", message: expect.stringContaining("HTTPS_PROXY") });
      expect(printed(error)).not.toMatch(ANY_SECRET);
    },
  );

  test("that is cancelled while it opens leaves another request's alone", async () => {
    const { client, proxy } = await setUp("https");
    const controller = new AbortController();
    const cancelled = client.generate(request(), { signal: controller.signal });
    const other = client.generate(request());
    proxy.server.once("connect", () => controller.abort("Stop"));
    await expect(cancelled).rejects.toBe("Stop");
    expect((await other).finishReason).toBe("stop");
  });

  test("carries nothing to a server with another's certificate", async () => {
    const { client, received } = await setUp("https", { host: "other.test" });
    const error = await failureOf(client.generate(request()));
    expect(error.cause).toMatchObject({ code: "ERR_TLS_CERT_ALTNAME_INVALID" });
    expect(received).toEqual([]);
  });
});

test.each([
  ["model.test", "*", "direct"],
  ["model.test", "other.test, MODEL.test", "direct"],
  ["api.model.test", "model.test", "direct"],
  ["api.model.test", "*.model.test", "direct"],
  ["model.test", ".model.test", "direct"],
  ["model.test", "model.test:PORT", "direct"],
  ["model.test", "model.test:1", "proxied"],
  ["model.test", "del.test,,127.0.0.1,::/999", "proxied"],
  ["127.0.0.1", "", "direct"],
  ["localhost", "", "direct"],
  ["127.0.0.1", "<-loopback>", "proxied"],
  ["127.0.0.1", "<-loopback> 127.0.0.0/8", "direct"],
  ["127.0.0.1", "<-loopback>,127.0.0.1:PORT", "direct"],
  ["127.0.0.1", "<-loopback>,127.0.1.0/24,0.1,127.0.0.1/99,[::1]", "proxied"],
])("%s with NO_PROXY=%j is %s", async (host, noProxy, route) => {
  const { client, proxy, port } = await setUp("http", { host });
  for (const variable of ["NO_PROXY", "no_proxy"]) {
    vi.stubEnv("NO_PROXY", "");
    vi.stubEnv(variable, noProxy.replace("PORT", String(port)));
    await client.generate(request());
  }
  expect(proxy.requests).toHaveLength(route === "proxied" ? 2 : 0);
});

describe("the cause of a network fault", () => {
  test("holds nothing of the request that a fetch hung on its error", async () => {
    const fetch = (_: string, init: RequestInit) =>
      Promise.reject(Object.assign(new Error("failed"), { code: "E", init }));
    const client = openai({ model: "m", baseURL: "https://model.test", apiKey: KEY, fetch });
    const error = await failureOf(client.generate(request()));
    expect(error.cause).toMatchObject({ message: "failed", code: "E" });
    expect(printed(error)).not.toMatch(ANY_SECRET);
  });

  test("holds nothing of a response that was not HTTP", async () => {
    const { client } = await setUp("https", { listener: ({ socket }) => socket.end(KEY) });
    expect((await failureOf(client.generate(request()))).cause).not.toHaveProperty("rawPacket");
  });
});
