import { memoryStore, tool } from "steadyloop";
import { callTool } from "steadyloop/testing";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { openLoop } from "../durability/stored.js";
import { loopWith, probe } from "./one-turn.js";

const TEXT = "2025-01-31T09:30:00Z";
const DATE = new Date(TEXT);
const SHOWN = { type: "string", format: "date-time" };

const send = (at: z.ZodType, given: unknown) =>
  callTool(tool({ name: "t", input: z.object({ at }), execute: (input) => input }), { at: given });

const tree = z.object({
  at: z.date(),
  get children() {
    return z.array(tree);
  },
});
const tagged = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("date"), value: z.date() }),
  z.object({ kind: z.literal("text"), value: z.string() }),
]);

describe("a date in a schema", () => {
  it("is offered as a date-time string", async () => {
    const input = z.object({ from: z.date().describe("Start"), to: z.array(z.coerce.date()) });
    const { loop, client } = loopWith([probe({ input }).tool], "Done.");
    await loop.run("Go.");
    expect(client.requests[0]?.tools[0]?.inputSchema.properties).toEqual({
      from: { ...SHOWN, description: "Start" },
      to: { type: "array", items: SHOWN },
    });
  });

  it.each<[string, z.ZodType, unknown, unknown]>([
    ["alone", z.date(), TEXT, DATE],
    ["if it coerces", z.coerce.date(), TEXT, DATE],
    ["with an offset", z.date(), "2025-01-31T10:30+01:00", DATE],
    ["with no offset, as UTC", z.date(), "2025-01-31 09:30:00", DATE],
    ["with no time", z.date(), "2025-01-31", new Date("2025-01-31T00:00Z")],
    [
      "in a list of objects",
      z.array(z.object({ on: z.date().nullable() })),
      [{ on: TEXT }, { on: null }],
      [{ on: DATE }, { on: null }],
    ],
    ["in a list that came as text", z.array(z.date()), `["${TEXT}"]`, [DATE]],
    ["in a record", z.record(z.string(), z.date()), { a: TEXT }, { a: DATE }],
    ["in a tuple, beside a date that stays text", z.tuple([z.iso.datetime(), z.date()]), [TEXT, TEXT], [TEXT, DATE]],
    [
      "in an intersection",
      z.object({ a: z.date() }).and(z.object({ b: z.string() })),
      { a: TEXT, b: TEXT },
      { a: DATE, b: TEXT },
    ],
    ["in a union", z.array(z.union([z.literal("now"), z.date()])), ["now", TEXT], ["now", DATE]],
    [
      "in one member of a tagged union",
      z.array(tagged),
      [
        { kind: "date", value: TEXT },
        { kind: "text", value: TEXT },
      ],
      [
        { kind: "date", value: DATE },
        { kind: "text", value: TEXT },
      ],
    ],
    [
      "in a recursive schema",
      tree,
      { at: TEXT, children: [{ at: TEXT, children: [] }] },
      { at: DATE, children: [{ at: DATE, children: [] }] },
    ],
    ["before a transform", z.date().transform((date) => date.getTime()), TEXT, DATE.getTime()],
    ["by default, for a null", z.coerce.date().default(DATE), null, DATE],
  ])("reaches the tool as a Date %s", async (_, at, given, expected) => {
    expect((await send(at, given)).output).toEqual({ at: expected });
  });

  it.each([null, true, 1738315800, "tomorrow", "March 3", "2025-02-30", "2025-01-31T25:00Z"])(
    "is not guessed from %j",
    async (given) => {
      expect(await send(z.coerce.date(), given)).toMatchObject({
        isError: true,
        text: expect.stringMatching(/at: must be a real date/),
      });
    },
  );

  it("is held to its bounds", async () => {
    expect((await send(z.date().max(new Date(0)), TEXT)).isError).toBe(true);
  });

  it.each([
    [v.date(), DATE],
    [v.string(), TEXT],
  ])("follows the validator where the host gives the JSON Schema", async (at, expected) => {
    const { tool, inputs } = probe({
      input: v.object({ at }),
      jsonSchema: { type: "object", properties: { at: SHOWN } },
    });
    await callTool(tool, { at: TEXT });
    expect(inputs).toEqual([{ at: expected }]);
  });

  it("is a Date in a typed answer, also when that is read again after a reopen", async () => {
    const [store, output] = [memoryStore(), z.array(z.object({ at: z.date() }))];
    const first = await openLoop(store, [{ calls: [{ name: "final_answer", input: { value: [{ at: TEXT }] } }] }]);
    expect((await first.loop.run("When?", { output })).output).toEqual([{ at: DATE }]);
    await first.loop.close();
    expect((await (await openLoop(store, [])).loop.resume({ output })).output).toEqual([{ at: DATE }]);
  });
});
