import { LoopError, messageOf } from "../core/errors.js";
import * as s from "../core/shape.js";
import { encodingOf } from "../stores/decode-text.js";
import type { StoredEntry } from "./consolidation.js";
import type { Entries } from "./keyword-memory.js";

const FORMAT = "steadyloop.memory";
const VERSION = 1;

const headerShape = s.object({ format: s.oneOf(FORMAT), version: s.positive });
/** Unknown fields are refused, because the next write would drop them. */
const fileShape = s.options({
  format: s.anything,
  version: s.anything,
  entries: s.array(s.options({ id: s.name, text: s.name, strength: s.amount, usedAtMs: s.number })),
});

export function encodeEntries(entries: Entries): string {
  return `${JSON.stringify({ format: FORMAT, version: VERSION, entries }, null, 2)}\n`;
}

/** Throws `store` with the cause, for a file that is damaged, newer or not a memory file. */
export async function decodeEntries(bytes: Uint8Array, path: string): Promise<Entries> {
  const damaged = (problem: string, cause?: unknown): LoopError => {
    const message = `The memory file ${path} cannot be read: ${problem}. It was left as it is. Mend it, or move it away to start afresh.`;
    return new LoopError("store", message, { cause });
  };
  const encoding = await encodingOf(bytes);
  let file: { version: number; entries: StoredEntry[] };
  try {
    // The next write would make a wrong guess or a replaced byte permanent, so only intact Unicode is taken.
    const text = new TextDecoder(encoding.startsWith("UTF-16") ? encoding : "UTF-8", { fatal: true }).decode(bytes);
    // As `touch` and `mktemp` make it. It has nothing that a write could destroy.
    if (text.trim() === "") return [];
    file = JSON.parse(text);
  } catch (error) {
    throw damaged(`it is not JSON in UTF-8 (${messageOf(error)})`, error);
  }
  const headerProblem = headerShape(file);
  if (headerProblem) throw damaged(`file${headerProblem}`);
  if (file.version > VERSION) {
    const message = `The memory file ${path} has format version ${file.version}, and this release reads version ${VERSION}. It was left as it is. Upgrade steadyloop.`;
    throw new LoopError("store", message);
  }
  const problem = fileShape(file) ?? repeatedId(file.entries);
  if (problem) throw damaged(`file${problem}`);
  return file.entries.map((entry) => Object.freeze({ ...entry, text: entry.text.toWellFormed() }));
}

function repeatedId(entries: Entries): string | undefined {
  const seen = new Set<string>();
  for (const [index, { id }] of entries.entries()) {
    if (seen.has(id)) return `.entries[${index}].id repeats ${JSON.stringify(id)}`;
    seen.add(id);
  }
  return undefined;
}
