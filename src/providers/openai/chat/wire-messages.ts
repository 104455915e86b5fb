import { isObject } from "../../../core/json.js";
import {
  callsOf,
  type Message,
  type Part,
  resultsOf,
  type ToolCallPart,
  type ToolResultPart,
  textOf,
  textPart,
} from "../../../core/messages.js";
import { wireJson } from "../../http/wire-json.js";
import { partText, resultText, toolAlias, wireCallId } from "../../mend/index.js";
import type { Dialect } from "../dialect.js";
import { type Provenance, provenanceOf, REASONING_FIELDS } from "../provider-data.js";
import { takesInResult } from "../quirks.js";
import { joinedText, type WirePart, wireContent, wirePart } from "./wire-content.js";

type WireMessage = { readonly role: string } & Record<string, unknown>;

/** Several servers refuse a message with no text. */
const EMPTY = "(empty)";
/** What Gemini takes in place of a signature, for a call that it did not make itself. */
const UNSIGNED = { google: { thought_signature: "skip_thought_signature_validator" } };

/** One message may become several, since each tool result is a message of its own. */
export function wireMessages(message: Message, dialect: Dialect, replays: boolean): WireMessage[] {
  switch (message.role) {
    case "user": {
      const content = wireContent(message.parts);
      return [{ role: "user", content: typeof content === "string" && isBlank(content) ? EMPTY : content }];
    }
    case "assistant":
      return [assistantMessage(message, dialect, replays)];
    case "tool":
      return toolMessages(resultsOf(message), dialect);
  }
}

function assistantMessage(message: Message, dialect: Dialect, replays: boolean): WireMessage {
  const { model, quirks } = dialect;
  const replayed = (part: Part): Provenance => (replays ? provenanceOf(part, model) : undefined) ?? {};
  const calls = callsOf(message);
  const said = textOf(message.parts);
  const text = calls.length === 0 && isBlank(said) ? EMPTY : said;
  const wire: WireMessage = { role: "assistant", content: text || (quirks.has("noNullContent") ? "" : null) };
  for (const part of message.parts) {
    const { field: cameIn, details, extraContent } = replayed(part);
    const field = cameIn && dialect.thinkTagModels?.test(model) ? "think" : cameIn;
    if (part.type === "text" && extraContent) wire.extra_content = extraContent;
    if (part.type !== "reasoning") continue;
    if (details) wire.reasoning_details = details;
    if (field && REASONING_FIELDS.includes(field)) wire[field] = `${wire[field] ?? ""}${part.text}`;
    if (field === "think") wire.content = `<think>\n${part.text}</think>\n\n${text}`;
    if (field === "content") {
      const thinking = { type: "thinking", thinking: [{ type: "text", text: part.text }] };
      wire.content = text === "" ? [thinking] : [thinking, { type: "text", text }];
    }
  }
  if (calls.length === 0) return wire;
  if (quirks.has("reasoningOnCalls")) wire.reasoning_content ??= " ";
  wire.tool_calls = calls.map((call, index) => wireCall(call, index === 0, replayed(call), dialect));
  return wire;
}

function wireCall(call: ToolCallPart, isFirst: boolean, { extraContent }: Provenance, dialect: Dialect): unknown {
  // Chat templates iterate over the arguments, so anything but an object would fail every later request.
  const input = isObject(call.input) ? call.input : {};
  const standIn = isFirst && dialect.quirks.has("signatureOnCalls") ? UNSIGNED : undefined;
  return {
    id: idOf(call, dialect),
    type: "function",
    function: { name: toolAlias(call.name), arguments: wireJson(input) },
    extra_content: extraContent ?? standIn,
  };
}

function idOf({ callId }: ToolCallPart | ToolResultPart, { official, quirks }: Dialect): string {
  return wireCallId(callId, quirks.has("nineCharacterIds") ? "mistral" : official ? "openai" : "compatible");
}

function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** A tool message carries only text. Media follow in one user message, as nothing may come between the results. */
function toolMessages(results: readonly ToolResultPart[], dialect: Dialect): WireMessage[] {
  const messages: WireMessage[] = [];
  const attachments: WirePart[] = [];
  for (const result of results) {
    const parts = result.content.map((part) =>
      wirePart(takesInResult(part, dialect.quirks) ? part : textPart(partText(part))),
    );
    const media = parts.filter((part) => part.type !== "text");
    const id = idOf(result, dialect);
    if (media.length > 0) {
      attachments.push({ type: "text", text: `Output of the ${toolAlias(result.name)} call ${id}:` }, ...media);
      parts.push({ type: "text", text: "(See the attachments in the next message.)" });
    }
    const name = dialect.quirks.has("namedResults") ? toolAlias(result.name) : undefined;
    messages.push({ role: "tool", tool_call_id: id, name, content: resultText(joinedText(parts), result.isError) });
  }
  if (attachments.length > 0) messages.push({ role: "user", content: attachments });
  return messages;
}
