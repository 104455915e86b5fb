import { BareLoop, type ContentPart, type JsonObject, type ModelSettings, type Part } from "steadyloop";
import { describe, expect, test, vi } from "vitest";
import { makeTool } from "../support/harness.js";
import {
  type Body,
  bodyOf,
  fakeApi,
  message,
  refuse,
  request,
  spec,
  text,
  toolUse,
  withoutMarkers,
} from "./anthropic-server.js";

const LOCAL = { model: "qwen3", baseURL: "http://127.0.0.1:1" };
const PNG = "iVBORw0KGgoAAAANSUhEUg==";
const call = (callId: string, name = "read"): Part => ({ type: "tool_call", callId, name, input: {} });
const result = (callId: string, content: ContentPart[] = [], isError = false): Part => ({
  type: "tool_result",
  callId,
  name: "read",
  content,
  isError,
});
const toolTurn = (answer: Part) => [message("user", "Go"), message("assistant", call("a")), message("tool", answer)];
const outline = ({ messages }: Body) =>
  messages.map(({ role, content }) => `${role}: ${content.map(({ type }) => type)}`);

describe("a history", () => {
  test("from another provider is accepted", async () => {
    const body = await bodyOf({
      messages: [
        message("assistant", "Welcome"),
        message("user", ""),
        message("user", "Half a pair \ud83d", " \n"),
        message("assistant", { type: "reasoning", text: "foreign", providerData: { openai: { model: "x" } } }),
        message("user", "Go on"),
        message(
          "assistant",
          "",
          { type: "image", data: PNG, mediaType: "image/png" },
          call("functions.f:0", "fs.read file"),
        ),
        message("tool", result("functions.f:0")),
        message("user", "Steered"),
        message("assistant", "Done "),
      ],
    });
    expect(outline(body)).toEqual([
      ...["user: text", "assistant: text", "user: text,text", "assistant: text", "user: text"],
      ...["assistant: text,tool_use", "user: tool_result,text", "assistant: text", "user: text"],
    ]);
    expect(JSON.stringify(body)).not.toMatch(/foreign|\\ud83d/);
    expect(body.messages[6]?.content[0]?.content).toBe("(no output)");
  });

  test("with no messages, and a blank system prompt, is accepted", async () => {
    expect(await bodyOf({ messages: [], system: " " })).not.toHaveProperty("system");
  });

  test("keeps text out of the message of tool results for an imitating server", async () => {
    const messages = [...toolTurn(result("a", [{ type: "text", text: "gone" }], true)), message("user", "Steered")];
    const body = await bodyOf({ messages }, LOCAL);
    expect(outline(body).slice(2)).toEqual(["user: tool_result", "user: text"]);
    expect(body.messages[2]?.content[0]).toMatchObject({ content: "Error: gone", is_error: true });

    const mistral = await bodyOf({ messages }, { ...LOCAL, model: "Devstral-Small" });
    expect(outline(mistral).slice(2)).toEqual(["user: tool_result", "assistant: text", "user: text"]);
    expect(mistral.messages[1]?.content[0]?.id).toMatch(/^[a-zA-Z0-9]{9}$/);
  });
});

describe("media", () => {
  const png = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } };
  const note = (words: string) => ({ type: "text", text: expect.stringContaining(words) });
  const url = "https://example.com/a.pdf";

  test.each<[string, ContentPart, object]>([
    ["a mislabelled image", { type: "image", data: PNG, mediaType: "image/jpeg" }, png],
    ["an image in a data address", { type: "image", url: `data:image/png;base64,${PNG}` }, png],
    ["an image given as a file", { type: "file", data: PNG, mediaType: "application/octet-stream" }, png],
    ["a linked image", { type: "image", url }, { type: "image", source: { type: "url", url } }],
    ["a linked PDF", { type: "file", url }, { type: "document", source: { type: "url", url } }],
    [
      "a PDF",
      { type: "file", data: "JVBERi0x", mediaType: "application/pdf", name: "a.pdf" },
      { type: "document", title: "a.pdf", source: { type: "base64", media_type: "application/pdf", data: "JVBERi0x" } },
    ],
    [
      "a text file",
      { type: "file", data: "w6U=", mediaType: "text/csv", name: "a.csv" },
      text("Contents of a.csv:\nå"),
    ],
    ["a sound", { type: "file", data: "AAAA", mediaType: "audio/wav" }, note("cannot be read")],
    [
      "an image 9,000 pixels high",
      { type: "image", data: "iVBORw0KGgoAAAANSUhEUgAAAAoAACMo", mediaType: "image/png" },
      note("too large"),
    ],
    ["a huge image", { type: "image", data: "A".repeat(11e6), mediaType: "image/png" }, note("too large")],
    ["an address that cannot be fetched", { type: "image", url: "s3://b/a.png" }, note("s3://b/a.png")],
  ])("%s is sent in a form that the API takes", async (_, part, block) => {
    expect((await bodyOf({ messages: [message("user", part)] })).messages[0]?.content).toEqual([block]);
  });

  test("stays inside a tool result, unless the call failed", async () => {
    const content: ContentPart[] = [{ type: "image", data: PNG, mediaType: "image/png" }];
    const sent = async (isError: boolean) =>
      (await bodyOf({ messages: toolTurn(result("a", content, isError)) })).messages[2]?.content[0]?.content;
    expect(await sent(false)).toEqual([png]);
    expect(await sent(true)).toContain("is left out");
  });
});

describe("settings", () => {
  const budget = (tokens: number) => ({ type: "enabled", budget_tokens: tokens });
  const extra = (anthropic: JsonObject) => ({ providerOptions: { anthropic } });

  test.each<[string, string, ModelSettings, object]>([
    ["a default limit", "claude-haiku-4-5-20251001", {}, {}],
    ["an old model's limit", "claude-3-5-haiku-latest", {}, { max_tokens: 8192 }],
    [
      "one sampling field, at most 1",
      "claude-sonnet-4-20250514",
      { temperature: 1.5, topP: 0.5, seed: 1 },
      { temperature: 1 },
    ],
    ["top_p alone", "claude-haiku-4-5", { topP: 0.5 }, { top_p: 0.5 }],
    ["no sampling field to a new model", "claude-opus-4-7", { temperature: 0 }, {}],
    ["no blank stop sequence", "claude-haiku-4-5", { stopSequences: ["\n", "END"] }, { stop_sequences: ["END"] }],
    ["a required call", "claude-haiku-4-5", { toolChoice: "required" }, { tool_choice: { type: "any" } }],
    ["no call", "claude-haiku-4-5", { toolChoice: "none" }, { tool_choice: { type: "none" } }],
    [
      "no temperature beside thinking",
      "claude-haiku-4-5",
      { temperature: 0, topP: 0.5, ...extra({ thinking: budget(2000) }) },
      { thinking: budget(2000) },
    ],
    [
      "room beyond a large budget",
      "claude-haiku-4-5",
      extra({ thinking: budget(40_000) }),
      { thinking: budget(40_000), max_tokens: 48_000 },
    ],
    [
      "a budget below the limit",
      "claude-haiku-4-5",
      { maxOutputTokens: 4000, ...extra({ thinking: budget(8000) }) },
      { thinking: budget(2000), max_tokens: 4000 },
    ],
    [
      "no thinking without room",
      "claude-haiku-4-5",
      { maxOutputTokens: 500, ...extra({ thinking: budget(8000) }) },
      { max_tokens: 500 },
    ],
    [
      "no thinking beside a forced call",
      "claude-haiku-4-5",
      { toolChoice: { name: "read" }, ...extra({ thinking: budget(2000) }) },
      { tool_choice: { type: "tool", name: "read" } },
    ],
    [
      "the caller's fields, less the null ones",
      "claude-haiku-4-5",
      { temperature: 0, ...extra({ top_k: 3, temperature: null }) },
      { top_k: 3 },
    ],
  ])("give %s", async (_, model, settings, expected) => {
    const {
      messages: _messages,
      tools: _tools,
      ...fields
    } = await bodyOf({ settings, tools: [spec("read")] }, { model });
    expect(fields).toEqual({ model, stream: false, max_tokens: 32_000, ...expected });
  });

  test("leave a budget out of a tool turn that began without thinking", async () => {
    const settings = extra({ thinking: budget(2000) });
    expect(await bodyOf({ messages: toolTurn(result("a")), settings })).not.toHaveProperty("thinking");
  });

  test("force a call in words where the model refuses the field", async () => {
    const body = await bodyOf(
      { tools: [spec("read")], settings: { toolChoice: { name: "read" } } },
      { model: "claude-opus-5-5" },
    );
    expect(body).not.toHaveProperty("tool_choice");
    expect(body.messages[0]?.content.at(-1)?.text).toContain("calling the tool read");
  });

  test("offer an imitating server only the tools that may be called", async () => {
    const tools = [spec("read"), spec("write")];
    expect((await bodyOf({ tools, settings: { toolChoice: { name: "write" } } }, LOCAL)).tools).toMatchObject([
      { name: "write" },
    ]);
    expect(await bodyOf({ tools, settings: { toolChoice: "none" } }, LOCAL)).not.toHaveProperty("tools");
  });

  test.each<ModelSettings>([extra({ messages: [] }), { toolChoice: { name: "missing" } }])(
    "%j is refused",
    async (settings) => {
      await expect(bodyOf({ settings })).rejects.toMatchObject({ code: "invalid_input" });
    },
  );

  test.each([
    ["temperature", "`temperature` is deprecated for this model."],
    ["tool_choice", 'tool_choice: type "tool" and "any" are not supported for this model.'],
    ["strict", "The compiled grammar is too large, which would cause performance issues."],
    ["32000", "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for claude"],
  ])("a refusal of %s is met once and remembered", async (word, words) => {
    const api = fakeApi((_, body) => (JSON.stringify(body).includes(word) ? refuse(words) : [text("ok")]));
    const client = api.client();
    const tools = [spec("read", { type: "object", additionalProperties: false })];
    const asked = request({ tools, strictTools: true, settings: { temperature: 0, toolChoice: "required" } });
    await Promise.all([client.generate(asked), client.generate(asked)]);
    await client.generate(asked);
    expect(api.bodies).toHaveLength(5);

    const stubborn = fakeApi(() => refuse(words));
    await expect(stubborn.client().generate(asked)).rejects.toMatchObject({ kind: "bad_request" });
    expect(stubborn.bodies).toHaveLength(2);
  });
});

describe("cache markers", () => {
  const markedIn = ({ messages }: Body) =>
    messages.flatMap(({ content }) =>
      content.filter((block) => block.cache_control).map((block) => block.tool_use_id ?? block.text),
    );

  test("stand on the tools, the system prompt and the ends of this request and the last, before transients", async () => {
    const api = fakeApi((turn) => (turn < 3 ? [toolUse(`c${turn}`, "read", { turn })] : [text("done")]));
    const managers = { contributors: [() => "A note"] };
    await new BareLoop({
      client: api.client(),
      system: "Be brief.",
      tools: [makeTool("read", () => "x")],
      managers,
    }).run("Go");

    expect(api.bodies.map(markedIn)).toEqual([["Go"], ["Go", "c0"], ["c0", "c1"], ["c1", "c2"]]);
    for (const { tools, system, messages } of api.bodies) {
      expect([tools?.at(-1)?.cache_control, system?.[0]?.cache_control]).toEqual([
        { type: "ephemeral" },
        { type: "ephemeral" },
      ]);
      expect(messages.at(-1)?.content.at(-1)).toEqual(text("A note"));
    }
    const [third, fourth] = withoutMarkers(api.bodies.slice(2)) as [Body, Body];
    third.messages.at(-1)?.content.pop();
    expect(fourth.messages.slice(0, third.messages.length)).toEqual(third.messages);
  });

  test("take the chosen lifetime, and give way to the caller's own", async () => {
    expect((await bodyOf({}, { cache: "1h" })).messages[0]?.content[0]?.cache_control).toEqual({
      type: "ephemeral",
      ttl: "1h",
    });
    const settings = { providerOptions: { anthropic: { cache_control: { type: "ephemeral" } } } };
    expect(markedIn(await bodyOf({ settings }, { cache: "5m" }))).toEqual([]);
  });

  test("cost no second encoding of the history", async () => {
    const encoded = vi.spyOn(TextEncoder.prototype, "encode");
    const api = fakeApi((turn) => (turn < 6 ? [toolUse(`c${turn}`, "read", { turn })] : [text("done")]));
    await new BareLoop({ client: api.client(), system: "Rare rules", tools: [makeTool("read", (input) => input)] }).run(
      "Go",
    );
    for (const rare of ['"tool_use_id":"c0"', "Rare rules", "input_schema"]) {
      expect(
        encoded.mock.calls.filter(([piece]) => piece?.includes(rare)),
        rare,
      ).toHaveLength(1);
    }
    encoded.mockRestore();
  });
});
