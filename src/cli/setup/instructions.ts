import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { type } from "node:os";
import { join, relative } from "node:path";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../../node.js";
import { foldersDownTo, isWithin } from "./folders.js";

/** A folder's instructions are in the first of these that it has. */
const FILES = ["AGENTS.md", "CLAUDE.md"];
const MAX_BYTES = 65_536;
const MAX_READ_BYTES = 16 * MAX_BYTES;

const ROLE = `You are a coding agent in the user's project folder. Paths are relative to that folder.
Look at the files before you answer or change them. Prefer edit_file to rewriting a file, and check your work.
The user approves each write and command. If one is denied, do not try to do the same another way.
Your replies are shown as Markdown, in a terminal or an editor. Be brief.`;

type Warn = (message: string) => void;

/** The system prompt, with the project's own instructions. A file that cannot be used is a warning. */
export async function systemPrompt(project: string, warn: Warn): Promise<string> {
  const folders = foldersDownTo(project);
  const instructions: string[] = [];
  for (const folder of folders) instructions.push(await instructionsIn(folder, folders[0] ?? project, project, warn));
  const place = `The project folder is ${project}, on ${type().replace("Darwin", "macOS").replace("_NT", "")}.`;
  return [ROLE, place, ...instructions.filter(Boolean)].join("\n\n");
}

/** It goes last, and has no time of day, so that the provider's prompt cache lasts all day. */
export function dateLine(now = new Date()): string {
  return `Today is ${now.toLocaleDateString("sv-SE")}.`;
}

async function instructionsIn(folder: string, root: string, project: string, warn: Warn): Promise<string> {
  const names = await readdir(folder).catch((): string[] => []);
  const [name] = FILES.flatMap((file) =>
    names.includes(file) ? file : names.filter((other) => other.toLowerCase() === file.toLowerCase()),
  );
  if (name === undefined) return "";
  const shown = relative(project, join(folder, name));
  try {
    const path = await realpath(join(folder, name));
    // A cloned repository could otherwise have any of the user's files sent to the model.
    if (!isWithin(await realpath(root), path)) throw new Error("it is a link that leads out of the project.");
    const stats = await stat(path);
    if (!stats.isFile()) throw new Error("it is not a file.");
    if (stats.size > MAX_BYTES) warn(`Only the first ${MAX_BYTES / 1024} KB of ${shown} are used.`);
    // It is cut as text, since half a character would make UTF-8 look like another encoding.
    const whole = await decodeText(await buffer(createReadStream(path, { end: MAX_READ_BYTES - 1 })));
    const text = Buffer.from(whole).toString("utf8", 0, MAX_BYTES).trim();
    return text && `The project's ${shown} says:\n\n${text}`;
  } catch (error) {
    warn(`${shown} is left out: ${(error as Error).message}`);
    return "";
  }
}
