import { Console } from "node:console";
import type { Arguments } from "../arguments.js";
import { EXIT, type ExitCode } from "../exit.js";
import { stderr } from "../terminal/output.js";

const INSTALL =
  "Run this where steadyloop is installed, with -g if that is global: npm install @agentclientprotocol/sdk@2";

export async function acp(args: Arguments): Promise<ExitCode> {
  // Standard output is the protocol's, whatever a library logs.
  globalThis.console = new Console(process.stderr);
  await import("@agentclientprotocol/sdk").catch((error: NodeJS.ErrnoException) => {
    const problem = error.code === "ERR_MODULE_NOT_FOUND" ? "is not installed" : `did not load (${error.message})`;
    throw new Error(`acp needs the package @agentclientprotocol/sdk, which ${problem}. ${INSTALL}`);
  });
  if (process.stdin.isTTY)
    stderr.line("This command is for an editor to start. It now waits for one. Ctrl-C stops it.");
  await (await import("../acp/serve.js")).serve(args);
  return EXIT.done;
}
