// A checkpoint's file: a line with the checksum of all that follows, a line that ties it to the records, and the text.
import { type FileHandle, readFile, rename, rm, writeFile } from "node:fs/promises";
import { crc32 } from "node:zlib";
import type { Checkpoint } from "../core/store.js";
import type { FileLock } from "./file-lock.js";
import type { SessionPaths } from "./file-paths.js";
import { fingerprint, type Mark } from "./file-scan.js";
import { lostLockError } from "./store-errors.js";

/** Where a record lies in the session's file. */
export interface Span {
  readonly before: Mark;
  readonly after: Mark;
}

/** The span is that of the last record that the checkpoint stands for. */
interface Tie extends Span {
  readonly fingerprint: number;
}

const firstLine = (crc: number): string => `{"format":"steadyloop.checkpoint","version":1,"crc":${crc}}\n`;

/** Nothing unless it is whole, of this version, and made from the bytes that `file` has now. */
export async function readCheckpoint(
  paths: SessionPaths,
  file: FileHandle,
  size: number,
): Promise<{ readonly checkpoint: Checkpoint; readonly from: Mark } | undefined> {
  const bytes = await readFile(paths.checkpoint).catch(() => undefined);
  if (!bytes) return undefined;
  const tieStart = bytes.indexOf("\n") + 1;
  if (bytes.toString("utf8", 0, tieStart) !== firstLine(crc32(bytes.subarray(tieStart)))) return undefined;
  const textStart = bytes.indexOf("\n", tieStart) + 1;
  if (textStart === 0) return undefined;
  const tie: Tie = JSON.parse(bytes.toString("utf8", tieStart, textStart));
  if (tie.after.offset > size || tie.fingerprint !== (await fingerprint(file, tie.after.offset))) return undefined;
  return { checkpoint: { position: tie.after.position, text: bytes.toString("utf8", textStart) }, from: tie.before };
}

/** It is not synced: what a power cut leaves of it fails its checksum. */
export async function writeCheckpoint(
  paths: SessionPaths,
  lock: FileLock,
  file: FileHandle,
  span: Span,
  text: string,
): Promise<void> {
  const tie: Tie = { ...span, fingerprint: await fingerprint(file, span.after.offset) };
  const body = Buffer.from(`${JSON.stringify(tie)}\n${text}`);
  try {
    await writeFile(lock.scratchPath, [firstLine(crc32(body)), body], { mode: 0o600 });
    if (!(await lock.isHeld())) throw lostLockError(paths.sessionId);
    await rename(lock.scratchPath, paths.checkpoint);
  } catch (error) {
    // On a full disk, the journal needs the room more.
    await rm(lock.scratchPath, { force: true }).catch(() => undefined);
    throw (await lock.isHeld()) ? error : lostLockError(paths.sessionId);
  }
}
