import type { CompactionReason } from "../context/compactor.js";
import type { JsonValue } from "../core/json.js";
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

/** Hooks may be async. They run in order, and one that returns nothing has no objection. */
export interface Hooks<Context = unknown> {
  /** If it throws, the call is blocked. */
  beforeTool?(call: BeforeTool<Context>): Decides<ToolDecision>;
  /** After a veto the turn is served if it fits the window, and otherwise the run ends with `context_exceeded`. */
  beforeCompact?(compaction: BeforeCompact): Decides<{ readonly veto?: boolean; readonly instructions?: string }>;
}

const oneShape = s.options({}, { beforeTool: s.func, beforeCompact: s.func });
export const hooksShape: s.Shape = (value) => (Array.isArray(value) ? s.array(oneShape) : oneShape)(value);
