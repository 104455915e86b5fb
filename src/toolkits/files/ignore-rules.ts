import { join } from "node:path";
import type { Ignore } from "ignore";
import { isAboutOneFile } from "./failures.js";
import type { Place } from "./root.js";
import { loadText, shownText } from "./text-file.js";

const MAX_GLOBSTARS = 3;

interface Layer {
  /** The folder of the `.gitignore`, as the start of a path from the root. */
  readonly prefix: string;
  readonly rules: Ignore;
}

/** The `.gitignore` files that hold in one folder, the nearest first. */
export type IgnoreRules = readonly Layer[];

/** The rules inside a folder, given those of its parent. */
export async function rulesInside(folder: Place, outer: IgnoreRules, signal: AbortSignal): Promise<IgnoreRules> {
  const prefix = folder.name === "." ? "" : `${folder.name}/`;
  const inherited = await Promise.all(outer.map((layer) => admitting(prefix, layer)));
  try {
    const file = await loadText({ real: join(folder.real, ".gitignore"), name: `${prefix}.gitignore` }, signal);
    const patterns = shownText(file).split("\n").filter(isAffordable);
    return [{ prefix, rules: (await noRules()).add(patterns) }, ...inherited];
  } catch (error) {
    if (isAboutOneFile(error)) return inherited;
    throw error;
  }
}

/** Each `**` multiplies the time of a match by the path's depth, and a model can write a `.gitignore`. */
function isAffordable(pattern: string): boolean {
  return (pattern.match(/\*{2,}/g)?.length ?? 0) <= MAX_GLOBSTARS;
}

/** A test for paths from the root, where a folder's ends in a slash. It remembers each path, so do not keep it long. */
export async function ignoreTest(layers: IgnoreRules): Promise<(path: string) => boolean> {
  const copies = await Promise.all(layers.map(copyOf));
  return (path) => {
    for (const { prefix, rules } of copies) {
      const { ignored, unignored } = rules.test(path.slice(prefix.length));
      if (ignored || unignored) return ignored;
    }
    return false;
  };
}

/** A folder is entered against a rule if a nearer file negates it or the model names it. Its files must then show. */
async function admitting(folder: string, layer: Layer): Promise<Layer> {
  const path = folder.slice(layer.prefix.length);
  if (!(await copyOf(layer)).rules.ignores(path)) return layer;
  const copy = await copyOf(layer);
  copy.rules.add({ pattern: `!/${path.replace(/[\\*?[\]]/g, "\\$&")}` });
  return copy;
}

async function copyOf({ prefix, rules }: Layer): Promise<Layer> {
  return { prefix, rules: (await noRules()).add(rules) };
}

let loading: Promise<{ default: typeof import("ignore") }> | undefined;

async function noRules(): Promise<Ignore> {
  loading ??= import("ignore");
  // Without `allowRelativePaths` it throws on some legal names.
  return (await loading).default({ ignorecase: false, allowRelativePaths: true });
}
