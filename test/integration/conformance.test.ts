import { BareLoop, type ModelClient, tool } from "steadyloop";
import { beforeAll, describe, expect, test } from "vitest";
import { CLIENTS, type ClientName } from "../conformance/clients.js";
import { PHOTO } from "../conformance/pictures.js";
import { conformance, PROMPTS } from "../conformance/suite.js";
import { type LlamaServer, startLlama } from "./servers/llama.js";
import { type OllamaWithModels, startOllamaWithModels } from "./servers/ollama-models.js";

const NAMES: readonly ClientName[] = [
  "openai",
  "openai responses",
  "AI SDK 7 openai-compatible",
  "AI SDK 6 openai-compatible",
  "anthropic",
  "AI SDK 7 anthropic",
  "AI SDK 6 anthropic",
  "ollama",
];

let llama: LlamaServer;
let ollama: OllamaWithModels;

beforeAll(async () => {
  llama = await startLlama({ contextTokens: 2048 });
  return llama.stop;
});

beforeAll(async () => {
  ollama = await startOllamaWithModels();
  return ollama.stop;
});

function connect(name: ClientName): ModelClient {
  return CLIENTS[name](name === "ollama" ? { url: ollama.baseURL, model: ollama.model } : llama);
}

describe.each(NAMES)("%s against a real server", (name) => {
  conformance({ connect: () => connect(name) });
});

describe("one conversation", () => {
  const weather = tool({
    name: "weather",
    description: "Current weather in a city",
    input: { type: "object", properties: { city: { enum: ["Oslo", "Lima"] } }, required: ["city"] },
    execute: () => [{ type: "text", text: "It is raining." }, PHOTO],
  });
  const settings = { temperature: 0, maxOutputTokens: 48, toolChoice: "required" } as const;

  test.each(NAMES)(
    "with a call, a picture in its result and foreign reasoning moves to %s in mid-run",
    async (name) => {
      const loop = new BareLoop({
        client: connect(name === "openai" ? "anthropic" : "openai"),
        tools: [weather],
        managers: { retry: { maxRetries: 0 } },
        messages: [
          { role: "user", content: "Hello." },
          {
            role: "assistant",
            parts: [
              { type: "reasoning", text: "A greeting." },
              { type: "text", text: "Hi." },
            ],
          },
        ],
      });
      const stopListening = loop.on("turn_end", () => {
        stopListening();
        loop.switchModel(connect(name));
      });
      const run = await loop.run(PROMPTS.weather, { settings, stopWhen: ({ turn }) => turn === 2 });
      expect(run).toMatchObject({ status: "completed", turns: 2 });
      expect(run.messages[2]?.parts).toMatchObject([{ type: "tool_result", content: [{}, PHOTO] }]);
    },
  );

  test("goes on at Ollama when llama-server stops in mid-run", async () => {
    const managers = { fallback: [connect("ollama")], retry: { maxRetries: 0 } };
    const loop = new BareLoop({ client: connect("anthropic"), tools: [weather], managers });
    const reasons: string[] = [];
    loop.on("model_switched", ({ reason }) => reasons.push(reason));
    const stopWhen = ({ turn }: { turn: number }) => turn === 2 || llama.stop().then(() => false);
    expect(await loop.run(PROMPTS.weather, { settings, stopWhen })).toMatchObject({ status: "completed", turns: 2 });
    expect(reasons).toEqual(["fallback"]);
  });
});
