import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { UsageError } from "./exit.js";
import { type Choices, withAbsolutePath } from "./setup/choices.js";

type Command = "chat" | "run" | "resume" | "sessions" | "show" | "demo" | "help" | "version";

export interface Arguments {
  readonly command: Command;
  readonly operands: readonly string[];
  readonly choices: Choices;
  readonly yes: boolean;
  readonly json: boolean;
  /** Call ids, or `EVERY_CALL`. */
  readonly approve: readonly string[];
  readonly deny: readonly string[];
}

/** Stands for an answer that names no call. No real argument can hold it, so an empty shell variable approves nothing. */
export const EVERY_CALL = "\0";

const FLAGS = {
  model: { type: "string", short: "m" },
  "base-url": { type: "string" },
  mcp: { type: "string" },
  "max-turns": { type: "string" },
  "budget-tokens": { type: "string" },
  "budget-seconds": { type: "string" },
  "budget-usd": { type: "string" },
  price: { type: "string" },
  approve: { type: "string", multiple: true },
  deny: { type: "string", multiple: true },
  yes: { type: "boolean", short: "y" },
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

type Flag = keyof typeof FLAGS;
type Values = ReturnType<typeof parseArgs<{ options: typeof FLAGS }>>["values"];

const MODEL_FLAGS = [
  "model",
  "base-url",
  "max-turns",
  "budget-tokens",
  "budget-seconds",
  "budget-usd",
  "price",
] as const;
const COMMANDS = new Map<string, { readonly flags: readonly Flag[]; readonly maxOperands: number }>([
  ["chat", { flags: [...MODEL_FLAGS, "mcp", "yes"], maxOperands: 0 }],
  ["run", { flags: [...MODEL_FLAGS, "mcp", "yes", "json"], maxOperands: Infinity }],
  ["resume", { flags: [...MODEL_FLAGS, "mcp", "yes", "json", "approve", "deny"], maxOperands: 1 }],
  ["demo", { flags: [...MODEL_FLAGS, "json"], maxOperands: Infinity }],
  ["sessions", { flags: ["json"], maxOperands: 0 }],
  ["show", { flags: ["json"], maxOperands: 1 }],
]);

export function parseArguments(argv: readonly string[]): Arguments {
  const { values, positionals } = tokenize(argv);
  const [name = "chat", ...operands] = positionals;
  const bare = { operands, choices: {}, yes: false, json: false, approve: [], deny: [] };
  if (values.help || name === "help") return { ...bare, command: "help" };
  if (values.version) return { ...bare, command: "version" };

  const grammar = COMMANDS.get(name);
  if (!grammar) throw new UsageError(`There is no command "${name}". For a task, use: steadyloop run "your task"`);
  const stray = (Object.keys(values) as Flag[]).find((flag) => !grammar.flags.includes(flag));
  if (stray) throw new UsageError(`${name} does not take --${stray}. See steadyloop --help.`);
  if (operands.length > grammar.maxOperands)
    throw new UsageError(`${name} does not take "${operands[grammar.maxOperands]}". See steadyloop --help.`);
  const { yes = false, json = false, approve = [], deny = [] } = values;
  return { command: name as Command, operands, choices: choicesIn(values), yes, json, approve, deny };
}

function tokenize(argv: readonly string[]): { values: Values; positionals: string[] } {
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const args = argv.map((arg, index) => {
    const isBare = index < end && /^--(approve|deny)$/.test(arg) && (argv[index + 1] ?? "-").startsWith("-");
    return isBare ? `${arg}=${EVERY_CALL}` : arg;
  });
  try {
    return parseArgs({ args, options: FLAGS, allowPositionals: true });
  } catch (error) {
    const [reason] = (error as Error).message.split(/\.\s/);
    throw new UsageError(`${reason}. See steadyloop --help.`);
  }
}

function choicesIn(values: Values): Choices {
  const amount = (flag: Flag, pattern: RegExp, wanted: string): number | undefined => {
    const text = values[flag]?.toString();
    if (text === undefined) return undefined;
    if (pattern.test(text) && Number(text) > 0) return Number(text);
    throw new UsageError(`--${flag} must be ${wanted} above 0, but is "${text}".`);
  };
  const choices: Choices = {
    model: withAbsolutePath(values.model),
    baseURL: values["base-url"],
    mcp: values.mcp === undefined ? undefined : resolve(values.mcp),
    maxTurns: amount("max-turns", WHOLE, "a whole number"),
    tokens: amount("budget-tokens", WHOLE, "a whole number"),
    seconds: amount("budget-seconds", DECIMAL, "a number"),
    usd: amount("budget-usd", DECIMAL, "a number"),
    price: values.price === undefined ? undefined : priceIn(values.price),
  };
  return Object.fromEntries(Object.entries(choices).filter(([, value]) => value !== undefined));
}

const WHOLE = /^\d{1,15}$/;
const DECIMAL = /^(\d{1,15}|\d{0,15}\.\d+)$/;

function priceIn(text: string): Choices["price"] {
  const amounts = text.split(",").map((amount) => amount.trim());
  if (amounts.length !== 2 || !amounts.every((amount) => DECIMAL.test(amount)))
    throw new UsageError(`--price must be dollars for a million tokens in and out, such as 3,15, but is "${text}".`);
  return { input: Number(amounts[0]), output: Number(amounts[1]) };
}
