// What runs inside QuickJS around a program. It is text, so that no bundler or instrumenter can change it.
//
// A program moves in steps. It runs until it can do nothing but wait, hands over the calls that it has made, and gets all
// their results at once, in a recorded order and with a recorded time. So the same results always bring the same calls.
import { MAX_CALLS } from "../../loop/model/reply.js";

export interface GuestSettings {
  readonly names: readonly string[];
  /** Four 32-bit words. */
  readonly seed: readonly number[];
  readonly now: number;
  readonly maxLogChars: number;
}

/** `run` encodes what leaves the sandbox one character at a time, and that counts as the program's work. */
const MAX_SENT_CHARS = 2_000_000;

const MAIN = String.raw`
async function $main(first, program, last, { names, seed, now, maxLogChars, lines }) {
  let [a, b, c, d] = seed;
  // The generator is sfc32.
  const random = () => {
    const sum = (a + b + d) | 0;
    [a, b, c, d] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0, (d + 1) | 0];
    return (sum >>> 0) / 2 ** 32;
  };
  function StepDate(...given) {
    if (!new.target) return String(new Date(now));
    return Reflect.construct(Date, given.length > 0 ? given : [now], new.target);
  }
  Object.assign(StepDate, { prototype: Date.prototype, now: () => now, parse: Date.parse, UTC: Date.UTC });

  const plain = (_, value) => {
    if (value instanceof Promise) throw new TypeError("A promise is not a value. Await it first.");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return typeof value === "bigint" || value instanceof Error ? String(value) : value;
  };
  const show = (value) =>
    typeof value === "string" || value instanceof Error ? String(value) : (JSON.stringify(value, plain) ?? String(value));

  let [log, room] = ["", maxLogChars];
  const print = (...values) => {
    if (room < 0) return;
    const line = values.map(show).join(" ") + "\n";
    log += line.length > room ? line.slice(0, room) + "\n[The rest of the log was dropped.]\n" : line;
    room -= line.length;
  };

  const queue = [];
  const caller = (name) => (input = {}) =>
    new Promise((resolve, reject) => {
      const text = JSON.stringify(input, plain);
      if (text?.[0] !== "{") throw new TypeError("tools." + name + " takes one object, such as { key: value }.");
      // The error is made now, so that it has the line of the call.
      queue.push({ name, text, resolve, reject, error: new Error() });
    });
  // A call to an unknown name gets the loop's own answer, which suggests the nearest.
  const tools = new Proxy(Object.fromEntries(names.map((name) => [name, caller(name)])), {
    get: (known, name) =>
      name in known || typeof name !== "string" || name === "then" || name === "toJSON" ? known[name] : caller(name),
  });

  const linesIn = (error) => Array.from(String(error?.stack).matchAll(/run\.js:(\d+)/g), (match) => Number(match[1]));
  const lineOf = (error) => {
    const [from, to] = [linesIn(first)[0], linesIn(last)[0]];
    // Where types were stripped by a compiler, the lines have moved.
    if (to - from !== lines) return undefined;
    return linesIn(error).map((line) => line - from + 1).find((line) => line >= 1 && line <= lines);
  };

  const scope = {
    tools,
    console: { log: print, info: print, warn: print, error: print, debug: print },
    Date: StepDate,
    Math: Object.create(Math, { random: { value: random } }),
  };
  scope.globalThis = scope;
  Object.setPrototypeOf(scope, globalThis);
  let ending, isEarly;
  await $host.idle();
  program(scope)()
    .then((value) => ({ result: value === undefined ? undefined : show(value) }))
    .catch((error) => ({ error: show(error).slice(0, 2000), line: lineOf(error) }))
    .then((end) => (ending = end), () => (ending = { error: "It threw a value that cannot be shown." }));
  const tooMuch = (what) => JSON.stringify({ log, error: what + " more than ${MAX_SENT_CHARS} characters. Send less." });
  for (;;) {
    // The host's answer comes only when no other job is left.
    await $host.idle();
    if (ending?.result?.length > ${MAX_SENT_CHARS}) return tooMuch("It returned");
    if (ending?.error !== undefined || queue.length === 0)
      return JSON.stringify({ log, isEarly, ...(ending ?? { error: "It waits for a promise that nothing will settle." }) });
    isEarly = ending !== undefined;
    const calls = queue.splice(0, ${MAX_CALLS});
    const list = calls.map(({ name, text }) => '{"name":' + JSON.stringify(name) + ',"input":' + text + "}").join();
    if (list.length > ${MAX_SENT_CHARS}) return tooMuch("The calls that it made at once, which did not run, had inputs of");
    const answer = await $host.step('{"log":' + JSON.stringify(log) + ',"calls":[' + list + "]}");
    if (!answer) return "{}";
    [log, now] = ["", answer.now];
    for (const { place, text, isJson, isError } of answer.results) {
      const { name, resolve, reject, error } = calls[place];
      if (isError) reject(Object.assign(error, { message: "tools." + name + ": " + text }));
      else resolve(isJson ? JSON.parse(text) : text);
    }
  }
}`;

/** The program comes first, so that its lines keep their numbers. */
export function guestSource(code: string, settings: GuestSettings): string {
  const all = JSON.stringify({ ...settings, lines: code.split("\n").length });
  const head = "return $main(new Error(), ({ tools, console, Date, Math, globalThis }) => async () => {";
  return `${head}${code}\n}, new Error(), ${all});${MAIN}`;
}
