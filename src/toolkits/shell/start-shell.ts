import { closeSync } from "node:fs";
import { ProcessGroup } from "../processes/process-group.js";
import { openOutputPipe } from "./output-pipe.js";

export interface ShellSettings {
  readonly cwd: string;
  readonly shell: string;
  readonly env: NodeJS.ProcessEnv;
}

/** Starts a command with no standard input, and with both output streams on one pipe, so that their order holds. */
export async function startShell(
  command: string,
  { cwd, shell, env }: ShellSettings,
  signal: AbortSignal,
): Promise<ProcessGroup> {
  const pipe = await openOutputPipe();
  try {
    signal.throwIfAborted();
    // On the same line, the redirection shifts no line number.
    const script = pipe || process.platform === "win32" ? command : `exec 2>&1; ${command}`;
    const output = pipe?.writeFd ?? "pipe";
    return new ProcessGroup(script, [], { cwd, shell, env, stdio: ["ignore", output, output] }, pipe?.reader);
  } catch (error) {
    pipe?.reader.destroy();
    throw error;
  } finally {
    if (pipe) closeSync(pipe.writeFd);
  }
}
