import { expect, test } from "vitest";
import { calls, failureOf, instantRetries, makeLoop, makeTool, outline } from "../support/harness.js";

test("after an empty reply no request is sent unchanged, and the prompt to go on never enters the history", async () => {
  const script = [calls("work"), { text: "" }, { text: "" }, "done"];
  const { loop, client } = makeLoop(script, { tools: [makeTool("work")], ...instantRetries() });
  await loop.run("Work.");
  expect(client.requests.slice(1).map(({ messages }) => outline(messages).at(-1))).toEqual([
    "tool: work done",
    expect.stringMatching(/^user: \[Your reply was empty[^\d]*$/),
    expect.stringMatching(/^user: \[Your reply was empty.*2 times/),
  ]);
  expect(outline(loop.conversation)).toEqual([
    "user: Work.",
    "assistant: work()",
    "tool: work done",
    "assistant: done",
  ]);
});

test("a reply that spends the whole output limit on thinking gets one changed retry, and both are billed", async () => {
  const thought = {
    reasoning: "Hm.",
    finishReason: "length",
    usage: { inputTokens: 9, outputTokens: 32_000 },
  } as const;
  const { loop, client } = makeLoop(() => thought, instantRetries());
  const error = await failureOf(loop.run("Think."));
  expect(client.requests.map(({ messages }) => outline(messages).at(-1))).toEqual([
    "user: Think.",
    expect.stringContaining("used up the output limit"),
  ]);
  expect(error).toMatchObject({ code: "provider", run: { usage: { outputTokens: 64_000 } } });
});
