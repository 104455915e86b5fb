import { existsSync } from "node:fs";
import { join } from "node:path";
import { installCondaPackage } from "./conda.js";

/** Debian's ripgrep if it is installed, and else conda-forge's. */
export async function findRipgrep(): Promise<string> {
  return existsSync("/usr/bin/rg") ? "/usr/bin/rg" : installRipgrep();
}

export async function installRipgrep(): Promise<string> {
  return join(await installCondaPackage({ name: "ripgrep", version: "14.1.1" }), "rg");
}
