import { constants, type Stats } from "node:fs";
import { type FileHandle, lstat, open } from "node:fs/promises";
import { FileFailure } from "./failures.js";
import type { Place } from "./root.js";

const CHUNK_BYTES = 65_536;

export interface OpenFile {
  readonly name: string;
  readonly stats: Stats;
  /** The first chunk. */
  readonly head: Buffer;
  /** All of the file from its start. A chunk is valid only until the next is asked for. */
  chunks(): AsyncGenerator<Buffer>;
  /** Holds the file in memory, to the end of the chunk that reaches `limit`. Without one, check its size first. */
  bytes(limit?: number): Promise<Buffer>;
}

/** Opens a regular file for the time of the work. Every read heeds the signal. */
export async function withFile<T>(
  place: Place,
  signal: AbortSignal | undefined,
  work: (file: OpenFile) => Promise<T>,
): Promise<T> {
  // Checked first, as merely opening a device can have effects, and again, as the file can be swapped in between.
  requireRegular(place, await lstat(place.real));
  const handle = await open(place.real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = await handle.stat();
    requireRegular(place, stats);
    const head = await readAt(handle, Buffer.allocUnsafe(Math.min(stats.size, CHUNK_BYTES)), 0);
    async function* chunks(): AsyncGenerator<Buffer> {
      let buffer: Buffer | undefined;
      let position = 0;
      for (let chunk = head; chunk.length > 0; chunk = await readAt(handle, buffer, position)) {
        signal?.throwIfAborted();
        yield chunk;
        position += chunk.length;
        // A log that grows while it is read must still have an end.
        if (position >= stats.size) return;
        buffer ??= Buffer.allocUnsafe(CHUNK_BYTES);
      }
    }
    async function bytes(limit = Number.POSITIVE_INFINITY): Promise<Buffer> {
      const copies: Buffer[] = [];
      for await (const chunk of chunks()) {
        if (copies.push(Buffer.from(chunk)) * CHUNK_BYTES >= limit) break;
      }
      return Buffer.concat(copies);
    }
    return await work({ name: place.name, stats, head, chunks, bytes });
  } finally {
    await handle.close();
  }
}

/** The file as it is now, so that every look at it sees the same bytes. Check its size first. */
export async function inMemory(file: OpenFile): Promise<OpenFile> {
  const bytes = await file.bytes();
  async function* chunks(): AsyncGenerator<Buffer> {
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
  }
  return { ...file, head: bytes.subarray(0, CHUNK_BYTES), chunks, bytes: async () => bytes };
}

async function readAt(handle: FileHandle, buffer: Buffer, position: number): Promise<Buffer> {
  const { bytesRead } = await handle.read(buffer, 0, buffer.length, position);
  return buffer.subarray(0, bytesRead);
}

function requireRegular({ name }: Place, stats: Stats): void {
  if (stats.isDirectory()) throw new FileFailure(name, "is a folder, not a file. Use list_files to see its files.");
  if (!stats.isFile()) throw new FileFailure(name, "is a pipe, socket or device, not a file.");
}
