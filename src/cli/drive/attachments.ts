// The files that a message names: any file or folder after an @, and an image whose path was dropped on the terminal.
import { realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ContentPart, ImagePart, TextPart } from "../../index.js";
import { attachFile } from "../../node.js";
import { callFileTool } from "./own-calls.js";

/** In quotes, or with its spaces escaped. Only ASCII spaces end it: a screenshot's name has another kind. */
const WORD = /(?<![^ \t\n(])(@?)(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |[^ \t\n(])(?:\\ |[^ \t\n])*))/g;
const DROPPED_IMAGE = /^(\/|~\/|file:\/\/|[a-z]:\\).*\.(png|jpe?g|gif|webp)$/i;

export interface Composed {
  /** The typed text, and then the files. */
  readonly parts: ContentPart[];
  readonly names: string[];
}

export function pathFrom(project: string, typed: string): string {
  return resolve(project, /^~([\\/]|$)/.test(typed) ? join(homedir(), typed.slice(1)) : typed);
}

/** A word that names no file, such as @types/node, is only text. A file that cannot be read throws. */
export async function compose(text: string, project: string, signal: AbortSignal): Promise<Composed> {
  const named = new Map<string, string>();
  for (const [, at, doubled, single, bare = ""] of text.matchAll(WORD)) {
    const word = doubled ?? single ?? (process.platform === "win32" ? bare : bare.replace(/\\(.)/g, "$1"));
    // The punctuation of a sentence may follow a name.
    for (const name of new Set([word, word.replace(/(?<![.,;:!?)])[.,;:!?)]+$/, "")])) {
      const path = name && (at || DROPPED_IMAGE.test(name)) ? await found(project, name) : undefined;
      if (path === undefined) continue;
      named.set(path, name);
      break;
    }
  }
  const parts: ContentPart[] = [{ type: "text", text }];
  for (const [path, name] of named) {
    const content = await contentOf(path, project, signal).catch((cause: Error) => {
      throw new Error(`Cannot attach ${name}, so nothing was sent. ${cause.message}`, { cause });
    });
    const tag = `\n\n<attachment path=${JSON.stringify(name)}`;
    if (content.type === "text") parts.push({ ...content, text: `${tag}>\n${content.text.trimEnd()}\n</attachment>` });
    else parts.push({ type: "text", text: `${tag} />` }, content);
  }
  return { parts, names: [...named.values()] };
}

async function found(project: string, name: string): Promise<string | undefined> {
  try {
    return await realpath(name.startsWith("file://") ? fileURLToPath(name) : pathFrom(project, name));
  } catch {
    return undefined;
  }
}

/** A long file gives its first page, with the note that says how to read on. */
async function contentOf(path: string, project: string, signal: AbortSignal): Promise<TextPart | ImagePart> {
  const inner = relative(project, path);
  const [root, name] = inner.startsWith("..") || isAbsolute(inner) ? [dirname(path), basename(path)] : [project, inner];
  if (!(await stat(path)).isDirectory()) return attachFile({ root, signal }, name);
  return { type: "text", text: String(await callFileTool("list_files", root, { path: name || "." }, signal)) };
}
