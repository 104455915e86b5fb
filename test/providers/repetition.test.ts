import { anthropic } from "steadyloop/anthropic";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import { chunk, completion, streamed } from "../support/chat-completions.js";
import { eventsOf, instantRetries, makeLoop } from "../support/harness.js";
import { mockServer, type Responder, sse } from "../support/mock-server.js";
import { delta, opening, start } from "./anthropic-server.js";
import { line, ndjson } from "./ollama-server.js";
import { request } from "./requests.js";

const SENTENCE = "Wait, let me check that once more. ";
const times = <T>(item: T, count = 5_000): T[] => Array(count).fill(item);
const options = (baseURL: string) => ({ model: "m", baseURL, probe: false });
const responses = (given: ReturnType<typeof options>) => openai({ ...given, api: "responses" });

describe("a reply that is stuck on one sentence", () => {
  test.each([
    ["Chat's text", openai, times(chunk({ content: SENTENCE }))],
    ["Chat's reasoning", openai, times(chunk({ reasoning_content: SENTENCE }))],
    ["printed reasoning", openai, [chunk({ content: "<think>" }), ...times(chunk({ content: SENTENCE }))]],
    ["a sentence with a formula", openai, times(chunk({ content: "Wait, so x = 5, let me check again. " }))],
    ["a sentence with a call", openai, times(chunk({ content: "I should call read_file(path) again now. " }))],
    ["two words", openai, times(chunk({ content: "I apologize. " }))],
    ["Chinese", openai, times(chunk({ content: "让我再检查一下。" }))],
    ["text after code", openai, [chunk({ content: "```\na\n```\n" }), ...times(chunk({ content: SENTENCE }))]],
    [
      "Responses",
      responses,
      times({ type: "response.output_text.delta", item_id: "m", output_index: 0, delta: SENTENCE }),
    ],
    [
      "Messages",
      anthropic,
      [opening(), start(0, { type: "text" }), ...times(delta(0, { type: "text_delta", text: SENTENCE }))],
    ],
    ["Ollama's text", ollama, [ndjson(...times(line({ content: SENTENCE })))]],
    ["Ollama's thinking", ollama, [ndjson(...times(line({ thinking: SENTENCE })))]],
  ])("is cut early, and the connection closed: %s", async (_, connect, stream) => {
    const server = await mockServer(sse(stream, "hang"));
    let chars = 0;
    const reply = connect(options(server.baseURL)).generate(request(), {
      onDelta: (piece) => {
        if ("text" in piece) chars += piece.text.length;
      },
    });
    await expect(reply).rejects.toMatchObject({
      kind: "bad_reply",
      message: expect.stringMatching(/repeating itself/),
    });
    await server.requests[0]?.closed;
    expect(chars).toBeLessThan(10_000);
  });

  test.each<["streaming" | "nonStreaming", Responder]>([
    ["streaming", streamed(times({ content: SENTENCE }))],
    ["nonStreaming", completion({ content: SENTENCE.repeat(5_000) })],
  ])("is a failed attempt that leaves no trace in later requests: %s", async (turnMode, stuck) => {
    const server = await mockServer(stuck, completion({ content: "Done." }));
    const { loop, events } = makeLoop([], { client: openai(options(server.baseURL)), turnMode, ...instantRetries() });
    expect((await loop.run("Go.")).text).toBe("Done.");
    await loop.run("More.");
    expect(eventsOf(events, "retry")).toMatchObject([{ kind: "bad_reply" }]);
    expect(server.requests.at(-1)?.text).not.toContain("once more");
  });
});

test.each<[string, string[], object?]>([
  ["a table of equal rows", times("| not yet known | none |\n")],
  ["equal rows of CSV", times("north,open,none\n")],
  ["CSV with spaces in its fields", times("Jane Doe,not yet known,New York\n")],
  ["lines of code", times('print("one more of these")\n')],
  ["a fenced block", ["``", "`\n", ...times("echo one more line\n"), "```"]],
  ["sentences that count up", times("").map((_, index) => `This is line ${index} of the list. `)],
  ["a refrain", times(SENTENCE, 100)],
  ["a sentence that was asked for", times(SENTENCE), { stopRepetition: false }],
])("a reply is untouched if it is %s", async (_, pieces, own) => {
  const { baseURL } = await mockServer(streamed(pieces.map((content) => ({ content }))));
  const { parts } = await openai({ ...options(baseURL), ...own }).generate(request(), { onDelta() {} });
  expect(parts).toEqual([{ type: "text", text: pieces.join("") }]);
});
