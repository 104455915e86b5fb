import { LoopError, messageOf } from "../core/errors.js";
import * as s from "../core/shape.js";
import { encodingOf } from "../stores/decode-text.js";
import type { StoredEntry } from "./consolidation.js";
import { inSlices } from "./slices.js";

type Entries = readonly StoredEntry[];

const FORMAT = "steadyloop.memory";
const VERSION = 1;

const headerShape = s.object({ format: s.oneOf(FORMAT), version: s.positive });
/** Unknown fields are refused, because the next write would drop them. */
const fileShape = s.options({ format: s.anything, version: s.anything, entries: s.array(s.anything) });
const entryShape = s.options({ id: s.name, text: s.name, strength: s.amount, usedAtMs: s.number });
const ENTRIES_PER_PIECE = 32;

/** The bytes of `JSON.stringify` with an indent of two, made a piece at a time. */
export async function encodeEntries(entries: Entries): Promise<Buffer> {
  const [opening, closing] = ['{\n  "entries": [', "\n  ]\n}"];
  const pieces = [Buffer.from(`{\n  "format": "${FORMAT}",\n  "version": ${VERSION},\n  "entries": [`)];
  const starts = Array.from({ length: Math.ceil(entries.length / ENTRIES_PER_PIECE) }, (_, n) => n * ENTRIES_PER_PIECE);
  await inSlices(starts, (start) => {
    const json = JSON.stringify({ entries: entries.slice(start, start + ENTRIES_PER_PIECE) }, null, 2);
    pieces.push(Buffer.from((start > 0 ? "," : "") + json.slice(opening.length, -closing.length)));
  });
  return Buffer.concat([...pieces, Buffer.from(entries.length > 0 ? `${closing}\n` : "]\n}\n")]);
}

/** Throws `store` with the cause, for a file that is damaged, newer or not a memory file. */
export async function decodeEntries(bytes: Uint8Array, path: string): Promise<Entries> {
  const damaged = (problem: string, cause?: unknown): LoopError => {
    const message = `The memory file ${path} cannot be read: ${problem}. It was left as it is. Mend it, or move it away to start afresh.`;
    return new LoopError("store", message, { cause });
  };
  const { name: encoding } = encodingOf(bytes);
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
  const problem = fileShape(file);
  if (problem) throw damaged(`file${problem}`);
  const entries = new Map<string, StoredEntry>();
  await inSlices(file.entries, (entry) => {
    const flaw = entryShape(entry) ?? (entries.has(entry.id) && `.id repeats ${JSON.stringify(entry.id)}`);
    if (flaw) throw damaged(`file.entries[${entries.size}]${flaw}`);
    entries.set(entry.id, { ...entry, text: entry.text.toWellFormed() });
  });
  return [...entries.values()];
}
