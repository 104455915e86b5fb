import { LoopError, type SessionStore, type SessionWriter } from "steadyloop";
import { ON_PURPOSE } from "./facts.js";
import { type Life, never } from "./life.js";

const MAX_WRITE_MS = 20;

/** One session on the world's disk. An append can be cut after any record, by a crash or by an error. */
export function faultyStore(life: Life): SessionStore {
  const { disk } = life.world;
  return {
    open: async () => writerOf(life),
    read: async () => (disk.length > 0 ? { records: [...disk] } : undefined),
    list: async () => [],
    delete: async () => false,
  };
}

function writerOf(life: Life): SessionWriter {
  const { disk, savedOutputs } = life.world;
  let writing = false;
  let closed = false;
  return {
    records: [...disk],
    async append(position, records) {
      if (!life.alive) return never();
      if (life.broken) throw new Error(ON_PURPOSE);
      if (closed || writing) life.record({ type: "unhandled", message: "An append came out of turn." });
      if (position !== disk.length) throw new LoopError("session_locked", ON_PURPOSE);
      writing = true;
      try {
        await write(life, records);
      } finally {
        writing = false;
      }
    },
    async saveOutput(callId, text) {
      await life.dawdle(MAX_WRITE_MS);
      if (life.fault("output is not saved", 0.25)) throw new Error(ON_PURPOSE);
      savedOutputs.set(callId, text);
    },
    loadOutput: async (callId) => savedOutputs.get(callId),
    async close() {
      closed = true;
    },
  };
}

async function write(life: Life, records: readonly string[]): Promise<void> {
  life.moment();
  if (life.fault("crash before a write", 0.01)) return life.crash();
  await life.dawdle(MAX_WRITE_MS);
  if (records.length > 1 && life.fault("crash during a write", 0.03)) {
    keep(life, records.slice(0, life.random.int(1, records.length - 1)));
    return life.crash();
  }
  if (life.fault("lock is lost", 0.0015)) fail(life, new LoopError("session_locked", ON_PURPOSE));
  if (life.fault("write hangs", 0.001)) {
    breakDown(life);
    return never();
  }
  if (life.fault("write fails in passing", 0.02)) {
    keep(life, records.slice(0, life.random.int(0, records.length)));
    life.record({ type: "write_delayed" });
    throw Object.assign(new Error(ON_PURPOSE), { code: "ECONNRESET" });
  }
  if (life.fault("write fails", 0.005)) {
    keep(life, records.slice(0, life.random.int(0, records.length)));
    fail(life, new Error(ON_PURPOSE));
  }
  keep(life, records);
  if (life.fault("crash after a write", 0.015)) return life.crash();
  life.moment();
}

function keep(life: Life, records: readonly string[]): void {
  if (!life.alive) return;
  for (const record of records) {
    const isHeader = life.world.disk.push(record) === 1;
    if (!isHeader) life.record({ type: "durable", feed: JSON.parse(record) });
  }
}

function breakDown(life: Life): void {
  life.broken = true;
  life.record({ type: "write_failed" });
}

function fail(life: Life, error: Error): never {
  breakDown(life);
  throw error;
}
