import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { BareLoop, type ModelRequest, resultsOf, textOf, tool } from "steadyloop";
import { type CodeToolOptions, codeTool } from "steadyloop/code";
import { crashTest, scriptedClient } from "steadyloop/testing";
import { expect, onTestFinished, test } from "vitest";

const PROCESS = fileURLToPath(new URL("../fixtures/program-process.mjs", import.meta.url));

/** A model that writes this program, and then says what came of it. */
const writing = (code: string) =>
  scriptedClient(({ messages }: ModelRequest) => {
    const [result] = messages.flatMap(resultsOf);
    return result ? textOf(result.content) : { calls: [{ name: "run_code", input: { code } }] };
  });

async function runCode(code: string, options: CodeToolOptions, signal?: AbortSignal): Promise<string> {
  await using loop = new BareLoop({ client: writing(code), tools: [codeTool(options)] });
  return (await loop.run("Go.", { signal })).text;
}

test("a program outlives two SIGKILLs and an approval, each in a process of its own, and repeats no finished call", () => {
  const dir = mkdtempSync(join(tmpdir(), "steadyloop-code-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const code = `
    const stamp = Date.now() + " " + Math.random();
    const first = await tools.write({ what: stamp });
    const all = await Promise.all([tools.write({ what: "a" }), tools.put({ what: "b" }), tools.write({ what: "c" })]);
    const cut = await tools.write({ what: "d" }).catch((error) => error.message);
    const asked = await tools.ask({ what: "e" });
    return { stamp, lines: [first, ...all, asked].map(({ line }) => line), cut };`;
  const start = (more: object) =>
    spawnSync(process.execPath, [PROCESS, JSON.stringify({ dir, code, ...more })], { encoding: "utf8" });

  expect(start({ dieIn: "b" })).toMatchObject({ signal: "SIGKILL" });
  expect(start({ dieIn: "d" })).toMatchObject({ signal: "SIGKILL" });
  const paused = JSON.parse(start({}).stdout);
  expect(paused).toMatchObject({ status: "paused", waiting: [{ name: "ask", input: { what: "e" } }] });
  const [returned, note] = JSON.parse(start({ approve: paused.waiting[0].callId }).stdout).text.split("\n\n");

  const [stamp, ...calls] = readFileSync(join(dir, "calls.log"), "utf8").trimEnd().split("\n");
  // The idempotent call that was cut off ran again, and the other did not.
  expect(calls).toEqual(["a", "b", "b", "c", "d", "e"]);
  expect(JSON.parse(returned)).toEqual({
    stamp,
    lines: [1, 2, 4, 5, 7],
    cut: expect.stringContaining("effects unknown"),
  });
  expect(note).toContain('- write {"what":"d"}: outcome unknown');
});

test("crashTest finds no point in a program at which a charge is lost or repeated", async () => {
  const code = `
    const euros = Math.random();
    await Promise.all([tools.charge({ euros }), tools.charge({ euros, asks: true })]);
    return euros;`;
  const { points, failures } = await crashTest(() => {
    const charges = new Map<string, unknown>();
    const charge = tool({
      name: "charge",
      idempotent: true,
      needsApproval: ({ asks }) => asks === true,
      execute: ({ euros }, { idempotencyKey }) => charges.set(idempotencyKey, euros).get(idempotencyKey),
    });
    return {
      options: { client: writing(code), tools: [codeTool({ tools: [charge] })] },
      input: "Pay.",
      answer: () => true,
      check: ({ text }) => [...charges.values()].join() === `${text},${text}`,
    };
  });
  expect(failures).toEqual([]);
  expect(points).toBeGreaterThan(40);
});

test.concurrent.for([
  ["an endless loop", "for (;;) {}", /computed for/],
  ["an endless loop that catches", "for (;;) try { for (;;) await 0 } catch {}", /computed for/],
  ["an endless match", "/(a+)+$/.test('a'.repeat(60) + 'b')", /computed for/],
  ["endless allocation", "const all = []; for (;;) all.push(new ArrayBuffer(1e6))", /out of memory/],
] as const)("%s ends in an error result", async ([, code, message], { expect }) => {
  const maxComputeMs = message.test("computed for") ? 200 : undefined;
  expect(await runCode(code, { tools: [], maxComputeMs })).toMatch(message);
});

test.concurrent("a wait for a tool is not the program's time, and a long one is followed by a replay", async ({
  expect,
}) => {
  let calls = 0;
  const slow = tool({ name: "slow", execute: () => (++calls === 2 ? sleep(2_500, calls) : calls) });
  const code = "console.log('once'); return [await tools.slow(), await tools.slow(), await tools.slow()]";
  expect(await runCode(code, { tools: [slow], maxComputeMs: 2_000 })).toBe("[1,2,3]\n\nIt logged:\nonce");
});

test.concurrent("a cancel stops a program that computes", async ({ expect }) => {
  const controller = new AbortController();
  const mark = tool({ name: "mark", execute: () => void sleep(50).then(() => controller.abort()) });
  const code = "await tools.mark(); for (;;) 'x'.repeat(1e6).toUpperCase()";
  const ended = runCode(code, { tools: [mark], maxComputeMs: Infinity }, controller.signal);
  await expect(ended).rejects.toMatchObject({ code: "cancelled" });
});

test("a program that makes other calls when it is run again is ended before they run", async () => {
  let calls = 0;
  const note = tool({ name: "note", needsApproval: true, execute: () => ++calls });
  // This reaches the generator of QuickJS, which is not recorded.
  const code = "await tools.note({ n: Object.getPrototypeOf(Math).random() }); await tools.note({})";
  await using loop = new BareLoop({ client: writing(code), tools: [codeTool({ tools: [note] })] });
  const paused = await loop.run("Go.");
  const callId = paused.status === "paused" ? `${paused.waiting[0]?.callId}` : "";
  const { text } = await loop.resume({ approvals: { [callId]: true } });
  expect([calls, text]).toEqual([1, expect.stringMatching(/made other calls.*- note .*succeeded/s)]);
});
