import { buffer } from "node:stream/consumers";
import { decodeText } from "../../node.js";
import type { Arguments } from "../arguments.js";
import { driveOneRun } from "../drive/one-run.js";
import { type ExitCode, UsageError } from "../exit.js";
import { withAgent } from "../setup/agent.js";
import { withDefaultModel } from "../setup/choices.js";

export async function run({ operands, choices, yes, json }: Arguments): Promise<ExitCode> {
  const task = await taskOf(operands);
  if (task === "")
    throw new UsageError('There is no task. Use steadyloop run "your task", or send it on standard input.');
  return withAgent({ project: process.cwd(), choices: withDefaultModel(choices), yes }, (agent) =>
    driveOneRun(agent, json, () => agent.loop.run(task, { maxTurns: choices.maxTurns })),
  );
}

/** Beside a task, standard input is read only for a "-": a caller may leave it open and never write. */
async function taskOf(operands: readonly string[]): Promise<string> {
  const readsInput = operands.includes("-") || (operands.length === 0 && !process.stdin.isTTY);
  const input = readsInput ? await decodeText(await buffer(process.stdin)) : "";
  return `${operands.filter((word) => word !== "-").join(" ")}\n\n${input}`.trim();
}
