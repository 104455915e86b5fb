// Every change of the machine is in this file, or called from it.
//
//   start ─input─▶ awaiting_model ─reply with calls─▶ awaiting_tools ◀─approve, tool_settled─ paused
//                    │  ▲    ▲                           │      └──────────────pause────────────▶
//                    │  │    └────last tool_settled──────┘
//       final reply, │  │ inject (before finalize),
//       finish       ▼  │ input (after it)
//                   terminal ◀─cancel, fail─ any state of an open run
//
// A transition checks first and changes last, so one that throws has changed nothing.
import { historyProblem } from "../core/history.js";
import { addUsage, NO_USAGE } from "../core/usage.js";
import { claimIds, refuse } from "./admit.js";
import { answerAgent, closeBatch, openBatch, runningSlot, unsettledSlot, updateSlot } from "./batch.js";
import type { Feed, Outcome } from "./feeds.js";
import { finalize } from "./retention.js";
import { compact, prune, rewind } from "./rewrite.js";
import {
  append,
  type Batch,
  commit,
  type MachineState,
  openRun,
  type RunRecord,
  type RunState,
  type State,
  stateName,
} from "./state.js";

const DEFAULT_MAX_TURNS = 200;
const COMPLETED: Outcome = Object.freeze({ type: "completed" });

/** `idle`: no run is open. `replied`: an open run has its final reply. `ending`: it was cancelled or has failed. */
type Phase = Exclude<MachineState, "start" | "terminal"> | "idle" | "replied" | "ending";
const OPEN: readonly Phase[] = ["awaiting_model", "awaiting_tools", "paused", "replied", "ending"];

type Transitions = {
  readonly [Type in Feed["type"]]: {
    readonly from: readonly Phase[];
    /** `run` is only there if every phase in `from` has one. */
    apply(state: State, feed: Extract<Feed, { type: Type }>, run: RunState): void;
  };
};

const transitions: Transitions = {
  history: {
    from: ["idle"],
    apply(state, { messages }) {
      if (state.run || state.log.length > 0) refuse("a history can only come first");
      const problem = historyProblem(messages);
      if (problem) refuse(`in the history, ${problem}`);
      claimIds(state, messages);
      state.log = [...messages];
      commit(state);
    },
  },
  input: {
    from: ["idle"],
    apply(state, { runId, messages, maxTurns = DEFAULT_MAX_TURNS, typed = false }) {
      claimIds(state, messages);
      state.usedIds.add(runId);
      const record: RunRecord = { id: runId, turns: [], usage: NO_USAGE };
      const progress = { added: [], addedAtCommit: 0, effects: [], commitDue: false, durationMs: 0, fitting: {} };
      state.runs.push(record);
      state.run = { record, maxTurns, typed, ...progress };
      for (const message of messages) append(state, state.run, message);
    },
  },
  offer: {
    from: ["idle", "awaiting_model"],
    apply(state, { tools }) {
      state.offered = tools;
    },
  },
  reply: {
    from: ["awaiting_model"],
    apply(state, { message, model, finishReason, continues, usage = NO_USAGE, unreadable = [] }, run) {
      claimIds(state, [message]);
      if (run.commitDue) commit(state);
      run.record.turns.push(Object.freeze({ id: message.id, ...(model && { model }), finishReason, usage }));
      run.record.usage = addUsage(run.record.usage, usage);
      run.fitting = {};
      const batch = openBatch(message, state.offered, unreadable);
      if (batch.slots.length > 0) run.batch = batch;
      else {
        append(state, run, message);
        if (!continues) run.outcome = COMPLETED;
      }
    },
  },
  tool_started: {
    from: ["awaiting_tools", "paused"],
    apply(_, { callId, readOnly, input }, run) {
      const slot = unsettledSlot(batchOf(run), callId);
      if (slot.preresolved || slot.waitingFor) refuse(`the call "${callId}" may not start`);
      updateSlot(batchOf(run), slot, { started: true, readOnly, input: input === undefined ? slot.input : input });
      if (!readOnly) noteEffect(run, slot.name);
    },
  },
  tool_settled: {
    from: ["awaiting_tools", "paused"],
    apply(state, { callId, result }, run) {
      const batch = batchOf(run);
      updateSlot(batch, unsettledSlot(batch, callId), { result });
      if (batch.slots.every((slot) => slot.result)) closeBatch(state, run, batch);
    },
  },
  pause: {
    from: ["awaiting_tools", "paused"],
    apply(_, { holds }, run) {
      const batch = batchOf(run);
      for (const { callId } of holds) unsettledSlot(batch, callId);
      for (const { callId, kind, input, readOnly } of holds) {
        const slot = unsettledSlot(batch, callId);
        updateSlot(batch, slot, { waitingFor: kind, input, readOnly });
        if (kind === "result" && !readOnly) noteEffect(run, slot.name);
      }
    },
  },
  approve: {
    from: ["awaiting_tools", "paused"],
    apply(_, { callId }, run) {
      const slot = unsettledSlot(batchOf(run), callId);
      if (slot.waitingFor !== "approval") refuse(`the call "${callId}" is not waiting for approval`);
      updateSlot(batchOf(run), slot, { approved: true });
    },
  },
  agent_records: {
    from: ["awaiting_tools", "paused"],
    apply(_, { callId, records }, run) {
      const slot = runningSlot(batchOf(run), callId);
      if (!slot.records) updateSlot(batchOf(run), slot, { records: [...records] });
      else for (const record of records) slot.records.push(record);
    },
  },
  agent_pause: {
    from: ["awaiting_tools", "paused"],
    apply(_, { callId, waiting }, run) {
      updateSlot(batchOf(run), runningSlot(batchOf(run), callId), {
        waitingFor: "agent",
        inner: waiting,
        answers: { approvals: {}, results: {} },
      });
    },
  },
  agent_answers: {
    from: ["awaiting_tools", "paused"],
    apply(_, { callId, answers }, run) {
      answerAgent(batchOf(run), unsettledSlot(batchOf(run), callId), answers);
    },
  },
  spend: {
    from: OPEN,
    apply(_, { usage, durationMs = 0 }, run) {
      if (usage) run.record.usage = addUsage(run.record.usage, usage);
      run.durationMs += durationMs;
    },
  },
  measure: {
    from: ["awaiting_model"],
    apply(state, { tokens }) {
      state.figure = tokens;
    },
  },
  defer: {
    from: ["awaiting_model"],
    apply(_, { reserveTokens }, run) {
      if (run.fitting.reserveTokens !== undefined) refuse("this turn was deferred once already");
      run.fitting = { ...run.fitting, reserveTokens, pruned: false, compacted: false };
    },
  },
  overflow: {
    from: ["awaiting_model"],
    apply(_, { targetTokens, message }, run) {
      if (run.fitting.refused) run.outcome = Object.freeze({ type: "failed", code: "context_exceeded", message });
      else run.fitting = { ...run.fitting, refused: true, salvageTokens: targetTokens };
    },
  },
  refit: {
    from: ["awaiting_model"],
    apply(_, __, run) {
      run.fitting = {};
    },
  },
  compact: {
    from: ["idle", "awaiting_model"],
    apply(state, { messages }) {
      if (messages) compact(state, messages);
      const run = openRun(state);
      if (!run) return commit(state);
      const { salvageTokens: _, ...fitting } = run.fitting;
      run.fitting = { ...fitting, compacted: true };
      run.commitDue ||= messages !== undefined;
    },
  },
  prune: {
    from: ["awaiting_model"],
    apply(state, { results }, run) {
      if (results.length > 0) prune(state, results);
      run.fitting = { ...run.fitting, pruned: true };
    },
  },
  inject: {
    from: ["awaiting_model", "replied"],
    apply(state, { message }, run) {
      claimIds(state, [message]);
      append(state, run, message);
      run.outcome = undefined;
      run.answer = undefined;
      // The turn has a new size, so it may be fitted again. A refusal still counts.
      const { pruned: _p, compacted: _c, reserveTokens: _r, ...refusal } = run.fitting;
      run.fitting = refusal;
    },
  },
  finish: {
    from: ["awaiting_model", "replied"],
    apply(_, { answer }, run) {
      run.outcome = COMPLETED;
      run.answer = answer;
    },
  },
  rewind: {
    from: ["idle"],
    apply(state, { length }) {
      rewind(state, length);
      commit(state);
    },
  },
  cancel: { from: OPEN, apply: (_, __, run) => stop(run, { type: "cancelled" }) },
  fail: { from: OPEN, apply: (_, { code, message }, run) => stop(run, { type: "failed", code, message }) },
  finalize: { from: OPEN, apply: (state, { outcome }, run) => finalize(state, run, outcome) },
};

export function transition(state: State, feed: Feed): void {
  const { from, apply } = transitions[feed.type];
  const phase = phaseOf(state);
  if (!from.includes(phase)) {
    refuse(
      `"${feed.type}" cannot come in the state ${stateName(state)}${phase === "idle" ? ", with no run open" : ""}`,
    );
  }
  apply(state, feed as never, state.run as RunState);
}

function phaseOf(state: State): Phase {
  const run = openRun(state);
  if (!run) return "idle";
  if (run.outcome) return run.outcome.type === "completed" ? "replied" : "ending";
  return stateName(state) as Phase;
}

function batchOf(run: RunState): Batch {
  return run.batch as Batch;
}

function noteEffect(run: RunState, toolName: string): void {
  if (!run.effects.includes(toolName)) run.effects.push(toolName);
}

/** The first cancel or failure decides how the run ends. */
function stop(run: RunState, outcome: Outcome): void {
  if (!run.outcome || run.outcome.type === "completed") run.outcome = Object.freeze(outcome);
}
