// The tools that the chat runs for the user. They read and run things as they do for the model, and ask for no approval.
import { tmpdir } from "node:os";
import type { AnyTool, ToolContext } from "../../index.js";
import { fileTools, type ShellResult, shellTool } from "../../node.js";

/** Half from each end of the output. */
const MAX_OUTPUT_CHARS = 30_000;

async function call(tool: AnyTool | undefined, input: object, signal: AbortSignal, progress: ToolContext["progress"]) {
  const context = { signal, progress, callId: "own", idempotencyKey: "own", tempDir: tmpdir(), context: undefined };
  return tool?.execute?.(input as never, context);
}

export function callFileTool(
  name: "read_file" | "list_files",
  root: string,
  input: object,
  signal: AbortSignal,
): Promise<unknown> {
  const tool = fileTools({ root, readOnly: true }).find((each) => each.name === name);
  return call(tool, input, signal, () => undefined);
}

/** Gives the output with its exit code, as a model would get them. */
export async function runCommand(
  command: string,
  cwd: string,
  signal: AbortSignal,
  onOutput: (text: string) => void,
): Promise<string> {
  const tool = shellTool({ cwd, timeoutMs: Number.POSITIVE_INFINITY, maxBufferChars: MAX_OUTPUT_CHARS });
  const result = await call(tool, { command }, signal, (text) => onOutput(String(text)));
  return String(tool.toModelOutput?.(result as ShellResult));
}
