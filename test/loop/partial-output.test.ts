import fc from "fast-check";
import { agentTool, BareLoop, type ModelClient, type ModelDelta, ProviderError, type Schema, tool } from "steadyloop";
import { describe, expect, it } from "vitest";
import { z } from "zod";

/** The pieces of a text or of a call, and what ends the attempt after them. */
interface Reply {
  readonly text?: readonly string[];
  readonly call?: readonly [name: string, ...pieces: string[]];
  readonly error?: Error;
}

/** Leaves the reader time to take each value. */
function streaming(mode: string, replies: Reply[]): ModelClient {
  return {
    model: "streaming",
    supportsOutputSchema: () => mode === "schema",
    async generate(_, options) {
      const { text = [], call: [name, ...pieces] = [], error } = replies.shift() as Reply;
      const deltas: ModelDelta[] = text.map((piece) => ({ type: "text", text: piece }));
      if (name) deltas.push(...pieces.map((piece) => ({ type: "tool_input", index: 0, name, text: piece }) as const));
      for (const delta of deltas) {
        await new Promise(setImmediate);
        options?.onDelta?.(delta);
      }
      await new Promise(setImmediate);
      if (error) throw error;
      const calls = name ? [{ type: "tool_call", name, inputText: pieces.join("") } as const] : [];
      return { parts: [{ type: "text", text: text.join("") }, ...calls], finishReason: name ? "tool_calls" : "stop" };
    },
  };
}

async function all<T>(values: AsyncIterable<T>, into: T[] = []): Promise<T[]> {
  for await (const value of values) into.push(value);
  return into;
}

const output = z.object({ title: z.string(), tags: z.array(z.string()).default([]) });
const look = tool({ name: "look", execute: () => "Seen." });

describe.each(["schema", "tool"])("in %s mode", (mode) => {
  const answer = (...pieces: string[]): Reply =>
    mode === "schema" ? { text: pieces } : { call: ["final_answer", ...pieces] };
  const loopOf = (replies: Reply[], options = {}) =>
    new BareLoop({ client: streaming(mode, replies), tools: [look], random: () => 0, ...options });
  const valuesOf = (schema: Schema, ...replies: Reply[]) =>
    all(loopOf(replies).stream("Go.", { output: schema }).partialOutput);
  const growing = answer('{"ti', 'tle":"Os', 'lo"}');
  const grown = [{ title: "Os" }, { title: "Oslo" }, { title: "Oslo", tags: [] }];

  it("gives the answer as it grows, and the run's output last", async () => {
    const stream = loopOf([answer('{"title":"Os', 'lo","tags":["a', '","b"', "]}")]).stream("Go.", { output });
    const values = await all(stream.partialOutput);
    const whole = { title: "Oslo", tags: ["a", "b"] };
    expect(values).toEqual([{ title: "Os" }, { title: "Oslo", tags: ["a"] }, whole, whole]);
    expect(await stream.result).toHaveProperty("output", values.at(-1));
    expect(Object.isFrozen(values[1]?.tags)).toBe(true);
  });

  it("removes the wrapper, but not a field that is called value", async () => {
    const list = await valuesOf(z.array(z.number()), answer('{"value":[1,2', "5,", "3]}"));
    expect(list).toEqual([[1], [1, 25], [1, 25, 3], [1, 25, 3]]);
    expect(await valuesOf(z.string(), answer('{"value":"a', 'b"}'))).toEqual(["a", "ab", "ab"]);
    expect((await valuesOf(z.object({ value: z.string() }), answer('{"value":"a', '"}')))[0]).toEqual({ value: "a" });
  });

  it("shows no half of a number, an enum's value or a character", async () => {
    const schema = z.object({ n: z.number(), level: z.enum(["low", "lower"]), s: z.string() });
    const values = await valuesOf(schema, answer('{"n":25', '0,"level":"low', 'er","s":"\\ud83d', "\\ude", '00"}'));
    const whole = { n: 250, level: "lower", s: "😀" };
    expect(values).toEqual([{ n: 250 }, { ...whole, s: "" }, whole, whole]);
  });

  it("leaves out what has the wrong type, and starts anew at the correction", async () => {
    const bad = answer('{"tags":["a",7,{"b":"c"}],', '"title":["x"', "]}");
    expect(await valuesOf(output, bad, growing)).toEqual([{ tags: ["a"] }, {}, ...grown]);
  });

  it("follows a schema through references, unions and tuples", async () => {
    const tree = z.object({
      pair: z.tuple([z.string(), z.number()]).nullable(),
      get children() {
        return z.array(tree);
      },
    });
    const bad = answer('{"pair":null,"children":[{"pair":["a","b"],"children":"none"}]}');
    const [first] = await valuesOf(tree, bad, answer('{"pair":null,"children":[]}'));
    expect(first).toEqual({ pair: null, children: [{ pair: ["a"] }] });
  });

  it("takes back a failed attempt", async () => {
    const cut = { ...answer('{"title":"Bergen","tags":["x'), error: new ProviderError("network", "Cut.") };
    const loop = loopOf([cut, growing], { managers: { retry: { baseDelayMs: 0 } } });
    const values = await all(loop.stream("Go.", { output }).partialOutput);
    expect(values).toEqual([{ title: "Bergen", tags: ["x"] }, {}, ...grown]);
  });

  it("passes over prose, other calls and the answers of sub-agents", async () => {
    const options = { client: streaming(mode, [answer('{"title":"Inner', '"}')]) };
    const tools = [agentTool({ name: "ask", description: "", options, config: { output } })];
    const asking: Reply = { text: ["Like ", '{"title":"this"}'], call: ["ask", '{"task":"x",', '"title":"y"}'] };
    expect(await all(loopOf([asking, growing], { tools }).stream("Go.", { output }).partialOutput)).toEqual(grown);
  });

  it("gives the whole answer when there are no deltas, and when the run is told again", async () => {
    const loop = loopOf([growing], { turnMode: "nonStreaming" });
    expect(await all(loop.stream("Go.", { output }).partialOutput)).toEqual(grown.slice(-1));
    expect(await all(loop.resumeStream({ output }).partialOutput)).toEqual(grown.slice(-1));
  });

  it("shows nothing of a reply that a hook withholds and rejects", async () => {
    const hooks = { afterModel: ({ message }) => (/Secret/.test(JSON.stringify(message)) ? { retry: "No." } : {}) };
    const loop = loopOf([answer('{"title":"Secret', '"}'), growing], { managers: { hooks } });
    const values = await all(loop.stream("Go.", { output }).partialOutput);
    expect([...new Set(values.map(({ title }) => title))]).toEqual(["Oslo"]);
  });

  it("takes back what a hook blocks after it was shown, and throws the run's error", async () => {
    const hooks = { streamUnchecked: true, afterModel: () => ({ block: "No." }) };
    const stream = loopOf([growing], { managers: { hooks } }).stream("Go.", { output });
    const values: unknown[] = [];
    await expect(all(stream.partialOutput, values)).rejects.toMatchObject({ code: "blocked" });
    expect(values).toEqual([...grown.slice(0, 2), {}]);
  });

  it("serves several readers beside the events, and one that leaves cancels nothing", async () => {
    const stream = loopOf([growing]).stream("Go.", { output });
    const leave = async () => {
      for await (const value of stream.partialOutput) return value;
    };
    const [events, values, first] = await Promise.all([all(stream), all(stream.partialOutput), leave()]);
    expect([values, first]).toEqual([grown, grown[0]]);
    expect(events.at(-1)).toMatchObject({ type: "run_end", status: "completed" });
  });

  it("catches up a reader that comes in mid-reply, or after the end", async () => {
    const loop = loopOf([answer('{"title":"O', "s", 'lo"}')]);
    const stream = loop.stream("Go.", { output });
    await new Promise((resolve) => loop.on("*", (event) => "text" in event && event.text === "s" && resolve(0)));
    expect(await all(stream.partialOutput)).toEqual(grown);
    expect(await all(stream.partialOutput)).toEqual(grown.slice(-1));
  });

  it("takes no inner object for the answer when the reply's start was missed", async () => {
    const schema = z.object({ title: z.string(), inner: z.object({ title: z.string() }) });
    const stream = loopOf([answer('{"title":"a","inner":', '{"title":"b"', "}}")]).stream("Go.", { output: schema });
    let values: unknown[] = [];
    for await (const { type } of stream) if (type.endsWith("_delta")) values = await all(stream.partialOutput);
    expect(values).toEqual([{ title: "a", inner: { title: "b" } }]);
  });

  it("is empty for a run that pauses first, and for one with no schema", async () => {
    const loop = loopOf([{ call: ["look", "{}"] }, { text: ['{"a":1}'] }], { tools: [tool({ name: "look" })] });
    expect(await all(loop.stream("Go.", { output }).partialOutput)).toEqual([]);
    expect(await all(loop.stream("Never mind.").partialOutput)).toEqual([]);
  });
});

describe("text", () => {
  const valuesOf = (mode: string, schema: Schema, ...replies: Reply[]) =>
    all(
      new BareLoop({ client: streaming(mode, replies), tools: [look] }).stream("Go.", { output: schema }).partialOutput,
    );
  const whole = { title: "Oslo", tags: [] };
  const aside: Reply = { text: ['{"title":"Aside"}'], call: ["look", "{}"] };

  it("is read inside a code fence", async () => {
    const values = await valuesOf("schema", output, { text: ["``", "`json\n", '{"title":"Os', 'lo"}\n```'] });
    expect(values[0]).toEqual({ title: "Os" });
  });

  it("is taken back when a call follows it, and in tool mode is shown only once it is accepted", async () => {
    const last = { text: [JSON.stringify(whole)] };
    expect(await valuesOf("schema", output, aside, last)).toEqual([{ title: "Aside" }, {}, whole, whole]);
    expect(await valuesOf("tool", output, aside, last)).toEqual([whole]);
  });

  it("keeps a long integer's digits, and a key such as __proto__ as data", async () => {
    const text = ['{"id":1234567890123456789,"__proto__":{"a":1}', "}"];
    const [first] = await valuesOf("schema", { type: "object" }, { text });
    expect(JSON.stringify(first)).toBe('{"id":"1234567890123456789","__proto__":{"a":1}}');
  });

  it("stops growing at broken JSON", async () => {
    const broken = { text: ['{"title":"a",', 'tags:["b"]}'] };
    const values = await valuesOf("schema", output, broken, { text: [JSON.stringify(whole)] });
    expect(values).toEqual([{ title: "a" }, {}, whole, whole]);
  });

  it("reads any JSON as JSON.parse does, wherever it is cut, and never changes a value that it gave", async () => {
    const json = fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }).filter((v) => !/\d{16}/.test(JSON.stringify(v)));
    const property = fc.asyncProperty(json, fc.integer({ min: 1, max: 9 }), fc.nat(2), async (data, size, indent) => {
      const source = JSON.stringify({ data }, null, indent);
      const text = source.match(new RegExp(`[^]{1,${size}}`, "g")) as string[];
      const loop = new BareLoop({ client: streaming("schema", [{ text }]) });
      const seen: [unknown, string][] = [];
      for await (const value of loop.stream("Go.", { output: { type: "object" } }).partialOutput)
        seen.push([value, JSON.stringify(value)]);
      expect(seen.at(-2)?.[1]).toBe(JSON.stringify({ data }));
      expect(seen.filter(([value, then]) => JSON.stringify(value) !== then)).toEqual([]);
    });
    await fc.assert(property, { numRuns: 60 });
  });

  it("copies a number of items that grows no faster than a long list", async () => {
    const copiedFor = async (length: number) => {
      const text = ['{"value":[', ...Array(length).fill("1,"), "1]}"];
      const values = (await valuesOf("schema", z.array(z.number()), { text })) as number[][];
      return values.reduce((sum, value) => sum + value.length, 0);
    };
    expect((await copiedFor(4_000)) / (await copiedFor(1_000))).toBeLessThan(5);
  });
});
