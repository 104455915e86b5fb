import { BareLoop, type ModelClient, tool } from "steadyloop";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";
import { beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { startLlama } from "./servers/llama.js";
import { startOllamaWithModels } from "./servers/ollama-models.js";

const SERVERS = {
  async "llama-server"() {
    const { baseURL, model, stop } = await startLlama({ contextTokens: 2048, ownTemplate: true });
    return { client: openai({ baseURL, model }), stop };
  },
  async Ollama() {
    const { baseURL, modelWithoutTools: model, stop } = await startOllamaWithModels();
    return { client: ollama({ baseURL, model, contextWindow: 2048 }), stop };
  },
};

describe.each(["llama-server", "Ollama"] as const)("a template without tools at %s", (name) => {
  let client: ModelClient;

  beforeAll(async () => {
    const started = await SERVERS[name]();
    client = started.client;
    return started.stop;
  });

  test("makes a valid call, takes its result, and streams a plain answer", async () => {
    const cities: string[] = [];
    const weather = tool({
      name: "weather",
      description: "Current weather in a city",
      input: z.object({ city: z.enum(["Oslo", "Lima"]) }),
      execute({ city }) {
        cities.push(city);
        return `It is raining in ${city}.`;
      },
    });
    const loop = new BareLoop({ client, tools: [weather], settings: { temperature: 0, maxOutputTokens: 48 } });
    const deltas: string[] = [];
    loop.on("text_delta", ({ text }) => deltas.push(text));
    const stopWhen = () => true;

    const first = await loop.run("What is the weather in Oslo?", { settings: { toolChoice: "required" }, stopWhen });
    expect(first.finishReason).toBe("tool_calls");
    expect(cities).toEqual([expect.stringMatching(/^(Oslo|Lima)$/)]);
    expect(deltas).toEqual([]);

    const second = await loop.run("Describe the weather there in a sentence.", {
      settings: { toolChoice: "none", maxOutputTokens: 12 },
    });
    expect(second.text).toMatch(/^[^{]/);
    expect(deltas.length).toBeGreaterThan(1);
    expect(deltas.join("")).toBe(second.text);
    // Ollama does not say what its cache held.
    if (name === "llama-server") expect(second.usage.cachedInputTokens).toBeGreaterThanOrEqual(first.usage.inputTokens);

    // The choice is the model's here, so all that counts is that the server takes the constraint.
    expect(await loop.run("And in Lima?", { stopWhen })).toMatchObject({ status: "completed" });
  });
});
