import fc from "fast-check";
import { expect, it } from "vitest";
import { Editor } from "../../src/cli/terminal/editor.js";
import { broken, widthOf } from "../../src/cli/terminal/width.js";

/** The text after these keys, with a bar at the cursor. */
function edited(text: string, keys: string, history: string[] = [], columns = 20): string {
  const editor = new Editor();
  editor.history = history;
  editor.insert(text);
  for (const key of keys.split(" ")) {
    if (key.length === 1) editor.insert(key);
    else editor.press(key, columns);
  }
  return `${editor.before}|${editor.text.slice(editor.before.length)}`;
}

it.each([
  ["one\ntwo", "home", "one\n|two"],
  ["one\ntwo", "ctrl-home end", "one|\ntwo"],
  ["\ntwo", "ctrl-home home", "|\ntwo"],
  ["one\ntwo", "home left", "one|\ntwo"],
  ["a long line\nab\nanother", "up up", "a long |line\nab\nanother"],
  ["日本語\nabcd", "up", "日本|語\nabcd"],
  ["a line that wraps to a second row", "up", "a line that wra|ps to a second row"],
  ["one\ntwo", "ctrl-u", "one\n|"],
  ["one\ntwo", "ctrl-u ctrl-u", "one|"],
  ["one\ntwo", "ctrl-home ctrl-k ctrl-k", "|two"],
  ["one two three", "ctrl-w ctrl-w home ctrl-y", "two three|one "],
  ["one two three", "home alt-d", "| two three"],
  ["one", "ctrl-u ctrl-_", "one|"],
  ["one ", "t w o ctrl-_", "one |"],
])("edits %j with %s", (text, keys, expected) => {
  expect(edited(text, keys)).toBe(expected);
});

it("reaches the history from the first row, passes a text of several lines in one step, and gives the draft back", () => {
  const history = ["old", "two\nlines"];
  expect(edited("a\nb", "up", history)).toBe("a|\nb");
  expect(edited("a\nb", "up up", history)).toBe("two\nlines|");
  expect(edited("a\nb", "up up up", history)).toBe("old|");
  expect(edited("", "up left up", history)).toBe("two|\nlines");
  expect(edited("a\nb", "up up down", history)).toBe("a\nb|");
});

it("edits by whole characters, and puts the cursor after wide ones", () => {
  const editor = new Editor();
  editor.insert("one\n日本 語👩‍💻 x");
  for (const key of ["ctrl-w", "backspace", "backspace", "left"]) editor.press(key, 6);
  expect(editor.layout(6, 6)).toMatchObject({ rows: ["one", "日本 ", "語"], row: 2, column: 0 });
});

it("keeps its rows and its cursor in the space that it is given, after any keys", () => {
  const keys = "up down left right home end backspace delete ctrl-u ctrl-k ctrl-w alt-d ctrl-y ctrl-_".split(" ");
  const step = fc.constantFrom(...keys, "ab cd", "日本語", "👩‍💻", "\n", "\t");
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40, size: "max" }), (steps) => {
      const editor = new Editor();
      for (const each of steps) {
        if (keys.includes(each)) editor.press(each, 7);
        else editor.insert(each);
      }
      const { rows, row, column } = editor.layout(7, 3);
      expect(editor.text.isWellFormed()).toBe(true);
      expect(rows.length).toBeLessThanOrEqual(3);
      expect(Math.max(...rows.map(widthOf))).toBeLessThanOrEqual(7);
      expect(column).toBeLessThanOrEqual(widthOf(rows[row] as string));
    }),
    { seed: 1 },
  );
});

it("counts the rows of a line as a terminal does, with colours taking no room", () => {
  expect(broken("\u001b[36mab日\u001b[0m本cd", 5)).toEqual(["\u001b[36mab日\u001b[0m", "本cd"]);
});
