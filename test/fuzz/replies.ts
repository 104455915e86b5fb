import type { Random } from "../simulator/random.js";

export interface Call {
  readonly name: string;
  readonly input: Readonly<Record<string, unknown>>;
}

/** What a model says, in no API's format. */
export interface Said {
  readonly reasoning: string;
  readonly text: string;
  readonly calls: readonly Call[];
  /** The provider ran a search first, and the text cites it. A format that has no such thing ignores it. */
  readonly searched?: boolean;
  /** The output limit ended it. */
  readonly cut?: boolean;
}

export const TOOL_NAMES = ["write", "fs.remove"];

const WORDS = ["ok", " the", " naïve", " 日本語", " 🦀", "\n", " a < b", " [1]", ' "so"', " \\", " {x}", "\u2028"];

function words(random: Random): string {
  return `So${Array.from({ length: random.int(0, 5) }, () => random.pick(WORDS)).join("")}.`;
}

/** Every field is optional to the tools, so arguments that lost a part would still pass validation, and run. */
export function someCall(random: Random): Call {
  const fields = [
    ["path", `/tmp/${random.int(10, 99)}/é🦀`],
    ["count", random.int(100, 999)],
    ["text", words(random)],
    ["tags", ["a}", { deep: [true, null] }]],
  ] as const;
  return { name: random.pick(TOOL_NAMES), input: Object.fromEntries(fields.slice(0, random.int(1, 4))) };
}

export function someReply(random: Random, callCount: number): Said {
  return {
    reasoning: random.chance(0.5) ? words(random) : "",
    text: callCount === 0 || random.chance(0.5) ? words(random) : "",
    calls: Array.from({ length: callCount }, () => someCall(random)),
  };
}

const asJson = ({ name, input }: Call): string => JSON.stringify({ name, arguments: input });

function tagged({ input }: Call, write: (key: string, value: string) => string): string {
  const text = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return Object.entries(input).reduce((all, [key, value]) => all + write(key, text(value)), "");
}

function each(write: (call: Call) => string): (calls: readonly Call[]) => string {
  return (calls) => calls.map(write).join("\n");
}

interface Dialect {
  text(value: string): string;
  key(name: string): string;
  word(value: unknown): string;
}

const GEMMA: Dialect = { text: (value) => `<|"|>${value}<|"|>`, key: (name) => `${name}:`, word: String };
const PYTHON: Dialect = {
  text: (value) => JSON.stringify(value),
  key: (name) => `'${name}': `,
  word: (value) => ({ true: "True", false: "False", null: "None" })[String(value)] ?? String(value),
};

function literal(value: unknown, dialect: Dialect): string {
  if (typeof value === "string") return dialect.text(value);
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, dialect))}]`;
  if (typeof value !== "object" || value === null) return dialect.word(value);
  return `{${Object.entries(value).map(([key, item]) => dialect.key(key) + literal(item, dialect))}}`;
}

function asPython({ name, input }: Call): string {
  return `${name}(${Object.entries(input).map(([key, value]) => `${key}=${literal(value, PYTHON)}`)})`;
}

/** How models print calls: the commonest wrappers, and ways to write arguments. */
export const PRINT_STYLES = {
  hermes: each((call) => `<tool_call>\n${asJson(call)}\n</tool_call>`),
  qwen: each((call) => {
    const parameters = tagged(call, (key, value) => `<parameter=${key}>\n${value}\n</parameter>\n`);
    return `<tool_call>\n<function=${call.name}>\n${parameters}</function>\n</tool_call>`;
  }),
  glm: each((call) => {
    const parameters = tagged(call, (key, value) => `<arg_key>${key}</arg_key><arg_value>${value}</arg_value>`);
    return `<tool_call>${call.name}\n${parameters}</tool_call>`;
  }),
  mistralList: (calls: readonly Call[]) => `[TOOL_CALLS][${calls.map(asJson).join(", ")}]`,
  mistralArgs: each(({ name, input }) => `[TOOL_CALLS]${name}[ARGS]${JSON.stringify(input)}`),
  pythonTag: each(({ name, input }) => `<|python_tag|>${JSON.stringify({ name, parameters: input })}`),
  gemma: each(({ name, input }) => `<|tool_call>call:${name}${literal(input, GEMMA)}<tool_call|>`),
  harmony: each(
    ({ name, input }) => `<|channel|>commentary to=functions.${name}<|message|>${JSON.stringify(input)}<|call|>`,
  ),
  invoke: each((call) => {
    const parameters = tagged(call, (key, value) => `<parameter name="${key}">${value}</parameter>`);
    return `<invoke name="${call.name}">${parameters}</invoke>`;
  }),
  python: (calls: readonly Call[]) => `[${calls.map(asPython).join(", ")}]`,
  bare: each(asJson),
  fenced: each((call) => `\`\`\`json\n${asJson(call)}\n\`\`\``),
};

export type PrintStyle = keyof typeof PRINT_STYLES;
export const STYLE_NAMES = Object.keys(PRINT_STYLES) as PrintStyle[];

/** The same reply from a server that leaves reasoning and calls in the text. */
export function printed({ reasoning, text, calls }: Said, style: PrintStyle): Said {
  const thought = reasoning && `<think>${reasoning}</think>\n`;
  const lead = text && `${text}\n`;
  return { reasoning: "", text: thought + (calls.length > 0 ? lead + PRINT_STYLES[style](calls) : text), calls: [] };
}

/** Splits text or bytes at random places, also inside a character. */
export function pieces<T extends string | Uint8Array>(whole: T, random: Random, longest: number): T[] {
  const all: T[] = [];
  for (let at = 0; at < whole.length; ) {
    const end = at + random.int(1, longest);
    all.push(whole.slice(at, end) as T);
    at = end;
  }
  return all;
}
