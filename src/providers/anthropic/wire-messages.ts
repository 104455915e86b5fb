// Each message's text leaves its list of blocks open, and the next one continues that list or closes it. So messages
// of one role join without being encoded again, and every message ends with the brace that a cache marker goes before.

import { isObject } from "../../core/json.js";
import { type Message, type Part, type Role, resultsOf, type ToolResultPart } from "../../core/messages.js";
import { wireJson } from "../http/wire-json.js";
import { resultText, toolAlias, wireCallId } from "../mend/index.js";
import type { Dialect } from "./dialect.js";
import { provenanceOf } from "./provider-data.js";
import { asText, type Block, contentBlocks, textBlock } from "./wire-content.js";

export const CLOSE_MESSAGE = "]}";

/** It has at least one block, and never ends with thinking, which cannot carry a cache marker. */
export function encodeMessage(
  message: Message,
  previous: Role | undefined,
  dialect: Dialect,
  withThinking: boolean,
): string {
  if (message.role === "assistant")
    return encodeReply(withThinking ? message.parts : spoken(message), previous, dialect);
  const blocks =
    message.role === "tool"
      ? resultsOf(message).map((result) => resultBlock(result, dialect))
      : contentBlocks(message.parts);
  return encodeBlocks(message.role, blocks.length > 0 ? blocks : [textBlock("(empty)")], previous, dialect);
}

export function encodeBlocks(
  role: Role,
  blocks: readonly Block[],
  previous: Role | undefined,
  dialect: Dialect,
): string {
  const items = wireJson(blocks).slice(1, -1);
  const followsResults = role === "user" && previous === "tool";
  // llama.cpp would move text that shares a message with tool results in front of them.
  if (role === previous || (followsResults && dialect.isClaude)) return `,${items}`;
  const bridge =
    followsResults && dialect.isMistral ? encodeBlocks("assistant", [textBlock("OK.")], previous, dialect) : "";
  const opening = `{"role":"${role === "assistant" ? role : "user"}","content":[`;
  return `${bridge}${previous ? `${CLOSE_MESSAGE},` : ""}${opening}${items}`;
}

export function hasThinking(message: Message, dialect: Dialect): boolean {
  return message.parts.some((part) => thinkingBlock(part, dialect) !== undefined);
}

function spoken({ parts }: Message): Part[] {
  return parts.filter((part) => part.type !== "reasoning");
}

function encodeReply(parts: readonly Part[], previous: Role | undefined, dialect: Dialect): string {
  const blocks = parts.flatMap<Block>((part) => replyBlock(part, dialect) ?? []);
  if (!["text", "tool_use"].includes(blocks.at(-1)?.type as string)) blocks.push(textBlock("(no reply)"));
  const lead = parts.flatMap((part) => provenanceOf(part, dialect.model).transients ?? []);
  // A conversation must begin with the user.
  if (!previous && lead.length === 0) lead.push(textBlock("(The conversation begins.)"));
  if (lead.length === 0) return encodeBlocks("assistant", blocks, previous, dialect);
  return encodeBlocks("user", lead, previous, dialect) + encodeBlocks("assistant", blocks, "user", dialect);
}

function replyBlock(part: Part, dialect: Dialect): Block | undefined {
  switch (part.type) {
    case "reasoning":
      return thinkingBlock(part, dialect);
    case "tool_call": {
      const input = isObject(part.input) ? (part.input as Block) : {};
      return { type: "tool_use", id: callIdFor(part.callId, dialect), name: toolAlias(part.name), input };
    }
    case "tool_result":
    case "provider_tool":
    case "source":
      return undefined;
    default: {
      const text = asText(part);
      return text.trim() === "" ? undefined : textBlock(text);
    }
  }
}

function thinkingBlock(part: Part, { model, isClaude }: Dialect): Block | undefined {
  if (part.type !== "reasoning") return undefined;
  const { signature, redactedData } = provenanceOf(part, model);
  if (redactedData) return { type: "redacted_thinking", data: redactedData };
  if (signature === undefined || (signature === "" && isClaude)) return undefined;
  return { type: "thinking", thinking: part.text, signature };
}

function resultBlock({ callId, content, isError }: ToolResultPart, dialect: Dialect): Block {
  const head = { type: "tool_result", tool_use_id: callIdFor(callId, dialect) };
  // A failed result may hold only text.
  const blocks = isError ? content.map((part) => textBlock(asText(part))) : contentBlocks(content);
  if (blocks.some((block) => block.type !== "text")) return { ...head, content: blocks };
  const lines = blocks.map((block) => block.text).join("\n");
  // llama.cpp does not pass the flag on to the model.
  return { ...head, content: resultText(lines, isError && !dialect.isClaude), ...(isError && { is_error: true }) };
}

function callIdFor(callId: string, { isMistral }: Dialect): string {
  return wireCallId(callId, isMistral ? "mistral" : "anthropic");
}
