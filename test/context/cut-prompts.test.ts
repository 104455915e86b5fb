import { BareLoop, type ModelClient, memoryStore } from "steadyloop";
import { expect, test } from "vitest";

const counter = (text: string) => Math.ceil(text.length / 4);

/** Thirty messages of about 800 tokens, each in a loop of its own. */
async function chatWith(report: (tokens: number, index: number) => number) {
  const [store, sizes, warnings] = [memoryStore(), [] as number[], [] as string[]];
  const client: ModelClient = {
    model: "local",
    async generate({ messages }) {
      sizes.push(
        counter(messages.flatMap(({ parts }) => parts.map((part) => (part.type === "text" ? part.text : ""))).join("")),
      );
      const usage = { inputTokens: report(sizes.at(-1) as number, sizes.length), outputTokens: 2 };
      return { parts: [{ type: "text", text: `${sizes.length} ${"word ".repeat(600)}` }], finishReason: "stop", usage };
    },
  };
  let window = 0;
  for (let index = 0; index < 30; index++) {
    const loop = await BareLoop.open({ client, store, sessionId: "s", managers: { context: { counter } } });
    loop.on("warning", ({ code }) => warnings.push(code));
    await loop.run(`Message ${index}.`);
    window = loop.contextUsage.window;
    await loop.close();
  }
  return { sizes, warnings, window };
}

test("a count that stands still while the prompt grows gives one warning, and becomes the window", async () => {
  const { sizes, warnings, window } = await chatWith((tokens) => Math.min(tokens, 4_096));
  expect([warnings, window]).toEqual([["prompt_truncated"], 4_096]);
  expect(sizes.filter((tokens) => tokens > 4_096)).toHaveLength(3);
});

test.each([
  ["is honest", (tokens: number) => tokens],
  ["grows slowly, as when old reasoning is dropped", (_: number, index: number) => 5_000 + 20 * index],
  ["is a test double's small constant", () => 100],
])("a count that %s is left alone", async (_, report) => {
  expect(await chatWith(report)).toMatchObject({ warnings: [], window: 200_000 });
});
