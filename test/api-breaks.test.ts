import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { breaksBetween } from "../scripts/api-breaks.mjs";

const released = readFileSync(new URL("../api/release-0.1.0.api.md", import.meta.url), "utf8");

/** In the declaration that starts with `where`, the first `from` becomes `to`. */
type Edit = readonly [where: string, from: string, to: string, ...rest: unknown[]];

function edited(edits: readonly Edit[]): string {
  return edits.reduce((report, [where, from, to]) => {
    const start = report.indexOf(`\n${where}`);
    const at = report.indexOf(from, start);
    if (start < 0 || at < 0) throw new Error(`The report has no "${from}" after "${where}".`);
    return report.slice(0, at) + to + report.slice(at + from.length);
  }, released);
}

test("the report of the release is as it was released", () => {
  const digest = createHash("sha256").update(released).digest("hex");
  expect(digest).toBe("6d55eb2eb37709248204a1325eb74d94406082276074aa1d8bbae9d34e4fc83b");
});

test("each removal and each narrowing is found", () => {
  const edits = [
    ["declare namespace steadyloop ", "        forkSession,\n", "", /forkSession is no longer exported/],
    ["declare namespace steadyloop ", "        Usage,\n", "", /Usage is no longer exported/],
    ["interface FileStoreOptions", "leaseMs", "leaseMillis", /fileStore\(options\) has lost "leaseMs"/],
    ["class BareLoop", "switchModel", "useModel", /BareLoop.* has lost "switchModel"/],
    ["interface RunConfig", "answerOnLastTurn", "other", /has lost "answerOnLastTurn"/],
    ["interface EventFields", "delayMs", "delay", /has lost "delayMs"/],
    ["interface EventFields", "turn_end", "turn_over", /has lost .*"turn_end"/],
    ["type ErrorCode", ' | "busy"', "", /has lost "busy"/],
    ["function fileMemory", "string | URL", "string", /fileMemory\(path\) has lost URL/],
    ["interface Steering", "string | MessageInput", "MessageInput", /push\(message\) has lost string/],
    ["interface OllamaOptions", ' | "max"', "", /think has lost "max"/],
    ["interface OpenAIOptions", "apiKey?", "apiKey", /openai\(options\) now requires "apiKey"/],
    ["function postgresStore", "options?", "options", /postgresStore takes another number of arguments/],
    ["interface SessionStore", "{", "{ count(): number;", /now requires "count"/],
    ["interface RedactOptions", "readonly string[]", "string[]", /secrets was readonly string\[\], and is string\[\]/],
    ["interface ShellResult", "output:", "output?:", /output may now be undefined/],
    ["interface SessionView", "position: number", "position: string", /position was number, and is string/],
    ["type MachineState", '"start"', '"start" | "asleep"', /may now be "asleep"/],
    ["interface ToolContext", "idempotencyKey", "key", /has lost "idempotencyKey"/],
    ["type Contribution", "string | ", "", /Contributor.* has lost string/],
  ] as const;
  const breaks: string[] = breaksBetween(released, edited(edits));
  const missed = edits.filter(([, , , expected]) => !breaks.some((line) => expected.test(line)));
  expect(missed).toEqual([]);
});

test("what the manual lets a release add is no break", () => {
  const edits: Edit[] = [
    ["interface OpenAIOptions", "{", "{ readonly api?: string;"],
    ["interface LoopOptions", "system?: string", "system?: (() => string) | string"],
    ["function readSession", "sessionId: string", "sessionId: string, options?: object"],
    ["interface SessionStore", "{", "{ count?(): number;"],
    ["class BareLoop", "{", "{ retry(): void;"],
    ["interface RunBase", "{", "{ readonly cost: number;"],
    ["interface ToolContext", "{", "{ readonly turn: number;"],
    ["interface EventFields", "{", "{ rewound: { readonly length: number };"],
    ["interface EventFields", "readonly resumed", "readonly position: number; readonly resumed"],
    ["interface EventFields", '"fallback"', '"fallback" | "handoff"'],
    ["type ErrorCode", '"busy"', '"busy" | "blocked"'],
    ["type Part ", "ContentPart", 'ContentPart | { readonly type: "audio" }'],
    ["type Feed", "{", '{ readonly type: "note" } | {'],
  ];
  expect(breaksBetween(released, edited(edits))).toEqual([]);
});
