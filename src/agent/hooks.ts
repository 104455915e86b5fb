import type { CompactionReason } from "../context/compactor.js";
import { clientShape, settingsShape } from "../core/data-shapes.js";
import type { ByName } from "../core/inferred.js";
import type { JsonValue } from "../core/json.js";
import type { Message, MessageInput } from "../core/messages.js";
import type { ModelClient, ModelRequest, ModelSettings, ToolSpec } from "../core/model.js";
import * as s from "../core/shape.js";
import type { AnyTool } from "../tools/tool.js";

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only looks must be able to return nothing
type Decides<Decision> = Decision | undefined | void | PromiseLike<Decision | undefined | void>;

/** `tokens` is the size of the request before the compaction. */
export interface BeforeCompact {
  readonly reason: CompactionReason;
  readonly tokens: number;
  readonly window: number;
  readonly signal: AbortSignal;
}

/** A call that has passed validation, and has yet to run. */
export interface BeforeTool<Context = unknown> {
  readonly callId: string;
  readonly name: string;
  /** Valid, and as earlier hooks left it, but before coercion and the schema's transforms. */
  readonly input: JsonValue;
  /** What `execute` would get. A guard should judge this. */
  readonly value: unknown;
  readonly tool: AnyTool;
  readonly context: Context;
  readonly signal: AbortSignal;
}

/** With none of these, the call is allowed. */
export interface ToolDecision {
  /** The reason, which the model is told. */
  readonly block?: string | undefined;
  /** Replaces the input, which is then validated again. */
  readonly input?: unknown;
  /** The call needs approval. */
  readonly ask?: boolean | undefined;
}

export const toolDecisionShape = s.options({}, { block: s.string, input: s.anyObject, ask: s.boolean });

/** What a user has sent, before it is stored: a run's input, steering, or a message for `append`. */
export interface BeforeInput<Context = unknown> {
  readonly messages: readonly Message[];
  readonly context: Context;
  readonly signal: AbortSignal;
}

/** With none of these, the messages go on as they are. */
export interface InputDecision {
  /** User messages to take in their place. */
  readonly messages?: readonly MessageInput[] | undefined;
  /** Answers with this text, and asks no model. The messages are stored. */
  readonly reply?: string | undefined;
  /** The reason. The messages are not stored, and the run ends with `blocked`. */
  readonly block?: string | undefined;
}

/** A request that is about to go out. Each attempt at a turn is one. */
export interface BeforeModel<Context = unknown> {
  readonly request: ModelRequest;
  /** From 1 within the run. */
  readonly turn: number;
  readonly context: Context;
  readonly signal: AbortSignal;
}

/** All but `block` hold for this request alone. */
export interface ModelDecision<Context = unknown> {
  /** The reason. No model gets the request, and the run ends with `blocked`. */
  readonly block?: string | undefined;
  /** Once a fallback has taken over, it is ignored. */
  readonly client?: ModelClient | undefined;
  readonly system?: string | undefined;
  /** Laid over the request's. */
  readonly settings?: ModelSettings | undefined;
  /** Any tools, or the agent's own by name or as `request.tools` has them. */
  readonly tools?: readonly (AnyTool<Context> | ToolSpec | string)[] | undefined;
}

/** A reply that is not yet stored, and none of whose calls has run. */
export interface AfterModel<Context = unknown> {
  readonly message: Message;
  readonly turn: number;
  readonly context: Context;
  readonly signal: AbortSignal;
}

/** With any of these the reply is paid for, and is not stored. */
export interface ReplyDecision {
  /** This text is the reply instead, with no calls. */
  readonly reply?: string | undefined;
  /** The model is told this, and tries again. The third rejection in a turn blocks. */
  readonly retry?: string | undefined;
  /** The reason. The run ends with `blocked`. */
  readonly block?: string | undefined;
}

const words = s.is("text that is not empty", (value) => typeof value === "string" && /\S/.test(value));
export const inputDecisionShape = s.options({}, { messages: s.array(s.anyObject), reply: words, block: s.string });
export const modelDecisionShape = s.options(
  {},
  { block: s.string, client: clientShape, system: s.string, settings: settingsShape, tools: s.array(s.present) },
);
export const replyDecisionShape = s.options({}, { reply: words, retry: words, block: s.string });

/** Hooks may be async. They run in order, and one that returns nothing has no objection. */
export interface Hooks<Context = unknown, Tools = unknown> {
  /** If it throws, the messages are blocked. */
  beforeInput?(input: BeforeInput<Context>): Decides<InputDecision>;
  /** If it throws, the request is blocked. */
  beforeModel?(request: BeforeModel<Context>): Decides<ModelDecision<Context>>;
  /** If it throws, the reply is blocked. No delta of a reply is shown before this has passed it. */
  afterModel?(reply: AfterModel<Context>): Decides<ReplyDecision>;
  /** Shows deltas without waiting for this object's `afterModel`. What it rejects is taken back with `attempt_reset`. */
  readonly streamUnchecked?: boolean | undefined;
  /** If it throws, the call is blocked. */
  beforeTool?(call: ByName<BeforeTool<Context>, Tools>): Decides<ToolDecision>;
  /** After a veto the turn is served if it fits the window, and otherwise the run ends with `context_exceeded`. */
  beforeCompact?(compaction: BeforeCompact): Decides<{ readonly veto?: boolean; readonly instructions?: string }>;
}

const oneShape = s.options(
  {},
  {
    beforeInput: s.func,
    beforeModel: s.func,
    afterModel: s.func,
    streamUnchecked: s.boolean,
    beforeTool: s.func,
    beforeCompact: s.func,
  },
);
export const hooksShape: s.Shape = (value) => (Array.isArray(value) ? s.array(oneShape) : oneShape)(value);
