import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedDirectory } from "./cache.js";
import { runProgram } from "./program.js";

/** Its package holds the compiled add-ons, and needs Node 22. */
const VERSION = "13.2.0";

/** Installs better-sqlite3 and its types, and returns their `node_modules`. */
export async function installBetterSqlite3(): Promise<string> {
  const directory = await cachedDirectory(`better-sqlite3-${VERSION}`, async (attempt) => {
    const dependencies = { "better-sqlite3": VERSION, "@types/better-sqlite3": "9.6.0", "@types/node": "^24" };
    await writeFile(join(attempt, "package.json"), JSON.stringify({ private: true, dependencies }));
    await runProgram({
      command: "npm",
      args: ["install", "--prefix", attempt, "--ignore-scripts", "--no-audit", "--no-fund"],
      // The installer needs the user's home, mirror and certificate settings.
      env: process.env,
    });
  });
  return join(directory, "node_modules");
}
