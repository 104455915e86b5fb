import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, sep } from "node:path";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../../node.js";

const FILE = "AGENTS.md";
const MAX_BYTES = 65_536;

// Nothing here changes from day to day, so a resumed session still hits the provider's prompt cache.
const ROLE = `You are a coding agent in the user's project folder. Paths are relative to that folder.
Look at the files before you answer or change them. Prefer edit_file to rewriting a file, and check your work.
The user approves each write and command. If one is denied, do not try to do the same another way.
Your replies are shown as plain text in a terminal. Be brief.`;

/** The system prompt, with the project's own instructions. A file that cannot be used is a warning. */
export async function systemPrompt(project: string, warn: (message: string) => void): Promise<string> {
  const instructions = await readInstructions(project, warn).catch((error: Error) => {
    warn(`${FILE} is left out: ${error.message}`);
    return "";
  });
  return instructions ? `${ROLE}\n\nThe project's ${FILE} says:\n\n${instructions}` : ROLE;
}

async function readInstructions(project: string, warn: (message: string) => void): Promise<string> {
  const names = await readdir(project);
  const name = names.includes(FILE) ? FILE : names.find((other) => other.toLowerCase() === FILE.toLowerCase());
  if (name === undefined) return "";
  const path = await realpath(join(project, name));
  const route = relative(await realpath(project), path);
  // A cloned repository could otherwise have any of the user's files sent to the model.
  if (route.split(sep)[0] === ".." || isAbsolute(route)) throw new Error("it is a link that leads out of the project.");
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error("it is not a file.");
  if (stats.size > MAX_BYTES) warn(`Only the first ${MAX_BYTES / 1024} KB of ${FILE} are used.`);
  return (await decodeText(await buffer(createReadStream(path, { end: MAX_BYTES - 1 })))).trim();
}
