import { type OutputStore, poolOf } from "../core/output-store.js";

// Node's modules are fetched on first use, so that a loop whose tools never ask for a directory pays nothing.
const live = new Set<string>();
const collected = new FinalizationRegistry<string>(remove);

function remove(path: string): void {
  live.delete(path);
  if (live.size === 0) process.off("exit", removeAll);
  try {
    process.getBuiltinModule("node:fs").rmSync(path, { recursive: true, force: true });
  } catch {
    // Best effort: the system clears its temp directory in the end.
  }
}

function removeAll(): void {
  for (const path of live) remove(path);
}

/** A private directory that is made on first use, and removed by `remove`, garbage collection or process exit. */
export class TempDir implements OutputStore {
  #path: string | undefined;
  /** File names by call id, oldest first. They are numbers, because a call id is no safe file name. */
  readonly #outputs = new Map<string, string>();
  readonly #saved = { own: 0, nested: 0 };

  async saveOutput(callId: string, text: string): Promise<void> {
    const pool = poolOf(callId);
    const file = `${this.path}/.output-${pool.name}-${this.#saved[pool.name]++ % pool.size}`;
    for (const [earlier, name] of this.#outputs) if (name === file) this.#outputs.delete(earlier);
    await process.getBuiltinModule("node:fs/promises").writeFile(file, text, { mode: 0o600 });
    this.#outputs.set(callId, file);
  }

  async loadOutput(callId: string): Promise<string | undefined> {
    const file = this.#outputs.get(callId);
    return (
      file &&
      process
        .getBuiltinModule("node:fs/promises")
        .readFile(file, "utf8")
        .catch(() => undefined)
    );
  }

  get path(): string {
    if (this.#path) return this.#path;
    const { join } = process.getBuiltinModule("node:path");
    const parent = process.getBuiltinModule("node:os").tmpdir();
    this.#path = process.getBuiltinModule("node:fs").mkdtempSync(join(parent, "steadyloop-"));
    if (live.size === 0) process.on("exit", removeAll);
    live.add(this.#path);
    collected.register(this, this.#path, this);
    return this.#path;
  }

  remove(): void {
    if (!this.#path) return;
    collected.unregister(this);
    remove(this.#path);
    this.#path = undefined;
  }
}
