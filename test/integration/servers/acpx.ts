import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedDirectory } from "./cache.js";
import { installCondaPackage } from "./conda.js";
import { NODE_VERSIONS } from "./node.js";
import { runProgram } from "./program.js";

const VERSION = "0.19.1";

/** Installs acpx, a command-line client of the Agent Client Protocol, and returns its command. It needs Node 22. */
export async function installAcpx(): Promise<string[]> {
  const node = join(await installCondaPackage({ name: "nodejs", version: NODE_VERSIONS[1] }), "node");
  const directory = await cachedDirectory(`acpx-${VERSION}`, async (attempt) => {
    await writeFile(join(attempt, "package.json"), JSON.stringify({ private: true, dependencies: { acpx: VERSION } }));
    await runProgram({
      command: "npm",
      args: ["install", "--prefix", attempt, "--ignore-scripts", "--no-audit", "--no-fund"],
      // The installer needs the user's home, mirror and certificate settings.
      env: process.env,
    });
  });
  return [node, join(directory, "node_modules/acpx/dist/cli.js")];
}
