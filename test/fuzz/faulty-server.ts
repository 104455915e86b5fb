import type { Random } from "../simulator/random.js";
import { FORMATS, type Format, respond, SERVER_FACTS } from "./formats.js";
import { expandRaw, FRAMING, MARKUP, mutateBytes, mutateOrder, mutateText, mutateValue } from "./mutate.js";
import { pieces, printed, type Said, STYLE_NAMES, someReply } from "./replies.js";

const STATUSES = [400, 400, 401, 404, 413, 429, 500, 503, 529, 302];
const COMPLAINTS = [
  "prompt is too long: 9000 tokens > 8192 maximum",
  "This model's maximum context length is 0 tokens",
  "input length and `max_tokens` exceed context limit: 900 + 8000 > 8192",
  "Invalid `signature` in `thinking` block",
  "Tool call id must have a length of 9",
  "Conversation roles must alternate",
  "System role not supported",
  "content must not be null",
  "Missing reasoning_content",
  "max_tokens: 8192 > 0, which is the maximum allowed number of output tokens",
  "error parsing tool call",
  "This model is only supported in v1/responses",
  "The encrypted content for item rs_0 could not be verified",
  "Item with id 'ws_0' not found",
  "Unsupported parameter: 'include'",
  "Invalid schema for function 'write'",
  "tools[0].function_declarations[1].parameters: unknown name",
];

/** Applies a mutation no times, or a few. Each layer is often spared, so that damage reaches the layers behind it. */
function damage<T>(value: T, chance: number, random: Random, mutate: (value: T) => T): T {
  let result = value;
  for (let left = random.chance(chance) ? random.int(1, 4) : 0; left > 0; left--) result = mutate(result);
  return result;
}

function saying(random: Random): Said {
  const plain = someReply(random, random.pick([0, 1, 1, 2, 3]));
  const cut = random.chance(0.1);
  if (random.chance(0.6)) return { ...plain, cut, searched: random.chance(0.3) };
  const { text } = printed(plain, random.pick(STYLE_NAMES));
  const calls = random.chance(0.2) ? plain.calls : [];
  return { reasoning: "", text: damage(text, 0.7, random, (one) => mutateText(one, MARKUP, random)), calls, cut };
}

function streamText(format: Format, random: Random): string {
  const longest = random.pick([3, 12, 80]);
  const events = format.events(saying(random), (text) => pieces(text, random, Math.max(longest, text.length >> 5)));
  const altered = damage(events, 0.6, random, (all) => {
    const index = random.int(0, all.length - 1);
    return all.with(index, mutateValue(all[index], random));
  });
  return damage(altered, 0.3, random, (all) => mutateOrder(all, random))
    .map(format.frame)
    .join("");
}

function jsonText(value: unknown, random: Random): string {
  return JSON.stringify(damage(value, 0.7, random, (one) => mutateValue(one, random))) ?? "";
}

function deliver(text: string, random: Random, note: (what: string) => void, init: ResponseInit = {}): Response {
  const framed = damage(expandRaw(text), 0.15, random, (one) => mutateText(one, FRAMING, random));
  const bytes = damage<Uint8Array>(Buffer.from(framed), 0.1, random, (one) => mutateBytes(one, random));
  const ending = random.chance(0.9) ? "close" : random.pick(["reset", "stall"] as const);
  note(`${init.status ?? 200}, then a ${ending}:\n${Buffer.from(bytes).toString("utf8", 0, 8000)}`);
  return respond(pieces(bytes, random, Math.max(random.pick([40, 4000]), bytes.length >> 5)), ending, init);
}

/** A damaged answer to a request for a reply. `note` hears what was sent. */
export function faultyReply(asked: Format, stream: boolean, random: Random, note: (what: string) => void): Response {
  if (random.chance(0.08)) {
    const error = { type: "invalid_request_error", message: random.pick(COMPLAINTS), n_ctx: 8192 };
    const headers = { "retry-after": random.pick(["1", "-1", "1e99", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"]) };
    return deliver(jsonText({ error }, random), random, note, { status: random.pick(STATUSES), headers });
  }
  const format = random.chance(0.03) ? random.pick(FORMATS) : asked;
  const obeys = random.chance(0.95);
  const text = stream === obeys ? streamText(format, random) : jsonText(format.whole(saying(random)), random);
  return deliver(text, random, note);
}

export function faultyFacts(random: Random, note: (what: string) => void): Response {
  return deliver(jsonText(SERVER_FACTS, random), random, note);
}
