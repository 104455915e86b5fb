import { join } from "node:path";
import { installCondaPackage } from "./conda.js";

/** The oldest minor release that `engines` allows, and one of each later long-term line. */
export const NODE_VERSIONS = ["20.19.3", "22.22.3", "24.16.0"] as const;

/** The path of each version's `node`. */
export async function installNodes(): Promise<Record<string, string>> {
  const paths: Record<string, string> = {};
  for (const version of NODE_VERSIONS) {
    paths[version] = join(await installCondaPackage({ name: "nodejs", version }), "node");
  }
  return paths;
}
