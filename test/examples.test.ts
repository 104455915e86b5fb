import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";

const root = fileURLToPath(new URL("..", import.meta.url));
const examples = join(root, "examples");

/** The lines that Node prints, without empty ones. It must end well and by itself. */
function node(...args: string[]): string[] {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", timeout: 50_000 });
  expect({ status, stderr }, stdout).toEqual({ status: 0, stderr: "" });
  return stdout.split(/\r?\n/).filter(Boolean);
}

const built = (name: string) => join(examples, ".build", `${name}.js`);

beforeAll(() => {
  expect(node(join(root, "node_modules/typescript/bin/tsc"), "--project", examples)).toEqual([]);
}, 60_000);

test("the chat route pauses, refuses another user and a second click, and pays once", () => {
  expect(node(built("chat-route")).map((line) => line.replace(/call_\w+/, "ID"))).toEqual([
    'alice 200 {"text":"","waiting":[{"kind":"approval","callId":"ID","name":"refund","input":{"order":7,"euros":250}}]}',
    'bob 400 {"error":"No such call is waiting."}',
    'alice 409 {"error":"Still answering."}',
    "  paying 250 euros to alice",
    'alice 200 {"text":"Order 7 is refunded.","waiting":[]}',
  ]);
});

test("the coding agent mends the file, and is steered after that turn's results", () => {
  expect(node(built("coding-agent"))).toEqual([
    "I will run the check first.",
    '> shell {"command":"node check.mjs"}',
    "FAIL",
    '> read_file {"path":"sum.mjs"}',
    "export const sum = (a, b) => a - b;",
    "It subtracts.",
    '> edit_file {"path":"sum.mjs","old_text":"a - b","new_text":"a + b"}',
    expect.stringContaining("Edited sum.mjs"),
    '> shell {"command":"node check.mjs"}',
    "PASS",
    "[steered] Note the fix in CHANGELOG.md too.",
    "Now the changelog.",
    expect.stringContaining("> write_file"),
    expect.stringContaining("Created CHANGELOG.md"),
    "The check passes, and the changelog has the fix.",
    "sum.mjs: export const sum = (a, b) => a + b;",
  ]);
});

test("the batch job keeps the tickets that its budget does not cover", () => {
  expect(node(built("batch-job"))).toEqual([
    "billing, urgent: I was charged twice.",
    "shipping: Where is my parcel?",
    "Spent 1200 tokens of 1000.",
    'Left for the next batch: ["Add a dark mode.","My invoice is wrong."]',
  ]);
});

test("the orchestrator runs its researchers together, and then its reviewer", () => {
  expect(node(built("orchestrator"))).toEqual([
    '> researcher {"task":"SQLite"}',
    '> researcher {"task":"Postgres"}',
    '    > read_notes {"topic":"SQLite"}',
    '    > read_notes {"topic":"Postgres"}',
    "< researcher: SQLite takes one writer at a time.",
    "< researcher: Postgres takes many writers at once.",
    '> reviewer {"task":"Eight servers write at once, so use Postgres."}',
    '< reviewer: {"sound":true,"risk":"One more server to run."}',
    "Use Postgres: SQLite takes one writer at a time.",
    expect.stringMatching(/^3 turns of the lead; [1-9]\d+ tokens of all agents\.$/),
  ]);
});

test("the support desk hands off, stores no card number, and pays what the person entered", () => {
  expect(node(built("support-desk"))).toEqual([
    "user: Order 7 broke. Refund it to [card].",
    "[billing takes over]",
    'A person sees refund {"order":7,"euros":250}, and enters 50 euros.',
    "  paying 50 euros to ann",
    "billing: I have refunded 50 euros.",
    "user: And where is order 8?",
    "[shipping takes over]",
    "shipping: Order 8 arrives on Friday.",
    "The store has the card number: false",
  ]);
});

test("the research job writes its report again when the background researcher is done", () => {
  const lines = node(built("research-job"));
  expect(lines).toContain("dig has finished, so the report is written again.");
  expect(lines.slice(-6)).toEqual([
    "Findings so far: 3",
    "Heat pumps",
    expect.stringContaining("twice as much"),
    expect.stringContaining("three units"),
    expect.stringContaining("below zero"),
    "Sources: https://example.com/cost, https://example.com/efficiency, https://example.com/winter",
  ]);
});

test("the unit tests pass under node:test", () => {
  expect(node("--test-reporter=tap", built("unit-test"))).toEqual(expect.arrayContaining(["# pass 3", "# fail 0"]));
});

test("the AI SDK's model, tool and history run in a loop", () => {
  expect(node(built("from-ai-sdk"))).toEqual([
    'weather: {"city":"Bergen","sky":"rain"}',
    "Yes, Bergen has rain too.",
    "6 messages, 4 of them new.",
    "120 tokens in, 24 out.",
  ]);
});

test("the examples' README lists each program, and its links lead to files", () => {
  const readme = readFileSync(join(examples, "README.md"), "utf8");
  const links = Array.from(readme.matchAll(/\]\(([^)#]+)/g), ([, file]) => file);
  expect(links).toEqual(expect.arrayContaining(readdirSync(examples).filter((name) => name.endsWith(".ts"))));
  expect(links.filter((file) => !existsSync(join(examples, file)))).toEqual([]);
});
