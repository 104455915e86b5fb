import type { Dirent } from "node:fs";
import { lstat, opendir } from "node:fs/promises";
import { join } from "node:path";
import { isAboutOneFile } from "./failures.js";
import { compileGlob } from "./glob.js";
import { type IgnoreRules, ignoreTest, rulesInside } from "./ignore-rules.js";
import type { Place } from "./root.js";

const BATCH_ENTRIES = 2_000;
const MAX_WAITING_FOLDERS = 10_000;

interface Entry extends Place {
  readonly kind: "file" | "folder" | "other";
}

interface WalkOptions {
  /** With it, folders are entered but not given. */
  readonly glob: string | undefined;
  readonly signal: AbortSignal;
  onUnreadable(place: Place): void;
}

/** What is under a folder and not ignored, the shallowest first, or the one file that was named. It follows no link. */
export async function* walk(start: Place, { glob, signal, onUnreadable }: WalkOptions): AsyncGenerator<Entry> {
  const stats = await lstat(start.real);
  if (!stats.isDirectory()) {
    yield { ...start, kind: stats.isFile() ? "file" : "other" };
    return;
  }
  const fits = glob ? compileGlob(glob) : undefined;
  const prefixLength = start.name === "." ? 0 : start.name.length + 1;
  // Models write a glob from the root as often as from the folder that they name.
  const isWanted = ({ kind, name }: Entry): boolean =>
    !fits || (kind !== "folder" && (fits(name) || fits(name.slice(prefixLength))));
  const waiting: [Place, IgnoreRules][] = [[start, await rulesAbove(start, signal)]];

  async function* visit(folder: Place, outer: IgnoreRules): AsyncGenerator<Entry> {
    const rules = await rulesInside(folder, outer, signal);
    try {
      for await (const batch of batchesIn(folder)) {
        signal.throwIfAborted();
        const isIgnored = await ignoreTest(rules);
        for (const dirent of batch) {
          const entry = entryOf(folder, dirent);
          if (dirent.name === ".git" || isIgnored(entry.kind === "folder" ? `${entry.name}/` : entry.name)) continue;
          if (isWanted(entry)) yield entry;
          if (entry.kind !== "folder") continue;
          if (waiting.length < MAX_WAITING_FOLDERS) waiting.push([entry, rules]);
          else yield* visit(entry, rules);
        }
      }
    } catch (error) {
      if (folder === start || !isAboutOneFile(error)) throw error;
      onUnreadable(folder);
    }
  }

  for (let next = waiting.shift(); next; next = waiting.shift()) {
    signal.throwIfAborted();
    yield* visit(...next);
  }
}

async function rulesAbove({ real, name }: Place, signal: AbortSignal): Promise<IgnoreRules> {
  const steps = name === "." ? [] : name.split("/");
  let rules: IgnoreRules = [];
  for (const depth of steps.keys()) {
    const up = steps.slice(depth).map(() => "..");
    rules = await rulesInside({ real: join(real, ...up), name: steps.slice(0, depth).join("/") || "." }, rules, signal);
  }
  return rules;
}

/** Sorted within each batch only, so that a huge folder is never held whole. */
async function* batchesIn(folder: Place): AsyncGenerator<Dirent[]> {
  const batch: Dirent[] = [];
  const take = (): Dirent[] => batch.splice(0).sort((a, b) => (a.name < b.name ? -1 : 1));
  for await (const dirent of await opendir(folder.real, { bufferSize: 256 })) {
    if (batch.push(dirent) === BATCH_ENTRIES) yield take();
  }
  yield take();
}

function entryOf(folder: Place, dirent: Dirent): Entry {
  const name = folder.name === "." ? dirent.name : `${folder.name}/${dirent.name}`;
  const kind = dirent.isDirectory() ? "folder" : dirent.isFile() ? "file" : "other";
  return { real: join(folder.real, dirent.name), name, kind };
}
