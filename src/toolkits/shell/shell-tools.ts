import * as s from "../../core/shape.js";
import { type AnyTool, type JsonSchema, tool } from "../../index.js";
import { Jobs } from "./jobs.js";
import { type ShellInput, type ShellToolsOptions, settingsOf, toolsOptionsShape } from "./options.js";
import { report, type ShellResult } from "./run-command.js";
import { INPUT, shellTool } from "./shell-tool.js";

const MAX_WAIT_SECONDS = 100;
const ID = { type: "string", minLength: 1 };

/**
 * `shell`, which here can also start a command as a background job, and `job_output` and `stop_job` for those jobs.
 * The jobs belong to this list, and end with this process at the latest.
 */
export function shellTools<Context = unknown>(options: ShellToolsOptions<Context>): AnyTool<Context>[] {
  s.check(options, toolsOptionsShape, "shellTools() options");
  const { maxJobs = 8, signal, ...shellOptions } = options;
  const jobs = new Jobs(settingsOf(shellOptions), maxJobs, signal);
  const foreground = shellTool(shellOptions);
  const shell = tool<JsonSchema, ShellResult | string | undefined, Context, ShellInput>({
    ...foreground,
    description: `${foreground.description} For a server, a watcher or long work, set background instead of using "&": you get a job's id at once, and the job has no timeout unless you give one.`,
    input: { ...INPUT, properties: { ...INPUT.properties, background: { type: "boolean" } } },
    async execute(input, context) {
      if (!input.background) return foreground.execute?.(input, context);
      const id = await jobs.start(input.command, (input.timeout_seconds ?? Infinity) * 1000, context.signal);
      return `Started the job ${id}. Read it with job_output, and end it with stop_job.`;
    },
    toModelOutput: (output) => (typeof output === "object" ? report(output) : output),
  });
  const jobOutput = tool<JsonSchema, string, Context, { id: string; wait_seconds?: number }>({
    name: "job_output",
    description: `Returns what a background job has printed since you last read it, and whether it has ended. With wait_seconds (at most ${MAX_WAIT_SECONDS}), it first waits up to that long for the job to end.`,
    input: {
      type: "object",
      properties: { id: ID, wait_seconds: { type: "number", minimum: 0 } },
      required: ["id"],
      additionalProperties: false,
    },
    readOnly: true,
    execute: ({ id, wait_seconds: seconds = 0 }, context) =>
      jobs.get(id).read(Math.min(seconds, MAX_WAIT_SECONDS) * 1000, context.signal),
  });
  const stopJob = tool<JsonSchema, string, Context, { id: string }>({
    name: "stop_job",
    description: "Stops a background job and what it started, and returns the rest of its output.",
    input: { type: "object", properties: { id: ID }, required: ["id"], additionalProperties: false },
    idempotent: true,
    async execute({ id }, context) {
      const job = jobs.get(id);
      await job.stop();
      return job.read(0, context.signal);
    },
  });
  return [shell, jobOutput, stopJob];
}
