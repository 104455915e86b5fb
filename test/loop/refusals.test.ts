import {
  type Message,
  type ModelRequest,
  memoryStore,
  ProviderError,
  readRequest,
  readTranscript,
  type ToolResultPart,
} from "steadyloop";
import { describe, expect, test } from "vitest";
import { ID, openLoop, type StoredOptions } from "../durability/stored.js";
import {
  calls,
  eventsOf,
  failureOf,
  makeClient,
  makeLoop,
  makeTool,
  outline,
  resultsIn,
  type Script,
} from "../support/harness.js";

const image = (data: string) => ({ type: "image", mediaType: "image/png", data }) as const;
const [GOOD, BROKEN] = ["R09PRA==", "QlJPS0VO"];
const has = (request: Pick<ModelRequest, "messages">, text: string) => JSON.stringify(request.messages).includes(text);
const refusal = (status = 400) => new ProviderError("bad_request", "Could not process it.", { status });
const tools = [
  makeTool("good", () => image(GOOD)),
  makeTool("broken", () => [{ type: "text", text: "chart.png" }, image(BROKEN)]),
  makeTool("pay", () => "paid; POISON"),
  makeTool("work"),
];

/** A provider with a rule, and a session that is opened anew for each message. */
function chat(rule: (request: ModelRequest) => Error | false, options: StoredOptions = {}) {
  const store = memoryStore();
  const requests: ModelRequest[] = [];
  const refused: ModelRequest[] = [];
  async function say(input, script: Extract<Script, readonly unknown[]> = ["ok"]) {
    const replies = [...script];
    const { loop, events } = await openLoop(
      store,
      (request) => {
        const error = rule(request);
        (error ? refused : requests).push(request);
        return error || (replies.shift() as never);
      },
      { tools, managers: { retry: { maxRetries: 0 } }, ...options },
    );
    const run = await loop.run(input).catch((error) => error);
    await loop.close();
    return { run, conversation: loop.conversation, setAside: eventsOf(events, "set_aside") };
  }
  return { store, say, requests, refused };
}

const refusing =
  (text: string, error = refusal) =>
  (request: ModelRequest) =>
    has(request, text) && error();

describe.each([
  ["a 400", refusal],
  ["a 404", () => refusal(404)],
  ["a 500", () => new ProviderError("server", "Failed to load the image.", { status: 500 })],
])("an image that brings %s", (_, error) => {
  test("is set aside alone, the run goes on, and no later request is refused", async () => {
    const { say, store, requests, refused } = chat(refusing(BROKEN, error));
    const { run, setAside } = await say("Look.", [calls("good"), calls("broken"), "I saw one."]);
    expect(run.text).toBe("I saw one.");
    expect(setAside).toMatchObject([{ what: "media", messageIds: [run.messages[4].id], reason: error().message }]);
    expect(outline(requests[2]?.messages ?? []).at(-1)).toMatch(/^tool: chart.png\[An image was set aside/);
    expect((await say("Hello?")).run.text).toBe("ok");
    expect([refused.length, has(requests[3] as ModelRequest, GOOD)]).toEqual([error().status === 400 ? 2 : 3, true]);
    expect(has(await readTranscript(store, ID), BROKEN)).toBe(true);
    expect((await readRequest(store, ID, { turn: 3 })).messages).toEqual(requests[2]?.messages);
  });
});

test("a result that is refused becomes a note, which says that the call's effects stand", async () => {
  const { say, requests } = chat(refusing("POISON"));
  const { run, setAside } = await say("Pay.", [calls("good"), calls("pay"), "Paid."]);
  expect([run.text, setAside[0]?.what]).toEqual(["Paid.", "results"]);
  expect(outline(requests[2]?.messages ?? []).at(-1)).toMatch(/succeeded, and its effects stand/);
  expect(has(requests[2] as ModelRequest, GOOD)).toBe(true);
});

test("a call whose own arguments are refused becomes a note that names it", async () => {
  const { say } = chat(refusing("POISON"));
  const said = await say("Work.", [{ calls: [{ name: "work", input: { text: "POISON" } }] }, "Done."]);
  expect(outline(said.conversation)).toEqual([
    "user: Work.",
    expect.stringContaining("work succeeded, and its effects stand"),
    "assistant: Done.",
  ]);
});

test("a compaction that drops such a note still names the call", async () => {
  const script = [{ calls: [{ name: "work" }] }, refusal(), refusal(), ...Array(9).fill("word ".repeat(300))];
  const { loop } = makeLoop(script, { tools });
  for (let index = 0; index < 9; index++) await loop.run(`Message ${index}.`);
  await loop.compact();
  expect(has({ messages: loop.conversation }, "set aside")).toBe(false);
  expect(has({ messages: loop.conversation }, "work ×1")).toBe(true);
});

test.each([
  [
    "a file",
    [
      { type: "text", text: "Read this." },
      { type: "file", mediaType: "audio/mpeg", data: BROKEN },
    ],
    BROKEN,
    /^user: Read this. \[A file/,
  ],
  ["text", "POISON", "POISON", /^user: \[A message was set aside/],
])("a run whose own input has %s that is refused fails, and the next gets through", async (_, input, text, left) => {
  const { say } = chat(refusing(text));
  await say("Never touch the audit table.");
  const failed = await say(input);
  expect([failed.run.code, failed.setAside]).toEqual(["provider", []]);
  expect(outline((await say("Hello?")).conversation)).toEqual([
    "user: Never touch the audit table.",
    "assistant: ok",
    expect.stringMatching(left),
    "user: Hello?",
    "assistant: ok",
  ]);
});

test("what was once accepted is given up only for a second run, and then the user's words stay", async () => {
  let strict = false;
  const { say } = chat((request) => strict && refusing("POISON")(request));
  await say("Pay.", [calls("pay"), "Paid."]);
  await say("Thanks.");
  strict = true;
  expect((await say("One.")).run.code).toBe("provider");
  const lines = outline((await say("Two.")).conversation);
  expect(lines.slice(0, 4)).toEqual([
    "user: Pay.",
    expect.stringContaining("pay succeeded"),
    "assistant: Paid.",
    "user: Thanks.",
  ]);
  expect(lines.at(-1)).toBe("assistant: ok");
});

test("a content filter that withholds every reply lets the next message through", async () => {
  const { loop } = makeLoop((request) => (has(request, "POISON") ? { finishReason: "content_filter" } : "ok"));
  await failureOf(loop.run("POISON"));
  expect((await loop.run("Hello?")).text).toBe("ok");
});

describe("behind a limit on the size of a body", () => {
  const limited = (chars: number) => (request: ModelRequest) =>
    JSON.stringify(request.messages).length > chars && new ProviderError("too_large", "Too large.", { status: 413 });
  let shots = 0;
  const shot = makeTool("shot", () => image(`${++shots}`.padEnd(270_000, "A")));
  const imagesIn = (messages: readonly Message[]) =>
    resultsIn(messages).flatMap(({ content }: ToolResultPart) => content.filter(({ type }) => type === "image")).length;

  test("old screenshots go after one refusal, and from then on ahead of time", async () => {
    const { say, requests, refused } = chat(limited(1_048_576), { tools: [shot] });
    for (let index = 0; index < 12; index++) {
      expect((await say("Look.", [calls("shot"), "Seen."])).run.text).toBe("Seen.");
      expect(imagesIn(requests.at(-1)?.messages.slice(-2) ?? [])).toBe(1);
    }
    expect(refused).toHaveLength(1);
  });

  test("of four in one turn, the newest stays", async () => {
    const { say } = chat(limited(1_048_576), { tools: [shot] });
    const { conversation } = await say("Look.", [calls("shot", "shot", "shot", "shot"), "Seen."]);
    expect(resultsIn(conversation).map(({ content }) => content[0]?.type)).toEqual(["text", "text", "text", "image"]);
  });

  test("a chat of text alone goes on for ever", async () => {
    const { say, refused } = chat(limited(20_000));
    for (let index = 0; index < 40; index++) {
      expect((await say(`Message ${index}.`, [`${index} ${"word ".repeat(300)}`])).run.status).toBe("completed");
    }
    expect(refused.length).toBeLessThan(4);
  });
});

test.each([
  ["a bad key", new ProviderError("auth", "No key.", { status: 401 }), 2],
  ["a quota", new ProviderError("quota", "No credit.", { status: 402 }), 2],
  ["an unknown model", refusal(404), 4],
  ["a bad option", refusal(), 14],
])("%s sets nothing aside", async (_, error, mostRequests) => {
  let broken = false;
  const { say, refused } = chat(() => broken && error);
  const { conversation } = await say("Look.", [calls("good"), "Seen."]);
  broken = true;
  const failed = [await say("One."), await say("Two.")];
  expect(failed.map(({ run, setAside }) => [run.code, setAside])).toEqual(Array(2).fill(["provider", []]));
  expect(refused.length).toBeLessThanOrEqual(mostRequests);
  broken = false;
  expect(outline((await say("Three.")).conversation)).toEqual([
    ...outline(conversation),
    ...["user: One.", "user: Two.", "user: Three.", "assistant: ok"],
  ]);
});

test("a cancel in the middle of a step puts the conversation back", async () => {
  const { loop } = makeLoop([calls("good"), refusal(), () => void loop.cancel() ?? "late"], { tools });
  await failureOf(loop.run("Look."));
  expect(has({ messages: loop.conversation }, GOOD)).toBe(true);
});

test("a fallback gets the conversation whole, and one that is down does not keep the session stuck", async () => {
  const second = makeClient(["Seen.", new ProviderError("auth", "No key.")]);
  const script = (request) => refusing(BROKEN)(request) || (request.messages.length === 1 ? calls("broken") : "ok");
  const { loop } = makeLoop(script, { tools, managers: { fallback: [second] } });
  expect((await loop.run("Look.")).text).toBe("Seen.");
  expect(has(second.requests[0] as ModelRequest, BROKEN)).toBe(true);
  await failureOf(loop.run("One."));
  expect((await loop.run("Two.")).text).toBe("ok");
});

test.each([500, 403])("an outage with status %i sets nothing aside, at whichever request it ends", async (status) => {
  for (let length = 1; length <= 12; length++) {
    let left = 0;
    const { say } = chat(() => left-- > 0 && new ProviderError("server", "Down.", { status }));
    const { conversation } = await say("Never touch the audit table.", [calls("good"), "Noted."]);
    left = length;
    const later = [await say("One.", ["a", "b", "c"]), await say("Two.", ["a", "b", "c"])];
    expect(later.flatMap(({ setAside }) => setAside)).toEqual([]);
    expect(later[1]?.conversation.slice(0, 4)).toEqual(conversation);
  }
});

test.each([true, false])("a refused result, readOnly %s, does not take a receipt beside it along", async (readOnly) => {
  const own = [makeTool("pay", () => "receipt 71, with many details"), makeTool("fetch", () => "POISON", { readOnly })];
  const { conversation } = await chat(refusing("POISON"), { tools: own }).say("Go.", [calls("pay", "fetch"), "Done."]);
  expect(outline(conversation)[2]).toMatch(/^tool: receipt 71, with many details \| \[This call/);
});

test("the user's words stay when an old reply comes to be refused", async () => {
  let strict = false;
  const { say } = chat((request) => strict && refusing("POISON")(request));
  await say("Never touch the audit table.", ["POISON"]);
  await say("Thanks.");
  strict = true;
  await say("One.");
  const lines = outline((await say("Two.")).conversation);
  expect([lines[0], lines[2], lines.at(-1)]).toEqual([
    "user: Never touch the audit table.",
    "user: Thanks.",
    "assistant: ok",
  ]);
});

test("a 413 for a linked image teaches no limit", async () => {
  const linked = makeTool("link", () => ({ type: "image", url: "https://example.com/huge.png" }));
  const tooLarge = () => new ProviderError("too_large", "Too large.", { status: 413 });
  const { say } = chat(refusing("huge.png", tooLarge), { tools: [linked] });
  await say("Look.", [calls("link"), "Seen."]);
  for (let index = 0; index < 3; index++) expect((await say("word ".repeat(200))).setAside).toEqual([]);
});
