import {
  type AnyTool,
  agentTool,
  BareLoop,
  handoff,
  historyTool,
  type LoopEvent,
  type LoopOptions,
  memoryStore,
  outputCap,
  type Run,
  readEffects,
  readTranscript,
  redact,
  resultsOf,
  ToolError,
  textOf,
  tool,
} from "steadyloop";
import { type CodeToolOptions, codeTool } from "steadyloop/code";
import { inspector } from "steadyloop/inspector";
import { replaySession, scriptedClient } from "steadyloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { makeLoop } from "../support/harness.js";

const calling = (code: string) => ({ calls: [{ name: "run_code", input: { code }, callId: "p" }] });
const echo = tool({ name: "echo", readOnly: true, input: z.object({ value: z.any() }), execute: ({ value }) => value });

function resultOf(run: Run) {
  const result = run.messages.flatMap(resultsOf).at(-1);
  return { text: textOf(result?.content ?? []), isError: result?.isError === true };
}

async function runCode(code: string, own: CodeToolOptions, options: Pick<LoopOptions, "managers" | "onApproval"> = {}) {
  const harness = makeLoop([calling(code), "Done."], { tools: [codeTool(own)], ...options });
  const run = await harness.loop.run("Go.");
  return { ...harness, run, ...resultOf(run) };
}

function bank(more: Partial<AnyTool> = {}) {
  const paid: number[] = [];
  const input = z.object({ euros: z.number() });
  const pay = { ...tool({ name: "pay", input, execute: ({ euros }) => ({ receipt: paid.push(euros) }) }), ...more };
  return { paid, pay: pay as AnyTool };
}

test("a program gets whole results as values, and only its own result reaches the model", async () => {
  const code = `
    const values = [12, "12", "12\\n", { a: [null] }, '{"a":1}', "", "\\ntext", "x".repeat(50000)];
    const back = await Promise.all(values.map((value) => tools.echo({ value })));
    console.log("got", new Set([back.length]));
    return JSON.stringify(back) === JSON.stringify(values) || back;`;
  const { text, client, run, events } = await runCode(code, { tools: [echo] });
  expect(text).toBe("true\n\nIt logged:\ngot [8]");
  expect(JSON.stringify(client.requests)).not.toContain("xxx");
  const replies = events.flatMap((event) => (event.type === "response" ? event.usage.inputTokens : []));
  expect([run.turns, replies.length, run.usage.inputTokens]).toEqual([2, 2, (replies[0] ?? 0) + (replies[1] ?? 0)]);
  const inner = events.filter((event) => event.type === "tool_end" && event.parentCallId === "p");
  expect(inner).toEqual(Array(8).fill(expect.objectContaining({ callId: expect.stringMatching(/^p\/\w+$/) })));
});

test("each call is validated, gated by the loop's hooks, and passes its pipeline", async () => {
  const { paid, pay } = bank();
  const key = tool({ name: "key", readOnly: true, execute: () => ({ key: "hunter2" }) });
  const code = `
    const calls = [tools.pay({ euros: "many" }), tools.pay({ euros: 900 }), tools.pay({ euros: 5 }), tools.pey(), tools.key()];
    return (await Promise.allSettled(calls)).map(({ value, reason }) => reason?.message ?? value.key?.toUpperCase() ?? value);`;
  const seen: string[] = [];
  const { text } = await runCode(
    code,
    { tools: [pay, key] },
    {
      managers: {
        pipeline: [outputCap(), redact({ secrets: ["hunter2"] })],
        hooks: {
          beforeTool({ tool: called, input, callId }) {
            if (called !== pay) return;
            seen.push(callId);
            return (input as { euros: number }).euros > 100 ? { block: "Too much." } : { input: { euros: 4 } };
          },
        },
      },
    },
  );
  const [returned, note] = text.split("\n\n");
  expect(JSON.parse(returned as string)).toEqual([
    expect.stringMatching(/^tools\.pay: .*not valid/),
    expect.stringContaining("Too much."),
    { receipt: 1 },
    expect.stringContaining('Did you mean "'),
    "[REDACTED]",
  ]);
  expect(note).toMatch(/did not succeed:\n.*many.*\n- pay {"euros":900}: failed/);
  expect(paid).toEqual([4]);
  expect(seen).toEqual(Array(2).fill(expect.stringMatching(/^p\//)));
});

test("a program goes on after an approval in a new loop, with the same race, time and randomness", async () => {
  const store = memoryStore();
  const { paid, pay } = bank({ needsApproval: true });
  const reads: string[] = [];
  let release = (): void => {};
  const fastHasEnded = new Promise<void>((resolve) => {
    release = resolve;
  });
  const read = tool({
    name: "read",
    readOnly: true,
    input: z.object({ from: z.string() }),
    execute: async ({ from }) => (reads.push(from) === 1 ? fastHasEnded.then(() => from) : from),
  });
  const code = `
    const winner = await Promise.race([tools.read({ from: "slow" }), tools.read({ from: "fast" })]);
    const drawn = [winner, Date.now(), +new Date(), Math.random(), globalThis.Math.random()];
    await tools.read({ from: drawn.join() });
    const receipts = await Promise.all([tools.pay({ euros: 1 }), tools.pay({ euros: 2 })]);
    return [drawn.join(), receipts, Date.now() > drawn[1]];`;
  const options = { tools: [codeTool({ tools: [read, pay] })], store, sessionId: "s" };
  const observer = (event: LoopEvent) => void (event.type === "tool_end" && release());
  const first = await BareLoop.open({
    ...options,
    client: scriptedClient([calling(code)]),
    managers: { observers: [observer] },
  });
  const paused = await first.run("Go.");
  await first.close();
  const [one, two] = paused.status === "paused" ? paused.waiting : [];
  expect([one?.input, two?.input, paid]).toEqual([{ euros: 1 }, { euros: 2 }, []]);

  const second = await BareLoop.open({ ...options, client: scriptedClient(["Done."]) });
  const run = await second.resume({
    approvals: { [`${one?.callId}`]: true, [`${two?.callId}`]: { input: { euros: 3 } } },
  });
  await second.close();
  const [returned, note] = resultOf(run).text.split("\n\n");
  expect(JSON.parse(returned as string)).toEqual([reads[2], [{ receipt: 1 }, { receipt: 2 }], true]);
  expect(note).toMatch(/^On a call to pay: .*changed the arguments.*"euros":3/);
  expect(reads).toEqual(["slow", "fast", expect.stringMatching(/^fast,(\d{13}),\1,0\.\d+,0\.\d+$/)]);
  expect(paid).toEqual([1, 3]);
  expect((await readEffects(store, "s")).filter(({ name }) => name === "pay")).toMatchObject([
    { callId: one?.callId, outcome: "succeeded", turn: 1 },
    { callId: two?.callId, input: { euros: 3 } },
  ]);

  const { store: _, sessionId: __, ...agent } = options;
  expect((await replaySession(store, "s", agent)).differences).toEqual([]);
  const changed = await replaySession(store, "s", {
    tools: [codeTool({ tools: [read, { ...pay, needsApproval: false }] })],
  });
  expect(JSON.stringify(changed.differences)).toMatch(/program of.*waits for approval|waits for approval.*program of/);
  expect([reads.length, paid.length]).toEqual([3, 2]);

  const page = await inspector({ store, authorize: () => true })(
    new Request("http://localhost/?api=timeline&session=s"),
  );
  expect(await page.text()).toMatch(/"agent":"p","status":"completed","turns":4.*"isProgram":true/);
});

test("a program that fails tells the model its line, its log and its effects", async () => {
  const fails = tool({ name: "ship", execute: () => Promise.reject(new ToolError("No stock.")) });
  const code = `await tools.pay({ euros: 5 });\nconsole.log("paid");\nawait tools.ship();\nawait tools.pay({ euros: 6 });`;
  expect(await runCode(code, { tools: [bank().pay, fails] })).toMatchObject({
    isError: true,
    text: expect.stringMatching(
      /tools\.ship: No stock\.\nAt line 3: await tools\.ship\(\);\n\nIt logged:\npaid\n\n.*\n- pay {"euros":5}: succeeded.*\n- ship {}: failed[^\n]*$/,
    ),
  });
});

test.each([
  ["a syntax error", "const a = 1;\nconst b = ;", /SyntaxError.*plain JavaScript.*\nAt line 2: const b = ;/],
  ["a huge allocation", "return new Uint8Array(1e9).length", /out of memory/],
  ["endless recursion", "const f = () => f() + 1; f()", /call stack/],
  ["a promise that never settles", "await new Promise(() => {})", /nothing will settle/],
  ["a use of process", "return process.env", /process is not defined.*Use the tools/],
  ["an import", "return await import('node:fs')", /could not load module/],
  ["the Function constructor", "return tools.echo.constructor('return process')()", /not allowed/],
  ["too many calls", "for (;;) await tools.echo({ value: 1 })", /may make 3 calls. It had made 3/],
  ["too long a result", "return 'x'.repeat(101)", /returned 101 characters/],
  ["too long an input", "await tools.echo({ value: 'x'.repeat(2e6) })", /did not run, had inputs of more/],
  ["a missing await", "return { a: tools.echo({ value: 1 }) }", /Await it first/],
  ["an error in main()", "async function main() {\n  null.a;\n}\nmain();\n", /TypeError.*\nAt line 2: null.a/],
  ["an error in a wrapper", "(async () => {\n  await tools.echo(1);\n})();", /takes one object/],
  ["an error in a fence", "```js\nconst a = 1;\nthrow new Error('no');\n```", /Error: no\nAt line 3/],
  ["an input that is no object", "await tools.echo(1)", /takes one object/],
])("%s ends in an error result", async (_, code, message) => {
  const { text, isError, run } = await runCode(code, { tools: [echo], maxCalls: 3, maxResultChars: 100 });
  expect([run.text, isError, text]).toEqual(["Done.", true, expect.stringMatching(message)]);
});

test("calls that a program does not await still run, also a sub-agent's, whose usage counts", async () => {
  const { paid, pay } = bank({ needsApproval: true });
  const usage = { inputTokens: 1_000_000, outputTokens: 1 };
  const client = scriptedClient([{ calls: [{ name: "pay", input: { euros: 2 } }] }, { text: "Paid.", usage }]);
  const clerk = agentTool({ name: "clerk", description: "Pays", options: { client, tools: [pay], contextWindow: 0 } });
  const asked: string[] = [];
  const onApproval = ({ callId }: { callId: string }) => asked.push(callId) > 0;
  const code = `tools.pay({ euros: 1 }).then(() => tools.clerk({ task: "Pay." }))`;
  const { text, run } = await runCode(code, { tools: [pay, clerk] }, { onApproval });
  expect([text, paid]).toEqual([
    expect.stringMatching(/returned nothing.\n\nIt returned before its calls had ended/),
    [1, 2],
  ]);
  expect(asked.map((id) => id.split("/").length)).toEqual([2, 3]);
  expect(run.usage.inputTokens).toBeGreaterThan(1_000_000);
});

test("a cancel stops a program that waits for a tool", async () => {
  const { paid, pay } = bank();
  const hang = tool({ name: "hang", execute: () => new Promise(() => loop.cancel()) });
  const code = "await tools.hang().catch(() => {}); await tools.pay({ euros: 1 })";
  const { loop } = makeLoop([calling(code)], { tools: [codeTool({ tools: [hang, pay] })] });
  await expect(loop.run("Go.")).rejects.toMatchObject({ code: "cancelled" });
  expect(paid).toEqual([]);
});

test("a result that is too long to be whole throws, and an invalid call is not said to have run", async () => {
  const big = tool({ name: "big", readOnly: true, execute: () => ["x".repeat(4e6)] });
  const code = `await tools.pay({ euros: "many" }).catch(() => {}); return typeof (await tools.big())`;
  const { text } = await runCode(code, { tools: [big, bank().pay] });
  expect(text).toMatch(/tools.big: .*has 4000004 characters.*It made no call that changes anything/s);
});

test.each(["a cancel in flight", "a cancel in a pause", "a new message"])(
  "after %s, the model is told what the program had done",
  async (how) => {
    const store = memoryStore();
    const isPaused = how !== "a cancel in flight";
    const ship = tool({ name: "ship", needsApproval: isPaused, execute: () => new Promise(() => loop.cancel()) });
    const options = { store, sessionId: "s", tools: [codeTool({ tools: [bank().pay, ship] })] };
    let loop = await BareLoop.open({
      ...options,
      client: scriptedClient([calling("await tools.pay({ euros: 5 }); await tools.ship()")]),
    });
    await loop.run("Go.").catch(() => {});
    if (how === "a cancel in a pause") await loop.cancel();
    await loop.close();
    const client = scriptedClient(["Done."]);
    loop = await BareLoop.open({ ...options, client });
    await loop.run("And now?");
    await loop.close();
    const [told] = client.requests[0]?.messages.flatMap(resultsOf) ?? [];
    expect(
      textOf(told?.content ?? [])
        .split("\n")
        .filter((line) => line.startsWith("-")),
    ).toEqual(['- pay {"euros":5}: succeeded', ...(isPaused ? [] : ["- ship {}: outcome unknown"])]);
    expect((await readTranscript(store, "s")).messages.flatMap(resultsOf)).toEqual([told]);
  },
);

test("the model is shown declarations of the tools", () => {
  const node = { type: "object", properties: { kids: { type: "array", items: { $ref: "#/$defs/node" } } } };
  const tools = [
    tool({
      name: "find-user",
      description: "Finds */ users",
      input: z.object({ id: z.int().describe("Its id"), tags: z.array(z.enum(["a", "b"])).optional() }),
    }),
    tool({ name: "walk", input: { type: "object", properties: { root: { $ref: "#/$defs/node" } }, $defs: { node } } }),
    tool({ name: "ping" }),
  ];
  expect(codeTool({ tools }).description?.split("\n\n")[1]?.split("\n")).toEqual([
    "type T_node = { kids?: T_node[] };",
    "declare const tools: {",
    "/** Finds *\\/ users */",
    '"find-user"(input: { /** Its id @integer */ id: number; tags?: Array<"a" | "b"> }): Promise<any>;',
    "walk(input: { root?: T_node }): Promise<any>;",
    "ping(): Promise<any>;",
    "};",
  ]);
});

test("bad options are refused", () => {
  const other = handoff({ name: "other", description: "Another agent", options: {} });
  expect(() => codeTool({ tools: [other] })).toThrow("cannot hand off");
  expect(() => codeTool({ tools: [historyTool()] })).toThrow("cannot search");
  expect(() => codeTool({ tools: [{ ...echo, pin: true }] })).toThrow("cannot pin");
  expect(() => codeTool({ tools: [echo, echo] })).toThrow("echo");
  expect(() => codeTool({ tools: [echo], maxMemoryBytes: 1 })).toThrow("maxMemoryBytes");
});
