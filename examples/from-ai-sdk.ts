// The model, tools and saved messages of an AI SDK app, unchanged, in a steadyloop run. It suits AI SDK 7 and 6.
import { type ModelMessage, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { BareLoop, textOf } from "steadyloop";
import { fromAiSdk, fromAiSdkTools, fromModelMessages } from "steadyloop/ai-sdk";
import { z } from "zod";

const usage = {
  inputTokens: { total: 60, noCache: 60, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 12, text: 12, reasoning: 0 },
};
// For a real model, with createOpenAICompatible from "@ai-sdk/openai-compatible":
// const model = createOpenAICompatible({ name: "local", baseURL: "http://127.0.0.1:8080/v1" })("my-model");
const model = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const answered = prompt.at(-1)?.role === "tool";
    return {
      content: answered
        ? [{ type: "text", text: "Yes, Bergen has rain too." }]
        : [{ type: "tool-call", toolCallId: "call_1", toolName: "weather", input: '{"city":"Bergen"}' }],
      finishReason: { unified: answered ? "stop" : "tool-calls", raw: undefined },
      usage,
      warnings: [],
    };
  },
});

const tools = {
  weather: tool({
    description: "Current weather in a city",
    inputSchema: z.object({ city: z.string() }),
    execute: ({ city }) => ({ city, sky: "rain" }),
  }),
};
const history: ModelMessage[] = [
  { role: "user", content: "Umbrella in Oslo today?" },
  { role: "assistant", content: "Yes, it is raining." },
];

// This takes the place of generateText({ model, tools, system, messages, stopWhen: stepCountIs(10) }).
await using loop = new BareLoop({
  client: fromAiSdk(model, { contextWindow: 32_000 }), // An AI SDK model does not disclose its window.
  tools: fromAiSdkTools(tools, { weather: { readOnly: true } }), // readOnly calls can run together.
  ...fromModelMessages(history, { system: "Be brief.", model }),
  turnMode: "nonStreaming", // Calls doGenerate, as generateText does. The default calls doStream.
});
loop.on("tool_end", ({ name, content }) => console.log(`${name}: ${textOf(content)}`));

const run = await loop.run("And in Bergen?", { maxTurns: 10 });
console.log(run.text);
console.log(`${loop.conversation.length} messages, ${run.messages.length} of them new.`);
console.log(`${run.usage.inputTokens} tokens in, ${run.usage.outputTokens} out.`);
