// The part of AG-UI 1.0 that the handler sends. It is written out here, so that serving it needs no package.

import type { JsonObject } from "../../core/json.js";

export const PROTOCOL_VERSION = "1.0";

export type AgPart =
  | { readonly type: "text"; readonly text: string }
  | {
      readonly type: "image" | "audio" | "video" | "document";
      readonly source: { readonly type: "data" | "url"; readonly value: string; readonly mimeType?: string };
      readonly metadata?: { readonly filename: string };
    };

export type AgContent = string | readonly AgPart[];

export interface AgCall {
  readonly id: string;
  readonly type: "function";
  readonly function: { readonly name: string; readonly arguments: string };
}

export interface AgReply {
  readonly id: string;
  readonly role: "assistant";
  readonly content?: string;
  readonly toolCalls?: readonly AgCall[];
}

export interface AgResult {
  readonly id: string;
  readonly role: "tool";
  readonly toolCallId: string;
  readonly content: AgContent;
  readonly metadata?: { readonly status: "failed" | "denied" | "background" };
}

export type AgMessage =
  | {
      readonly id: string;
      readonly role: "user";
      readonly content: AgContent;
      readonly metadata: { readonly receivedAs: string };
    }
  | { readonly id: string; readonly role: "reasoning"; readonly content: string }
  | AgReply
  | AgResult;

export interface AgInterrupt {
  readonly id: string;
  readonly reason: "tool_call";
  readonly message: string;
  readonly toolCallId: string;
  readonly responseSchema: JsonObject;
  readonly metadata?: { readonly problem: string };
}

export type AgOutcome =
  | { readonly type: "success"; readonly pendingToolCallIds?: readonly string[] }
  | { readonly type: "interrupt"; readonly interrupts: readonly AgInterrupt[] }
  | { readonly type: "cancelled" };

export interface RunIds {
  readonly threadId: string;
  readonly runId: string;
}

export type AgEvent =
  | (RunIds & { readonly type: "RUN_STARTED"; readonly protocolVersion: string })
  | (RunIds & {
      readonly type: "RUN_FINISHED";
      readonly outcome: AgOutcome;
      readonly result?: { readonly background: true };
    })
  | { readonly type: "RUN_ERROR"; readonly message: string; readonly code: string }
  | { readonly type: "MESSAGES_SNAPSHOT"; readonly messages: readonly AgMessage[] }
  | { readonly type: "TEXT_MESSAGE_START"; readonly messageId: string; readonly role: "assistant" }
  | { readonly type: "REASONING_MESSAGE_START"; readonly messageId: string; readonly role: "reasoning" }
  | {
      readonly type: "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT";
      readonly messageId: string;
      readonly delta: string;
    }
  | {
      readonly type: "TEXT_MESSAGE_END" | "REASONING_START" | "REASONING_MESSAGE_END" | "REASONING_END";
      readonly messageId: string;
    }
  | {
      readonly type: "TOOL_CALL_START";
      readonly toolCallId: string;
      readonly toolCallName: string;
      readonly parentMessageId: string;
    }
  | { readonly type: "TOOL_CALL_ARGS"; readonly toolCallId: string; readonly delta: string }
  | { readonly type: "TOOL_CALL_END"; readonly toolCallId: string }
  | (Omit<AgResult, "id"> & { readonly type: "TOOL_CALL_RESULT"; readonly messageId: string });
