import type { ModelMessage } from "ai";
import { BareLoop, type Message, type ModelSettings } from "steadyloop";
import { type AiSdkModel, fromAiSdk, fromModelMessages } from "steadyloop/ai-sdk";
import { describe, expect, it, vi } from "vitest";
import { completion } from "../support/chat-completions.js";
import { json, mockServer, sse } from "../support/mock-server.js";
import {
  anthropicReply,
  blocks,
  geminiChunk,
  models,
  question,
  RESPONSES_CALL,
  responsesEvents,
  weather,
} from "./models.js";

describe("the Responses API", () => {
  const thought = { type: "reasoning", id: "rs_1", encrypted_content: "SEALED" };
  const calls = sse(responsesEvents([thought, RESPONSES_CALL]));
  const answers = sse(responsesEvents([{ type: "message", id: "msg_1", text: "Wet." }]));

  it("is not relied on to store anything", async () => {
    const server = await mockServer(calls, answers);
    const loop = new BareLoop({ client: fromAiSdk(models.responses(server)), tools: [weather] });
    for (const input of ["Umbrella?", "Sure?"]) await loop.run(input);
    expect(server.requests[2]?.body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] });
    expect(server.requests[2]?.text).toMatch(/SEALED.*Rain in Oslo.*Wet\./);
    expect(server.requests[2]?.text).not.toContain("item_reference");
  });

  it("goes on without the items that a caller had it store, once they have expired", async () => {
    const expired = json({ error: { message: "Item with id 'rs_1' not found.", type: "invalid_request_error" } }, 404);
    const server = await mockServer(calls, answers, expired, answers);
    const client = fromAiSdk(models.responses(server), { providerOptions: { openai: { store: true } } });
    const loop = new BareLoop({ client, tools: [weather] });
    for (const input of ["Umbrella?", "Sure?"]) await loop.run(input);
    expect(server.requests.map(({ text }) => text.includes("item_reference"))).toEqual([false, true, true, false]);
    expect(server.requests[3]?.text).toMatch(/Rain in Oslo.*Wet\./);
  });

  it("keeps storing for a caller who chains responses", async () => {
    const server = await mockServer(answers);
    const providerOptions = { openai: { previousResponseId: "resp_0" } };
    await fromAiSdk(models.responses(server), { providerOptions }).generate(question, { onDelta() {} });
    expect(server.requests[0]?.body).not.toHaveProperty("store");
  });
});

describe("settings.reasoning", () => {
  const settings: ModelSettings = { reasoning: "low" };

  it.each(["compatible", "compatible6"] as const)(
    "reaches the server through %s, and wins over the option",
    async (name) => {
      const server = await mockServer(completion({ content: "ok" }));
      await fromAiSdk(models[name](server), { reasoning: "high" }).generate({ ...question, settings });
      expect(server.requests[0]?.body.reasoning_effort).toBe("low");
    },
  );

  it.each([
    ["openai.responses", "gpt-5", { openai: { store: false, reasoningEffort: "low" } }],
    ["azure.chat", "mine", { openai: { reasoningEffort: "low" } }],
    ["google.generative-ai", "gemini-2.5-pro", { google: { thinkingConfig: { thinkingBudget: 2048 } } }],
    ["google.vertex.chat", "gemini-3-pro", { google: { thinkingConfig: { thinkingLevel: "low" } } }],
    ["gateway", "anthropic/claude-opus-4.5", { anthropic: { thinking: { type: "enabled", budgetTokens: 2048 } } }],
    ["router.chat", "anthropic/claude-opus-4.5", { router: { reasoningEffort: "low" } }],
    ["amazon-bedrock", "nova", undefined],
  ])("is an option of the package %s in AI SDK 6, or a warning", async (provider, modelId, expected) => {
    const doGenerate = vi.fn(async (_: { providerOptions?: object }) => ({ content: [{ type: "text", text: "ok" }] }));
    const model: AiSdkModel = { specificationVersion: "v3", provider, modelId, doGenerate, doStream: doGenerate };
    const onWarning = vi.fn();
    await fromAiSdk(model).generate({ ...question, settings }, { onWarning });
    expect(doGenerate.mock.calls[0]?.[0].providerOptions).toEqual(expected);
    expect(onWarning).toHaveBeenCalledTimes(expected ? 0 : 1);
  });

  it.each([
    ["google", "Thinking is not enabled for this model.", sse([geminiChunk([{ text: "ok" }], "STOP")])],
    ["anthropic", "thinking: Extra inputs are not permitted", anthropicReply(blocks.text("ok"))],
  ] as const)("is left out, with one warning, if %s says %j", async (name, message, answer) => {
    const server = await mockServer((response, received) =>
      (/"thinking(Config)?":/.test(received.text) ? json({ error: { message } }, 400) : answer)(response, received),
    );
    const client = fromAiSdk(models[name](server));
    const onWarning = vi.fn();
    for (const _ of [1, 2]) await client.generate({ ...question, settings }, { onWarning, onDelta() {} });
    expect([server.requests.length, onWarning.mock.calls.length]).toEqual([3, 1]);
  });
});

it("makes sources of what grounds Gemini's answer", async () => {
  const groundingMetadata = { groundingChunks: [{ web: { uri: "https://example.com/", title: "Oslo" } }] };
  const server = await mockServer(
    sse([{ candidates: [{ groundingMetadata }] }, geminiChunk([{ text: "Wet." }], "STOP")]),
  );
  const { sources } = await new BareLoop({ client: fromAiSdk(models.google(server)) }).run("Umbrella?");
  expect(sources).toEqual([{ type: "source", url: "https://example.com/", title: "Oslo" }]);
});

describe("a search in an earlier conversation goes back", () => {
  const names = { toolCallId: "srvtoolu_1", toolName: "web_search" };
  const value = [
    { type: "web_search_result", url: "https://a.example/", title: "A", pageAge: null, encryptedContent: "SEALED" },
  ];
  const call = { type: "tool-call", ...names, input: { query: "Oslo" }, providerExecuted: true } as const;
  const result = { type: "tool-result", ...names, output: { type: "json", value } } as const;

  async function replayed(history: (model: AiSdkModel) => object) {
    const server = await mockServer(anthropicReply(blocks.text("Yes.")));
    const model = models.anthropic(server);
    await new BareLoop({ client: fromAiSdk(model), ...history(model) }).run("Sure?");
    expect(server.requests[0]?.body.messages).toMatchObject([
      {},
      { content: [{ type: "server_tool_use" }, { content: [{ encrypted_content: "SEALED" }] }, { text: "Wet." }] },
      {},
    ]);
  }

  it("from the opaque parts that version 0.1.0 stored", async () => {
    const author = { provider: "anthropic.messages", model: "claude-sonnet-4-5" };
    const start = {
      part: { type: "custom", kind: "anthropic.message_start" },
      options: { anthropic: { id: "msg_1" } },
    };
    const opaque = [
      start,
      { part: call },
      { part: result },
      { source: { type: "source", url: "https://a.example/" } },
    ].map((kept) => ({ type: "reasoning", text: "", providerData: { aiSdk: { ...author, ...kept } } }));
    const reply = { id: "m2", role: "assistant", parts: [...opaque, { type: "text", text: "Wet." }] } as Message;
    await replayed(() => ({ messages: [...question.messages, reply] }));
  });

  it("from the AI SDK's messages, as one part", async () => {
    const history: ModelMessage[] = [
      { role: "user", content: "Oslo?" },
      { role: "assistant", content: [call, result, { type: "text", text: "Wet." }] },
    ];
    await replayed((model) => {
      const imported = fromModelMessages(history, { model });
      expect(imported.messages[1]).toMatchObject({ parts: [{ type: "provider_tool", result: value }, {}] });
      return imported;
    });
  });
});
