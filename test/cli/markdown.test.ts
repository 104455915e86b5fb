import fc from "fast-check";
import { expect, it } from "vitest";
import type { Paint } from "../../src/cli/terminal/output.js";
import { markdownLines } from "../../src/cli/view/markdown.js";
import { MarkdownStream } from "../../src/cli/view/markdown-stream.js";

const plain: Paint = (_, text) => text;
const tagged: Paint = (color, text) => `<${color}>${text}</>`;
const shown = (text: string, columns = 30, paint = plain) => markdownLines(text, columns, paint).join("\n");

it("wraps prose and lists at spaces", () => {
  expect(shown("9. one two three four five six seven\n10. eight\n    - [x] nine\n\n> ten", 24)).toBe(
    "9. one two three four\n   five six seven\n10. eight\n    • [x] nine\n\n▎ ten",
  );
});

it("shows a task's box once, in a loose list too", () => {
  expect(shown("- [ ] a\n\n- [x] b\n\n  c")).toBe("• [ ] a\n\n• [x] b\n\n  c");
});

it("follows nesting only as far as there is room", () => {
  expect(shown(`${"> ".repeat(10)}a`, 12)).toBe(`▎ ▎ ▎ ${"> ".repeat(7)}a`);
});

it("never breaks code or an address", () => {
  const [command, address] = ["npm run build -- --watch --filter a", "https://example.com/a/very/long_path_name?q=1"];
  expect(
    shown(`Run \`${command}\` or see ${address} and [this](${address}).\n\n\`\`\`sh\n${command}\n\`\`\``, 20),
  ).toBe(
    ["Run", `\`${command}\``, "or see", address, "and this", `(${address}).`, "", "```sh", command, "```"].join("\n"),
  );
});

it("paints headings, emphasis and code in place of their marks", () => {
  expect(shown("# A\n**b** *c* `d e` __init__.py", 200, tagged)).toBe(
    "<bold>A</>\n<bold>b</> <italic>c</> <cyan>d e</> __init__.py",
  );
});

it("aligns a table, and lists one that is too wide", () => {
  const table = "| Name | N |\n|---|--:|\n| 日本 | 1 |\n| a longer one | 22 |";
  expect(shown(table)).toBe("Name         │  N\n─────────────┼───\n日本         │  1\na longer one │ 22");
  expect(shown(table, 15)).toBe("Name: 日本\nN: 1\n\nName: a longer\none\nN: 22");
});

it.each([
  "<div hidden>a</div> <!-- b -->",
  "[a]: https://example.com",
  "&#27;[31m &amp; ~~a~~",
  "| a |\n|---|\n| b | c |",
  `${">".repeat(20_000)} a`,
])("shows as text what a page would hide or obey: %#", (text) => {
  expect(shown(text, 100)).toBe(text);
});

it("lets no control character out, not even from a character reference", () => {
  expect(shown("[a &#27;b](x&#27;&#7;y) `&#27;` ![&#x1b;](z) <http://a&#27;>\u001b[31m", 100, tagged)).not.toMatch(
    /\p{Cc}/u,
  );
});

const document = fc
  .array(
    fc.constantFrom(
      ...["# Title\n", "some words that go on for a while\n", "**bold\n", "and** `code`\n", "\n", "\n", "---\n"],
      ...["- item\n", "1. first\n", "  - nested\n", "  more\n", "> quoted\n", "    indented\n"],
      ...["```js\n", "```\n", "| a | b |\n", "|---|---|\n"],
    ),
    { maxLength: 14, size: "max" },
  )
  .map((lines) => lines.join("").trim());

it("streams to the lines that the whole text has, however it is split", () => {
  fc.assert(
    fc.property(document, fc.integer({ min: 1, max: 30 }), (text, size) => {
      const stream = new MarkdownStream(plain);
      const pieces = text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];
      const lines = [...pieces.flatMap((piece) => stream.push(piece, 20)), ...stream.rest(20)];
      expect(lines).toEqual(markdownLines(text, 20, plain));
    }),
    { seed: 1, numRuns: 300 },
  );
});

it.each([
  ["code", "```\n", "line\n"],
  ["a list", "", "- item\n"],
])("holds back only the end of %s", (_, start, line) => {
  const stream = new MarkdownStream(plain);
  for (const piece of [start, ...Array(50).fill(line)]) stream.push(piece, 20);
  expect(stream.rest(20)).toHaveLength(1);
});
