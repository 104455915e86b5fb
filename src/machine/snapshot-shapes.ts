import {
  assistantMessageShape,
  contentShape,
  finishReasonShape,
  messageShape,
  toolResultShape,
  usageShape,
  userMessageShape,
} from "../core/data-shapes.js";
import * as s from "../core/shape.js";
import {
  agentAnswersShape,
  factsShape,
  findingsShape,
  handoffShape,
  outcomeShape,
  storedConfigShape,
  trialShape,
  waitingShape,
} from "./feed-shapes.js";

const slotShape = s.object(
  { callId: s.name, name: s.name, input: s.present },
  {
    preresolved: s.name,
    waitingFor: s.oneOf("approval", "result", "agent"),
    records: s.array(s.anyObject),
    inner: waitingShape,
    answers: agentAnswersShape,
    approved: s.boolean,
    edited: s.boolean,
    problem: s.string,
    handoff: handoffShape,
    started: s.boolean,
    readOnly: s.boolean,
    result: toolResultShape,
  },
);

const runShape = s.object(
  {
    maxTurns: s.positive,
    typed: s.boolean,
    added: s.array(s.count),
    addedAtCommit: s.count,
    effects: s.array(s.name),
    commitDue: s.boolean,
    durationMs: s.amount,
    fitting: s.object(
      {},
      { pruned: s.boolean, compacted: s.boolean, reserveTokens: s.amount, refused: s.boolean, salvageTokens: s.amount },
    ),
  },
  {
    batch: s.object({ reply: assistantMessageShape, slots: s.array(slotShape) }),
    outcome: outcomeShape,
    // Version 1 has none of the rest.
    config: storedConfigShape,
    turns: s.count,
    finishReason: finishReasonShape,
    forcedTurn: s.count,
    task: s.array(s.count),
    forgotten: s.count,
    ownUsage: usageShape,
    suspended: s.boolean,
    resolved: s.boolean,
    prompted: s.boolean,
    handoffs: s.count,
    readyReply: s.name,
    isInputBlocked: s.boolean,
    fallbacks: s.count,
    onFallback: s.boolean,
    attempts: s.object(
      {},
      {
        failures: s.count,
        empty: s.array(finishReasonShape),
        rejections: s.array(s.string),
        outputTokens: s.amount,
        gathered: s.boolean,
        wasTakenWhole: s.boolean,
      },
    ),
    trial: s.all(s.object({ before: s.array(s.count), standIns: s.array(s.name) }), trialShape),
    transients: s.array(contentShape),
    recalled: s.string,
    memory: s.object({ name: s.string }, { agent: s.string }),
    extracted: factsShape,
    findings: findingsShape,
    guidance: s.array(userMessageShape),
    cancelledCalls: s.array(s.name),
    stopped: s.boolean,
  },
);

const turnShape = s.object({ id: s.name, finishReason: finishReasonShape, usage: usageShape }, { model: s.string });
const recordShape = s.object(
  { id: s.name, turns: s.array(turnShape), usage: usageShape },
  { ending: outcomeShape, key: s.name, position: s.count },
);

export const snapshotShape = s.object(
  {
    sessionId: s.name,
    messages: s.array(messageShape),
    conversation: s.array(s.count),
    committed: s.array(s.count),
    offered: s.array(s.name),
    figure: s.amount,
    runs: s.array(recordShape),
  },
  {
    run: runShape,
    retiredIds: s.array(s.name),
    retired: s.string,
    position: s.count,
    metadata: s.anyObject,
    standIns: s.array(s.name),
    prompt: s.string,
    agent: s.name,
    seen: s.array(s.array(s.string)),
    jobs: s.array(s.all(slotShape, s.object({ runId: s.name }, { key: s.name }))),
    model: s.object({ name: s.string, window: s.amount }, { disclosed: s.amount }),
    calibration: s.object(
      { model: s.string, scale: s.limit, templateTokens: s.amount },
      {
        anchor: s.object({ tokens: s.amount, overhead: s.amount, conversation: s.amount }),
        plateau: s.object({ tokens: s.amount, raw: s.amount, scale: s.limit, repeats: s.count }),
        window: s.amount,
      },
    ),
    sizeLimit: s.object({ model: s.string, chars: s.amount, turn: s.count }),
    turns: s.count,
    earlierUsage: usageShape,
  },
);
