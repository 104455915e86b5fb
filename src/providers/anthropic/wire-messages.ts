// Each message's text leaves its list of blocks open, and the next one continues that list or closes it. So messages
// of one role join without being encoded again, and every message ends with the brace that a cache marker goes before.

import { type Message, type Part, type Role, resultsOf, type ToolResultPart } from "../../core/messages.js";
import { wireJson } from "../http/wire-json.js";
import { resultText } from "../mend/index.js";
import type { Dialect } from "./dialect.js";
import { type Prefix, provenanceOf } from "./provider-data.js";
import { asText, type Block, contentBlocks, textBlock } from "./wire-content.js";
import { callIdFor, replyBlocks } from "./wire-reply.js";

export const CLOSE_MESSAGE = "]}";

/** It has at least one block, and ends with one that can carry a cache marker. */
export function encodeMessage(
  message: Message,
  previous: Role | undefined,
  dialect: Dialect,
  stale: ReadonlySet<Part>,
): string {
  if (message.role === "assistant") return encodeReply(message, previous, dialect, stale);
  const blocks =
    message.role === "tool"
      ? resultsOf(message).map((result) => resultBlock(result, dialect))
      : contentBlocks(message.parts);
  return encodeBlocks(message.role, blocks.length > 0 ? blocks : [textBlock("(empty)")], previous, dialect);
}

export function encodePrefix(
  { transients = [], notice }: Prefix,
  previous: Role | undefined,
  dialect: Dialect,
): string {
  const text = transients.length > 0 ? encodeBlocks("user", transients, previous, dialect) : "";
  if (!notice || !dialect.takesSystemMessages || (!text && previous !== "tool")) return text;
  return `${text}${CLOSE_MESSAGE},{"role":"system","content":[${wireJson(textBlock(notice))}`;
}

function encodeBlocks(role: Role, blocks: readonly Block[], previous: Role | undefined, dialect: Dialect): string {
  const items = wireJson(blocks).slice(1, -1);
  const followsResults = role === "user" && previous === "tool";
  // llama.cpp would move text that shares a message with tool results in front of them.
  if (role === previous || (followsResults && dialect.isClaude)) return `,${items}`;
  const bridge =
    followsResults && dialect.isMistral ? encodeBlocks("assistant", [textBlock("OK.")], previous, dialect) : "";
  const opening = `{"role":"${role === "assistant" ? role : "user"}","content":[`;
  return `${bridge}${previous ? `${CLOSE_MESSAGE},` : ""}${opening}${items}`;
}

function encodeReply(message: Message, previous: Role | undefined, dialect: Dialect, stale: ReadonlySet<Part>): string {
  const signed = message.parts.filter((part) => !stale.has(part)).map((part) => provenanceOf(part, dialect.model));
  let lead = encodePrefix(signed.find(({ transients, notice }) => transients ?? notice) ?? {}, previous, dialect);
  // A conversation must begin with the user.
  if (!previous) lead ||= encodeBlocks("user", [textBlock("(The conversation begins.)")], previous, dialect);
  return lead + encodeBlocks("assistant", replyBlocks(message, dialect, stale), lead ? "user" : previous, dialect);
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
