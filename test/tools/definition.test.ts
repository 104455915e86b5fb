import { type AnyTool, tool } from "steadyloop";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { callsTo, loopWith, resultsSeen } from "./one-turn.js";

const execute = () => "ran";
const citySchema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };

async function specOf(offered: AnyTool) {
  const { loop, client } = loopWith([offered], "Hello.");
  await loop.run("Go.");
  return client.requests[0]?.tools.find(({ name }) => name === offered.name);
}

describe("the model is shown", () => {
  it("the name, the description and a zod schema as JSON Schema", async () => {
    const input = z.object({ city: z.string() });
    expect(await specOf(tool({ name: "weather", description: "Now", input, execute }))).toEqual({
      name: "weather",
      description: "Now",
      inputSchema: citySchema,
    });
  });

  it("what a schema takes, and not what it makes", async () => {
    const input = z.object({ tags: z.string().transform((text) => text.split(",")), page: z.number().default(1) });
    expect((await specOf(tool({ name: "t", input, execute })))?.inputSchema).toMatchObject({
      properties: { tags: { type: "string" } },
      required: ["tags"],
    });
  });

  it("a plain JSON Schema as it is", async () => {
    expect((await specOf(tool({ name: "t", input: citySchema, execute })))?.inputSchema).toEqual(citySchema);
  });

  it("jsonSchema in place of a valibot schema", async () => {
    const made = tool({ name: "t", input: v.object({ city: v.string() }), jsonSchema: citySchema, execute });
    expect((await specOf(made))?.inputSchema).toEqual(citySchema);
  });

  it("an empty object for a tool that takes no input", async () => {
    expect((await specOf(tool({ name: "t", execute })))?.inputSchema).toEqual({ type: "object", properties: {} });
  });

  it("well-formed text, whatever the definition holds", async () => {
    const input = { type: "object", description: "\udc00" };
    expect(await specOf(tool({ name: "t", description: "\ud800", input, execute }))).toMatchObject({
      description: "\ufffd",
      inputSchema: { description: "\ufffd" },
    });
  });
});

describe("a bad definition is refused at once, with its cause", () => {
  it.each<[string, unknown, RegExp]>([
    ["nothing", undefined, /tool must be an object/],
    ["no name", { execute }, /name/],
    ["an empty name", { name: "" }, /name/],
    ["a misspelt field", { name: "t", readonly: true }, /"t".*readonly.*"readOnly"/],
    ["an execute that is no function", { name: "t", execute: "run" }, /execute must be a function/],
    ["a deadline of 0", { name: "t", timeoutMs: 0 }, /timeoutMs/],
    ["an input that is no schema", { name: "t", input: "string" }, /input must be/],
    ["a schema of something other than an object", { name: "t", input: z.string() }, /"t".*objects/],
    ["bare fields in place of a schema", { name: "t", input: { city: z.string() } }, /"city".*z\.object/],
    ["a schema that gives no JSON Schema", { name: "t", input: v.object({}) }, /valibot.*"t".*`jsonSchema`/],
    [
      "a schema that JSON cannot express",
      { name: "t", input: z.object({ at: z.date(), tags: z.set(z.string()) }) },
      /Set.*`jsonSchema`/,
    ],
  ])("%s", (_, definition, cause) => {
    expect(() => tool(definition as never)).toThrow(
      expect.objectContaining({ code: "invalid_input", message: expect.stringMatching(cause) }),
    );
  });
});

describe("a tool", () => {
  it("can be copied under another name by spreading it", async () => {
    const original = tool({ name: "original", execute });
    const results = await resultsSeen([original, { ...original, name: "copy" }], callsTo("copy"));
    expect(results).toMatchObject([{ name: "copy", text: "ran" }]);
  });

  it("is given its call's id, a key of its own and the run's context, and can report progress", async () => {
    const seen: { callId: string; idempotencyKey: string; context: unknown }[] = [];
    const reporter = tool({
      name: "t",
      execute(_, { callId, idempotencyKey, context, progress }) {
        seen.push({ callId, idempotencyKey, context });
        progress({ share: 0.5 });
      },
    });
    const { loop, events } = loopWith([reporter], callsTo("t", "t"));
    const context = { user: "ada" };
    await loop.run("Go.", { context });
    expect(events.filter(({ type }) => type === "tool_progress")).toMatchObject(
      seen.map(({ callId }) => ({ callId, progress: { share: 0.5 } })),
    );
    expect(new Set(seen.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2);
    expect(seen[0]?.context).toBe(context);
  });
});
