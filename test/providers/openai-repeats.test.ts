import fc from "fast-check";
import { openai } from "steadyloop/openai";
import { expect, onTestFinished, test, vi } from "vitest";

const request = {
  messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }],
  tools: [{ name: "write", description: "Writes.", inputSchema: { type: "object" } }],
  settings: {},
};

/** Everything that a caller can see of one stream. With `alike` off, no two events have the same envelope. */
async function read(choices, alike) {
  const events = choices.map((choice, index) => ({ id: alike ? "c" : `c${index}`, choices: [choice], model: "m" }));
  return readText(events.map((event) => JSON.stringify(event)));
}

async function readText(events) {
  const body = [...events, "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
  const client = openai({
    model: "m",
    baseURL: "http://127.0.0.1/v1",
    probe: false,
    fetch: async () => new Response(body),
  });
  const seen = [];
  const listeners = { onDelta: (delta) => seen.push(delta), onProgress: () => seen.push("progress") };
  const outcome = await client.generate(request, listeners).catch((error) => error.kind);
  return { seen, outcome };
}

// Among them are pieces that equal other strings of the envelope.
const piece = fc.oneof(
  fc.constantFrom("m", "c", "content", ",", ":", "", "\u0000", '"', "\\", "{", "}", "<think>", "</think>", "\n"),
  fc.string({ unit: "grapheme", maxLength: 3 }),
);
const call = (index, text) => ({ index, function: { name: "write", arguments: text } });
const choiceWith = fc.constantFrom(
  (text) => ({ delta: { content: text } }),
  (text) => ({ delta: { role: "assistant", content: text, refusal: null }, finish_reason: null }),
  (text) => ({ delta: { reasoning_content: text, content: null } }),
  (text) => ({ delta: { reasoning: "again", content: text } }),
  (text) => ({ delta: { content: text, reasoning_details: [{ type: "reasoning.text", text: "t" }] } }),
  (text) => ({ delta: { content: text }, finish_reason: "stop" }),
  (text) => ({ delta: { content: text }, usage: { prompt_tokens: 1, completion_tokens: 2 } }),
  (text) => ({ delta: { content: text }, index: 1 }),
  (text) => ({ delta: { tool_calls: [call(0, text)] } }),
  (text) => ({ delta: { tool_calls: [{ index: 0, function: { arguments: text } }] } }),
  (text) => ({ delta: { tool_calls: [call(0, "x"), call(1, text)] } }),
);

test("a stream reads the same whether or not its events share an envelope", async () => {
  const stretch = fc.tuple(choiceWith, fc.array(piece, { maxLength: 50, size: "max" }));
  await fc.assert(
    fc.asyncProperty(fc.array(stretch, { minLength: 1, maxLength: 5 }), async (stretches) => {
      const choices = stretches.flatMap(([choice, pieces]) => pieces.map(choice));
      expect(await read(choices, true)).toEqual(await read(choices, false));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("an event that only begins and ends like those before it is read whole", async () => {
  const event = (middle) => `{"choices":[{"delta":{"content":${middle}}}]}`;
  const { outcome } = await readText([
    ...Array.from({ length: 40 }, () => event('"a"')),
    event('"b","reasoning":"why"'),
    event("7"),
    event("null"),
  ]);
  expect(outcome.parts).toMatchObject([
    { type: "reasoning", text: "why" },
    { type: "text", text: `${"a".repeat(40)}b7` },
  ]);
});

test("a long stream's envelope is parsed a few times, not once an event", async () => {
  const parse = vi.spyOn(JSON, "parse");
  onTestFinished(() => parse.mockRestore());
  const { outcome } = await read(
    Array.from({ length: 1_000 }, (_, index) => ({ delta: { content: `${index} ` } })),
    true,
  );
  expect(outcome.parts[0].text).toMatch(/^0 1 2 .* 999 $/);
  expect(parse.mock.calls.filter(([text]) => text.includes("choices")).length).toBeLessThan(20);
});
