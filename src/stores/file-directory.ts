import { mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { ignoring } from "./system-errors.js";

/** Makes a new name survive a power cut. Windows can neither open nor sync a directory. */
export async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, "r").catch(ignoring("EISDIR", "EPERM", "EACCES"));
  await directory
    ?.sync()
    .catch(ignoring("EINVAL", "EPERM"))
    .finally(() => directory.close());
}

/**
 * Makes what is missing of an absolute path, private, and gives the directories that it made. Node's own recursive
 * `mkdir` reports a full disk as ENOENT.
 */
export async function makeMissing(path: string): Promise<string[]> {
  const make = (): Promise<string[]> =>
    mkdir(path, { mode: 0o700 }).then(
      () => [path],
      (error) => ignoring("EEXIST")(error) ?? [],
    );
  const made = await (dirname(path) === path ? [] : make().catch(ignoring("ENOENT")));
  return made ?? [...(await makeMissing(dirname(path))), ...(await make())];
}

/** As `makeMissing`, and durable. */
export async function makeDirectory(path: string): Promise<void> {
  for (const made of await makeMissing(path)) await syncDirectory(dirname(made));
}
