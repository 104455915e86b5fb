import { readdir } from "node:fs/promises";
import { posix } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Completer, Completion } from "../view/prompt.js";
import { pathFrom } from "./attachments.js";
import { callFileTool } from "./own-calls.js";
import { COMMANDS } from "./slash-commands.js";

/** The project is searched once the typing pauses. */
const PAUSE_MS = 40;
const MENTION = /(?<![^ \t\n(])@(?:"([^"\n]*)|([^ \t\n"]*))$/;

/** Completes a /command at the start of the text, and an @path anywhere. */
export function completerIn(project: string): Completer {
  return async (before, signal) => {
    if (/^\/\w*$/.test(before)) {
      const fitting = COMMANDS.filter(({ name }) => `/${name}`.startsWith(before));
      return fitting.map(({ name, about }) => ({ label: `/${name}`, note: about, text: `/${name} `, from: 0 }));
    }
    const mention = MENTION.exec(before);
    if (!mention) return [];
    const paths = await pathsLike(mention[1] ?? mention[2] ?? "", project, signal);
    return paths.map((path): Completion => {
      const isFolder = path.endsWith("/");
      const word = /[ '\\]/.test(path) ? `"${path}${isFolder ? "" : '"'}` : path;
      return { label: path, text: `@${word}${isFolder ? "" : " "}`, from: mention.index };
    });
  };
}

/** What the typed folder holds, and below it the files that `list_files` finds, so ignored ones are left out. */
async function pathsLike(typed: string, project: string, signal: AbortSignal): Promise<string[]> {
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const part = folded(typed.slice(folder.length));
  const entries = await readdir(pathFrom(project, folder), { withFileTypes: true });
  const own = entries.flatMap((entry) =>
    entry.name.startsWith(".") && !part.startsWith(".") ? [] : folder + entry.name + (entry.isDirectory() ? "/" : ""),
  );
  const deeper = part === "" || /^([/~]|\.\.)/.test(folder) ? [] : await search(project, folder, part, signal);
  const nameOf = (path: string): string => folded(posix.basename(path));
  const rank = (path: string): number => (path === typed ? 0 : nameOf(path).startsWith(part) ? 1 : 2);
  const depth = (path: string): number => path.replace(/\/$/, "").split("/").length;
  return [...new Set([...own, ...deeper])]
    .filter((path) => nameOf(path).includes(part) && !/[\p{Cc}"]/u.test(path))
    .sort((a, b) => rank(a) - rank(b) || depth(a) - depth(b) || a.localeCompare(b));
}

async function search(project: string, folder: string, part: string, signal: AbortSignal): Promise<string[]> {
  await setTimeout(PAUSE_MS, undefined, { signal });
  const glob = `*${part.replace(/[^a-z\d.]+/g, "*").replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`)}*`;
  const input = { path: folder || ".", glob: glob.replace(/\*+/g, "*") };
  const listing = String(await callFileTool("list_files", project, input, signal).catch(() => ""));
  // The tool's notes to a model are sentences.
  return listing.split("\n").filter((line) => !/ .*[.\]]$/.test(line));
}

function folded(text: string): string {
  return text.normalize().toLowerCase();
}
