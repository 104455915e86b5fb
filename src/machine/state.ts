import type { JsonValue } from "../core/json.js";
import type { Message, ToolResult } from "../core/messages.js";
import type { FinishReason } from "../core/model.js";
import type { Waiting } from "../core/run.js";
import type { Transcript } from "../core/transcript.js";
import type { Usage } from "../core/usage.js";
import type { AgentAnswers, Outcome } from "./feeds.js";

/** `start` is before the first run, and `terminal` from the end of one run to the start of the next. */
export type MachineState = "start" | "awaiting_model" | "awaiting_tools" | "paused" | "terminal";

/** One call of the open batch. */
export interface Slot {
  readonly callId: string;
  readonly name: string;
  /** What will run: the model's input, or what the hooks made of it. */
  readonly input: JsonValue;
  /** The error that answers a call which must never be dispatched. */
  readonly preresolved?: string;
  readonly waitingFor?: "approval" | "result" | "agent";
  readonly approved?: boolean;
  readonly started?: boolean;
  readonly readOnly?: boolean;
  readonly result?: ToolResult;
  /** @internal If the call runs a sub-agent: its journal. */
  readonly records?: JsonValue[];
  /** @internal What that sub-agent still waits for. */
  readonly inner?: readonly Waiting[];
  /** @internal The answers that it has yet to take. */
  readonly answers?: AgentAnswers;
}

/** A reply that has calls stays here, outside the log, until each has its result. So the log is always valid. */
export interface Batch {
  readonly reply: Message;
  readonly slots: Slot[];
}

/** What has been tried to make the coming turn fit, so that nothing is tried twice. */
interface Fitting {
  readonly pruned?: boolean;
  readonly compacted?: boolean;
  readonly reserveTokens?: number;
  readonly refused?: boolean;
  /** Set from a refusal until the compaction that answers it. */
  readonly salvageTokens?: number;
}

/** One reply, as `loop.session` records it. */
export interface TurnRecord {
  /** The id of the reply. */
  readonly id: string;
  readonly model?: string;
  readonly finishReason: FinishReason;
  readonly usage: Usage;
}

export interface RunRecord {
  readonly id: string;
  readonly turns: TurnRecord[];
  usage: Usage;
  /** Missing until the run is finalized. */
  ending?: Outcome;
}

/** The current run, or the last one until the next begins. */
export interface RunState {
  readonly record: RunRecord;
  readonly maxTurns: number;
  readonly typed: boolean;
  /** Everything that the run put in the log, whatever compaction has done since. */
  readonly added: Message[];
  /** How many of `added` were there at the last commit. */
  addedAtCommit: number;
  /** Tools that are not read-only and have started since the last commit. */
  effects: string[];
  /** A compaction awaits the accepted request that makes it a commit. */
  commitDue: boolean;
  durationMs: number;
  fitting: Fitting;
  batch?: Batch | undefined;
  /** Set once nothing is left to do but finalize. */
  outcome?: Outcome | undefined;
  answer?: JsonValue | undefined;
}

export interface State {
  readonly sessionId: string;
  /** Committed and pending messages. Append to it or replace it, but never edit it: see `Transcript`. */
  log: Message[];
  committed: Transcript;
  /** Every message and call id of the session, also those that compaction or a rewind took away. */
  readonly usedIds: Set<string>;
  offered: readonly string[];
  figure: number;
  readonly runs: RunRecord[];
  run?: RunState | undefined;
}

export function initialState(sessionId: string): State {
  const log: Message[] = [];
  return { sessionId, log, committed: { log, length: 0 }, usedIds: new Set(), offered: [], figure: 0, runs: [] };
}

export function stateName({ run }: State): MachineState {
  if (!run) return "start";
  if (run.outcome) return "terminal";
  if (!run.batch) return "awaiting_model";
  return run.batch.slots.find((slot) => !slot.result)?.waitingFor ? "paused" : "awaiting_tools";
}

export function openRun({ run }: State): RunState | undefined {
  return run && !run.record.ending ? run : undefined;
}

export function commit(state: State): void {
  state.committed = { log: state.log, length: state.log.length };
  const run = openRun(state);
  if (!run) return;
  run.addedAtCommit = run.added.length;
  run.effects = [];
  run.commitDue = false;
}

export function append(state: State, run: RunState, message: Message): void {
  state.log.push(message);
  run.added.push(message);
}
