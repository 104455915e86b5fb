import { open, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import * as s from "../core/shape.js";
import { type SessionInfo, type SessionStore, sessionIdShape } from "../core/store.js";
import { makeDirectory } from "./file-directory.js";
import { idIn, parseSessionFile } from "./file-format.js";
import { type FileLock, tryLock } from "./file-lock.js";
import { digest, fileOutputs } from "./file-outputs.js";
import { openWriter } from "./file-writer.js";
import { localPath } from "./local-path.js";
import { describeHolder } from "./process-identity.js";
import { inStore, lockedError } from "./store-errors.js";
import { exists, ignoring } from "./system-errors.js";

/** For `fileStore()`. */
export interface FileStoreOptions {
  /** How long a writer on another host or in another container may be silent before it loses its lock. Default 30,000. */
  readonly leaseMs?: number | undefined;
}

const EXTENSION = ".jsonl";
/** Lower case only, because many file systems ignore case. Windows reserves the device names. */
const PLAIN_NAME = /^(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,79}$/;
const HEADER_BYTES = 2_048;

function nameOf(sessionId: string): string {
  s.check(sessionId, sessionIdShape, "sessionId");
  if (PLAIN_NAME.test(sessionId)) return sessionId;
  return `${sessionId
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "_")
    .slice(0, 40)}+${digest(sessionId)}`;
}

/**
 * Keeps each session in one append-only file under `directory`, a path or a `file:` URL, which the first `open` makes.
 * Processes can share it. Its methods reject with `store` for a fault of the disk, and `corrupt_session` for damage.
 */
export function fileStore(directory: string | URL, options: FileStoreOptions = {}): SessionStore {
  const root = localPath(directory, "The store's directory");
  s.check(options, s.options({}, { leaseMs: s.positive }), "fileStore() options");
  const pathOf = (sessionId: string, extension: string): string => join(root, nameOf(sessionId) + extension);
  const lockOf = async (sessionId: string): Promise<FileLock> => {
    const attempt = await tryLock(pathOf(sessionId, ".lock"), options);
    if (attempt.acquired) return attempt.lock;
    throw lockedError(sessionId, describeHolder(attempt.holder));
  };
  return {
    open: (id) =>
      inStore(`open the session "${id}" in ${root}`, async () => {
        const inherited = await exists(pathOf(id, ".lock"));
        await makeDirectory(root);
        const lock = await lockOf(id);
        try {
          return {
            ...(await openWriter(id, pathOf(id, EXTENSION), lock, inherited)),
            ...fileOutputs(id, pathOf(id, ".outputs"), lock),
          };
        } catch (error) {
          await lock.release();
          throw error;
        }
      }),
    read: (id) =>
      inStore(`read the session "${id}" in ${root}`, async () => {
        const bytes = await readFile(pathOf(id, EXTENSION)).catch(ignoring("ENOENT"));
        const file = bytes && parseSessionFile(id, pathOf(id, EXTENSION), bytes);
        return file?.records.length ? { records: file.records, warnings: file.warnings } : undefined;
      }),
    list: () => inStore(`list the sessions in ${root}`, () => listSessions(root)),
    delete: (id) =>
      inStore(`delete the session "${id}" in ${root}`, async () => {
        if (!(await exists(pathOf(id, EXTENSION))) && !(await exists(pathOf(id, ".lock")))) return false;
        const lock = await lockOf(id);
        try {
          const existed = await exists(pathOf(id, EXTENSION));
          for (const extension of [".outputs", EXTENSION])
            await rm(pathOf(id, extension), { recursive: true, force: true });
          return existed;
        } finally {
          await lock.release();
        }
      }),
  };
}

async function listSessions(root: string): Promise<SessionInfo[]> {
  const sessions: SessionInfo[] = [];
  for (const entry of (await readdir(root, { withFileTypes: true }).catch(ignoring("ENOENT"))) ?? []) {
    if (entry.isDirectory() || !entry.name.endsWith(EXTENSION)) continue;
    const file = await open(join(root, entry.name)).catch(ignoring("ENOENT"));
    if (!file) continue;
    try {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(HEADER_BYTES));
      const name = entry.name.slice(0, -EXTENSION.length);
      const written = idIn(buffer.subarray(0, bytesRead), bytesRead < HEADER_BYTES);
      // A file that was copied under a plain name is a session of that name.
      const id = written !== undefined && PLAIN_NAME.test(name) ? name : written;
      if (!sessionIdShape(id) && nameOf(id as string) === name)
        sessions.push({ id: id as string, updatedAt: Math.floor((await file.stat()).mtimeMs) });
    } finally {
      await file.close();
    }
  }
  return sessions.sort((a, b) => b.updatedAt - a.updatedAt);
}
