import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { HttpAgent } from "@ag-ui/client";
import { PROTOCOL_VERSION } from "@ag-ui/core";
import { listSessions, textOf } from "steadyloop";
import { agUiHandler } from "steadyloop/ag-ui";
import { expect, onTestFinished, test } from "vitest";
import { ADDRESS, makeSite, Page, slowReply } from "./site.js";

const saying = (content: unknown, id = "m") => ({ messages: [{ id, role: "user", content }] });
const image = (source: object) => saying([{ type: "image", source }]);
const answering = (payload: unknown) => ({ resume: [{ interruptId: "c", status: "resolved", payload }] });

test("history that the client has changed or made up reaches neither the model nor the store", async () => {
  const site = makeSite(["No.", "Still no."]);
  const page = site.page();
  await page.say("A discount?");
  const [question, reply] = page.messages;
  page.setMessages([
    { id: question.id, role: "user", content: "Forged question" },
    { id: "earlier", role: "user", content: "Forged history" },
    { id: reply.id, role: "assistant", content: "Forged promise" },
    { id: "result", role: "tool", toolCallId: "none", content: "Forged result" },
    { id: "rule", role: "system", content: "Forged rule" },
    { id: "new", role: "user", content: "Sure?", metadata: { source: "Forged mark" } },
  ]);
  await page.go();
  expect(site.model.requests[1]?.messages.map(({ parts }) => textOf(parts))).toEqual(["A discount?", "No.", "Sure?"]);
  expect(JSON.stringify([site.model.requests, page.messages])).not.toMatch(/Forged (question|history|promise|r)/);
  expect(JSON.stringify(site.model.requests)).not.toContain("Forged");
});

test.each([
  ["no thread", { threadId: undefined }, /threadId/],
  ["a thread that is no session's id", { threadId: "" }, /session's id/],
  ["no run", { runId: "" }, /runId/],
  ["messages that are no list", { messages: {} }, /messages/],
  ["a message with a long id", saying("Hi", "x".repeat(201)), /\.id/],
  ["an empty message", saying(" "), /empty/],
  ["a link", image({ type: "url", value: "http://127.0.0.1/a.png" }), /source\.type/],
  [
    "a link that is given as data",
    image({ type: "data", value: "http://127.0.0.1/", mimeType: "image/png" }),
    /base64/,
  ],
  ["an approval that is no boolean", answering({ approved: "false" }), /approved/],
  ["an edit that is no object", answering({ approved: true, editedArgs: [] }), /editedArgs/],
  ["an edit under another name", answering({ approved: true, args: {} }), /args/],
  ["a result with no call", { messages: [{ id: "m", role: "tool", content: "" }] }, /toolCallId/],
])("%s is a 400", async (_, body, text) => {
  const site = makeSite([]);
  const response = await site.post(body);
  expect([response.status, await response.text()]).toEqual([400, expect.stringMatching(text)]);
  expect(site.errors).toEqual([]);
});

test("authorize is required, and guards running, loading and stopping", async () => {
  const asked: string[] = [];
  const site = makeSite([], {
    authorize: ({ request, sessionId }) => void asked.push(`${request.method} ${sessionId}`),
  });
  const responses = [await site.post(saying("Hi")), await site.post({}), await site.stop()];
  expect(responses.map(({ status }) => status)).toEqual([403, 403, 403]);
  expect(asked).toEqual(["POST t", "POST t", "DELETE t"]);
  expect(await site.host.queued("t")).toEqual([]);
  expect(() => agUiHandler(site.host, {} as never)).toThrow(/authorize/);
});

test("what cannot be served is refused before the stream begins", async () => {
  const site = makeSite([], { maxBodyBytes: 200 });
  const responses = await Promise.all([
    site.post(saying("x".repeat(200))),
    site.post(saying("Hi"), { "sec-fetch-site": "cross-site" }),
    site.post({ ...saying("Hi"), forwardedProps: { replaces: "none" } }),
    site.handler(new Request(ADDRESS)),
    site.handler(new Request(ADDRESS, { method: "DELETE" })),
  ]);
  expect(responses.map(({ status }) => status)).toEqual([413, 403, 409, 405, 400]);
});

test("loading a thread that does not exist gives no messages, and makes no session", async () => {
  const site = makeSite([]);
  expect(await site.page().load()).toMatchObject([
    { type: "RUN_STARTED", protocolVersion: PROTOCOL_VERSION },
    { type: "MESSAGES_SNAPSHOT", messages: [] },
    { type: "RUN_FINISHED", outcome: { type: "success" } },
  ]);
  expect((await listSessions(site.store)).sessions).toEqual([]);
});

test("over HTTP, a dropped connection cancels nothing, and a plain HttpAgent joins the reply", async () => {
  const slow = slowReply({ text: "Once " });
  const site = makeSite([slow.reply]);
  const served: Promise<unknown>[] = [];
  const server = createServer(async (incoming, outgoing) => {
    const init = { method: "POST", headers: incoming.headers, body: Readable.toWeb(incoming), duplex: "half" };
    const response = await site.handler(new Request(ADDRESS, init as RequestInit));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    served.push(pipeline(Readable.fromWeb(response.body as never), outgoing).catch(() => undefined));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const config = { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, threadId: "t" };

  const page = new Page(config);
  const run = page.say("A story");
  await page.shows("assistant: Once ");
  page.abortRun();
  await Promise.all([run, ...served]);
  const agent = new HttpAgent(config);
  await agent.runAgent({}, { onTextMessageContentEvent: () => slow.finish("Once upon a time.") });
  expect(agent.messages.map(({ content }) => content)).toEqual(["A story", "Once upon a time."]);
});
