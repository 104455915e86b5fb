import { printable } from "../terminal/escapes.js";
import { stderr } from "../terminal/output.js";

/** The library's advice names its options. Someone at a command line has flags and variables instead. */
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/, pass apiKey, or pass the baseURL of another server/, ", or name another server with --base-url"],
  [/Check apiKey or /, "Check "],
  [/Check apiKey:/, "Check STEADYLOOP_API_KEY:"],
  [/\(pass apiKey or headers instead\)/, "(set STEADYLOOP_API_KEY instead)"],
  [/(^\w+\(\) options\.)?\bbaseURL\b/g, "--base-url"],
  [/^\w+\(\) options\.apiKey\b/, "STEADYLOOP_API_KEY"],
  [/Raise maxTurns, or run again to go on/, "Raise --max-turns, or resume the chat to go on"],
  [/, or read it with readSession\(\)/, ", or read it with steadyloop show"],
  [/\bin budget\.prices\b/g, "in --price"],
];

export function errorText(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return printable(ADVICE.reduce((text, [advice, instead]) => text.replace(advice, instead), message));
}

/** The command's last word, for standard error. */
export function errorLine(error: unknown): string {
  return `${stderr.paint("red", "steadyloop:")} ${errorText(error)}`;
}
