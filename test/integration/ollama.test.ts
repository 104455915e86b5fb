import { BareLoop, FrontierProfile, type Message, type ModelRequest, type Part, tool } from "steadyloop";
import { type OllamaOptions, ollama } from "steadyloop/ollama";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { type OllamaWithModels, startOllamaWithModels } from "./servers/ollama-models.js";

const QUESTION = "What is the weather in Oslo?";
const settings = { temperature: 0, maxOutputTokens: 48 };

let server: OllamaWithModels;

beforeAll(async () => {
  server = await startOllamaWithModels();
  return server.stop;
});

function connect(options: Partial<OllamaOptions> = {}) {
  return ollama({ model: server.model, baseURL: server.baseURL, ...options });
}

function message(role: Message["role"], ...parts: Part[]): Message {
  return { id: "m", role, parts };
}

function asking(text: string, fields: Partial<ModelRequest> = {}): ModelRequest {
  return { messages: [message("user", { type: "text", text })], tools: [], settings, ...fields };
}

function weatherTool() {
  const lookUp = vi.fn((_city: string) => "It is raining in Oslo, 7 degrees.");
  const weather = tool({
    name: "weather",
    description: "Current weather in a city",
    input: z.object({ city: z.enum(["Oslo", "Lima"]) }),
    execute: ({ city }) => lookUp(city),
  });
  return { lookUp, tools: [weather] };
}

describe.each(["streaming", "nonStreaming"] as const)("%s turns", (turnMode) => {
  test.each(["auto", "required"] as const)(
    "a call with toolChoice %s is made, run and answered",
    async (toolChoice) => {
      const { lookUp, tools } = weatherTool();
      // This tiny model garbles its call at the slightest change of prompt, so it is shown no built-in tool.
      const loop = new BareLoop({ client: connect(), tools, settings, turnMode, profile: FrontierProfile });
      let shown = "";
      loop.on("text_delta", ({ text }) => {
        shown += text;
      });
      const run = await loop.run(QUESTION, { settings: { toolChoice }, maxTurns: 3 });
      expect(lookUp.mock.calls).toEqual([["Oslo"]]);
      // Only the tool's result can have told the model this.
      expect(run.text).toContain("7 degrees");
      expect(shown).toBe(turnMode === "streaming" ? run.text : "");
      expect(run.usage.estimated).toBeUndefined();
    },
  );
});

test("an answer is held to its schema", async () => {
  const output = z.object({ capital: z.enum(["Oslo", "Lima"]), coastal: z.boolean() });
  const run = await new BareLoop({ client: connect(), settings }).run("What is the capital of Norway?", { output });
  expect(run).toMatchObject({ turns: 1, output: { capital: expect.any(String), coastal: expect.any(Boolean) } });
});

test("the output limit, stop sequences and the seed are honoured, and a cached prompt still counts", async () => {
  const client = connect();
  const sampled = asking("Tell a story.", { settings: { temperature: 1, topP: 0.95, seed: 7, maxOutputTokens: 6 } });
  const first = await client.generate(sampled);
  expect(first).toMatchObject({ finishReason: "length", usage: { outputTokens: 6 } });
  expect(await client.generate(sampled)).toEqual(first);
  const stopped = await client.generate(asking("Tell a story.", { settings: { ...settings, stopSequences: [" "] } }));
  expect(stopped).toMatchObject({ finishReason: "stop", parts: [{ text: expect.stringMatching(/^\S+$/) }] });
});

test("another provider's history is accepted", async () => {
  const messages = [
    message("assistant", { type: "reasoning", text: "Hm", providerData: { anthropic: { signature: "s" } } }),
    message(
      "user",
      { type: "text", text: "Look \ud83d [img-3]" },
      { type: "image", mediaType: "image/png", data: "iVBORw0KGgo" },
      { type: "file", mediaType: "application/pdf", data: "not base64!" },
    ),
    message("assistant", { type: "tool_call", callId: "toolu_1", name: "1 odd.name", input: [1] }),
    message("tool", { type: "tool_result", callId: "toolu_1", name: "1 odd.name", content: [], isError: true }),
    message("user", { type: "text", text: "Say hello." }),
  ];
  const reply = await connect().generate({ messages, tools: [], settings: { maxOutputTokens: 2 } });
  expect(reply.usage?.inputTokens).toBeGreaterThan(40);
});

test("odd schemas are accepted, as a tool and as a grammar", async () => {
  const inputSchema = {
    type: ["object", "null"],
    $defs: { node: { type: "object", properties: { next: { $ref: "#/$defs/node" } } } },
    properties: {
      any: true,
      tree: { $ref: "#/$defs/node" },
      code: { type: "string", pattern: "(?=a)\\d+", required: true, description: 7 },
      kind: { oneOf: [{ const: 1 }, { allOf: [{ type: "string" }] }] },
    },
  };
  const tools = [{ name: "files/read", description: "Odd", inputSchema }];
  const reply = await connect().generate(asking("Go", { tools, settings: { ...settings, toolChoice: "required" } }));
  expect(reply.parts).toMatchObject([{ type: "tool_call", name: "files/read" }]);
});

test("a cancel stops the reply, and frees the model for the next", async () => {
  const controller = new AbortController();
  const long = asking("Count from 1 to 5000.", { settings: { temperature: 0 } });
  const listeners = { signal: controller.signal, onDelta: () => controller.abort("Stop") };
  await expect(connect().generate(long, listeners)).rejects.toBe("Stop");
  await connect().generate(asking("Hi", { settings: { maxOutputTokens: 1 } }));
});

describe("the window", () => {
  test.each([
    [undefined, 8192],
    [100_000, 8192],
    [128, 128],
  ])("that is reported for the option %s is the one that is served", async (contextWindow, served) => {
    const client = connect({ contextWindow });
    expect(await client.contextWindow?.({})).toBe(served);
    await client.generate(asking("Hi", { settings: { maxOutputTokens: 1 } }));
    expect(await server.loadedWindows()).toEqual([served]);
  });

  test.each([undefined, () => {}])("is never met by dropping old messages", async (onDelta) => {
    const turns = Array.from({ length: 41 }, (_, at) =>
      message(at % 2 ? "assistant" : "user", { type: "text", text: "One more line." }),
    );
    const attempt = connect({ contextWindow: 128 }).generate(asking("", { messages: turns }), { onDelta });
    await expect(attempt).rejects.toMatchObject({ kind: "overflow", limitTokens: 128 });
  });

  test("ends a reply that fills it, and does not slide", async () => {
    const request = asking(`Write a long story about ${"a cat, a dog, ".repeat(13)}and a hen.`, {
      settings: { temperature: 0, maxOutputTokens: 200 },
    });
    const { finishReason, usage } = await connect({ contextWindow: 128 }).generate(request);
    expect(finishReason).toBe("length");
    expect((usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0)).toBeLessThanOrEqual(129);
  });
});

describe("an error says what to do", () => {
  const refused = (advice: string) => ({ cause: { retryable: false }, message: expect.stringContaining(advice) });

  test("about a missing model", async () => {
    const loop = new BareLoop({ client: connect({ model: "absent" }) });
    await expect(loop.run("Hi")).rejects.toMatchObject(refused("ollama pull absent"));
  });

  test("about a model without tools, in native mode", async () => {
    const client = connect({ model: server.modelWithoutTools, toolMode: "native" });
    const loop = new BareLoop({ client, tools: weatherTool().tools });
    await expect(loop.run("Hi")).rejects.toMatchObject(refused('lists the capability "tools"'));
  });

  test("about a model that cannot think", async () => {
    const loop = new BareLoop({ client: connect({ think: true }) });
    await expect(loop.run("Hi")).rejects.toMatchObject(refused("Remove the think option"));
  });
});
