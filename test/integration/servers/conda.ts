import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { cachedDirectory } from "./cache.js";
import { runProgram } from "./program.js";

export interface CondaPackage {
  name: string;
  version: string;
  /** A pattern for the build string, such as `cpu*`. Default: any build. */
  build?: string;
  /** Packages that must share its prefix, such as `pgvector=0.8`. */
  plugins?: string[];
}

/**
 * Installs a package from conda-forge and returns the directory of its programs.
 * Each package gets a prefix of its own: Ollama's runner crashes on llama.cpp's libraries when they share one.
 */
export async function installCondaPackage({ name, version, build = "*", plugins = [] }: CondaPackage): Promise<string> {
  const label = [name, version, build.replaceAll("*", ""), ...plugins.flatMap((plugin) => plugin.split("="))]
    .filter(Boolean)
    .join("-");
  const directory = await cachedDirectory(label, async (attempt) => {
    requireMicromamba(name);
    await runProgram({
      command: "micromamba",
      args: [
        ...["create", "--yes", "--quiet", "--prefix", join(attempt, "prefix")],
        ...["--override-channels", "--channel", "conda-forge", `${name}=${version}=${build}`, ...plugins],
      ],
      // The installer needs the user's home, mirror and certificate settings.
      env: process.env,
    });
  });
  return join(directory, "prefix", "bin");
}

function requireMicromamba(packageName: string): void {
  const { error } = spawnSync("micromamba", ["--version"]);
  if (!error) return;
  throw new Error(
    `Cannot install ${packageName}: micromamba was not found on PATH. Install it ` +
      "(https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and run the tests again.",
    { cause: error },
  );
}
