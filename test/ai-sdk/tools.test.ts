import { anthropic } from "@ai-sdk/anthropic";
import * as v7 from "ai";
import * as v6 from "ai-v6";
import { type AnyTool, BareLoop } from "steadyloop";
import { fromAiSdkTools } from "steadyloop/ai-sdk";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { deferred, failureOf, resultsIn, textIn } from "../support/harness.js";
import { PNG } from "./models.js";

const inputSchema = z.object({ n: z.number().default(2) });

function loopCalling(tools: AnyTool[], input = {}): BareLoop {
  return new BareLoop({ client: scriptedClient([{ calls: [{ name: "t", input }] }, "Done."]), tools });
}

async function resultOf(tools: AnyTool[], input = {}, context?: unknown) {
  const [result] = resultsIn((await loopCalling(tools, input).run("Go", { context })).messages);
  return { ...result, text: textIn(result?.content ?? []) };
}

describe.each([
  [7, v7],
  [6, v6 as unknown as typeof v7],
])("a tool of AI SDK %d", (_, { tool, jsonSchema, zodSchema }) => {
  it("gets its input after the schema, and its output is shown as JSON even if it looks like a part", async () => {
    const t = tool({ inputSchema, execute: ({ n }) => ({ type: "text", text: String(n) }) });
    expect((await resultOf(fromAiSdkTools({ t }))).text).toBe('{"type":"text","text":"2"}');
  });

  it.each([
    ["zod", inputSchema],
    ["wrapped zod 3", zodSchema(z3.object({ n: z3.number() }))],
    ["JSON Schema", jsonSchema({ type: "object", properties: { n: { type: "number" } } })],
    ["a lazy schema", () => zodSchema(inputSchema)],
  ])("is checked against %s", async (_, schema) => {
    const tools = fromAiSdkTools({ t: { inputSchema: schema, execute: () => "ran" } });
    expect((await resultOf(tools, { n: 1 })).text).toBe("ran");
    expect(await resultOf(tools, { n: "many" })).toMatchObject({
      isError: true,
      text: expect.stringContaining("- n: "),
    });
  });

  it("pauses for approval when its function says so", async () => {
    const tools = fromAiSdkTools({
      t: tool({ inputSchema, needsApproval: async ({ n }) => n > 5, execute: () => "ran" }),
    });
    expect((await loopCalling(tools, { n: 1 }).run("Go")).status).toBe("completed");
    expect(await loopCalling(tools, { n: 9 }).run("Go")).toMatchObject({ waiting: [{ kind: "approval" }] });
  });

  it("waits for the host if it has no execute", async () => {
    expect(await loopCalling(fromAiSdkTools({ t: tool({ inputSchema }) })).run("Go")).toMatchObject({
      waiting: [{ kind: "result" }],
    });
  });

  it("reports what it yields as progress, and the last value as its output", async () => {
    const t = tool({
      inputSchema,
      async *execute() {
        yield* ["half", "all"];
      },
    });
    const loop = loopCalling(fromAiSdkTools({ t }));
    const seen: unknown[] = [];
    loop.on("tool_progress", (event) => void seen.push(event.progress));
    expect(textIn(resultsIn((await loop.run("Go")).messages)[0]?.content ?? [])).toBe("all");
    expect(seen).toEqual(["half", "all"]);
  });

  it("is closed on a cancel while it streams", async () => {
    const closed = deferred();
    const t = tool({
      inputSchema,
      async *execute() {
        try {
          for (;;) yield "more";
        } finally {
          closed.resolve();
        }
      },
    });
    const loop = loopCalling(fromAiSdkTools({ t }));
    loop.on("tool_progress", () => loop.cancel());
    expect((await failureOf(loop.run("Go"))).code).toBe("cancelled");
    await closed.promise;
  });

  it("shapes its output with toModelOutput, which may call it an error", async () => {
    const t = tool({
      inputSchema,
      execute: () => PNG,
      toModelOutput: ({ input, output }) =>
        input.n > 0
          ? { type: "content", value: [{ type: "image-data", data: output, mediaType: "image/png" }] }
          : { type: "error-text", value: "Too few." },
    });
    expect((await resultOf(fromAiSdkTools({ t }))).content).toEqual([
      { type: "image", data: PNG, mediaType: "image/png" },
    ]);
    expect(await resultOf(fromAiSdkTools({ t }), { n: 0 })).toMatchObject({
      isError: true,
      text: expect.stringContaining("Too few."),
    });
  });

  it("fails with advice if it reads the messages", async () => {
    const t = tool({ inputSchema, execute: (_, { messages }) => messages.length });
    expect((await resultOf(fromAiSdkTools({ t }))).text).toContain("loop.conversation");
  });
});

it("gives a tool of AI SDK 6 the whole context, and one of AI SDK 7 its own field after its schema", async () => {
  const old = v6.tool({ inputSchema, execute: (_, options) => options.experimental_context });
  const t = v7.tool({
    inputSchema,
    contextSchema: z.object({ user: z.string() }),
    execute: (_, { context }) => context.user,
  });
  expect((await resultOf(fromAiSdkTools({ t: old }), {}, { user: "Ann" })).text).toBe('{"user":"Ann"}');
  expect((await resultOf(fromAiSdkTools({ t }), {}, { t: { user: "Ann" } })).text).toBe("Ann");
  expect((await resultOf(fromAiSdkTools({ t }), {}, {})).text).toContain("context.t does not match");
});

it("adds declarations, and refuses those of a tool that is not there", () => {
  const tools = { t: v7.tool({ inputSchema, description: () => "Varies" }) };
  expect(fromAiSdkTools(tools, { t: { readOnly: true, description: "Fixed" } })).toMatchObject([
    { name: "t", readOnly: true, description: "Fixed" },
  ]);
  expect(() => fromAiSdkTools(tools, { tt: {} } as never)).toThrow('the nearest is "t"');
});

it("keeps a tool's own approval and description when a declaration is undefined", async () => {
  const t = v7.tool({ inputSchema, description: "Pays", needsApproval: true, execute: () => "ran" });
  const tools = fromAiSdkTools({ t }, { t: { needsApproval: undefined, description: undefined } });
  expect(tools).toMatchObject([{ description: "Pays" }]);
  expect((await loopCalling(tools).run("Go")).status).toBe("paused");
});

it("runs a tool that a provider defines and the host executes", async () => {
  const t = anthropic.tools.bash_20250124({ execute: async ({ command }) => `would run ${command}` });
  expect((await resultOf(fromAiSdkTools({ t }), { command: "ls" })).text).toBe("would run ls");
});

it.each([
  [anthropic.tools.webSearch_20250305(), /providerTools/],
  [v7.tool({ inputSchema: z3.object({}) }), /zodSchema\(\)/],
  [v7.tool({ inputSchema: v7.jsonSchema(Promise.resolve({})) }), /still a promise/],
  [v7.tool({ inputSchema, description: () => "Varies" }), /is a function/],
  [{ parameters: inputSchema } as never, /no inputSchema/],
])("says what to do about a tool that it cannot offer (%#)", (t, advice) => {
  expect(() => fromAiSdkTools({ t })).toThrow(advice);
});
