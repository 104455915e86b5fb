// The parts of the AI SDK's model specifications v3 and v4 that the bridge uses. They are written out here so that
// neither the code nor its types need an AI SDK package.
import type { JsonObject } from "../../core/json.js";

export type SpecVersion = "v3" | "v4";

/** Under the name of the provider that reads or wrote it. */
export type Metadata = { readonly [provider: string]: JsonObject };

export interface PromptPart {
  readonly type: string;
  readonly [field: string]: unknown;
}

export type PromptMessage =
  | { readonly role: "system"; readonly content: string }
  | { readonly role: "user" | "assistant" | "tool"; readonly content: readonly PromptPart[] };

export interface CallOptions {
  readonly prompt: readonly PromptMessage[];
  readonly [option: string]: unknown;
}

export interface Ending {
  readonly providerMetadata?: Metadata;
  readonly finishReason?: { readonly unified?: string; readonly raw?: string };
  readonly usage?: {
    readonly inputTokens?: { readonly [Share in "total" | "noCache" | "cacheRead" | "cacheWrite"]?: number };
    readonly outputTokens?: { readonly [Share in "total" | "text" | "reasoning"]?: number };
    readonly raw?: JsonObject;
  };
}

export interface CallContent {
  readonly type: "tool-call";
  readonly toolCallId: string;
  readonly toolName: string;
  readonly input: string;
  readonly providerExecuted?: boolean;
}

export type Content = { readonly providerMetadata?: Metadata } & (
  | { readonly type: "text" | "reasoning"; readonly text: string; readonly citations?: unknown }
  | { readonly type: "file" | "reasoning-file"; readonly mediaType: string; readonly data: unknown }
  | CallContent
  | {
      readonly type: "tool-result";
      readonly toolCallId: string;
      readonly toolName: string;
      readonly result: unknown;
      readonly isError?: boolean;
      readonly preliminary?: boolean;
    }
  | { readonly type: "custom"; readonly kind: string }
  | { readonly type: "source"; readonly url?: string; readonly title?: string; readonly filename?: string }
  | { readonly type: "tool-approval-request" }
);

export type BlockEvent = { readonly id: string; readonly providerMetadata?: Metadata } & (
  | { readonly type: "text-start" | "reasoning-start" }
  | { readonly type: "text-delta" | "reasoning-delta"; readonly delta: string }
  | { readonly type: "text-end" | "reasoning-end"; readonly citations?: unknown }
);

export type StreamPart =
  | BlockEvent
  | Exclude<Content, { readonly text: string }>
  | {
      readonly type: "tool-input-start";
      readonly id: string;
      readonly toolName: string;
      readonly providerExecuted?: boolean;
    }
  | { readonly type: "tool-input-delta"; readonly id: string; readonly delta: string }
  | { readonly type: "tool-input-end" | "response-metadata" | "ping" | "raw" }
  | { readonly type: "stream-start"; readonly warnings?: readonly Warning[] }
  | ({ readonly type: "finish" } & Ending)
  | { readonly type: "error"; readonly error: unknown };

export type Warning = { readonly [Field in "type" | "feature" | "setting" | "details" | "message"]?: string };

export type SupportedUrls = Readonly<Record<string, readonly RegExp[]>>;

export interface LanguageModel {
  readonly specificationVersion: SpecVersion;
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls?: SupportedUrls | PromiseLike<SupportedUrls>;
  doGenerate(
    options: CallOptions,
  ): PromiseLike<Ending & { readonly content: readonly Content[]; readonly warnings?: readonly Warning[] }>;
  doStream(options: CallOptions): PromiseLike<{ readonly stream: ReadableStream<StreamPart> }>;
}
