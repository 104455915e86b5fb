import { memoryStore, ProviderError, readTranscript, textOf, tool } from "steadyloop";
import { describe, expect, test } from "vitest";
import { makeTool } from "../support/harness.js";
import { makeSite, slowReply, typesOf } from "./site.js";

const weather = tool({
  name: "weather",
  description: "",
  input: { type: "object" },
  execute: () => ({ sky: "clear" }),
});
const passing = () => new ProviderError("server", "down", { retryAfterMs: 1 });
const quickRetries = { managers: { retry: { baseDelayMs: 1 } } };

test("reasoning, text, calls and results are streamed, and a reload shows the same messages", async () => {
  const asking = { reasoning: "Look it up.", text: "One moment.", calls: [{ name: "weather", input: { in: "Oslo" } }] };
  const site = makeSite([asking, "It is clear.", "Bye."], { loop: { tools: [weather] } });
  const page = site.page();
  const events = await page.say("Weather?", { runId: "first" });
  const text = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"];
  expect(typesOf(events)).toEqual([
    ...["RUN_STARTED", "MESSAGES_SNAPSHOT"],
    ...["REASONING_START", "REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END"],
    ...["REASONING_END", ...text, "TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "TOOL_CALL_RESULT"],
    ...[...text, "RUN_FINISHED"],
  ]);
  expect(events.at(-1)).toEqual({ type: "RUN_FINISHED", threadId: "t", runId: "first", outcome: { type: "success" } });
  expect(page.lines).toEqual([
    "user: Weather?",
    "reasoning: Look it up.",
    'assistant: One moment. weather({"in":"Oslo"})',
    'tool: {"sky":"clear"}',
    "assistant: It is clear.",
  ]);
  expect((await site.reloaded()).messages).toEqual(page.messages);
  const snapshots = (await page.say("Thanks")).filter(({ type }) => type === "MESSAGES_SNAPSHOT");
  expect(snapshots).toHaveLength(1);
  expect((await site.reloaded()).messages).toEqual(page.messages);
});

test("a failed call's text stays on the server, unless toolErrorText gives it out", async () => {
  const broken = { ...weather, execute: () => Promise.reject(new Error("db.internal is down")) };
  const replies = [{ calls: [{ name: "weather" }] }, "Sorry."];
  const site = makeSite(replies, { loop: { tools: [broken] } });
  const page = site.page();
  expect(JSON.stringify(await page.say("Weather?"))).not.toContain("db.internal");
  expect(page.messages[2]).toMatchObject({ content: "The call failed.", metadata: { status: "failed" } });
  const open = makeSite([], { store: site.store, toolErrorText: (text, { name }) => `${name}: ${text}` });
  expect((await open.reloaded()).lines[2]).toMatch(/^tool: weather: .*db\.internal/);
});

test("media go to the model, and come back after a reload", async () => {
  const site = makeSite(["A dot."]);
  const content = [
    { type: "text", text: "What is this?" },
    { type: "image", source: { type: "data", value: "iVBORw0KGgo=", mimeType: "image/png" } },
    {
      type: "document",
      source: { type: "data", value: "JVBERi0=", mimeType: "application/pdf" },
      metadata: { filename: "a.pdf" },
    },
  ] as const;
  await site.page().say([...content]);
  expect(site.model.requests[0]?.messages[0]?.parts.slice(1)).toEqual([
    { type: "image", data: "iVBORw0KGgo=", mediaType: "image/png" },
    { type: "file", data: "JVBERi0=", mediaType: "application/pdf", name: "a.pdf" },
  ]);
  expect((await site.reloaded()).messages[0]?.content).toEqual(content);
});

describe("a void attempt", () => {
  test.each([
    [{ text: "Right." }, ["reasoning:", "assistant: Right."]],
    [{ reasoning: "Anew.", text: "Right." }, ["reasoning: Anew.", "assistant: Right."]],
  ])("is taken off the page", async (second, lines) => {
    const first = slowReply({ reasoning: "Hm.", text: "Wrong" });
    const page = makeSite([first.reply, second], { loop: quickRetries }).page();
    const run = page.say("Hi");
    await page.shows("assistant: Wrong");
    first.finish(passing());
    await run;
    expect(page.lines).toEqual(["user: Hi", ...lines]);
  });

  test("also if the run then fails", async () => {
    const first = slowReply({ text: "Wrong" });
    const page = makeSite([first.reply]).page();
    const run = page.say("Hi");
    await page.shows("assistant: Wrong");
    first.finish(new ProviderError("auth", "no"));
    expect((await run).at(-1)?.type).toBe("RUN_ERROR");
    expect(page.lines).toEqual(["user: Hi"]);
  });
});

describe("a failed run", () => {
  const error = { type: "RUN_ERROR", code: "provider", message: "The model could not answer. Try again." };

  test("is told without the provider's words, also after a reload, and only a new run tries again", async () => {
    const site = makeSite([new ProviderError("auth", "the key sk-1 is wrong"), "Hello."]);
    const page = site.page();
    expect((await page.say("Hi", { runId: "same" })).at(-1)).toEqual(error);
    expect(String(site.errors[0])).toContain("sk-1");
    expect((await site.page().load()).at(-1)).toEqual(error);
    expect((await page.go({ runId: "same" })).at(-1)).toEqual(error);
    expect(site.model.requests).toHaveLength(1);
    await page.go();
    expect(page.lines).toEqual(["user: Hi", "assistant: Hello."]);
  });

  test("has the text that onError gives, also if setup is what failed", async () => {
    const site = makeSite([], { host: { setup: () => ({}) as never }, onError: () => "Call us." });
    expect((await site.page().say("Hi")).at(-1)).toMatchObject({ type: "RUN_ERROR", message: "Call us." });
  });
});

describe("a message runs once", () => {
  test("if it is posted twice at once, again in mid-reply, and again afterwards", async () => {
    const slow = slowReply({ text: "Hel" });
    const site = makeSite([slow.reply]);
    const pages = Array.from({ length: 4 }, () => site.page());
    for (const page of pages) page.addMessage({ id: "m1", role: "user", content: "Hi" });
    const runs = [pages[0].go({ runId: "r" }), pages[1].go({ runId: "r" })];
    await pages[1].shows("assistant: Hel");
    runs.push(pages[2].go());
    await pages[2].shows("assistant: Hel");
    slow.finish("Hello.");
    await Promise.all(runs);
    await pages[3].go({ runId: "r" });
    for (const page of pages) expect(page.lines).toEqual(["user: Hi", "assistant: Hello."]);
    expect(site.model.requests).toHaveLength(1);
  });

  test("and one that never arrived goes with the next", async () => {
    const site = makeSite(["Both."]);
    const page = site.page();
    page.addMessage({ id: "lost", role: "user", content: "One" });
    await page.say("Two");
    expect(page.lines).toEqual(["user: One", "user: Two", "assistant: Both."]);
  });
});

describe("a reply under way", () => {
  test("goes on when the page is left, and a new page joins it", async () => {
    const slow = slowReply({ reasoning: "Hm.", text: "Once " });
    const site = makeSite(["Hello.", slow.reply]);
    const first = site.page();
    await first.say("Hi");
    const left = first.say("A story");
    await first.shows("assistant: Once ");
    first.abortRun();
    await left;
    const second = site.page();
    const joined = second.load();
    await second.shows("assistant: Once ");
    const rejoined = first.go();
    slow.finish({ reasoning: "Hm.", text: "Once upon a time." });
    await Promise.all([joined, rejoined]);
    const story = ["user: A story", "reasoning: Hm.", "assistant: Once upon a time."];
    expect(second.lines).toEqual(["user: Hi", "assistant: Hello.", ...story]);
    expect(first.messages).toEqual(second.messages);
  });

  test("is stopped by DELETE, and keeps its text", async () => {
    const site = makeSite([slowReply({ text: "Once " }).reply, "Fine."]);
    const page = site.page();
    const run = page.say("A story");
    await page.shows("assistant: Once ");
    expect((await site.stop()).status).toBe(204);
    expect((await run).at(-1)).toMatchObject({ outcome: { type: "cancelled" } });
    const stopped = structuredClone(page.messages);
    await page.say("Enough");
    expect(page.lines).toEqual(["user: A story", "assistant: Once ", "user: Enough", "assistant: Fine."]);
    expect(page.messages.slice(0, 2)).toEqual(stopped);
    expect((await site.stop()).status).toBe(204);
  });

  test("holds up another tab's message, which ends up in its place", async () => {
    const slow = slowReply({ text: "Fir" });
    const site = makeSite([slow.reply, "Second."]);
    const [one, two, three] = [site.page(), site.page(), site.page()];
    const runs = [one.say("One")];
    await one.shows("assistant: Fir");
    runs.push(two.say("Two"));
    await two.shows("assistant: Fir");
    runs.push(three.load());
    await three.shows("user: Two");
    slow.finish("First.");
    await Promise.all(runs);
    const lines = ["user: One", "assistant: First.", "user: Two", "assistant: Second."];
    expect([one.lines, two.lines, three.lines]).toEqual([lines.slice(0, 2), lines, lines]);
  });

  test("does not keep a client waiting whose message is withdrawn", async () => {
    const slow = slowReply({ text: "Fir" });
    const site = makeSite([slow.reply]);
    await site.host.send("t", "One");
    const page = site.page();
    page.addMessage({ id: "m2", role: "user", content: "Two" });
    const run = page.go();
    await page.shows("assistant: Fir");
    expect(await site.host.withdraw("t", "m2")).toBe(true);
    expect((await run).at(-1)).toMatchObject({ outcome: { type: "cancelled" } });
    expect(page.lines).toEqual(["user: One"]);
    slow.finish("First.");
  });

  test("does not take a withdrawn message back from a client that still shows it", async () => {
    const site = makeSite([{ calls: [{ name: "weather" }] }, "Third."], {
      loop: { tools: [{ ...weather, needsApproval: true }] },
    });
    await site.page().say("One");
    const sender = site.page();
    sender.addMessage({ id: "m2", role: "user", content: "Two" });
    await sender.go();
    const pages = [sender, await site.reloaded()];
    await site.host.withdraw("t", "m2");
    for (const page of pages) {
      expect(page.lines).toContain("user: Two");
      await (await site.post({ messages: page.messages })).text();
      expect(await site.host.queued("t")).toEqual([]);
    }
  });

  test("shows steering where the model got it", async () => {
    const slow = slowReply({ text: "Looking." });
    const site = makeSite([slow.reply, "Clear."], { loop: { tools: [weather] } });
    const page = site.page();
    const run = page.say("Weather?");
    await page.shows("assistant: Looking.");
    await site.host.send("t", "In Oslo", { mode: "steer" });
    await expect.poll(async () => (await site.store.inbox?.list("t"))?.every(({ taken }) => taken)).toBe(true);
    slow.finish({ text: "Looking.", calls: [{ name: "weather" }] });
    await run;
    expect(page.lines.slice(-2)).toEqual(["user: In Oslo", "assistant: Clear."]);
    expect((await site.reloaded()).messages).toEqual(page.messages);
  });

  test("ends in an error when its host closes, and goes on at the next", async () => {
    const store = memoryStore();
    const slow = slowReply({ text: "Looking." });
    const old = makeSite([slow.reply], { store, loop: { tools: [weather] } });
    const page = old.page();
    const run = page.say("Weather?");
    await page.shows("assistant: Looking.");
    const closing = old.host.close();
    slow.finish({ text: "Looking.", calls: [{ name: "weather" }] });
    await closing;
    expect((await run).at(-1)).toMatchObject({ type: "RUN_ERROR", code: "closed" });
    page.fetch = makeSite(["Clear."], { store, loop: { tools: [weather] } }).page().fetch;
    await page.go();
    expect(page.lines.slice(2)).toEqual(['tool: {"sky":"clear"}', "assistant: Clear."]);
  });
});

test("a page that is opened at any moment of a busy run ends with exactly the transcript", async () => {
  const turns = Array.from({ length: 6 }, (_, turn) => ({
    text: `Step ${turn} of many.`,
    calls: [{ name: "weather", input: { turn } }],
  }));
  const joining: Promise<unknown>[] = [];
  const pages: ReturnType<typeof site.page>[] = [];
  const execute = async () => {
    const page = site.page();
    pages.push(page);
    joining.push(page.load());
    for (let ticks = 0; ticks < pages.length * 30; ticks++) await undefined;
    return `Result ${pages.length}`;
  };
  const site = makeSite([...turns, "Done."], { loop: { tools: [{ ...weather, execute }] } });
  const first = site.page();
  await first.say("Go");
  await Promise.all(joining);
  expect(first.messages).toHaveLength(14);
  for (const page of pages) expect(page.messages).toEqual(first.messages);
});

test("a stale tab gets what it has missed, in order", async () => {
  const site = makeSite(["A.", "B.", "C."]);
  const [one, two] = [site.page(), site.page()];
  await one.say("a");
  await two.say("b");
  await one.say("c");
  expect(one.lines).toEqual(["user: a", "assistant: A.", "user: b", "assistant: B.", "user: c", "assistant: C."]);
});

test("forwardedProps.replaces edits a message", async () => {
  const site = makeSite(["A.", "B.", "C."]);
  const page = site.page();
  await page.say("a");
  await page.say("b");
  await page.say("c", { forwardedProps: { replaces: page.messages[2]?.id } });
  expect(page.lines).toEqual(["user: a", "assistant: A.", "user: c", "assistant: C."]);
  const { messages } = await readTranscript(site.store, "t");
  expect(messages.map(({ parts }) => textOf(parts))).toEqual(["a", "A.", "c", "C."]);
});

test.each([
  [undefined, ['- send {}: succeeded, with the result "send done"']],
  [false, null],
])("with tellEffects %s, an edit is told %j, and the page nothing", async (tellEffects, lines) => {
  const replies = [{ calls: [{ name: "send", input: {} }] }, "A.", "B."];
  const site = makeSite(replies, { tellEffects, loop: { tools: [makeTool("send")] } });
  const page = site.page();
  await page.say("a");
  await page.say("b", { forwardedProps: { replaces: page.messages[0]?.id } });
  expect(page.lines).toEqual(["user: b", "assistant: B."]);
  expect(textOf(site.model.requests.at(-1).messages[0].parts).match(/^- .*/gm)).toEqual(lines);
});

test("a message that an edit has removed does not run again, however it came", async () => {
  const site = makeSite(["A.", "B.", "C."]);
  const [u1, u2, u3] = ["u1", "u2", "u3"].map((id) => ({ id, role: "user", content: id }) as const);
  await (await site.post({ messages: [u1, u2] })).text();
  await site.host.result("t", (await site.host.send("t", u3)).key);
  await site.page().say("edited", { forwardedProps: { replaces: "u1" } });
  for (const messages of [[u1, u2], [u1], [u3]]) await (await site.post({ messages })).text();
  expect((await site.reloaded()).lines).toEqual(["user: edited", "assistant: C."]);
  expect(site.model.requests).toHaveLength(3);
});

test("an edit may be a copy under a new id, and ends the reply that it removes", async () => {
  const site = makeSite([slowReply({ text: "Hel" }).reply, "B."]);
  const [first, page] = [site.page(), site.page()];
  const run = first.say("a");
  await first.shows("assistant: Hel");
  const [old] = first.messages;
  page.addMessage({ ...old, id: "copy", role: "user", content: "b" });
  await page.go({ forwardedProps: { replaces: old?.id } });
  expect((await run).at(-1)).toMatchObject({ outcome: { type: "cancelled" } });
  expect(page.lines).toEqual(["user: b", "assistant: B."]);
});

test("the reasoning of a replaced reply does not stay on the page", async () => {
  const page = makeSite([{ reasoning: "Old.", text: "A." }, "B."]).page();
  await page.say("a");
  await page.say("b", { forwardedProps: { replaces: page.messages[0]?.id } });
  expect(page.lines).toEqual(["reasoning:", "user: b", "assistant: B."]);
});

test("a client may post only its last reply and what follows it", async () => {
  const site = makeSite(["A.", "B.", "C."].map((text) => ({ reasoning: "Hm.", text })));
  const page = site.page();
  page.use((input, next) => {
    const start = input.messages.findLastIndex(({ role }) => role === "assistant");
    return next.run({ ...input, messages: input.messages.slice(Math.max(0, start)) });
  });
  for (const text of ["a", "b", "c"]) await page.say(text);
  expect(page.messages).toHaveLength(9);
  expect((await site.reloaded()).messages).toEqual(page.messages);
});
