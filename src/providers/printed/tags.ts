// The tags that open models print. Families spell the same few tags with a namespace, bars or odd characters, so most
// are matched by pattern, and a new family that keeps to the habit needs no entry.

/** What may stand around the word in a tag, as in `<seed:tool_call>`, `<|tool_call_begin|>` or `<｜DSML｜ invoke`. */
export const TRIM = String.raw`(?:[^\s<>/=]{1,16}(?:(?<=｜) )?)?`;
/** MiniMax M3 puts this before every tag. */
export const MARK = "]<]minimax[>[";
/** What may come before a tag. */
export const GAP = String.raw`\s*(?:\]<\]minimax\[>\[)?`;

const CALL_WORD = "(?:(?:tool|function)[_▁-]?(?:calls?|use)|TOOL_?CALLS?|FUNCTION_CALLS?)";
/** Tags that have the word and open no call. Gemma closes with `<tool_call|>`. */
const NO_OPENER = String.raw`(?![^\s<>]{0,32}(?:end|arg|name|_id|result|response)|tool_call\|>)`;

/** Wrappers that lack the word. */
const OTHER_WRAPPERS = [
  "[TOOL_CALLS]", // Mistral
  "<|python_tag|>", // Llama 3
  "<|python_start|>", // Llama 4
  "<|START_ACTION|>", // Command
  "<|action_start|><|plugin|>", // InternLM
  "<|tools_prefix|>", // Apertus
  "function call<|role_sep|>", // GigaChat 3
  "<｜DSML｜ calls>", // DeepSeek V4.1
  "<|open|>tools<|sep|>", // Kimi K3
  "<|channel|>commentary to=", // gpt-oss
  "<|channel|>analysis to=",
  `${MARK}<tool_call>`,
];
const WRAPPER_TAG = `<${NO_OPENER}${TRIM}${CALL_WORD}${TRIM}>`;
/** The start of a tag that holds the tool's name. */
export const NAMING_TAG = String.raw`<(?:${TRIM}(?:function|invoke|tool|tool_call|tool_use)(?:=| name=)|\|open\|>call tool=)`;
/** A message to a tool, in gpt-oss's Harmony and in Muse. */
const RECIPIENT = String.raw`to=(?:functions\.|[\w.-]{1,64}<\|)`;

/** Surrounds one call or several, and says nothing about them. */
export const WRAPPER = new RegExp(String.raw`\s*(?:${anyOf(OTHER_WRAPPERS)}|${WRAPPER_TAG})`, "y");
const OPENERS = `${anyOf(OTHER_WRAPPERS)}|${WRAPPER_TAG}|${NAMING_TAG}|${RECIPIENT}`;
/** Whatever a tagged call can begin with. */
export const OPENER = new RegExp(`${GAP}(?:${OPENERS})`, "y");

/** The ends of a call, or of several. */
export const CALL_ENDS = [
  `</${TRIM}(?:${CALL_WORD}|function|invoke|tool|calls)${TRIM}>`,
  String.raw`<(?=[^\s<>]{0,32}end)${TRIM}${CALL_WORD}${TRIM}>`,
  String.raw`<tool_call\|>|<\|/tool_calls?\|>|<\|close\|>(?:call|tools)<\|sep\|>`,
  String.raw`<\|(?:calls?|python_end|END_ACTION|action_end|tools_suffix)\|>`,
].join("|");
/** What else a model prints after a call, if the server does not stop it there. */
const TURN_ENDS = [
  String.raw`</s>|<\|(?:eo[mt](?:_id)?|im_end|end|end_of_msg|end_of_text|message_sep|observation|END_OF_TURN_TOKEN)\|>`,
  String.raw`<\|tool_response>|<start_function_response>|<｜end▁of▁sentence｜>|<seed:eos>`,
  String.raw`<\|start\|>assistant|<\|close\|>message<\|sep\|>`,
].join("|");
export const CALL_END = new RegExp(`${GAP}(?:${CALL_ENDS})`, "y");
export const CLOSER = new RegExp(`${GAP}(?:${CALL_ENDS}|${TURN_ENDS})`, "y");
/** Where markup that cannot be read has to stop. */
export const BOUNDARY = new RegExp(`${CALL_ENDS}|${OPENERS}`, "g");

/** The tags that open reasoning, each with the one that closes it. */
const THOUGHTS: ReadonlyMap<string, string> = new Map([
  ["<think>", "</think>"],
  ["<seed:think>", "</seed:think>"],
  ["<mm:think>", "</mm:think>"],
  ["[THINK]", "[/THINK]"],
  ["<|channel>thought", "<channel|>"],
  ["<|START_THINKING|>", "<|END_THINKING|>"],
  ["<|open|>think<|sep|>", "<|close|>think<|sep|>"],
  ["<|channel|>analysis<|message|>", "<|end|>"],
  ["to=self<|message|>", "<|eom|>"],
]);

/** These stand around plain text, or between the messages of one reply. */
const FRAMES = [
  ...["<|start|>assistant", "<|channel|>final<|message|>", "<|channel|>commentary<|message|>", "to=user<|message|>"],
  ...["<|end|>", "<|eom|>", "<|return|>", "<|message_sep|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>"],
  ...["<|open|>response<|sep|>", "<|close|>response<|sep|>"],
];

export type Tag =
  | { readonly kind: "thought"; readonly text: string; readonly closer: string }
  | { readonly kind: "thought_end" | "frame" | "call_end"; readonly text: string }
  | { readonly kind: "call" };

const FIXED_TAGS = [
  ...Array.from(THOUGHTS, ([text, closer]) => ({ kind: "thought", text, closer }) as const),
  ...FRAMES.map((text) => ({ kind: "frame", text }) as const),
  ...Array.from(THOUGHTS.values(), (text) => ({ kind: "thought_end", text }) as const),
];
const FIXED_TEXTS = FIXED_TAGS.map(({ text }) => text);
/** No tag here or in `FIXED_TAGS` may begin with another, or the split of a stream would choose between them. */
const CALL_TEXTS = [...OTHER_WRAPPERS, "<|open|>call tool=", "<tool_call>", "</tool_call>", "<function="];
const HALF_PATTERN = /^(?:<(?:[^\s<>][^\n<>]{0,63})?|to=[\w.-]{0,64}<?)$/;
/** No tag of HTML or of a programming language begins so. */
const HALF_TOKEN = /^<[^\s<>]*[|｜:_]/;

/** The tag that `head` begins with, or `"half"` if that depends on text still to come. */
export function tagOpening(head: string, withCalls: boolean): Tag | "half" | undefined {
  const fixed = FIXED_TAGS.find(({ text }) => head.startsWith(text));
  if (fixed) return fixed;
  if (isStartOf(FIXED_TEXTS, head)) return "half";
  if (!withCalls) return undefined;
  if (matchAtStart(OPENER, head)) return { kind: "call" };
  const text = matchAtStart(CALL_END, head);
  if (text) return { kind: "call_end", text };
  const unmarked = head.startsWith(MARK) ? head.slice(MARK.length) : head;
  return isStartOf(CALL_TEXTS, unmarked) || HALF_PATTERN.test(unmarked) ? "half" : undefined;
}

/** Whether the half tag at the end of a cut reply is markup, and not the start of something like `<div>`. */
export function isHalfMarkup(half: string): boolean {
  return half.length > 1 && (isStartOf(FIXED_TEXTS, half) || isStartOf(CALL_TEXTS, half) || HALF_TOKEN.test(half));
}

export function isStartOf(texts: readonly string[], head: string): boolean {
  return texts.some((text) => text.startsWith(head));
}

function matchAtStart(pattern: RegExp, head: string): string | undefined {
  pattern.lastIndex = 0;
  return pattern.exec(head)?.[0];
}

function anyOf(texts: readonly string[]): string {
  return texts.map((text) => text.replace(/[|[\]]/g, "\\$&")).join("|");
}
