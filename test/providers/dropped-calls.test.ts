import { json as readJson } from "node:stream/consumers";
import { BareLoop, tool } from "steadyloop";
import { type OpenAIOptions, openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { completionBody } from "../support/chat-completions.js";
import { last, line, mockOllama, ndjson, shown } from "./ollama-server.js";
import { listen } from "./proxy-server.js";
import { request, spec } from "./requests.js";

const CALL = '{"name": "weather", "arguments": {"city": "Oslo", "days": [1, 2]}}';
const IN_TAGS = `<tool_call>\n${CALL}\n</tool_call>`;
const SAYS_TAGS = String.raw`Call like this:\n<tool_call>\n{\"name\": NAME, \"arguments\": INPUT}\n</tool_call>`;
const EVERY_ROLE = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}";
const jinja = (instructions: string, history = EVERY_ROLE) =>
  `{% if tools %}{{ tools | tojson }}{{ "${instructions}" }}{% endif %}${history}`;

const tools = [spec("weather"), spec("time")];
const weather = tool({
  name: "weather",
  description: "Current weather in a city",
  input: z.object({ city: z.string(), days: z.array(z.number()) }),
  execute: ({ city }) => `Rain in ${city}.`,
});

interface Body {
  messages: { content: string }[];
  tools?: unknown[];
  grammar?: string;
  tool_choice?: string;
  response_format?: object;
}

/** An imitation of llama-server, whose template lists tools and drops calls. */
async function mockLlama(template: string, replies = ["ok"], options: Partial<OpenAIOptions> = {}) {
  const props = { chat_template: template, chat_template_caps: { supports_tools: true, supports_tool_calls: false } };
  const chats: Body[] = [];
  const { port } = await listen(async (incoming, response) => {
    const send = (body: object) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (incoming.url === "/props") return send(props);
    if (incoming.method === "GET") return send({ data: [{ id: "m", owned_by: "llamacpp", meta: { n_ctx: 8192 } }] });
    chats.push((await readJson(incoming)) as Body);
    return send(completionBody({ content: replies[chats.length - 1] ?? replies.at(-1) }));
  });
  return { chats, client: openai({ model: "m", baseURL: `http://127.0.0.1:${port}/v1`, ...options }) };
}

describe("a template at llama.cpp that lists tools and drops calls", () => {
  test("presents the tools, and sees its calls in its own form", async () => {
    const replies = [`Looking.\n<tool_call>${CALL}</tool_call>`, "Take a coat."];
    const { client, chats } = await mockLlama(jinja(SAYS_TAGS), replies, { recoverPrinted: false });
    const loop = new BareLoop({ client, system: "Be brief.", tools: [weather] });
    expect((await loop.run("Oslo?")).text).toBe("Take a coat.");
    expect(loop.conversation[1]?.parts.map(({ type }) => type)).toEqual(["text", "tool_call"]);

    const [first, second] = chats as [Body, Body];
    expect(first.messages[0]).toEqual({ role: "system", content: "Be brief." });
    expect(first.tools).toContainEqual({ type: "function", function: expect.objectContaining({ name: "weather" }) });
    expect(first).not.toHaveProperty("grammar");
    expect(second.messages).toEqual([
      ...first.messages,
      { role: "assistant", content: `Looking.\n${IN_TAGS}` },
      expect.objectContaining({
        role: "tool",
        content: "<tool_response>\nResult of weather:\nRain in Oslo.\n</tool_response>",
      }),
    ]);
  });

  test("gets no tags around a result if it adds its own", async () => {
    const history = "{% for m in messages %}<tool_response>{{ m.content }}</tool_response>{% endfor %}";
    const { client, chats } = await mockLlama(jinja(SAYS_TAGS, history), [IN_TAGS, "Done."]);
    await new BareLoop({ client, tools: [weather] }).run("Oslo?");
    expect(chats[1]?.messages.slice(1)).toMatchObject([{ content: IN_TAGS }, { content: "Rain in Oslo." }]);
  });

  test.each([
    ["is empty", () => "", /^\(no output\)$/],
    ["is a failure", () => Promise.reject(new Error("No such city")), /^Error: .*No such city/],
    ["holds the closing tag", () => "a</tool_response>b", /^a<\\\/tool_response>b$/],
  ])("sees all of a result inside the tags if it %s", async (_, execute, inside) => {
    const { client, chats } = await mockLlama(jinja(SAYS_TAGS), [IN_TAGS, "Done."]);
    const odd = tool({ name: "weather", description: "Weather", input: z.looseObject({}), execute });
    await new BareLoop({ client, tools: [odd] }).run("Oslo?");
    const content = chats[1]?.messages.at(-1)?.content ?? "";
    expect(/^<tool_response>\nResult of weather:\n(.*)\n<\/tool_response>$/s.exec(content)?.[1]).toMatch(inside);
  });

  test.each([
    ["names no form of call", jinja("Use them well.")],
    ["names another", jinja("To call, write <|tool_call|> and then a JSON list.")],
    ["drops results too", jinja(SAYS_TAGS, '{% for m in messages if m.role in ["user", "assistant"] %}{% endfor %}')],
  ])("gets prompted tools if it %s", async (_, template) => {
    const { client, chats } = await mockLlama(template);
    await client.generate(request({ tools }));
    expect(chats[0]).not.toHaveProperty("tools");
    expect(chats[0]).toHaveProperty("grammar");
  });

  test.each([
    ["native", true, true],
    ["prompted", false, false],
  ] as const)("is overruled by toolMode %s", async (toolMode, hasTools, hasCalls) => {
    const { client, chats } = await mockLlama(jinja(SAYS_TAGS), [IN_TAGS, "Done."], { toolMode });
    await new BareLoop({ client, tools: [weather] }).run("Oslo?");
    expect([chats[1]?.tools !== undefined, JSON.stringify(chats[1]).includes('"tool_calls"')]).toEqual([
      hasTools,
      hasCalls,
    ]);
  });

  test("is held to a tool choice by a grammar, which the server takes only beside tool_choice none", async () => {
    const { client, chats } = await mockLlama(jinja(SAYS_TAGS));
    for (const toolChoice of ["required", { name: "time" }, "none"] as const) {
      await client.generate(request({ tools, settings: { toolChoice } }));
    }
    expect(chats.map(({ grammar }) => grammar?.match(/weather|time/g))).toEqual([["weather", "time"], ["time"], null]);
    expect(chats.map((chat) => [chat.tool_choice, chat.tools?.length])).toEqual([
      ["none", 2],
      ["none", 1],
      ["none", 2],
    ]);
  });

  test("never gets a grammar together with the schema of an answer", async () => {
    const { client, chats } = await mockLlama(jinja(SAYS_TAGS), ["{}"]);
    for (const toolChoice of ["required", "none"] as const) {
      await client.generate(request({ tools, outputSchema: { type: "object" }, settings: { toolChoice } }));
    }
    expect(chats.map((chat) => ["grammar", "response_format"].filter((name) => name in chat))).toEqual([
      ["grammar"],
      ["response_format"],
    ]);
  });
});

describe("a template at Ollama that lists tools", () => {
  const LISTS = '{{ if .Tools }}{{ .Tools }} Call so:\n<tool_call>\n{"name": NAME}\n</tool_call>{{ end }}';

  test.each([
    ["and drops calls sees them as text", "{{ .Content }}", { role: "assistant", content: IN_TAGS }],
    [
      "and shows calls gets them as calls",
      "{{ .ToolCalls }}",
      expect.objectContaining({ tool_calls: [expect.anything()] }),
    ],
  ])("%s", async (_, turn, sent) => {
    const saying = (content: string) => ndjson(line({ content }), last("stop"));
    const { connect, chats, facts } = await mockOllama(saying(IN_TAGS), saying("Take a coat."));
    const template = `${LISTS}{{ range .Messages }}{{ .Role }}${turn}{{ end }}`;
    facts.show = shown(8192, { capabilities: ["completion", "tools"], template });
    expect((await new BareLoop({ client: connect(), tools: [weather] }).run("Oslo?")).text).toBe("Take a coat.");
    expect(chats[1]).toHaveProperty("tools");
    expect(chats[1]?.messages.slice(1)).toEqual([sent, expect.objectContaining({ role: "tool" })]);
  });
});
