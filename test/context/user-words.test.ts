import {
  type CompactionRequest,
  type Compactor,
  ContextManager,
  defaultCompactor,
  type MessageInput,
  summarizingCompactor,
} from "steadyloop";
import { describe, expect, test, vi } from "vitest";
import { eventsOf, failureOf, makeClient, outline, sent } from "../support/harness.js";
import { dump, refusal, type SizedOptions, sizedLoop, sizedTool, sizeOf, text, toolTurn, working } from "./sizes.js";

const RULE = "Rename the billing tables, and never touch the audit table.";
const QUESTION = "Shall I rename the views too?";
const user = (content: string): MessageInput => ({ role: "user", content });
const assistant = (content: string): MessageInput => ({ role: "assistant", content });
const traffic = Array.from({ length: 9 }, (_, index) => toolTurn(`call${index}`, 1_000)).flat();
/** It stands alone, so no reply is kept for its sake. */
const request = (number: number, tokens: number) => user(text(tokens, `This is request ${number}:`));
const NEXT = "Now count the rows.";

describe.each<[string, () => Compactor]>([
  ["the default compactor", () => defaultCompactor],
  ["the summarising compactor", () => summarizingCompactor({ client: makeClient(() => text(5_000, "the gist")) })],
])("%s", (_, compactor) => {
  const loopOf = (script: Parameters<typeof sizedLoop>[0], options: SizedOptions = {}) =>
    sizedLoop(script, { ...options, context: { compactor: compactor(), ...options.context } });

  async function sentAfter(messages: MessageInput[], input = NEXT, options: SizedOptions = {}) {
    const { loop, client, events } = loopOf(["ok"], { ...options, messages });
    await loop.run(input);
    expect(eventsOf(events, "compacted")).toHaveLength(1);
    return sent(client.requests[0]);
  }

  test("keeps the task, the question and its answer through 24 tool turns", async () => {
    const work = working(24);
    const { loop, client, events } = loopOf(({ messages }) => (messages.length === 1 ? QUESTION : work()), {
      tools: [sizedTool("read", 800)],
    });
    await loop.run(RULE);
    await loop.run("yes");
    expect(eventsOf(events, "compacted").length).toBeGreaterThan(2);
    for (const each of client.requests.slice(1))
      expect(outline(sent(each)).slice(0, 3)).toEqual([`user: ${RULE}`, `assistant: ${QUESTION}`, "user: yes"]);
    expect(outline(loop.conversation)[3]).toContain("do not repeat finished work");
  });

  test("keeps the first and the latest messages once their share is full", async () => {
    const chat = Array.from({ length: 60 }, (_, index) => [request(index + 1, 100), assistant(text(50))]).flat();
    const messages = await sentAfter([user("Hello!"), assistant("Hello."), ...chat, ...traffic]);
    const kept = Array.from(dump(messages).matchAll(/request (\d+):/g), ([, number]) => Number(number));
    expect(kept).toEqual([1, 2, 3, 4, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60]);
  });

  test("cuts the middle of a huge paste before it drops a short message", async () => {
    const paste = user(`Here is the log. ${text(6_000)} Never restart the server.`);
    const messages = await sentAfter([request(1, 20), request(2, 20), paste, request(3, 20), ...traffic]);
    expect(dump(messages)).toMatch(/request 1.*request 2.*Here is the log.*were cut.*Never restart.*request 3/);
    expect(sizeOf(messages.slice(0, 4))).toBeLessThan(2_000);
  });

  test.each([
    { tokens: 1_000, shown: /"type":"file"/ },
    { tokens: 3_000, shown: /The file \\"plan.pdf\\" was removed/ },
  ])("keeps the text beside a file of $tokens tokens, and the file if it fits", async ({ tokens, shown }) => {
    const file = { type: "file", name: "plan.pdf", url: "https://example.com/plan.pdf" } as const;
    const first: MessageInput = { role: "user", parts: [{ type: "text", text: RULE }, file] };
    const [kept] = await sentAfter([first, ...traffic], NEXT, { context: { mediaCounter: () => tokens } });
    expect(dump(kept)).toContain(RULE);
    expect(dump(kept)).toMatch(shown);
  });

  test("gives up an old file after a refusal, since it may be far larger than it seems", async () => {
    const file = { type: "file", url: "https://example.com/book.pdf" } as const;
    const { loop, client } = loopOf((asked) => (dump(asked).includes("book.pdf") ? refusal() : "ok"), {
      messages: [{ role: "user", parts: [{ type: "text", text: RULE }, file] }, ...traffic.slice(-8)],
      context: { mediaCounter: () => 100 },
    });
    await loop.run(NEXT);
    expect(dump(client.requests[1])).toContain(RULE);
  });

  test("keeps only the end of an old question, without its reasoning", async () => {
    const parts = [
      { type: "reasoning", text: "hm" },
      { type: "text", text: `${"Some findings. ".repeat(100)}Drop the backups?`, providerData: { a: { id: "1" } } },
    ] as const;
    const messages = await sentAfter([user(RULE), { role: "assistant", parts }, user("no"), ...traffic]);
    expect(messages[1]?.parts).toEqual([
      { type: "text", text: expect.stringMatching(/^\[…\] .{283}Drop the backups\?$/) },
    ]);
    expect(outline(messages)[2]).toBe("user: no");
  });

  test("keeps both ends of a long plan right before the yes that it got", async () => {
    const messages = await sentAfter([user(RULE), assistant(`First, ${text(9_000)} Shall I?`)], "yes");
    expect(outline(messages).slice(-2)).toEqual([expect.stringMatching(/^assistant: First.*Shall I\?$/s), "user: yes"]);
  });

  test("keeps a question that is still open when the host compacts", async () => {
    const { loop } = loopOf([], {
      messages: [request(1, 1_000), assistant(`${text(1_000)} ${"That is the plan. ".repeat(5)}${QUESTION}`)],
    });
    await loop.compact();
    expect(sizeOf(loop.conversation)).toBeLessThan(2_000);
    expect(dump(loop.conversation[0])).toContain(text(1_000));
    expect(outline(loop.conversation).at(-1)).toMatch(/^assistant: .*views too\?$/s);
  });

  test("keeps the rule when the system prompt takes all of a salvage's target", async () => {
    const { loop, client } = loopOf([refusal(), "ok"], {
      system: text(5_000),
      messages: [user(text(50, RULE)), ...traffic.slice(-4)],
    });
    await loop.run(NEXT);
    expect(dump(client.requests[1])).toContain(RULE);
    expect(sizeOf(client.requests[1])).toBeLessThan(5_500);
  });

  test("keeps the rule beside an input that takes most of the window", async () => {
    const messages = await sentAfter([user(text(50, RULE)), ...traffic], text(9_000));
    expect(dump(messages)).toContain(RULE);
  });

  test("keeps none with a share of 0", async () => {
    expect(dump(await sentAfter([user(RULE), ...traffic], NEXT, { context: { userShare: 0 } }))).not.toContain(RULE);
  });
});

test("a text that is cut twice tells how much is missing in all", async () => {
  const paste = text(9_000, "Here is the log.");
  const { loop } = sizedLoop([], { messages: [user(paste), request(2, 20)] });
  await loop.compact();
  await loop.compact({ targetTokens: 600 });
  const [, head = "", missing, tail = ""] =
    /^user: (.*)\n\[… (\d+) .*\n(.*)$/.exec(outline(loop.conversation)[0] ?? "") ?? [];
  expect(head.length + tail.length).toBeLessThan(50);
  expect(head.length + Number(missing) + tail.length).toBe(paste.length);
});

test("the summariser reads the user's words in their place once, though they stay", async () => {
  const client = makeClient(() => "the gist");
  const { loop, events } = sizedLoop(working(12), {
    messages: [user(RULE), ...traffic],
    tools: [sizedTool("read", 1_000)],
    context: { compactor: summarizingCompactor({ client }) },
  });
  await loop.run(NEXT);
  expect(eventsOf(events, "compacted").length).toBeGreaterThan(1);
  expect(dump(client.requests).match(/audit table\.\S*\s\w+/g)).toEqual(["audit table.\\nassistant: called"]);
});

test("a user's compactor is told the share, and one that lowers the target gets no more than that", async () => {
  const compactor = vi.fn((asked: CompactionRequest) => defaultCompactor({ ...asked, targetTokens: 500 }));
  const chat = Array.from({ length: 90 }, (_, index) => request(index, 100));
  const { loop, client } = sizedLoop(["ok"], { messages: chat, context: { compactor, userShare: 0.3 } });
  await loop.run(NEXT);
  expect(compactor.mock.calls[0]?.[0].userTokens).toBe(3_000);
  expect(sizeOf(client.requests[0])).toBeLessThanOrEqual(500);
});

test.each([-0.1, 0.5, Number.NaN])("a userShare of %d is refused", async (userShare) => {
  expect((await failureOf(() => new ContextManager({ userShare }))).message).toMatch(/userShare.*0 to 0.4/);
});
