// The lines that a live run and a stored session have in common.
import { type JsonValue, type Part, type ToolResultPart, textOf } from "../../index.js";
import { oneLine, printable } from "../terminal/escapes.js";
import type { Color, Paint } from "../terminal/output.js";
import { clipped, widthOf } from "../terminal/width.js";
import { counted } from "./numbers.js";

export function stringIn(input: JsonValue, field: string): string | undefined {
  const value = (input as Record<string, JsonValue> | null)?.[field];
  return typeof value === "string" ? value : undefined;
}

/** The fields of an input other than these, as "name: value". */
export function otherFields(input: JsonValue, ...known: string[]): string[] {
  return Object.entries(input ?? {}).flatMap(([name, value]) =>
    known.includes(name) ? [] : `${name}: ${JSON.stringify(value)}`,
  );
}

/** What the user typed. The later parts of their message are its files, or a command's output. */
export function typedText(parts: readonly Part[]): string {
  return textOf(parts.slice(0, 1));
}

export function userLine(text: string, paint: Paint): string {
  return `${paint("cyan", ">")} ${paint("bold", printable(text).replaceAll("\n", "\n  "))}`;
}

/** A call in a few words. An approval shows all of it. */
export function callText(name: string, input: JsonValue): string {
  const named = ["command", "pattern", "path"].flatMap((field) => stringIn(input, field) ?? []);
  const json = JSON.stringify(input);
  const notes = notesOn(name, input);
  // Before the command, which may be cut short.
  const head = notes.length > 0 ? `${name} (${notes.join(", ")})` : name;
  return oneLine(`${head} ${named.length > 0 ? named.join(" ") : json === "{}" ? "" : json}`, 200);
}

function notesOn(name: string, input: JsonValue): string[] {
  if (name === "shell") return stringIn(input, "command") === undefined ? [] : otherFields(input, "command");
  if (name !== "edit_file") return [];
  const { more_edits: more } = (input ?? {}) as { readonly more_edits?: JsonValue };
  const list = [input, ...(Array.isArray(more) ? more : [])] as readonly ({ readonly replace_all?: unknown } | null)[];
  const isAll = list.some((edit) => edit?.replace_all === true);
  return [...(list.length > 1 ? [counted(list.length, "edit")] : []), ...(isAll ? ["replace_all"] : [])];
}

/** The shell tool reports a command's failure as its last line, and not as an error of the tool. */
export const FAILED_COMMAND: RegExp = /^\[(Exit code [1-9]\d*|Ended by \w+)\]$/;

type Result = Pick<ToolResultPart, "name" | "content" | "isError" | "denied">;

const OUTPUT_ROWS = 5;

/** A command's output as a terminal would leave it: a progress bar draws over its own line. */
export function outputLines(output: string): string[] {
  const lines = output.trimEnd().split(/\r*\n/);
  return lines.map((line) => printable(line.slice(line.lastIndexOf("\r") + 1)));
}

/** The end of a command's output. The margin keeps it from passing for the chat's own lines. */
export function outputRows(output: string, paint: Paint, columns: number): string[] {
  if (output.trim() === "") return [];
  const lines = outputLines(output).slice(-OUTPUT_ROWS);
  return lines.map((line) => paint("dim", clipped(`  ┆ ${line.replaceAll("\t", "    ")}`, columns)));
}

/** A result's line, and beneath it the last lines of a command that printed several. */
export function resultWithOutput(call: string, result: Result, paint: Paint, columns: number): string {
  const lines = textOf(result.content).trimEnd().split("\n");
  if (result.name !== "shell" || result.isError || lines.length === 1) return resultLine(call, result, paint, columns);
  const failure = FAILED_COMMAND.test(lines.at(-1) as string) ? lines.pop() : undefined;
  const gist = [failure, counted(lines.length, "line")].filter(Boolean).join(" ");
  const head = markedLine(call, { ...verdictOn(result), gist }, paint, columns);
  return [head, ...outputRows(lines.join("\n"), paint, columns - 1)].join("\n");
}

/** A call's input and result, with nothing left out. */
export function wholeCall(input: JsonValue, result: Result, paint: Paint): string {
  const fields = Object.entries(input ?? {}).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value, null, 2)}`,
  );
  const margin = (mark: string, lines: string[]): string[] => lines.map((line) => `${paint("dim", mark)} ${line}`);
  return [
    paint("bold", oneLine(result.name)),
    ...margin("  ·", printable(fields.join("\n")).split("\n")),
    ...margin("  ┆", outputLines(textOf(result.content))),
  ].join("\n");
}

export function resultLine(call: string, result: Result, paint: Paint, columns: number): string {
  const verdict = verdictOn(result);
  const gist = oneLine(verdict.gist, 200) || (result.content.find((part) => part.type !== "text")?.type ?? "no output");
  return markedLine(call, { ...verdict, gist }, paint, columns);
}

interface Verdict {
  readonly color: Color;
  readonly mark: string;
  readonly gist: string;
}

function markedLine(call: string, { color, mark, gist }: Verdict, paint: Paint, columns: number): string {
  const tail = ` · ${gist}`;
  const head = clipped(call, Math.max(Math.ceil(columns * 0.6), columns - 3 - widthOf(tail)));
  return `${paint(color, mark)} ${head}${paint("dim", clipped(tail, Math.max(2, columns - 3 - widthOf(head))))}`;
}

function verdictOn({ name, content, isError, denied }: Result): Verdict {
  if (denied) return { color: "yellow", mark: "⊘", gist: denied.reason ? `denied: ${denied.reason}` : "denied" };
  const text = textOf(content).trim();
  const lines = text.split("\n");
  const last = lines.at(-1) as string;
  const hasFailed = isError || (name === "shell" && FAILED_COMMAND.test(last));
  const gist = isError ? text : lines.length === 1 || name === "shell" ? last : counted(lines.length, "line");
  return hasFailed ? { color: "red", mark: "✗", gist } : { color: "green", mark: "✓", gist };
}
