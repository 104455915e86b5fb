import { BareLoop, type LoopMachine, ProviderError, type Run, type Schema } from "steadyloop";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import {
  calls,
  failureOf,
  type HarnessOptions,
  makeClient,
  makeLoop,
  makeTool,
  once,
  outline,
  type Script,
  sent,
  snapshotOf,
} from "../support/harness.js";
import { noticesIn } from "./notices.js";

const output = z.object({ city: z.string(), degrees: z.number() });
const OSLO = { city: "Oslo", degrees: 3 };
const BERGEN = { city: "Bergen", degrees: 7 };
const BAD = { city: "Oslo", degrees: "chilly" };
const tools = [makeTool("look")];

const asCall = (input: unknown) => ({ calls: [{ name: "final_answer", input }] });
const asText = (answer: unknown) => JSON.stringify(answer);
const outputOf = (run: Run<unknown>) => (run.status === "completed" ? run.output : run);

function typedLoop(script: Script, schemaMode: boolean | "without tools", options: HarnessOptions = {}) {
  const client = {
    ...makeClient(script),
    supportsOutputSchema: ({ withTools }: { withTools: boolean }) =>
      schemaMode === "without tools" ? !withTools : schemaMode,
  };
  return { ...makeLoop([], { client, tools, ...options }), client };
}

describe.each([
  { mode: "the provider's schema mode", schemaMode: true, answer: asText },
  { mode: "the final-answer tool", schemaMode: false, answer: asCall },
])("a typed answer through $mode", ({ schemaMode, answer }) => {
  function shownSchema({ client }: ReturnType<typeof typedLoop>, index = 0) {
    const { outputSchema, tools: specs = [] } = client.requests[index] ?? {};
    const ofTool = specs.find(({ name }) => name === "final_answer")?.inputSchema;
    expect(schemaMode ? ofTool : outputSchema).toBeUndefined();
    return schemaMode ? outputSchema : ofTool;
  }

  it("ends a run that uses tools, and is asked for in that run alone", async () => {
    const test = typedLoop([calls("look"), answer(OSLO), "Bye."], schemaMode);
    expect(await test.loop.run("Weather?", { output })).toMatchObject({ status: "completed", output: OSLO, turns: 2 });
    expect(shownSchema(test)).toMatchObject({ type: "object", required: ["city", "degrees"] });
    expect(await test.loop.run("Thanks.")).toMatchObject({ text: "Bye.", output: undefined });
    expect(shownSchema(test, 2)).toBeUndefined();
  });

  it("is coerced, and transformed once", async () => {
    const doubled = z.object({ degrees: z.number().transform((degrees) => degrees * 2) });
    const { loop } = typedLoop([answer({ degrees: "3" })], schemaMode);
    expect(outputOf(await loop.run("Weather?", { output: doubled }))).toEqual({ degrees: 6 });
  });

  it.each<[string, Schema, unknown]>([
    ["an array", z.array(z.number()), [1, 2]],
    ["a string", z.string(), ""],
    ["a boolean", z.boolean(), false],
    ["null", output.nullable(), null],
    ["a union with a field named value", z.union([z.object({ value: z.number() }), output]), { value: 1 }],
    ["plain JSON Schema", { type: "integer" }, 0],
  ])("can be %s, which the model gives inside an object", async (_, schema, value) => {
    const test = typedLoop([answer({ value })], schemaMode);
    expect(outputOf(await test.loop.run("Well?", { output: schema }))).toEqual(value);
    expect(shownSchema(test)).toMatchObject({ type: "object", required: ["value"] });
    const later = typedLoop([], schemaMode, { machine: snapshotOf(test.loop) });
    expect(outputOf(await later.loop.resume({ output: schema }))).toEqual(value);
  });

  it("keeps the references of a recursive schema pointing at the same places", async () => {
    const leaf = { $ref: "#/$defs/leaf" };
    const tree = { type: "array", items: { anyOf: [leaf, { $ref: "#" }] }, $defs: { leaf: { type: "number" } } };
    const test = typedLoop([answer({ value: [1, [2]] })], schemaMode);
    expect(outputOf(await test.loop.run("Well?", { output: tree }))).toEqual([1, [2]]);
    expect(shownSchema(test)).toMatchObject({
      properties: { value: { items: { anyOf: [leaf, { $ref: "#/properties/value" }] } } },
      $defs: tree.$defs,
    });
  });

  it("does not take the object around a bad answer for a good one", async () => {
    const lenient = output.partial().nullable();
    const { loop } = typedLoop([answer({ value: BAD }), answer({ value: OSLO })], schemaMode);
    expect(outputOf(await loop.run("Weather?", { output: lenient }))).toEqual(OSLO);
  });

  it("goes back to the model with its errors, twice", async () => {
    const { loop, client } = typedLoop([answer(BAD), answer({ degrees: 3 }), answer(OSLO)], schemaMode);
    expect(outputOf(await loop.run("Weather?", { output }))).toEqual(OSLO);
    expect(outline(sent(client.requests[1])).at(-1)).toContain("- degrees:");
    expect(outline(sent(client.requests[2])).at(-1)).toContain("- city:");
  });

  it("ends the run at the third bad one, whatever form each had", async () => {
    const { loop, client } = typedLoop([answer(BAD), calls("look"), "It is cold.", answer(BAD)], schemaMode);
    const error = await failureOf(loop.run("Weather?", { output }));
    expect(error).toMatchObject({ code: "invalid_output", message: expect.stringContaining("degrees") });
    expect(client.requests).toHaveLength(4);
  });

  it("ends the run at a bad one for which no turn is left", async () => {
    const { loop } = typedLoop([answer(BAD)], schemaMode);
    expect((await failureOf(loop.run("Weather?", { output, maxTurns: 1 }))).code).toBe("invalid_output");
  });

  it("keeps its corrections out of the goal reminder", async () => {
    const { loop, client } = typedLoop(
      ["Cold.", calls("look"), calls("look"), calls("look"), answer(OSLO)],
      schemaMode,
    );
    await loop.run("Weather?", { output });
    expect(noticesIn(client.requests[4])).toContain('Your task was: "Weather?"\n');
  });

  it("gives way to the answer that follows steering", async () => {
    const { loop } = typedLoop([answer(OSLO), answer(BERGEN)], schemaMode);
    once(loop, "response", () => loop.steering.push("I meant Bergen."));
    expect(outputOf(await loop.run("Weather?", { output }))).toEqual(BERGEN);
    expect(outputOf(await loop.resume({ output }))).toEqual(BERGEN);
  });

  it("does not stand in for bad answers that follow steering", async () => {
    const { loop } = typedLoop([answer(OSLO), answer(BAD), answer(BAD), answer(BAD)], schemaMode);
    once(loop, "response", () => loop.steering.push("I meant Bergen."));
    expect((await failureOf(loop.run("Weather?", { output }))).code).toBe("invalid_output");
  });

  it("stands if no turn is left for the steering", async () => {
    const { loop } = typedLoop([answer(OSLO)], schemaMode);
    once(loop, "response", () => loop.steering.push("I meant Bergen."));
    expect(outputOf(await loop.run("Weather?", { output, maxTurns: 1 }))).toEqual(OSLO);
    expect(loop.steering.takeLeftovers()).toHaveLength(1);
  });

  it.each([
    ["a good answer", OSLO, OSLO],
    ["a third bad answer", BAD, "invalid_output"],
  ])("comes to the same end from a snapshot at any event: %s", async (_, last, expected) => {
    const script = [calls("look"), answer(BAD), answer(BAD), answer(last)];
    const endOf = (run: Promise<Run<unknown>>) => run.then(outputOf, (error) => error.code);
    const { loop } = typedLoop(script, schemaMode, { turnMode: "nonStreaming" });
    const snapshots: LoopMachine[] = [];
    loop.on("*", () => snapshots.push(snapshotOf(loop)));
    expect(await endOf(loop.run("Weather?", { output }))).toEqual(expected);
    expect(snapshots.length).toBeGreaterThan(10);
    for (const machine of snapshots) {
      const rest = script.slice(machine.session.runs[0]?.turns.length);
      const later = typedLoop(rest, schemaMode, { machine });
      expect(await endOf(later.loop.resume({ output }))).toEqual(expected);
      expect(later.client.requests).toHaveLength(rest.length);
    }
  });

  it("cannot go with a tool of the caller's that is named final_answer", async () => {
    const { loop, client } = typedLoop([], schemaMode, { tools: [makeTool("final_answer")] });
    const error = await failureOf(loop.run("Weather?", { output }));
    expect(error).toMatchObject({ code: "invalid_input", message: expect.stringContaining("final_answer") });
    expect(client.requests).toEqual([]);
  });
});

describe("a typed answer", () => {
  it("uses a schema mode that cannot go with tools only if there are none", async () => {
    const alone = typedLoop([asText(OSLO)], "without tools", { tools: [] });
    const withTools = typedLoop([asCall(OSLO)], "without tools");
    for (const { loop } of [alone, withTools]) expect(outputOf(await loop.run("Weather?", { output }))).toEqual(OSLO);
    expect(alone.client.requests[0]).toMatchObject({ tools: [], outputSchema: { type: "object" } });
    expect(withTools.client.requests[0]?.outputSchema).toBeUndefined();
  });

  it("is asked for in the way that a fallback model supports", async () => {
    const fallback = makeClient([asCall(OSLO)]);
    const down = new ProviderError("bad_reply", "Down.", { retryable: false });
    const { loop } = typedLoop([down], true, { managers: { fallback: [fallback] } });
    expect(await loop.run("Weather?", { output })).toMatchObject({ output: OSLO, turns: 1 });
    expect(fallback.requests[0]?.outputSchema).toBeUndefined();
  });

  it.each([asText(OSLO), `Here [1]:\n\`\`\`json\n${asText(OSLO)}\n\`\`\``, `It is ${asText(OSLO)}, I think.`])(
    "is taken from the text of a model that skips the tool: %j",
    async (text) => {
      expect(outputOf(await typedLoop([text], false).loop.run("Weather?", { output }))).toEqual(OSLO);
    },
  );

  it("can be plain text if the schema is of a string", async () => {
    const { loop } = typedLoop(["cold"], false);
    expect(outputOf(await loop.run("Weather?", { output: z.enum(["cold", "warm"]) }))).toBe("cold");
  });

  it.each([
    ["broken JSON", { text: '{"value": "It is "cold" today"}' }],
    ["JSON that was cut off", { text: '{"value": "It is co', finishReason: "length" }],
    ["text that was cut off", { text: "It is co", finishReason: "length" }],
  ] as const)("is never %s taken for a string", async (_, reply) => {
    const { loop } = typedLoop([reply, asText({ value: "It is cold." })], true);
    expect(outputOf(await loop.run("Weather?", { output: z.string() }))).toBe("It is cold.");
  });

  it("waits for the other calls of its turn, and is no business of the hooks", async () => {
    const asked: string[] = [];
    const reply = { calls: [...asCall(OSLO).calls, ...calls("look").calls] };
    const { loop } = typedLoop([reply], false, {
      managers: { hooks: { beforeTool: ({ name }) => void asked.push(name) } },
    });
    expect(outputOf(await loop.run("Weather?", { output }))).toEqual(OSLO);
    expect(outline(loop.conversation).at(-1)).toContain("look done");
    expect(asked).toEqual(["look"]);
  });

  it("needs its schema again at a resume", async () => {
    const risky = makeTool("risky", undefined, { needsApproval: true });
    const { loop } = typedLoop([calls("risky")], false, { tools: [risky] });
    await loop.run("Weather?", { output });
    expect((await failureOf(loop.resume())).code).toBe("invalid_input");
    expect(loop.state).toBe("paused");
  });

  it("needs outputJsonSchema beside a schema that gives none", async () => {
    const config = { output: v.object({ city: v.string(), degrees: v.number() }) };
    const { loop } = typedLoop([asCall(OSLO)], false);
    expect((await failureOf(loop.run("Weather?", config))).message).toContain("outputJsonSchema");
    expect(loop.conversation).toEqual([]);
    expect(outputOf(await loop.run("Weather?", { ...config, outputJsonSchema: { type: "object" } }))).toEqual(OSLO);
  });
});

it("takes an answer that waited behind an approval, also from a model that now has a schema mode", async () => {
  const asking = [{ ...makeTool("pay"), needsApproval: true }];
  const batch = { calls: [{ name: "pay", callId: "pay", input: {} }, ...asCall(OSLO).calls] };
  const { loop, client } = typedLoop([batch], false, { tools: asking });
  await loop.run("Weather?", { output });
  const next = BareLoop.fromMachine(loop.intoMachine(), {
    client: { ...client, supportsOutputSchema: () => true },
    tools: asking,
  });
  expect(outputOf(await next.resume({ output, approvals: { pay: true } }))).toEqual(OSLO);
});
