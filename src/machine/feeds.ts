import {
  assistantMessageShape,
  finishReasonShape,
  messageShape,
  toolResultShape,
  usageShape,
  userMessageShape,
} from "../core/data-shapes.js";
import type { ErrorCode } from "../core/errors.js";
import type { JsonObject, JsonValue } from "../core/json.js";
import type { Message, ToolResult } from "../core/messages.js";
import type { FinishReason } from "../core/model.js";
import type { Waiting } from "../core/run.js";
import * as s from "../core/shape.js";
import type { Usage } from "../core/usage.js";

/** How a run ended, as the machine records it. */
export type Outcome =
  | { readonly type: "completed" }
  | { readonly type: "max_turns" }
  | { readonly type: "cancelled" }
  | { readonly type: "failed"; readonly code: ErrorCode; readonly message: string };

/** Why a call waits for the host, and the input that will run. */
export interface Hold {
  readonly kind: "approval" | "result";
  readonly callId: string;
  readonly input: JsonValue;
  readonly readOnly: boolean;
}

export interface AgentAnswers {
  readonly approvals: JsonObject;
  readonly results: JsonObject;
}

/** The only way that a machine changes. Plain JSON, so a list of feeds is a session. */
export type Feed =
  /** An earlier conversation, before the first run. */
  | { readonly type: "history"; readonly messages: readonly Message[] }
  /** Starts a run. `typed` says that it must end in an answer that fits a schema. */
  | {
      readonly type: "input";
      readonly runId: string;
      readonly messages: readonly Message[];
      readonly maxTurns?: number;
      readonly typed?: boolean;
    }
  /** The tools that the model may call from now on. */
  | { readonly type: "offer"; readonly tools: readonly string[] }
  /** `unreadable` holds the calls whose arguments were cut off or not JSON, each with what to tell the model. */
  | {
      readonly type: "reply";
      readonly message: Message;
      readonly model?: string;
      readonly finishReason: FinishReason;
      readonly finishDetails?: JsonObject;
      /** The model goes on from this reply, though it has no calls. */
      readonly continues?: boolean;
      readonly usage?: Usage;
      readonly unreadable?: readonly { readonly callId: string; readonly error: string }[];
    }
  /** `input` is there if a hook rewrote it. */
  | { readonly type: "tool_started"; readonly callId: string; readonly readOnly: boolean; readonly input?: JsonValue }
  | { readonly type: "tool_settled"; readonly callId: string; readonly result: ToolResult }
  | { readonly type: "pause"; readonly holds: readonly Hold[] }
  | { readonly type: "approve"; readonly callId: string }
  /** More of the journal of the sub-agent that this call runs. */
  | { readonly type: "agent_records"; readonly callId: string; readonly records: readonly JsonValue[] }
  /** That sub-agent has paused. The ids in `waiting` and in the answers are its own. */
  | { readonly type: "agent_pause"; readonly callId: string; readonly waiting: readonly Waiting[] }
  | { readonly type: "agent_answers"; readonly callId: string; readonly answers: AgentAnswers }
  /** Cost that came with no reply: a failed attempt, a summary, a sub-agent, time. */
  | { readonly type: "spend"; readonly usage?: Usage; readonly durationMs?: number }
  /** The size of the next request without its transients. */
  | { readonly type: "measure"; readonly tokens: number }
  /** Puts the turn off until there is room for its transients too. */
  | { readonly type: "defer"; readonly reserveTokens: number }
  /** The provider refused the request as too large. */
  | { readonly type: "overflow"; readonly targetTokens: number; readonly message: string }
  /** Forgets what was tried to make the turn fit, because the model or its window may have changed. */
  | { readonly type: "refit" }
  /** The new conversation, with messages that stay named by id. Without `messages`: a pass that freed nothing. */
  | { readonly type: "compact"; readonly messages?: readonly (string | Message)[] }
  | { readonly type: "prune"; readonly results: readonly { readonly messageId: string; readonly callId: string }[] }
  /** A user message in mid-run. After a final reply it earns another turn. */
  | { readonly type: "inject"; readonly message: Message }
  /** Completes the run without another reply, or records its typed answer. */
  | { readonly type: "finish"; readonly answer?: JsonValue }
  | { readonly type: "rewind"; readonly length: number }
  | { readonly type: "cancel" }
  | { readonly type: "fail"; readonly code: ErrorCode; readonly message: string }
  | { readonly type: "finalize"; readonly outcome: Outcome };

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
const notEmpty = s.is("a list that is not empty", (value) => (value as unknown[]).length > 0);

export const feedShape = s.tagged("type", {
  history: s.object({ messages: s.array(messageShape) }),
  input: s.object(
    { runId: s.name, messages: s.all(s.array(userMessageShape), notEmpty) },
    { maxTurns: s.positive, typed: s.boolean },
  ),
  offer: s.object({ tools: s.array(s.name) }),
  reply: s.object(
    { message: assistantMessageShape, finishReason: finishReasonShape },
    {
      model: s.string,
      finishDetails: s.anyObject,
      continues: s.boolean,
      usage: usageShape,
      unreadable: s.array(s.object({ callId: s.name, error: s.name })),
    },
  ),
  tool_started: s.object({ callId: s.name, readOnly: s.boolean }),
  tool_settled: s.object({ callId: s.name, result: toolResultShape }),
  pause: s.object({
    holds: s.array(s.object({ kind: holdKindShape, callId: s.name, input: s.present, readOnly: s.boolean })),
  }),
  approve: s.object({ callId: s.name }),
  agent_records: s.object({ callId: s.name, records: s.array(s.anyObject) }),
  agent_pause: s.object({ callId: s.name, waiting: waitingShape }),
  agent_answers: s.object({ callId: s.name, answers: agentAnswersShape }),
  spend: s.object({}, { usage: usageShape, durationMs: s.amount }),
  measure: s.object({ tokens: s.amount }),
  defer: s.object({ reserveTokens: s.amount }),
  overflow: s.object({ targetTokens: s.amount, message: s.string }),
  refit: s.anything,
  compact: s.object(
    {},
    { messages: s.array((value) => (typeof value === "string" ? undefined : messageShape(value))) },
  ),
  prune: s.object({ results: s.array(s.object({ messageId: s.name, callId: s.name })) }),
  inject: s.object({ message: userMessageShape }),
  finish: s.anything,
  rewind: s.object({ length: s.count }),
  cancel: s.anything,
  fail: failure,
  finalize: s.object({ outcome: outcomeShape }),
} satisfies Record<Feed["type"], s.Shape>);
