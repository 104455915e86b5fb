import type { Random } from "../simulator/random.js";

/** Stand for JSON that `JSON.stringify` cannot write. */
const RAW = new Map([
  ["$huge", "1e999"],
  ["$proto", '{"__proto__":{"polluted":true},"constructor":{"prototype":{"polluted":true}}}'],
  ...[70, 250, 900, 9000].map((depth) => [`$deep${depth}`, `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`] as const),
]);

const ODD_VALUES: readonly unknown[] = [
  ...[null, true, false, 0, 1, -1, 0.5, 2 ** 53, 1e300, "", " ", "0", "null", "{}", "{", "[]", '"x"', "\ud83d", "\0"],
  ...["__proto__", "constructor", "x".repeat(300), "a b/c", "write", "call_0", "toolu_0", "functions.write:0"],
  ...['{"path":"\\ud83d"}', '{"\\udc00":1}', "{'path': 'a',}", '{"count":1e999}', '"{\\"count\\":1}"'],
  ...["stop", "length", "max_tokens", "content_filter", "refusal", "error", "tool_use", "pause_turn", "message"],
  ...["text", "thinking", "redacted_thinking", "server_tool_use", "message_stop", "content_block_stop"],
  ...[[], {}, [null], [[]], [{}], { toString: 1, valueOf: 1 }, { length: 1e9 }, { "\ud83d": 1 }],
  { type: "text", text: "part" },
  [{ type: "thinking", thinking: [{ type: "text", text: "hm" }] }],
  [{ type: "reasoning.text", text: "hm\ud83d", signature: "s", index: 0 }],
  { google: { thought_signature: "s" } },
  { name: "write", arguments: "{}" },
  { type: "overloaded_error", message: "Overloaded" },
  ...RAW.keys(),
];

const FIELDS =
  `id index type name arguments input function function_call tool_calls content text thinking signature data
  reasoning reasoning_content reasoning_details extra_content refusal message delta content_block partial_json choices
  usage error finish_reason stop_reason done done_reason prompt_tokens total_tokens input_tokens eval_count`.split(
    /\s+/,
  );

export const MARKUP = `<tool_call> </tool_call> <tool_calls> <function=write> <function= </function> <parameter=path>
  </parameter> <arg_key> </arg_key><arg_value> </arg_value> [TOOL_CALLS] [ARGS] [CALL_ID] <|python_tag|> <|eom_id|> <think>
  <|tool_call> <tool_call|> call:write <|"|> <|channel|> to=functions.write <|message|> <|call|> <invoke </invoke> ( ) = '''
  <path> </path> ]<]minimax[>[ <｜tool▁sep｜>
  </think> \`\`\` \` {"name":"write" "arguments": "function":{ write { } [ ] " ' , : \\ < > \ud83d`
  .split(/\s+/)
  .concat("\n", " ");

export const FRAMING = [
  "\n",
  "\n\n",
  "\r",
  "\r\n",
  "\ufeff",
  "\0",
  " ",
  "data:",
  "data: [DONE]\n\n",
  ": alive\n\n",
].concat([
  "event: error\n",
  "event: ping\n",
  "retry: x\n",
  "id: 1\n",
  "error: {}\n\n",
  '{"error":"x"}\n',
  "<html>",
  "{",
  "}",
]);

export function expandRaw(json: string): string {
  return json.replace(/"(\$\w+)"/g, (found, name: string) => RAW.get(name) ?? found);
}

function oddValue(random: Random): unknown {
  return structuredClone(random.pick(ODD_VALUES));
}

/** A copy with one field somewhere in it dropped, added, renamed, wrapped or given another type. */
export function mutateValue(value: unknown, random: Random): unknown {
  if (typeof value !== "object" || value === null || random.chance(0.1)) return replacement(value, random);
  if (Array.isArray(value)) {
    if (value.length === 0 || random.chance(0.2)) return mutateOrder([...value, oddValue(random)], random);
    const index = random.int(0, value.length - 1);
    return value.with(index, mutateValue(value[index], random));
  }
  const entries = Object.entries(value);
  if (entries.length === 0 || random.chance(0.2)) return { ...value, [random.pick(FIELDS)]: oddValue(random) };
  const nested = entries.filter(([, item]) => typeof item === "object" && item !== null);
  const [key, item] = random.pick(nested.length > 0 && random.chance(0.5) ? nested : entries);
  if (random.chance(0.8)) return { ...value, [key]: mutateValue(item, random) };
  return { ...value, [key]: undefined, ...(random.chance(0.5) && { [random.pick(FIELDS)]: item }) };
}

function replacement(value: unknown, random: Random): unknown {
  if (random.chance(0.6)) return oddValue(random);
  if (typeof value === "string" && random.chance(0.7)) return mutateText(value, MARKUP, random);
  return random.pick([[value], { value }, JSON.stringify(value)]);
}

/** A copy with one item dropped, repeated or moved, or with an end missing, or begun again from the start. */
export function mutateOrder<T>(items: readonly T[], random: Random): T[] {
  const at = random.int(0, items.length - 1);
  const to = random.int(0, items.length);
  const item = items.slice(at, at + 1);
  return random.pick([
    () => items.toSpliced(at, 1),
    () => items.toSpliced(at, 0, ...item),
    () => items.toSpliced(to, 0, ...item),
    () => items.toSpliced(at, 1).toSpliced(to, 0, ...item),
    () => items.slice(at),
    () => [...items.slice(0, at), ...items.slice(-random.int(1, 3))],
    () => [...items.slice(0, at), ...items],
  ])();
}

export function mutateText(text: string, tokens: readonly string[], random: Random): string {
  const at = random.int(0, text.length);
  const [head, tail] = [text.slice(0, at), text.slice(at)];
  const token = random.pick(tokens);
  return random.pick([
    () => head + token + tail,
    () => head + token.repeat(random.pick([2, 3, 40, 400])) + tail,
    () => head + tail.slice(random.int(1, 20)),
    () => head + tail.slice(0, random.int(1, 60)) + tail,
    () => head,
    () => tail,
    () => text.replace(token, ""),
    () => text.replaceAll(token, random.pick(tokens)),
  ])();
}

export function mutateBytes(bytes: Uint8Array, random: Random): Uint8Array {
  const at = random.int(0, bytes.length);
  if (random.chance(0.4)) return bytes.subarray(0, at);
  const noise = Uint8Array.from({ length: random.int(0, 3) }, () => random.int(0, 255));
  return Buffer.concat([bytes.subarray(0, at), noise, bytes.subarray(at + random.int(0, 3))]);
}
