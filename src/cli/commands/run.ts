import type { Arguments } from "../arguments.js";
import { driveOneRun } from "../drive/one-run.js";
import type { ExitCode } from "../exit.js";
import { withAgent } from "../setup/agent.js";
import { choicesFor } from "../setup/config.js";
import { taskOf } from "../setup/task.js";

export async function run(args: Arguments): Promise<ExitCode> {
  const task = await taskOf(args.operands);
  const choices = await choicesFor(args);
  return withAgent({ project: process.cwd(), choices, yes: args.yes }, (agent) =>
    driveOneRun(agent, args.json, () => agent.loop.run(task, { maxTurns: choices.maxTurns })),
  );
}
