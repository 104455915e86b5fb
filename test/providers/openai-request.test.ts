import { openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import type { Message, Part } from "../../src/core/messages.js";
import type { ModelRequest, ModelSettings } from "../../src/core/model.js";
import { requestOver } from "../../src/core/transcript.js";
import { streamed } from "../support/chat-completions.js";
import { ask, message, offlineClient, request, spec } from "./requests.js";

const baseURL = "http://127.0.0.1/v1";
const tools = [spec("f"), spec("g")];
const image = { type: "image", data: "AAAA", mediaType: "image/png" } as const;
const wireImage = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };

async function bodyOf(fields: Partial<ModelRequest>, options: object = { baseURL }): Promise<Record<string, unknown>> {
  const { client, sent } = offlineClient(options);
  await client.generate(request(fields));
  return sent[0]?.body ?? {};
}

const wireOf = async (...messages: Message[]) => (await bodyOf({ messages })).messages;

describe("messages", () => {
  test("carry the system prompt, calls and results, and no metadata", async () => {
    const messages = [
      { ...message("user", "One", "Two"), metadata: { private: true } },
      message(
        "assistant",
        { type: "tool_call", callId: "1", name: "f", input: { a: 1 } },
        { type: "tool_call", callId: "2", name: "g", input: "no object" },
      ),
      message(
        "tool",
        { type: "tool_result", callId: "1", name: "f", content: [] },
        { type: "tool_result", callId: "2", name: "g", content: [{ type: "text", text: "Bad" }], isError: true },
      ),
      message("assistant", "Done"),
    ];
    expect((await bodyOf({ system: "Be brief.", messages })).messages).toEqual([
      { role: "system", content: "Be brief." },
      { role: "user", content: "One\nTwo" },
      {
        role: "assistant",
        content: null,
        tool_calls: [
          { id: "1", type: "function", function: { name: "f", arguments: '{"a":1}' } },
          { id: "2", type: "function", function: { name: "g", arguments: "{}" } },
        ],
      },
      { role: "tool", tool_call_id: "1", content: "(no output)" },
      { role: "tool", tool_call_id: "2", content: "Error: Bad" },
      { role: "assistant", content: "Done" },
    ]);
  });

  // biome-ignore format: one case a line
  test.each<[string, Part, unknown]>([
    ["an image", image, [wireImage]],
    ["a linked image", { type: "image", url: "https://a.test/b" }, [{ type: "image_url", image_url: { url: "https://a.test/b" } }]],
    ["an image file", { ...image, type: "file" }, [wireImage]],
    ["a PDF", { type: "file", data: "AAAA", mediaType: "application/pdf" }, [{ type: "file", file: { filename: "file.pdf", file_data: "data:application/pdf;base64,AAAA" } }]],
    ["audio", { type: "file", data: "AAAA", mediaType: "audio/mpeg" }, [{ type: "input_audio", input_audio: { data: "AAAA", format: "mp3" } }]],
    ["a text file", { type: "file", name: "a.md", data: "w6k=", mediaType: "text/markdown" }, "Contents of a.md:\né"],
    ["a linked file", { type: "file", url: "https://a.test/b" }, expect.stringContaining("https://a.test/b")],
  ])("carry %s", async (_, part, content) => {
    expect(await wireOf(message("user", part))).toEqual([{ role: "user", content }]);
  });

  test("put the media of tool results after the last result", async () => {
    const results = message(
      "tool",
      { type: "tool_result", callId: "1", name: "f", content: [{ type: "text", text: "A chart" }, image] },
      { type: "tool_result", callId: "2", name: "g", content: [{ type: "text", text: "ok" }] },
    );
    expect(await wireOf(results)).toEqual([
      { role: "tool", tool_call_id: "1", content: expect.stringMatching(/^A chart\n.*next message/) },
      { role: "tool", tool_call_id: "2", content: "ok" },
      { role: "user", content: [{ type: "text", text: "Output of the f call 1:" }, wireImage] },
    ]);
  });

  test("never hold a lone surrogate, and keep text that only looks like one", async () => {
    const body = await bodyOf({ system: "a\ud83d \\ud83d \\\udc00 😀", messages: [message("user", "Hi")] });
    expect(body.messages).toMatchObject([{ role: "system", content: "a\ufffd \\ud83d \\\ufffd 😀" }, {}]);
  });
});

describe("reasoning and signatures", () => {
  const signature = { google: { thought_signature: "sig" } };
  const call = { id: "1", type: "function", function: { name: "f", arguments: "{}" } };
  const detail = { type: "reasoning.text", index: 0 };
  const thinking = (text: string) => ({ type: "thinking", thinking: [{ type: "text", text }] });

  // biome-ignore format: one case a line
  test.each<[string, object[], object]>([
    ["reasoning_content", [{ reasoning_content: "H" }, { reasoning_content: "m" }], { reasoning_content: "Hm" }],
    ["reasoning", [{ reasoning: "Hm", reasoning_content: null }], { reasoning: "Hm" }],
    ["both fields", [{ reasoning: "Hm", reasoning_content: "Hm" }], { reasoning_content: "Hm" }],
    ["reasoning_text", [{ reasoning_text: "Hm" }], { reasoning_text: "Hm" }],
    ["a think tag", [{ content: "<think>\nHm\n</think>\n\n" }], { content: "<think>\nHm\n</think>\n\nYes" }],
    ["thinking chunks", [{ content: [thinking("Hm")] }], { content: [thinking("Hm"), { type: "text", text: "Yes" }] }],
    ["reasoning_details", [{ reasoning_details: [{ ...detail, text: "H" }] }, { reasoning_details: [{ ...detail, text: "m", signature: "s" }] }], { reasoning_details: [{ ...detail, text: "Hm", signature: "s" }] }],
    ["the message's extra_content", [{ extra_content: signature }], { extra_content: signature }],
    ["a call's extra_content", [{ tool_calls: [{ ...call, extra_content: signature }] }], { tool_calls: [{ ...call, extra_content: signature }] }],
  ])("in %s go back there, and only to the model that wrote them", async (_, deltas, expected) => {
    const { reply } = await ask(streamed([...deltas, { content: "Yes" }]));
    const messages = [message("user", "Hi"), message("assistant", ...(JSON.parse(JSON.stringify(reply.parts)) as Part[]))];
    expect(await wireOf(...messages)).toEqual([{ role: "user", content: "Hi" }, { role: "assistant", content: "Yes", ...expected }]);
    expect(JSON.stringify(await bodyOf({ messages }, { baseURL, model: "other" }))).not.toMatch(/Hm|extra_content/);
  });

  test("is streamed apart from the text", async () => {
    const { deltas } = await ask(streamed([{ reasoning: "Hm", content: "Yes" }]));
    expect(deltas).toEqual([
      { type: "reasoning", text: "Hm" },
      { type: "text", text: "Yes" },
    ]);
  });

  test("of a block that was cut off are dropped", async () => {
    const { reply } = await ask(streamed([{ reasoning_details: [{ ...detail, text: "H" }] }], "length"));
    expect(reply.parts).toEqual([]);
  });
});

describe("settings", () => {
  test("all reach the body, and providerOptions.openai adds, overrides and removes", async () => {
    const settings: ModelSettings = {
      temperature: 0,
      topP: 0.5,
      maxOutputTokens: 9,
      stopSequences: ["END"],
      seed: 0,
      toolChoice: "none",
    };
    const wire = { temperature: 0, top_p: 0.5, max_tokens: 9, stop: ["END"], seed: 0, tool_choice: "none" };
    expect(await bodyOf({ tools, settings })).toMatchObject(wire);
    const providerOptions = { openai: { user: "u", top_p: 1, seed: null }, anthropic: { top_k: 1 } };
    const body = await bodyOf({ settings: { ...settings, providerOptions } });
    expect(body).toMatchObject({ user: "u", top_p: 1 });
    for (const absent of ["seed", "top_k", "tools", "tool_choice"]) expect(body).not.toHaveProperty(absent);
  });

  test.each([{}, { baseURL, maxTokensField: "max_completion_tokens" }])(
    "use max_completion_tokens at OpenAI, or when asked to: %j",
    async (options) => {
      const body = await bodyOf({ settings: { maxOutputTokens: 9 } }, options);
      expect([body.max_completion_tokens, body.max_tokens]).toEqual([9, undefined]);
    },
  );

  test("name a tool natively at OpenAI, and elsewhere by requiring a call and offering only that tool", async () => {
    const fields = { tools, settings: { toolChoice: { name: "g" } } };
    const g = {
      type: "function",
      function: { name: "g", description: "The g tool", parameters: tools[1]?.inputSchema },
    };
    expect(await bodyOf(fields)).toMatchObject({ tools: [g], tool_choice: "required" });
    expect(await bodyOf(fields, {})).toMatchObject({
      tools: [{}, g],
      tool_choice: { type: "function", function: { name: "g" } },
    });
  });

  test.each<[ModelSettings, string]>([
    [{ toolChoice: { name: "h" } }, 'toolChoice names "h"'],
    [{ providerOptions: { openai: { stream: true } } }, "providerOptions.openai.stream"],
  ])("that cannot be sent are refused: %j", async (settings, cause) => {
    await expect(bodyOf({ tools, settings })).rejects.toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining(cause),
    });
  });
});

describe("the cost of a turn", () => {
  const over = (log: Message[], length = log.length, transients: Message[] = []) =>
    requestOver({ log, length, transients }, { tools, settings: {} });

  test.each([
    ["m", "chat"],
    ["m", "responses"],
    ["anthropic/m", "chat"],
  ] as const)("does not include reading old messages or unchanged tools, for %s in %s", async (model, api) => {
    let reads = 0;
    const watched = <T extends object>(target: T): T =>
      new Proxy(target, {
        get(_, key) {
          reads++;
          return Reflect.get(target, key);
        },
      });
    const items: Message[] = [];
    const [log, offered] = [watched(items), watched(tools)];
    const client = openai({ model, api, fetch: async () => Response.json({ choices: [{ message: {} }], output: [] }) });
    const readsPerTurn: number[] = [];
    for (let turn = 0; turn < 300; turn++) {
      items.push(
        watched(message("user", `Turn ${turn}`)),
        watched(message("assistant", "Yes?")),
        watched(message("user", "So.")),
      );
      reads = 0;
      await client.generate(
        requestOver({ log, length: items.length, transients: [] }, { tools: offered, settings: {} }),
      );
      readsPerTurn.push(reads);
    }
    expect(new Set(readsPerTurn.slice(1)).size).toBe(1);
    expect(readsPerTurn[1]).toBeLessThan(readsPerTurn[0] ?? 0);
  });

  test("is cached without mixing up shorter views, transients or other logs", async () => {
    const { client, sent } = offlineClient({ baseURL });
    const long = "é".repeat(5_000);
    const log = [message("user", "a"), message("assistant", "b")];
    await client.generate(over(log, 2, [message("user", "note")]));
    await client.generate(over(log, 1));
    log.push(message("user", long));
    await client.generate(over(log));
    await client.generate(over([message("user", "x")]));
    await client.generate(over(log, 0, [message("user", "alone")]));
    const contents = sent.map(({ body }) => (body.messages as { content: string }[]).map(({ content }) => content));
    expect(contents).toEqual([["a", "b", "note"], ["a"], ["a", "b", long], ["x"], ["alone"]]);
  });
});
