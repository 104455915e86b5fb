import { fstatSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../../node.js";
import { UsageError } from "../exit.js";
import { stderr } from "../terminal/output.js";

/**
 * Beside a task, standard input is read only for a "-". A caller may leave it open and never write, or a shell's
 * `while read` loop may have its next tasks there.
 */
export async function taskOf(operands: readonly string[]): Promise<string> {
  const readsInput = operands.includes("-") || (operands.length === 0 && !process.stdin.isTTY);
  const input = readsInput ? await decodeText(await buffer(process.stdin)) : "";
  const task = `${operands.filter((word) => word !== "-").join(" ")}\n\n${input}`.trim();
  if (task === "")
    throw new UsageError('There is no task. Use steadyloop run "your task", or send it on standard input.');
  if (!readsInput) warnOfInput();
  return task;
}

function warnOfInput(): void {
  const warn = (): void =>
    stderr.line(
      stderr.paint("yellow", "! Standard input is not read. To send it with the task, add - after the task."),
    );
  const input = fstatSync(0);
  // Node gives each child a socket, used or not. A shell's pipe cannot be looked into without taking from it.
  if (input.isSocket()) process.stdin.once("data", warn);
  else if (input.isFIFO() || input.size > 0) warn();
}
