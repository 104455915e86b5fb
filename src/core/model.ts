import type { JsonObject, JsonValue } from "./json-value.js";
import type { ContentPart, Message, ProviderToolPart, ReasoningPart, SourcePart } from "./messages.js";
import type { Usage } from "./usage.js";

/** A JSON Schema as a plain object. Draft 2020-12, unless its `$schema` names draft 4 or 7. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** A tool as the model sees it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JsonSchema;
}

/** `"required"` and `{ name }` force a call. In a run they hold for the first turn only. */
export type ToolChoice = "auto" | "none" | "required" | { readonly name: string };

/** A setting that is left out is not sent, so the server's default holds. */
export interface ModelSettings {
  readonly temperature?: number | undefined;
  readonly topP?: number | undefined;
  readonly maxOutputTokens?: number | undefined;
  readonly stopSequences?: readonly string[] | undefined;
  readonly seed?: number | undefined;
  readonly toolChoice?: ToolChoice | undefined;
  /** How hard the model thinks. Each client sends it in its provider's form. */
  readonly reasoning?: "none" | "low" | "medium" | "high" | undefined;
  /** Extra fields for the request, under the name of the adapter that is to send them: `{ openai: { user: "u1" } }`. */
  readonly providerOptions?: { readonly [adapter: string]: JsonObject } | undefined;
}

/** One request to a model. It is frozen, and valid: each call has its result. */
export interface ModelRequest {
  readonly system?: string;
  /** The conversation, then any transients: user messages whose `metadata.source` is `"transient"`. */
  readonly messages: readonly Message[];
  /** The same array from turn to turn until the tools change, so its encoding can be cached. */
  readonly tools: readonly ToolSpec[];
  readonly settings: ModelSettings;
  /** Asks the server to hold calls to their schemas. Only set if `supportsToolConstraints()` agreed. */
  readonly strictTools?: boolean;
  /** The schema of the final answer. Only set if `supportsOutputSchema()` agreed. */
  readonly outputSchema?: JsonSchema;
}

/** A call as it came off the wire. The loop parses `inputText`, and replaces an id that is missing or already used. */
export interface ReplyCall {
  readonly type: "tool_call";
  readonly callId?: string | undefined;
  readonly name: string;
  readonly input?: JsonValue | undefined;
  /** The arguments as JSON text, perhaps broken or cut off. Give this or `input`. */
  readonly inputText?: string | undefined;
  readonly providerData?: JsonObject | undefined;
}

/** A part of a reply, as a client gives it. */
export type ReplyPart = ContentPart | ReasoningPart | ReplyCall | ProviderToolPart | SourcePart;

/** Why a reply ended. With `length` and `content_filter` it is incomplete. */
export type FinishReason = "stop" | "tool_calls" | "length" | "content_filter" | "other";

/** A whole reply. Without `usage` the loop estimates it. */
export interface ModelReply {
  readonly parts: readonly ReplyPart[];
  readonly finishReason: FinishReason;
  readonly usage?: Usage | undefined;
  /** The provider broke off a long turn of its own tools. The loop sends the reply back, and the model goes on. */
  readonly continues?: boolean | undefined;
  /** What the provider said about the ending, such as why it refused. */
  readonly finishDetails?: JsonObject | undefined;
}

/** A piece of a reply that is still streaming. */
export type ModelDelta =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  /** Takes back the deltas so far, as when text turns out to have been reasoning. */
  | { readonly type: "reset" }
  | {
      readonly type: "tool_input";
      /** The call's place among the calls of the reply, from 0. */
      readonly index: number;
      readonly callId?: string;
      readonly name: string;
      readonly text: string;
    };

/** A client must stop when `signal` aborts, and reject with its reason. */
export interface GenerateOptions {
  readonly signal?: AbortSignal | undefined;
  /** Without it, the client does not stream. */
  readonly onDelta?: ((delta: ModelDelta) => void) | undefined;
  /** Reports output that is not shown as a delta, so that the idle deadline does not pass. A keep-alive is not output. */
  readonly onProgress?: (() => void) | undefined;
  /** Reports that the client changed the request to suit the server. The loop makes it a `request_adapted` warning. */
  readonly onWarning?: ((message: string) => void) | undefined;
  /** Reports `true` when the request has to wait its turn, and `false` when it goes out. No deadline runs in between. */
  readonly onQueued?: ((waiting: boolean) => void) | undefined;
}

/** One attempt at one reply. Retries and deadlines belong to the loop, so a client has none of its own. */
export interface ModelClient {
  readonly model: string;
  /** Throws a `ProviderError` to have a fault retried or an overflow salvaged. Any other error is final. */
  generate(request: ModelRequest, options?: GenerateOptions): Promise<ModelReply>;
  /** The window that the server really serves, in tokens, if it discloses one. */
  contextWindow?(options: { readonly signal?: AbortSignal }): Promise<number | undefined>;
  supportsToolConstraints?(): boolean;
  /** Whether the server can hold its answer to a schema, in a request that has tools or has none. */
  supportsOutputSchema?(request: { readonly withTools: boolean }): boolean;
}
