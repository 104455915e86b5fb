// A sub-agent's journal is kept in its call's slot in the parent, so it lasts through whatever the parent lasts through.
import { LoopError, messageOf } from "../core/errors.js";
import type { OutputStore } from "../core/output-store.js";
import { innerId } from "../machine/steps.js";
import { Journal } from "./journal.js";
import { Replay } from "./replay.js";
import type { Session } from "./session.js";

export function replayInner(parentId: string, callId: string, records: readonly unknown[]): Replay {
  return new Replay(`${parentId}:${callId}`).apply(
    records.map((record) => JSON.stringify(record)),
    0,
  );
}

export function innerJournal(parent: Session, callId: string, replay: Replay, outputs: OutputStore): Journal {
  const append = async (_: number, records: readonly string[]): Promise<void> => {
    try {
      await parent.record({ type: "agent_records", callId, records: records.map((record) => JSON.parse(record)) });
    } catch (cause) {
      throw new LoopError("store", `The sub-agent's call could not take its records: ${messageOf(cause)}`, { cause });
    }
    parent.journal?.assertSound();
  };
  const saveOutput: OutputStore["saveOutput"] = (id, text) => outputs.saveOutput(innerId(callId, id), text);
  const loadOutput: OutputStore["loadOutput"] = (id) => outputs.loadOutput(innerId(callId, id));
  return new Journal({ append, outputs: { saveOutput, loadOutput } }, replay);
}
