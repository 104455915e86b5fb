// The lines that a live run and a stored session have in common.
import { type JsonValue, type ToolResultPart, textOf } from "../../index.js";
import { oneLine, printable } from "../terminal/escapes.js";
import type { Color, Paint } from "../terminal/output.js";
import { clipped, widthOf } from "../terminal/width.js";
import { counted } from "./numbers.js";

export function stringIn(input: JsonValue, field: string): string | undefined {
  const value = (input as Record<string, JsonValue> | null)?.[field];
  return typeof value === "string" ? value : undefined;
}

export function userLine(text: string, paint: Paint): string {
  return `${paint("cyan", ">")} ${paint("bold", printable(text).replaceAll("\n", "\n  "))}`;
}

/** A call in a few words. An approval shows all of it. */
export function callText(name: string, input: JsonValue): string {
  const named = ["command", "pattern", "path"].flatMap((field) => stringIn(input, field) ?? []);
  const json = JSON.stringify(input);
  return oneLine(`${name} ${named.length > 0 ? named.join(" ") : json === "{}" ? "" : json}`);
}

/** The shell tool reports a command's failure as its last line, and not as an error of the tool. */
const FAILED_COMMAND = /^\[(Exit code [1-9]\d*|Ended by \w+)\]$/;

type Result = Pick<ToolResultPart, "name" | "content" | "isError" | "denied">;

export function resultLine(call: string, result: Result, paint: Paint, columns: number): string {
  const { color, mark, gist } = verdictOn(result);
  const head = clipped(call, Math.ceil(columns * 0.6));
  const tail = ` · ${oneLine(gist, 200) || (result.content.find((part) => part.type !== "text")?.type ?? "no output")}`;
  return `${paint(color, mark)} ${head}${paint("dim", clipped(tail, Math.max(2, columns - 3 - widthOf(head))))}`;
}

function verdictOn({ name, content, isError, denied }: Result): { color: Color; mark: string; gist: string } {
  if (denied) return { color: "yellow", mark: "⊘", gist: denied.reason ? `denied: ${denied.reason}` : "denied" };
  const text = textOf(content).trim();
  const lines = text.split("\n");
  const last = lines.at(-1) as string;
  const hasFailed = isError || (name === "shell" && FAILED_COMMAND.test(last));
  const gist = isError ? text : lines.length === 1 || name === "shell" ? last : counted(lines.length, "line");
  return hasFailed ? { color: "red", mark: "✗", gist } : { color: "green", mark: "✓", gist };
}
