import { MemoryOutputs } from "../core/output-store.js";
import * as s from "../core/shape.js";
import { type SessionStore, sessionIdShape } from "../core/store.js";
import { lockedError, lostLockError } from "./store-errors.js";

interface Entry {
  readonly records: string[];
  readonly outputs: MemoryOutputs;
  updatedAt: number;
}

/** Keeps sessions for as long as the process lives, or until they are deleted. Each call makes a separate store. */
export function memoryStore(): SessionStore {
  /** In the order of their last append. */
  const sessions = new Map<string, Entry>();
  const locked = new Set<string>();
  const assertFree = (id: string): void => {
    s.check(id, sessionIdShape, "sessionId");
    if (locked.has(id)) throw lockedError(id, "another loop");
  };
  return {
    async open(id) {
      assertFree(id);
      locked.add(id);
      const entry = sessions.get(id) ?? { records: [], outputs: new MemoryOutputs(), updatedAt: 0 };
      let holds = true;
      return {
        records: [...entry.records],
        async append(position, records) {
          if (!holds || position !== entry.records.length) throw lostLockError(id);
          if (records.length === 0) return;
          for (const record of records) entry.records.push(record);
          entry.updatedAt = Date.now();
          sessions.delete(id);
          sessions.set(id, entry);
        },
        async saveOutput(callId, text) {
          if (!holds) throw lostLockError(id);
          await entry.outputs.saveOutput(callId, text);
        },
        loadOutput: (callId) => entry.outputs.loadOutput(callId),
        async close() {
          if (holds) locked.delete(id);
          holds = false;
        },
      };
    },
    async read(id) {
      s.check(id, sessionIdShape, "sessionId");
      const entry = sessions.get(id);
      return entry && { records: [...entry.records] };
    },
    list: async () => Array.from(sessions, ([id, { updatedAt }]) => ({ id, updatedAt })).reverse(),
    async delete(id) {
      assertFree(id);
      return sessions.delete(id);
    },
  };
}
