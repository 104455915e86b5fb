import type { Dirent } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { sep } from "node:path";
import { isAboutOneFile } from "./failures.js";
import { compileGlob } from "./glob.js";
import { entering, type IgnoreRules, isIgnored, rulesAbove, withOwnRules } from "./ignore-rules.js";
import type { Matcher } from "./matcher.js";
import type { Place } from "./root.js";

/** Reading folders one by one costs twice the CPU, in waking the pool's threads. */
const FOLDERS_AT_ONCE = 64;
/** Many calls fill their page from the first batch. The others are large, since a search starts ripgrep for each. */
const FIRST_BATCH = 1_000;
const LATER_BATCH = 20_000;

export interface Entry extends Place {
  readonly kind: "file" | "folder" | "other";
}

interface WalkOptions {
  /** With it, folders are entered but not given. */
  readonly glob: string | undefined;
  readonly matcher: Matcher;
  readonly signal: AbortSignal;
  onUnreadable(place: Place): void;
}

/** What is under a folder and not ignored, the shallowest first, or the one file that was named. It follows no link. */
export async function* walk(start: Place, options: WalkOptions): AsyncGenerator<Entry[]> {
  const { glob, matcher, signal, onUnreadable } = options;
  const stats = await lstat(start.real);
  if (!stats.isDirectory()) {
    yield [{ ...start, kind: stats.isFile() ? "file" : "other" }];
    return;
  }
  const pick = glob ? await compileGlob(glob, start, matcher) : undefined;
  const waiting: [Place, IgnoreRules][] = [[start, await rulesAbove(start, signal)]];
  const batch: Entry[] = [];
  let batchSize = FIRST_BATCH;

  const read = (folder: Place): Promise<Dirent[] | undefined> =>
    readdir(folder.real, { withFileTypes: true }).catch((error: unknown) => {
      if (folder === start || !isAboutOneFile(error)) throw error;
      return undefined;
    });

  while (waiting.length > 0) {
    signal.throwIfAborted();
    const folders = waiting.splice(0, FOLDERS_AT_ONCE);
    const contents = await Promise.all(folders.map(([folder]) => read(folder)));
    for (const [index, [folder, outer]] of folders.entries()) {
      const dirents = contents[index];
      if (!dirents) onUnreadable(folder);
      let rules = entering(folder, outer);
      if (dirents?.some(({ name }) => name === ".gitignore")) rules = await withOwnRules(folder, rules, signal);
      for (const dirent of dirents?.sort((a, b) => (a.name < b.name ? -1 : 1)) ?? []) {
        const entry = entryOf(folder, dirent);
        const isFolder = entry.kind === "folder";
        if (dirent.name === ".git" || isIgnored(rules, isFolder ? `${entry.name}/` : entry.name)) continue;
        if (isFolder) waiting.push([entry, rules]);
        if (isFolder && pick) continue;
        if (batch.push(entry) < batchSize) continue;
        yield pick ? await pick(batch.splice(0)) : batch.splice(0);
        batchSize = LATER_BATCH;
      }
    }
  }
  if (batch.length > 0) yield pick ? await pick(batch) : batch;
}

function entryOf(folder: Place, dirent: Dirent): Entry {
  const name = folder.name === "." ? dirent.name : `${folder.name}/${dirent.name}`;
  const kind = dirent.isDirectory() ? "folder" : dirent.isFile() ? "file" : "other";
  return { real: (folder.real.endsWith(sep) ? folder.real : folder.real + sep) + dirent.name, name, kind };
}
