// What the checks of a store have in common.
import { LoopError, messageOf } from "../core/errors.js";
import { excerpt } from "../core/text.js";

/** What a store changes if it parses records, keeps them as `jsonb`, or has a narrow column or encoding. */
export const AWKWARD_RECORDS = [
  '{"z":1.0, "a":12345678901234567890}',
  JSON.stringify({ text: "'; \\ \0 \r\n \u2028 \ufeff \ud800 é 日本語 🙂" }),
  JSON.stringify({ text: "x".repeat(1_000_000) }),
];
/** What a store confuses if it ignores case, normalises, trims or shortens ids, or uses them as paths or patterns. */
export const AWKWARD_IDS = [
  ...["a", "A", "a ", "a.", "a/b", "a\\b", "a_b", "a%2Fb", "%", "*", ".", "..", "con", "__proto__", "o'clock"],
  ...["\u00e9", "e\u0301", "🙂", "界".repeat(200), `${"界".repeat(199)}x`],
];

export function same(actual: unknown, expected: unknown, what: string): void {
  const [got, wanted] = [String(JSON.stringify(actual)), String(JSON.stringify(expected))];
  if (got !== wanted) throw new Error(`Expected ${what} to be ${excerpt(wanted, 300)}, and got ${excerpt(got, 300)}.`);
}

export async function locked(work: Promise<unknown>, what: string): Promise<void> {
  const expected = `Expected ${what} to reject with a LoopError whose code is "session_locked"`;
  try {
    await work;
  } catch (cause) {
    if (cause instanceof LoopError && cause.code === "session_locked") return;
    throw new Error(`${expected}, and got: ${messageOf(cause)}`, { cause });
  }
  throw new Error(`${expected}, and it succeeded.`);
}
