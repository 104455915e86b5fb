import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { parseArguments } from "../../src/cli/arguments.js";
import { overlaid } from "../../src/cli/setup/choices.js";
import { EscapeFilter, jsonLine, printable, visible } from "../../src/cli/terminal/escapes.js";
import { unifiedDiff } from "../../src/cli/view/diff.js";
import { callText } from "../../src/cli/view/lines.js";
import { answerIn } from "../../src/cli/view/question.js";

describe("text for a terminal", () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom(..."\u001b\u009b\u009d\u0007\r\n\u202e[]\\;1mPa 日") }));

  it("holds no control character and is the same however it is split", () => {
    fc.assert(
      fc.property(pieces, (list) => {
        const filter = new EscapeFilter();
        const whole = list.join("");
        expect(list.map((piece) => filter.push(piece)).join("")).toBe(printable(whole));
        expect(printable(whole) + visible(whole) + jsonLine(whole)).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
        expect(JSON.parse(jsonLine(whole))).toBe(whole);
      }),
    );
  });

  it("loses no more than a line to a sequence that never ends", () => {
    expect(printable("a\u001b]0;title\nb")).toBe("a\nb");
  });

  it("spells out, for an approval, what takes no space or passes for one", () => {
    expect(visible("a\u200b\u00a0\u{e0041}\té")).toBe("a<U+200B><U+00A0><U+E0041>\té");
  });
});

describe("a diff", () => {
  const text = fc.string({ unit: fc.constantFrom("a\n", "b\n", "c\n", "\n", "-", "+"), maxLength: 40 });

  function apply(before: string, diff: string[]): string {
    const old = before.match(/[^\n]*\n|[^\n]+/g) ?? [];
    let after = "";
    let next = 0;
    for (const [index, line] of diff.entries()) {
      if (line[0] === "@") while (next < Number(/\d+/.exec(line)) - 1) after += old[next++];
      else if (line[0] === " ") after += old[next++];
      else if (line[0] === "-") expect(old[next++]?.replace("\n", "")).toBe(line.slice(1));
      else if (line[0] === "+") after += line.slice(1) + (diff[index + 1]?.[0] === "\\" ? "" : "\n");
    }
    return after + old.slice(next).join("");
  }

  const lines = (tag: string, length: number) => Array.from({ length }, (_, index) => `${tag}${index}\n`).join("");

  it("holds the whole change", async () => {
    const holds = async (before: string, after: string) => apply(before, await unifiedDiff(before, after)) === after;
    await fc.assert(fc.asyncProperty(text, text, holds), { seed: 3 });
  });

  it("shows two changed lines of a long file, and not all between them", async () => {
    const before = lines("a", 2_500);
    const diff = await unifiedDiff(before, before.replace("a5\n", "b\n").replace("a2490\n", "c\n"));
    expect(diff.filter((line) => line[0] !== " ")).toEqual([
      "@@ line 3 @@",
      "-a5",
      "+b",
      "@@ line 2488 @@",
      "-a2490",
      "+c",
    ]);
    expect(diff).toHaveLength(18);
  });

  it("holds the whole change too when the files take too long to align", async () => {
    let now = 0;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => (now += 100));
    onTestFinished(() => clock.mockRestore());
    const [before, after] = [`same\n${lines("a", 50)}${lines("b", 50)}end`, `same\n${lines("b", 50)}${lines("a", 50)}`];
    const diff = await unifiedDiff(before, after);
    expect([diff[1], apply(before, diff)]).toEqual(["-same", after]);
  });
});

it("takes only a plain yes for consent", () => {
  const lines = ["y", "YES", "n", "no, use tabs", "", "yes but not that", "note this"];
  expect(lines.map(answerIn)).toEqual([true, true, false, { deny: "use tabs" }, undefined, undefined, undefined]);
});

it("says on a call's line what its input asks for beside the path or the command", () => {
  const edit = { old_text: "a", new_text: "b" };
  expect(callText("edit_file", { path: "a.txt", ...edit, more_edits: [{ ...edit, replace_all: true }] })).toBe(
    "edit_file (2 edits, replace_all) a.txt",
  );
  expect(callText("shell", { command: "serve", background: true })).toBe("shell (background: true) serve");
});

it("does not turn a refusal's reason into its opposite", () => {
  expect(answerIn("no need to test")).toEqual({ deny: "no need to test" });
});

it("does not carry a session's server over to another provider", () => {
  const kept = { model: "openai:a", baseURL: "http://127.0.0.1/v1" };
  expect(overlaid(kept, { model: "openai:b" }).baseURL).toBe(kept.baseURL);
  expect(overlaid(kept, { model: "ollama:b" }).baseURL).toBeUndefined();
});

it.each([
  ["run --modle x", /Unknown option '--modle'/],
  ["run --max-turns 1.5", /whole number/],
  ["run --budget-usd 0", /above 0/],
  ["run --price 3", /such as 3,15/],
  ["run --approve", /does not take --approve/],
  ["show a b", /does not take "b"/],
  ["constructor", /no command/],
])("refuses the arguments %s", (line, message) => {
  expect(() => parseArguments(line.split(" "))).toThrow(message);
});
