import { isObject } from "../../../core/json.js";
import { type ContentPart, type Message, type Part, resultsOf, type ToolResultPart } from "../../../core/messages.js";
import { wireJson } from "../../http/wire-json.js";
import { partText, resultText, toolAlias, wireCallId } from "../../mend/index.js";
import type { Dialect } from "../dialect.js";
import { type Provenance, provenanceOf } from "../provider-data.js";
import { takesInResult } from "../quirks.js";
import type { WireItem } from "../wire-format.js";
import { type InputPart, inputPart, inputText, onlyText } from "./input-content.js";

/** Several servers refuse a message with no text. */
const EMPTY = "(empty)";
/** For a server that wants reasoning before every call, also one that another model made. */
const NO_REASONING: WireItem = { type: "reasoning", summary: [], content: [{ type: "reasoning_text", text: " " }] };

export function inputItems(message: Message, dialect: Dialect, replays: boolean): WireItem[] {
  switch (message.role) {
    case "user": {
      const parts = (message.parts as readonly ContentPart[]).map((part) => inputPart(part, dialect.quirks));
      const text = onlyText(parts);
      return [{ role: "user", content: text === undefined ? withoutBlanks(parts) : /\S/.test(text) ? text : EMPTY }];
    }
    case "assistant":
      return assistantItems(message, dialect, replays);
    case "tool":
      return resultItems(resultsOf(message), dialect);
  }
}

/**
 * An item with an id is checked against the reasoning that it came with. So a reply goes back as the items that it
 * came in only if all of its reasoning does, and otherwise as plain text and calls, like one from any other model.
 */
function assistantItems({ parts }: Message, dialect: Dialect, replays: boolean): WireItem[] {
  const stamps = parts.map((part) => provenanceOf(part, dialect.model) ?? {});
  const isWhole = replays && !dialect.quirks.has("noItemReplay") && stamps.every(canReplay);
  const items: WireItem[] = [];
  for (const [index, part] of parts.entries()) {
    const stamp = stamps[index] ?? {};
    const last = items.at(-1);
    if (isWhole && isObject(stamp.item)) items.push(...ownItems(part, stamp, dialect));
    else if (part.type === "tool_call") items.push(callItem(part, dialect));
    else if (part.type !== "text" || part.text === "") continue;
    // Other providers split one text where it cites a source.
    else if (typeof last?.content === "string" && !stamp.item) items.splice(-1, 1, said(last.content + part.text));
    else items.push(said(part.text, stamp.item?.phase));
  }
  const lacksReasoning = !items.some(({ type }) => type === "reasoning") && items.some(({ call_id }) => call_id);
  if (lacksReasoning && dialect.quirks.has("reasoningOnCalls")) items.unshift(NO_REASONING);
  // The API refuses reasoning that nothing follows.
  while (items.at(-1)?.type === "reasoning") items.pop();
  return items.length > 0 ? items : [said(EMPTY)];
}

/** Reasoning with neither its text nor its encrypted form is only a reference to what the provider has not stored. */
function canReplay({ item }: Provenance): boolean {
  return item?.type !== "reasoning" || Boolean(item.encrypted_content || item.content || item.signature);
}

/** OpenAI does without the type, and llama.cpp does not. */
function said(text: string, phase?: unknown): WireItem {
  return { type: "message", role: "assistant", content: text, phase };
}

function ownItems(part: Part, { item = {}, resultItem, resultField }: Provenance, dialect: Dialect): WireItem[] {
  if (part.type === "tool_call") return [{ ...item, ...callItem(part, dialect) }];
  if (item.type === "message" && "text" in part) {
    const { annotations = [], ...rest } = item;
    const content = [{ type: "output_text", text: part.text, annotations }];
    return [{ ...rest, role: "assistant", status: "completed", content }];
  }
  const result = part.type === "provider_tool" ? part.result : part.type === "image" ? part.data : undefined;
  const filled = resultField === undefined ? {} : { [resultField]: result };
  return isObject(resultItem) ? [item, { ...resultItem, ...filled }] : [{ ...item, ...filled }];
}

function callItem({ callId, name, input }: Extract<Part, { type: "tool_call" }>, dialect: Dialect): WireItem {
  // Chat templates iterate over the arguments, so anything but an object would fail every later request.
  const text = wireJson(isObject(input) ? input : {});
  return { type: "function_call", call_id: idOf(callId, dialect), name: toolAlias(name), arguments: text };
}

function resultItems(results: readonly ToolResultPart[], dialect: Dialect): WireItem[] {
  const { quirks } = dialect;
  const attachments: InputPart[] = [];
  const items: WireItem[] = results.map(({ callId, name, content, isError }) => {
    const id = idOf(callId, dialect);
    const parts = content.map((part) =>
      takesInResult(part, quirks) ? inputPart(part, quirks) : inputText(partText(part)),
    );
    const media = parts.filter((part) => part.type !== "input_text");
    const text = onlyText(parts.filter((part) => part.type === "input_text")) ?? "";
    const item = (output: unknown): WireItem => ({ type: "function_call_output", call_id: id, output });
    if (media.length === 0) return item(resultText(text, isError));
    if (!quirks.has("toolMediaApart")) return item(withoutBlanks(isError ? [inputText("Error:"), ...parts] : parts));
    attachments.push(inputText(`Output of the ${toolAlias(name)} call ${id}:`), ...media);
    return item(resultText(`${text}\n(See the attachments in the next message.)`.trimStart(), isError));
  });
  return attachments.length > 0 ? [...items, { role: "user", content: attachments }] : items;
}

function idOf(callId: string, { quirks }: Dialect): string {
  return wireCallId(callId, quirks.has("nineCharacterIds") ? "mistral" : "responses");
}

function withoutBlanks(parts: readonly InputPart[]): InputPart[] {
  return parts.filter((part) => part.type !== "input_text" || part.text !== "");
}
