import { agentTool, type MessageInput, memoryStore, tool } from "steadyloop";
import { describe, expect, it } from "vitest";
import { openLoop } from "../durability/stored.js";
import { calls, failureOf, makeClient, makeLoop, makeTool, resultsIn, sent } from "../support/harness.js";

type Given = Extract<Extract<MessageInput, { parts: unknown }>["parts"][number], { type: "image" | "file" }>;

const [type, mediaType, url] = ["image", "image/png", "https://shop.example/a.png"] as const;
const inline = { type, mediaType, data: "AP/+" };
const said = (part: Given): MessageInput => ({ role: "user", parts: [part] });

describe.each<[string, Given, object]>([
  ["a Uint8Array", { type, mediaType, data: Uint8Array.of(9, 0, 255, 254, 9).subarray(1, 4) }, inline],
  [
    "a Buffer",
    { type: "file", name: "a", mediaType, data: Buffer.from("hi") },
    { type: "file", name: "a", mediaType, data: "aGk=" },
  ],
  ["an ArrayBuffer", { type, mediaType, data: Uint8Array.of(104).buffer }, { ...inline, data: "aA==" }],
  ["a URL", { type, url: new URL(url) }, { type, url }],
  ["a URL in place of data", { type, data: new URL(url) }, { type, url }],
  ["a data URL", { type, url: new URL("data:image/png;base64,AP/+") }, inline],
  ["a data URL of escapes", { type, url: new URL("data:image/png,%00%FF%fe") }, inline],
])("media given as %s", (_, given, stored) => {
  it("is taken in input, steering, append and a tool's result, and is the same after a reopen", async () => {
    const store = memoryStore();
    const execute = () => {
      first.loop.steering.push(said(given));
      return given;
    };
    const first = await openLoop(store, [calls("t"), "Seen."], { tools: [makeTool("t", execute)] });
    await first.loop.run(said(given));
    await first.loop.append(said(given));
    await first.loop.close();
    const { loop, client } = await openLoop(store, ["Still."]);
    await loop.run("Again?");
    const messages = sent(client.requests[0]);
    const fromUser = messages.filter(({ role }) => role === "user").map(({ parts }) => parts);
    expect(fromUser.slice(0, -1)).toEqual([[stored], [stored], [stored]]);
    expect(resultsIn(messages)[0]?.content).toEqual([stored]);
  });

  it("is taken in earlier messages", () => {
    const call = { callId: "c", name: "t" };
    const messages: MessageInput[] = [
      said(given),
      { role: "assistant", parts: [{ type: "tool_call", ...call, input: {} }] },
      { role: "tool", parts: [{ type: "tool_result", ...call, content: [given] }] },
    ];
    const { conversation } = makeLoop([], { messages }).loop;
    expect([conversation[0]?.parts, resultsIn(conversation)[0]?.content]).toEqual([[stored], [stored]]);
  });

  it("is taken in a result that the host gives to a sub-agent", async () => {
    const client = makeClient([calls("ask"), "Seen."]);
    const helper = agentTool({
      name: "helper",
      description: "Helps",
      options: { client, tools: [tool({ name: "ask" })] },
    });
    const { loop } = makeLoop([{ calls: [{ name: "helper", input: { task: "Look." } }] }, "Done."], {
      tools: [helper],
    });
    const { waiting } = await loop.run("Go.");
    await loop.resume({ results: { [waiting?.[0]?.callId ?? ""]: { output: given } } });
    expect(resultsIn(sent(client.requests[1]))[0]?.content).toEqual([stored]);
  });
});

it.each<[Given, RegExp]>([
  [{ type, url: new URL("file:///a.png") }, /input\.parts\[0\] is a file: URL.*bytes/],
  [{ type, mediaType, data: new Uint8Array(0) }, /input\.parts\[0\]\.data has no bytes/],
])("media that no provider could read is refused, with the cause", async (given, cause) => {
  expect((await failureOf(makeLoop([]).loop.run(said(given)))).message).toMatch(cause);
});
