import { BareLoop, type JsonSchema, tool } from "steadyloop";
import { expect, test } from "vitest";
import { z } from "zod";
import { bodyOf, fakeApi, spec, text, toolUse } from "./anthropic-server.js";

const object = (properties: object, required: string[] = []): JsonSchema => ({ type: "object", properties, required });

async function offered(...schemas: JsonSchema[]) {
  const body = await bodyOf({ tools: schemas.map((schema, index) => spec(`t${index}`, schema)), strictTools: true });
  return body.tools ?? [];
}

test("a strict tool keeps optional fields optional, and has in words what a grammar cannot hold", async () => {
  const schema = {
    ...object(
      {
        n: { type: "integer", minimum: 1 },
        tag: { $ref: "#/$defs/tag" },
        at: { type: ["string", "null"], format: "date" },
      },
      ["n"],
    ),
    $defs: { tag: { oneOf: [{ const: "a" }, { type: "number" }] } },
  };
  const [wire] = await offered(schema);
  expect(wire?.strict).toBe(true);
  expect(wire?.input_schema).toEqual({
    type: "object",
    properties: {
      n: { type: "integer", description: "(minimum: 1)" },
      tag: { anyOf: [{ enum: ["a"] }, { type: "number" }] },
      at: { anyOf: [{ type: "string", format: "date" }, { type: "null" }] },
    },
    required: ["n"],
    additionalProperties: false,
  });
});

test.each([
  ["a record", { type: "object", additionalProperties: { type: "string" } }],
  ["any object", { type: "object" }],
  ["an object that lists no field", { type: "object", properties: {} }],
  ["any value", {}],
  ["itself", { $ref: "#" }],
  ["a tuple", { type: "array", prefixItems: [{ type: "string" }] }],
])("a tool that takes %s is not strict, and the next one still is", async (_, field) => {
  const tools = await offered(object({ field }, ["field"]), object({ a: { type: "string" } }));
  expect(tools.map(({ strict }) => strict)).toEqual([undefined, true]);
});

test("strict tools stay within the limits of a request", async () => {
  const strictAmong = async (schema: JsonSchema) =>
    (await offered(...Array<JsonSchema>(30).fill(schema))).filter(({ strict }) => strict).length;
  expect(await strictAmong(object({ a: { type: "string" } }, ["a"]))).toBe(20);
  expect(await strictAmong(object({ a: { type: "string" }, b: { type: "string" } }))).toBe(12);
  expect(await strictAmong(object({ a: { type: ["string", "null"] } }, ["a"]))).toBe(16);
});

test("a tool with an odd name and a union at its root is offered, called and run", async () => {
  const api = fakeApi((turn, { tools }) =>
    turn === 0 ? [toolUse("c", tools?.[0]?.name as string, { a: "x" })] : [text("done")],
  );
  const inputs: unknown[] = [];
  const input = { anyOf: [object({ a: { type: "string" } }, ["a"]), object({ b: { type: "string" } }, ["b"])] };
  const odd = tool({ name: "1.odd", description: "Odd", input, execute: (given) => inputs.push(given) });
  await new BareLoop({ client: api.client(), tools: [odd] }).run("Go");
  expect(inputs).toEqual([{ a: "x" }]);
  expect(api.bodies[0]?.tools?.[0]?.input_schema).not.toHaveProperty("anyOf");
});

test("a typed answer uses the output format, beside the caller's effort", async () => {
  const api = fakeApi(() => [text('{"n":1}')]);
  const settings = { providerOptions: { anthropic: { output_config: { effort: "low" } } } };
  const run = await new BareLoop({ client: api.client(), settings }).run("Go", { output: z.object({ n: z.number() }) });
  expect(run).toMatchObject({ output: { n: 1 } });
  expect(api.bodies[0]?.output_config).toMatchObject({
    effort: "low",
    format: { type: "json_schema", schema: { required: ["n"], additionalProperties: false } },
  });
});

test("an output schema that cannot be compiled is given in the system prompt", async () => {
  const body = await bodyOf({ outputSchema: { type: "object", additionalProperties: { type: "number" } } });
  expect(body).not.toHaveProperty("output_config");
  expect(body.system?.[0]?.text).toContain('"additionalProperties":{"type":"number"}');
});

test.each([{ model: "claude-opus-4-1" }, { baseURL: "http://127.0.0.1:1" }])("%j claims no constraints", (options) => {
  const client = fakeApi().client(options);
  expect([client.supportsToolConstraints?.(), client.supportsOutputSchema?.({ withTools: false })]).toEqual([
    false,
    false,
  ]);
});
