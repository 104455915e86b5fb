import { getEventListeners } from "node:events";
import { openai } from "steadyloop/openai";
import { describe, expect, test, vi } from "vitest";
import type { Message } from "../../src/core/messages.js";
import { requestOver } from "../../src/core/transcript.js";
import { chunk, completion, DONE, streamed } from "../support/chat-completions.js";
import { json, mockServer, type Responder, sse } from "../support/mock-server.js";
import { failureOf, message, request } from "./requests.js";

const words = [chunk({ content: "a" }), chunk({ content: "b" })];
const ok = streamed([{ content: "ok" }]);
const reason = new Error("Stop");

describe.each([
  ["Node's client", undefined],
  ["fetch", fetch],
])("over %s", (_, fetch) => {
  async function connect(...responders: Responder[]) {
    const { baseURL, requests } = await mockServer(...responders);
    return { requests, client: openai({ model: "m", apiKey: "test-key", baseURL, fetch }) };
  }

  test("a cancel in mid-stream hangs up, shows no more deltas and leaves no listener", async () => {
    const { client, requests } = await connect(sse(words, "hang"), ok);
    const controller = new AbortController();
    const onDelta = vi.fn(() => controller.abort(reason));
    await expect(client.generate(request(), { signal: controller.signal, onDelta })).rejects.toBe(reason);
    await requests[0]?.closed;
    expect(onDelta).toHaveBeenCalledOnce();
    expect(getEventListeners(controller.signal, "abort")).toEqual([]);
    expect((await client.generate(request())).finishReason).toBe("stop");
  });

  test("a cancel before the response hangs up, and one before the request sends nothing", async () => {
    const controller = new AbortController();
    const { client, requests } = await connect(() => controller.abort(reason), ok);
    await expect(client.generate(request(), { signal: controller.signal })).rejects.toBe(reason);
    await requests[0]?.closed;
    await expect(client.generate(request(), { signal: controller.signal })).rejects.toBe(reason);
    await client.generate(request());
    expect(requests).toHaveLength(2);
  });

  test("no ending leaves a listener on the signal", async () => {
    const { client } = await connect(ok, json("", 500), sse(words, "reset"));
    const { signal } = new AbortController();
    for (let attempt = 0; attempt < 3; attempt++) await client.generate(request(), { signal }).catch(() => {});
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test("a listener's error is passed on unchanged, and hangs up", async () => {
    const { client, requests } = await connect(sse(words, "hang"));
    const onDelta = () => {
      throw reason;
    };
    await expect(client.generate(request(), { onDelta })).rejects.toBe(reason);
    await requests[0]?.closed;
  });

  test("[DONE] ends the reply although the server never ends its response", async () => {
    const { client, requests } = await connect(sse([...words, DONE], "hang"));
    expect((await client.generate(request(), { onDelta() {} })).parts).toEqual([{ type: "text", text: "ab" }]);
    await requests[0]?.closed;
  });

  test("a dropped connection is a network fault", async () => {
    const { client, requests } = await connect((response) => response.destroy());
    expect(await failureOf(client.generate(request()))).toMatchObject({ kind: "network", retryable: true });
    expect(requests).toHaveLength(1);
  });

  test("a redirect is followed within the origin, and not for ever", async () => {
    const moved = json("", 307, { location: "/v2" });
    const { client, requests } = await connect(moved, ok, moved);
    await client.generate(request());
    expect(requests[1]).toMatchObject({ url: "/v2", text: requests[0]?.text });
    expect((await failureOf(client.generate(request()))).kind).toBe("bad_request");
  });

  test("a redirect to another origin sends nothing there", async () => {
    const other = await mockServer(ok);
    const { client } = await connect(json("", 307, { location: other.baseURL }));
    const error = await failureOf(client.generate(request()));
    expect(error).toMatchObject({ retryable: false, message: expect.stringContaining(other.baseURL) });
    expect(other.requests).toEqual([]);
  });

  test("requests in flight keep their bytes while the log grows", async () => {
    const { client, requests } = await connect(ok);
    const log: Message[] = [];
    const texts = [..."abcdef"].map((letter) => letter.repeat(200_000));
    await Promise.all(
      texts.map((text) => {
        const length = log.push(message("user", text));
        return client.generate(requestOver({ log, length, transients: [] }, { tools: [], settings: {} }));
      }),
    );
    for (const { body } of requests) {
      expect((body.messages as { content: string }[]).every(({ content }, at) => content === texts[at])).toBe(true);
    }
  });
});

test("turns share one connection", async () => {
  const { baseURL, requests } = await mockServer(ok, completion({ content: "ok" }), ok);
  const client = openai({ model: "m", baseURL });
  for (let turn = 0; turn < 4; turn++) await client.generate(request(), { onDelta() {} });
  expect(new Set(requests.map(({ clientPort }) => clientPort)).size).toBe(1);
});

describe("on a reused connection", () => {
  const drop: Responder = (response) => response.destroy();

  /** A client with two idle connections, so that a resend could take the other one. */
  async function warmedUp(...responders: Responder[]) {
    const { baseURL, requests } = await mockServer(ok, ok, ...responders);
    const client = openai({ model: "m", baseURL });
    await Promise.all([client.generate(request()), client.generate(request())]);
    return { client, requests, pooled: requests.map(({ clientPort }) => clientPort) };
  }

  test.each<[string, Responder]>([
    ["closed", drop],
    ["reset", (response) => response.socket?.resetAndDestroy()],
  ])("a request that is %s unanswered is resent on a fresh one", async (_, responder) => {
    const { client, requests, pooled } = await warmedUp(responder, ok);
    expect((await client.generate(request())).finishReason).toBe("stop");
    expect(requests.slice(2).map(({ clientPort }) => pooled.includes(clientPort))).toEqual([true, false]);
    expect(requests[3]?.text).toBe(requests[2]?.text);
  });

  test("a request is resent only once", async () => {
    const { client, requests } = await warmedUp(drop);
    expect((await failureOf(client.generate(request()))).kind).toBe("network");
    expect(requests).toHaveLength(4);
  });

  test("a request whose response had begun is not resent", async () => {
    let reset = () => {};
    const { client, requests } = await warmedUp((response, received) => {
      reset = () => response.socket?.resetAndDestroy();
      sse(words.slice(0, 1), "hang")(response, received);
    }, ok);
    expect((await failureOf(client.generate(request(), { onDelta: () => reset() }))).kind).toBe("network");
    expect(requests).toHaveLength(3);
  });

  test.each([0, 1])("a cancel hangs up and resends nothing, after %i resends", async (resends) => {
    const controller = new AbortController();
    const { client, requests } = await warmedUp(...Array(resends).fill(drop), () => controller.abort(reason), ok);
    await expect(client.generate(request(), { signal: controller.signal })).rejects.toBe(reason);
    await requests.at(-1)?.closed;
    for (let turn = 0; turn < 3; turn++) await client.generate(request());
    expect(requests).toHaveLength(6 + resends);
  });
});

test("a cancel closes the stream of a fetch that ignores the signal", async () => {
  const cancel = vi.fn();
  const body = new ReadableStream({
    start: (stream) => stream.enqueue(new TextEncoder().encode(`data: ${JSON.stringify(words[0])}\n\n`)),
    cancel,
  });
  const controller = new AbortController();
  const client = openai({ model: "m", fetch: async () => new Response(body) });
  const attempt = client.generate(request(), { signal: controller.signal, onDelta: () => controller.abort(reason) });
  await expect(attempt).rejects.toBe(reason);
  expect(cancel).toHaveBeenCalledOnce();
});

describe.each(["with the head", "after the head"])("broken framing in a packet that comes %s", (when) => {
  /** Sends the events and then a chunk whose size is no number, all in one write. */
  async function read(events: unknown[]) {
    const framed = (event: unknown): string => {
      const text = `data: ${JSON.stringify(event)}\n\n`;
      return `${text.length.toString(16)}\r\n${text}\r\n`;
    };
    const opening = `HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n${framed(chunk({ content: "0" }))}`;
    const rest = `${events.map(framed).join("")}oops\r\n`;
    let sendRest = (): unknown => undefined;
    const { baseURL } = await mockServer(({ socket }) => {
      if (when === "after the head") sendRest = () => socket?.write(rest);
      socket?.write(when === "with the head" ? opening + rest : opening);
    });
    let shown = "";
    const onDelta = ({ text }) => {
      if (shown === "") sendRest();
      shown += text;
    };
    const outcome = await openai({ model: "m", baseURL })
      .generate(request(), { onDelta })
      .catch((error) => error);
    return { outcome, shown };
  }

  test("does not cost the events before it", async () => {
    expect(await read(words)).toMatchObject({ shown: "0ab", outcome: { kind: "network" } });
  });

  test("does not fail a reply that had ended", async () => {
    const ending = { choices: [{ delta: {}, finish_reason: "stop" }] };
    expect((await read([...words, ending])).outcome).toMatchObject({ parts: [{ text: "0ab" }], finishReason: "stop" });
  });
});
