import { readEffects, type SessionStore } from "steadyloop";
import type { World } from "./world.js";

/** `readEffects` has each call that ran while the session was stored, and no call that only read. */
export async function compareEffects({ facts, disk }: World): Promise<string | undefined> {
  if (disk.length === 0) return undefined;
  const store: SessionStore = {
    open: () => Promise.reject(new Error("It must not take the lock.")),
    read: async () => ({ records: disk }),
    list: async () => [],
    delete: async () => false,
  };
  const effects = await readEffects(store, "session");
  const listed = new Map(effects.map((effect) => [effect.callId.split("/").at(-1), effect]));
  for (const fact of facts) {
    if (fact.type === "boot" && !fact.stored) break;
    if (fact.type !== "execute") continue;
    const effect = listed.get(fact.callId.split("/").at(-1));
    if (fact.effect === "none" && effect) return `${fact.callId} only read, and readEffects lists it.`;
    if (fact.effect !== "none" && effect?.name !== fact.name) return `${fact.callId} ran, and readEffects lacks it.`;
  }
  const isFinished = facts.every((fact) => fact.type !== "boot" || fact.stored);
  const running = isFinished && effects.find(({ outcome }) => outcome === "running");
  return running ? `readEffects says that ${running.callId} still runs.` : undefined;
}
