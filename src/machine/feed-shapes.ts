import {
  assistantMessageShape,
  contentShape,
  finishReasonShape,
  messageShape,
  settingsShape,
  toolResultShape,
  usageShape,
  userMessageShape,
} from "../core/data-shapes.js";
import { isObject } from "../core/json.js";
import * as s from "../core/shape.js";
import { CALL_FEEDS, type Feed } from "./feeds.js";

const failure = s.object({ code: s.name, message: s.string });

export const outcomeShape = s.tagged("type", {
  completed: s.anything,
  max_turns: s.anything,
  cancelled: s.anything,
  failed: failure,
});

const holdKindShape = s.oneOf("approval", "result");
export const waitingShape = s.array(s.object({ kind: holdKindShape, callId: s.name, name: s.name, input: s.present }));
export const agentAnswersShape = s.object({ approvals: s.anyObject, results: s.anyObject });
export const storedConfigShape = s.object(
  {},
  { settings: settingsShape, answerOnLastTurn: s.boolean, concurrency: s.positive, hasStopWhen: s.boolean },
);
export const handoffShape = s.object({ to: s.name }, { from: s.name });
const entriesShape = s.array(s.object({ id: s.string, text: s.string }));
export const factsShape = s.array(s.object({ text: s.name, replaces: entriesShape }));
export const findingsShape = s.array(s.object({ action: s.oneOf("warn", "stop"), message: s.string }));
const versions = s.is(
  "an object of texts",
  (value) => isObject(value) && Object.values(value).every((version) => typeof version === "string"),
);
const estimate = s.object({ overhead: s.amount, conversation: s.amount, transients: s.amount });
const sizes = s.object({ tokensBefore: s.amount, tokensAfter: s.amount });
const entries = s.array((value) => (typeof value === "string" ? undefined : messageShape(value)));
export const trialShape = s.object(
  { step: s.count, what: s.oneOf("media", "results", "messages"), reason: s.string },
  { refusedChars: s.amount, doubtful: s.boolean },
);

const shapes = {
  history: s.object({ messages: s.array(messageShape) }),
  append: s.object({ messages: s.array(messageShape) }, { rewritten: s.boolean }),
  metadata: s.object({ metadata: s.anyObject }),
  upgrade: s.object({ version: s.positive }),
  input: s.object(
    { runId: s.name, messages: s.array(userMessageShape) },
    {
      maxTurns: s.positive,
      typed: s.boolean,
      rewritten: s.boolean,
      key: s.name,
      config: storedConfigShape,
      block: s.string,
      code: s.name,
      reply: s.name,
      awaitsJobs: s.boolean,
    },
  ),
  resume: s.object({}, { config: storedConfigShape }),
  model: s.object({ model: s.string, window: s.amount }, { disclosed: s.amount }),
  switch: s.object({ from: s.string, to: s.string, reason: s.oneOf("fallback", "host") }),
  define: s.object({ key: s.name, value: s.present }),
  prompt: s.object({}, { text: s.string }),
  recall: s.object({ text: s.string }, { entries: entriesShape, memory: s.string }),
  extract: s.object({ facts: factsShape }),
  transients: s.object({ messages: s.array((value) => (typeof value === "number" ? s.count : contentShape)(value)) }),
  request: s.object(
    {},
    {
      model: s.string,
      head: s.object(
        { tools: s.name, settings: s.anyObject },
        { system: s.name, outputSchema: s.name, strictTools: s.boolean },
      ),
    },
  ),
  retry: s.object(
    { attempt: s.positive, delayMs: s.amount, kind: s.string, message: s.string },
    { callId: s.name, empty: finishReasonShape },
  ),
  gate: s.object(
    {
      gate: s.oneOf("tool", "compaction", "input", "request", "reply"),
      decision: s.oneOf("allow", "block", "rewrite", "ask", "reply", "retry"),
    },
    { callId: s.name, name: s.name, reason: s.string },
  ),
  findings: s.object({ findings: findingsShape }),
  budget_warning: s.object({ kind: s.oneOf("tokens", "durationMs", "usd"), spent: s.amount, limit: s.amount }),
  offer: s.object({ tools: s.array(s.name) }),
  reply: s.object(
    { message: assistantMessageShape, finishReason: finishReasonShape },
    {
      model: s.string,
      finishDetails: s.anyObject,
      continues: s.boolean,
      usage: usageShape,
      estimate,
      unreadable: s.array(s.object({ callId: s.name, error: s.name })),
    },
  ),
  tool_started: s.object({ callId: s.name, readOnly: s.boolean }),
  tool_settled: s.object(
    { callId: s.name, result: toolResultShape },
    {
      handoff: handoffShape,
      seen: versions,
      detached: s.object({ input: s.present, readOnly: s.boolean }, { waits: s.boolean }),
    },
  ),
  agent_missing: s.object({ from: s.name }),
  pause: s.object(
    {
      holds: s.array(
        s.object(
          { kind: holdKindShape, callId: s.name, input: s.present, readOnly: s.boolean },
          { problem: s.string, seen: versions },
        ),
      ),
    },
    { suspends: s.boolean, waiting: waitingShape },
  ),
  supply: s.object({ callId: s.name }),
  approve: s.object({ callId: s.name }),
  agent_records: s.object({ callId: s.name, records: s.array(s.anyObject) }),
  agent_pause: s.object({ callId: s.name, waiting: waitingShape }),
  agent_answers: s.object({ callId: s.name, answers: agentAnswersShape }),
  spend: s.object({}, { usage: usageShape, durationMs: s.amount }),
  measure: s.object({ tokens: s.amount }),
  defer: s.object({ reserveTokens: s.amount }),
  overflow: s.object(
    { targetTokens: s.amount, message: s.string },
    { outputTokens: s.amount, window: s.amount, counted: s.object({ tokens: s.amount, estimate }) },
  ),
  refit: s.anything,
  put_back: s.anything,
  compact: s.object({}, { messages: entries, report: sizes, fellBack: s.boolean }),
  set_aside: s.all(s.object({ messages: entries }), trialShape),
  prune: s.object({ results: s.array(s.object({ messageId: s.name, callId: s.name })) }, { report: sizes }),
  steer: s.object({ message: userMessageShape }, { rewritten: s.boolean }),
  withdraw: s.anything,
  inject: s.object({ message: userMessageShape }),
  finish: s.object({}, { stopped: s.boolean }),
  rewind: s.object({ length: s.count }, { cut: s.object({}, { from: s.string, after: s.string }), removed: s.count }),
  cancel: s.anything,
  fail: failure,
  finalize: s.object(
    { outcome: outcomeShape },
    { leavesJobs: s.boolean, notes: s.array(s.object({ callId: s.name, text: s.string })) },
  ),
  job: s.object(
    { name: s.name, feed: s.all(s.object({ type: s.oneOf(...CALL_FEEDS) }), (value) => feedShape(value)) },
    { isCutOff: s.boolean },
  ),
} satisfies Record<Feed["type"], s.Shape>;

export const feedShape: s.Shape = s.tagged("type", shapes);

export function isFeedType(type: string): boolean {
  return Object.hasOwn(shapes, type);
}
