import { BareLoop, type LoopEvent, tool } from "steadyloop";
import { openai } from "steadyloop/openai";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { type LlamaServer, startLlama } from "./servers/llama.js";

const QUESTION = "What is the weather in Oslo?";
const FORECAST = "It is raining in Oslo, 7 degrees.";

// This reply takes minutes, so a slot that is idle within seconds was stopped and did not merely finish.
const ENDLESS = { maxOutputTokens: 7_000, providerOptions: { openai: { ignore_eos: true } } };
// Without a stream, llama.cpp looks for a closed connection only after a quiet second, and each poll breaks the quiet.
const SOON = { timeout: 15_000, interval: 2_000 };

let server: LlamaServer;

beforeAll(async () => {
  server = await startLlama({ contextTokens: 8192 });
  return server.stop;
});

function weatherAgent(turnMode: "streaming" | "nonStreaming", api?: "chat" | "responses") {
  const lookUp = vi.fn((_city: string) => FORECAST);
  const weather = tool({
    name: "weather",
    description: "Current weather in a city",
    input: z.object({ city: z.enum(["Oslo", "Lima"]) }),
    readOnly: true,
    execute: ({ city }) => lookUp(city),
  });
  const loop = new BareLoop({
    client: openai({ model: server.model, baseURL: server.baseURL, api }),
    tools: [weather],
    settings: { temperature: 0, maxOutputTokens: 64 },
    turnMode,
  });
  return { loop, lookUp };
}

async function askWithForcedCall(loop: BareLoop) {
  const stream = loop.stream(QUESTION, { settings: { toolChoice: "required" }, maxTurns: 4 });
  const events: LoopEvent[] = [];
  for await (const event of stream) events.push(event);
  return { events, run: await stream.result };
}

function ofType<Type extends LoopEvent["type"]>(events: LoopEvent[], type: Type) {
  return events.filter((event): event is LoopEvent<Type> => event.type === type);
}

function textOf(deltas: { text: string }[]): string {
  return deltas.map((delta) => delta.text).join("");
}

describe.each([
  ["streaming", "chat"],
  ["nonStreaming", "chat"],
  ["streaming", "responses"],
  ["nonStreaming", "responses"],
] as const)("%s turns in %s", (turnMode, api) => {
  test("a forced call is made, run and answered", async () => {
    const { loop, lookUp } = weatherAgent(turnMode, api);
    const { events, run } = await askWithForcedCall(loop);

    expect(lookUp.mock.calls).toEqual([["Oslo"]]);
    expect(run).toMatchObject({ status: "completed", turns: 2, finishReason: "stop" });
    expect(run.messages.map((message) => message.role)).toEqual(["user", "assistant", "tool", "assistant"]);
    // Only the tool's result can have told the model this.
    expect(run.text).toContain("7 degrees");
    expect(events.map((event) => event.type).filter((type) => !/_delta$|^retry$/.test(type))).toEqual([
      ...["run_start", "input"],
      ...["turn_start", "response", "tool_call", "tool_start", "tool_end", "turn_end"],
      ...["turn_start", "response", "turn_end"],
      "run_end",
    ]);

    const streamed = turnMode === "streaming";
    expect(textOf(ofType(events, "text_delta"))).toBe(streamed ? run.text : "");
    expect(textOf(ofType(events, "tool_input_delta"))).toMatch(streamed ? /^\{\s*"city":\s*"Oslo"\s*\}$/ : /^$/);
  });

  test("usage is the server's own count, and the second turn hits its prompt cache", async () => {
    const { events, run } = await askWithForcedCall(weatherAgent(turnMode, api).loop);
    const [first, second] = ofType(events, "response").map((event) => event.usage);
    if (!first || !second) expect.unreachable("The run had fewer than two replies.");

    expect(run.usage.estimated).toBeUndefined();
    expect(Math.min(first.inputTokens, first.outputTokens, second.outputTokens)).toBeGreaterThan(0);
    expect(second.inputTokens).toBeGreaterThan(first.inputTokens);
    expect(second.cachedInputTokens).toBeGreaterThanOrEqual(first.inputTokens);
    expect(run.usage).toMatchObject({
      inputTokens: first.inputTokens + second.inputTokens,
      outputTokens: first.outputTokens + second.outputTokens,
    });
  });
});

// llama.cpp announces keep-alive on a stream and then closes the connection, just as the next turn reuses it.
test("a connection that the server closed between turns costs no retry", async () => {
  for (let round = 0; round < 3; round++) {
    const { events } = await askWithForcedCall(weatherAgent("streaming").loop);
    expect(ofType(events, "retry")).toEqual([]);
  }
});

describe.each(["chat", "responses"] as const)("a typed answer in %s", (api) => {
  test("comes back without tools", async () => {
    const client = openai({ model: server.model, baseURL: server.baseURL, api });
    const loop = new BareLoop({ client, settings: { temperature: 0, maxOutputTokens: 64 } });
    const output = z.object({ capital: z.enum(["Paris", "Lima"]), isInEurope: z.boolean() });
    const run = await loop.run("What is the capital of France?", { output });

    expect(run).toMatchObject({ status: "completed", turns: 1 });
    expect(run.status === "completed" && run.output).toEqual({ capital: "Paris", isInEurope: expect.any(Boolean) });
  });

  test("comes back from a run that calls a tool first", async () => {
    const { loop, lookUp } = weatherAgent("streaming", api);
    const output = z.object({ sky: z.enum(["raining", "sunny"]) });
    const run = await loop.run(QUESTION, { output, settings: { toolChoice: "required" }, maxTurns: 4 });

    expect(lookUp).toHaveBeenCalledWith("Oslo");
    expect(run).toMatchObject({ status: "completed", output: { sky: expect.stringMatching(/^(raining|sunny)$/) } });
  });
});

test("a tool with an odd name and a schema that no grammar can hold does not fail the request", async () => {
  const input = z.object({
    word: z.string().regex(/(?=a)b/),
    code: z.string().regex(/^\d{3}-\w+?$/),
    mail: z.email(),
    essay: z.string().max(100_000),
    anything: z.unknown().describe("Any value"),
    pair: z.tuple([z.string(), z.number()]),
    counts: z.record(z.string(), z.number()),
  });
  const odd = tool({ name: "3d.print/now", description: "Prints", input, execute: () => "Printed." });
  const { loop } = weatherAgent("streaming");
  loop.toolRegistry.register(odd);
  const run = await loop.run("Say hello.", { stopWhen: () => true, settings: { maxOutputTokens: 8 } });
  expect(run.status).toBe("completed");
});

describe("cancel", () => {
  function storyteller(turnMode: "streaming" | "nonStreaming") {
    const client = openai({ model: server.model, baseURL: server.baseURL });
    return new BareLoop({ client, settings: { temperature: 0, maxOutputTokens: 16 }, turnMode });
  }

  async function expectNextRunAccepted(loop: BareLoop) {
    const run = await loop.run("What is the capital of France?");
    expect(run).toMatchObject({ status: "completed", text: expect.stringMatching(/\w/) });
  }

  test("in mid-stream ends the run at once, frees the server's slot and leaves the loop usable", async () => {
    const loop = storyteller("streaming");
    const afterCancel: LoopEvent[] = [];
    let busyAtCancel = false;
    let cancelled = false;
    // An observer hears each event as it happens, whereas the iteration may lag behind the run.
    const stopListening = loop.on("text_delta", (event) => cancelled && afterCancel.push(event));
    const events: LoopEvent[] = [];

    const reading = async () => {
      for await (const event of loop.stream("Tell me a long story.", { settings: ENDLESS })) {
        events.push(event);
        if (cancelled || ofType(events, "text_delta").length < 3) continue;
        busyAtCancel = await server.isBusy();
        cancelled = true;
        loop.cancel();
      }
    };
    await expect(reading()).rejects.toMatchObject({ code: "cancelled" });
    await expect.poll(server.isBusy, SOON).toBe(false);
    stopListening();

    expect(busyAtCancel).toBe(true);
    expect(afterCancel).toEqual([]);
    expect(ofType(events, "response")).toEqual([]);
    expect(events.slice(-2)).toMatchObject([{ type: "turn_end" }, { type: "run_end", status: "cancelled" }]);
    await expectNextRunAccepted(loop);
  });

  test("of a non-streaming turn frees the server's slot and leaves the loop usable", async () => {
    const loop = storyteller("nonStreaming");
    const outcome = loop.run("Tell me a long story.", { settings: ENDLESS }).catch((error: unknown) => error);
    await expect.poll(server.isBusy, { timeout: SOON.timeout }).toBe(true);
    loop.cancel();

    expect(await outcome).toMatchObject({ code: "cancelled" });
    await expect.poll(server.isBusy, SOON).toBe(false);
    await expectNextRunAccepted(loop);
  });
});
