import { BareLoop, type Loop, type Run } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import * as v from "valibot";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const client = scriptedClient([]);
const loop = new BareLoop({ client });
const output = z.object({
  city: z.string(),
  days: z.number().default(1),
  tags: z.string().transform((text) => [text]),
});
type Forecast = { city: string; days: number; tags: string[] };

const run = await loop.run("Hi.", { output });
if (run.status === "completed") {
  expectTypeOf(run.output).toEqualTypeOf<Forecast>();
  // @ts-expect-error: the schema has no such field
  run.output.country;
}
// @ts-expect-error: a paused run has no output
run.output;

expectTypeOf(await loop.resume({ output })).toEqualTypeOf<Run<Forecast>>();
expectTypeOf(await loop.stream("Hi.", { output }).result).toEqualTypeOf<Run<Forecast>>();
expectTypeOf(await loop.resumeStream({ output }).result).toEqualTypeOf<Run<Forecast>>();
expectTypeOf(await (loop as Loop).run("Hi.", { output })).toEqualTypeOf<Run<Forecast>>();
expectTypeOf(await loop.run("Hi.", { output: z.array(z.number()) })).toEqualTypeOf<Run<number[]>>();
expectTypeOf(await loop.run("Hi.", { output: v.boolean(), outputJsonSchema: {} })).toEqualTypeOf<Run<boolean>>();
expectTypeOf(await loop.run("Hi.", { output: { type: "number" } })).toEqualTypeOf<Run<unknown>>();
expectTypeOf(await loop.run("Hi.")).toEqualTypeOf<Run<undefined>>();
expectTypeOf(await loop.run("Hi.", { maxTurns: 1 })).toEqualTypeOf<Run<undefined>>();

// @ts-expect-error: text is no schema
await loop.run("Hi.", { output: "json" });
// @ts-expect-error: the schema gives another type
export const mistyped: Run<string> = await loop.run("Hi.", { output });
// @ts-expect-error: without a schema there is no output
export const untyped: Run<Forecast> = await loop.run("Hi.");

const withContext = new BareLoop<{ userId: string }>({
  client,
  onApproval: ({ context }) => context.userId === "ada",
});
expectTypeOf(await withContext.run("Hi.", { output, context: { userId: "ada" } })).toEqualTypeOf<Run<Forecast>>();
// @ts-expect-error: the loop needs its context
await withContext.run("Hi.", { output });
// @ts-expect-error: the context has no such field
new BareLoop<{ userId: string }>({ client, onApproval: ({ context }) => context.isAdmin });

const report = z.object({ level: z.enum(["low", "high"]), rows: z.array(z.object({ n: z.number() })).default([]) });
for await (const partial of loop.stream("Hi.", { output: report }).partialOutput) {
  expectTypeOf(partial).toEqualTypeOf<{
    readonly level?: "low" | "high";
    readonly rows?: readonly { readonly n?: number }[];
  }>();
}
for await (const partial of loop.resumeStream({ output }).partialOutput) {
  // Only the last value has passed the transform.
  expectTypeOf(partial.tags).toEqualTypeOf<string | string[] | undefined>();
}
const tree = z.object({
  label: z.string(),
  get children() {
    return z.array(tree);
  },
});
for await (const partial of loop.stream("Hi.", { output: tree }).partialOutput) {
  expectTypeOf(partial.children?.[0]?.children?.[0]?.label).toEqualTypeOf<string | undefined>();
}
expectTypeOf(loop.stream("Hi.", { output: z.string() }).partialOutput).toEqualTypeOf<AsyncIterable<string>>();
expectTypeOf(loop.stream("Hi.", { output: { type: "object" } }).partialOutput).toEqualTypeOf<AsyncIterable<unknown>>();
expectTypeOf(loop.stream("Hi.").partialOutput).toEqualTypeOf<AsyncIterable<never>>();
