import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import * as s from "../../core/shape.js";
import { type JsonSchema, type Tool, tool } from "../../index.js";
import { childEnvironment } from "./environment.js";
import { runCommand, type ShellResult } from "./run-command.js";

/** What the model sends, and what a `needsApproval` function is asked about. */
export interface ShellInput {
  readonly command: string;
}

/** A bad one throws `invalid_input`. A missing folder or shell shows only when a command runs, as an error result. */
export interface ShellToolOptions<Context = unknown> {
  /** Where every command starts. It is no boundary: a command can leave it. */
  readonly cwd: string;
  /** Default `true`. */
  readonly needsApproval?: Tool<ShellInput, ShellResult, Context>["needsApproval"] | undefined;
  /** Default 120,000. `Infinity` for none. */
  readonly timeoutMs?: number | undefined;
  /** Laid over this process's environment, less its model keys. `undefined` removes a variable. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** A POSIX shell. Default `/bin/bash`, or else `/bin/sh`. On Windows, `cmd.exe`. */
  readonly shell?: string | undefined;
  /** How much output is held, half from each end. Default 1,000,000. The loop's output cap applies afterwards. */
  readonly maxBufferChars?: number | undefined;
}

const optionsShape = s.options(
  { cwd: s.name },
  {
    needsApproval: s.is("true, false or a function", (value) => ["boolean", "function"].includes(typeof value)),
    timeoutMs: s.limit,
    env: s.record(s.optional(s.string)),
    shell: s.name,
    maxBufferChars: s.positive,
  },
);

const INPUT: JsonSchema = {
  type: "object",
  properties: { command: { type: "string", minLength: 1 } },
  required: ["command"],
  additionalProperties: false,
};

/** The loop's deadline drops the output, so the tool's own comes first, by enough to end the processes. */
const ENDING_MS = 5_000;

/** A tool named `shell` that runs a command with the rights of this process. It is not a sandbox. */
export function shellTool<Context = unknown>(
  options: ShellToolOptions<Context>,
): Tool<ShellInput, ShellResult, Context> {
  s.check(options, optionsShape, "shellTool() options");
  const {
    needsApproval = true,
    timeoutMs = 120_000,
    env,
    shell = defaultShell(),
    maxBufferChars = 1_000_000,
  } = options;
  const cwd = resolve(options.cwd);
  return tool<JsonSchema, ShellResult, Context, ShellInput>({
    name: "shell",
    description: describe(shell, timeoutMs),
    input: INPUT,
    needsApproval,
    timeoutMs: timeoutMs + ENDING_MS,
    command: ({ command }) => command,
    execute: ({ command }, context) =>
      runCommand(command, { cwd, shell, timeoutMs, maxBufferChars, env: childEnvironment(env) }, context),
    toModelOutput: report,
  });
}

function defaultShell(): string {
  if (process.platform === "win32") return process.env.ComSpec ?? "cmd.exe";
  return existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
}

function describe(shell: string, timeoutMs: number): string {
  const limit = Number.isFinite(timeoutMs) ? ` It is stopped after ${timeoutMs / 1000} s.` : "";
  return `Runs a ${basename(shell)} command and returns its output. Each call starts a new shell in the working folder, with no standard input.${limit}`;
}

/** A failing test or a search without a match is an answer, so an exit code is never the tool's fault. */
function report({ output, exitCode, signal }: ShellResult): string {
  if (exitCode === 0) return output.trim() ? output : "[Exit code 0, no output]";
  const ending = signal ? `[Ended by ${signal}]` : `[Exit code ${exitCode}]`;
  return output === "" || output.endsWith("\n") ? `${output}${ending}` : `${output}\n${ending}`;
}
