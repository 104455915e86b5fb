import { type JsonSchema, memoryStore, type Schema, tool } from "steadyloop";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { openLoop } from "../durability/stored.js";
import { makeLoop } from "../support/harness.js";
import { probe, resultsSeen } from "./one-turn.js";

const ID = "1234567890123456789";
const holding = (id: object): JsonSchema => ({ type: "object", properties: { id } });

async function send(input: Schema, inputText: string) {
  const probed = probe({ input });
  const [result] = await resultsSeen([probed.tool], { calls: [{ name: "probe", inputText }] });
  return { result, inputs: probed.inputs };
}

describe("a long integer in a call", () => {
  it.each<[string, z.ZodType, string, unknown]>([
    ["a string", z.string(), ID, ID],
    ["a bigint", z.bigint(), ID, BigInt(ID)],
    ["a bigint, below zero", z.int64(), `-${ID}`, -BigInt(ID)],
    ["a bigint, in quotes", z.coerce.bigint(), `"${ID}"`, BigInt(ID)],
    ["a bigint, when it is short", z.bigint().default(1n), "7", 7n],
    ["a bigint, when it is round", z.bigint(), "3000000000000000000000000", 3n * 10n ** 24n],
    ["a string, when it is round", z.string(), "1000000000000000000", "1000000000000000000"],
    ["a string, when a double holds it but prints it otherwise", z.string(), String(2n ** 64n), String(2n ** 64n)],
    ["a number or a string", z.union([z.number(), z.string()]), ID, ID],
    ["a number or a bigint", z.array(z.union([z.number(), z.bigint()])), `[5,${ID}]`, [5, BigInt(ID)]],
    ["anything", z.unknown(), `{"a":["\\\\",${ID},"\\" ${ID}"]}`, { a: ["\\", ID, `" ${ID}`] }],
    ["a number, when it is the last safe one", z.number().int(), "9007199254740991", 9007199254740991],
    ["a number, when it prints the same", z.number(), "2432902008176640000", 2432902008176640000],
    ["a number, when it is round", z.number(), "602200000000000000000000", 6.022e23],
    ["a number, when it is a long fraction", z.number(), "0.12345678901234567890", 0.12345678901234568],
  ])("keeps its digits as %s", async (_, id, written, expected) => {
    expect((await send(z.object({ id }), `{"id":${written}}`)).inputs).toEqual([{ id: expected }]);
  });

  it.each([`{id: ${ID},}`, `\`\`\`json\n{'id': ${ID}}\n\`\`\``, JSON.stringify(`{"id":${ID}}`)])(
    "keeps its digits in %j",
    async (text) => {
      expect((await send(z.object({ id: z.string() }), text)).inputs).toEqual([{ id: ID }]);
    },
  );

  it.each<[string, Schema, string, RegExp]>([
    ["a number", z.object({ id: z.number() }), ID, /id: has more digits/],
    ["a number that coerces", z.object({ id: z.coerce.number() }), ID, /id: has more digits/],
    ["an integer of JSON Schema", holding({ type: "integer" }), ID, /id: has more digits/],
    ["a list of numbers, sent as text", z.object({ id: z.array(z.number()) }), `"[${ID}]"`, /id\.0: /],
    ["a string, after a server has rounded it", z.object({ id: z.string() }), "1234567890123456800", /in quotes/],
    ["an integer, after a server has rounded it", holding({ type: "integer" }), "1234567890123456800", /rounded/],
    ["a bigint, written with an exponent", z.object({ id: z.coerce.bigint() }), "1.234567890123456789e24", /in quotes/],
  ])("is an error, and the tool does not run, for %s", async (_, schema, written, advice) => {
    const { result, inputs } = await send(schema, `{"id":${written}}`);
    expect(result).toMatchObject({ isError: true, text: expect.stringMatching(advice) });
    expect(inputs).toEqual([]);
  });

  it("is no object if it is all of the arguments", async () => {
    expect((await send(z.object({}), ID)).result?.text).toMatch(/one JSON object/);
  });

  it("is whole in a call that is approved after a reopen, and in the history", async () => {
    const store = memoryStore();
    const input = z.object({ id: z.bigint() });
    const tools = [tool({ name: "t", input, needsApproval: true, execute: ({ id }) => `${id + 1n}` })];
    const first = await openLoop(store, [{ calls: [{ name: "t", callId: "c", inputText: `{"id":${ID}}` }] }], {
      tools,
    });
    await first.loop.run("Go.");
    await first.loop.close();
    const { loop, client } = await openLoop(store, ["Done."], { tools });
    await loop.resume({ approvals: { c: true } });
    expect(client.requests[0]?.messages.slice(1, 3).map(({ parts }) => parts[0])).toMatchObject([
      { input: { id: ID } },
      { content: [{ text: "1234567890123456790" }] },
    ]);
  });
});

describe("a long integer in a typed answer", () => {
  it.each([
    ["text", `{"id":${ID}}`],
    ["a call", { calls: [{ name: "final_answer", inputText: `{"id":${ID}}` }] }],
  ])("keeps its digits in %s", async (_, reply) => {
    const run = await makeLoop([reply]).loop.run("Go.", { output: z.object({ id: z.bigint() }) });
    expect(run.output).toEqual({ id: BigInt(ID) });
  });

  it("is sent back for correction if the schema cannot hold it", async () => {
    const run = await makeLoop([ID, "7"]).loop.run("Go.", { output: z.number() });
    expect(run.output).toBe(7);
  });
});
