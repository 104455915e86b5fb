import { isObject } from "../../core/json.js";
import { type Message, type Part, type ProviderToolPart, resultsOf, type ToolResultPart } from "../../core/messages.js";
import { type Replayed, withResults } from "../../providers/anthropic/provider-parts.js";
import { resultText, toolAlias, wireCallId } from "../../providers/mend/index.js";
import type { Dialect } from "./dialect.js";
import { type MediaRules, promptContent, resultContent } from "./prompt-content.js";
import { NOTHING_TO_SHOW } from "./provider-calls.js";
import { type Author, type Kept, keptFor } from "./provider-data.js";
import type { PromptMessage, PromptPart } from "./spec.js";

export interface Target extends MediaRules {
  readonly model: Author;
  readonly dialect: Dialect;
  /** False once the server has refused the media of a tool's result. */
  readonly showsResultMedia: boolean;
}

/** `isStale`: the provider no longer accepts what it signed in this message. */
export function promptMessages(message: Message, target: Target, isStale: boolean): PromptMessage[] {
  if (message.role === "tool") return toolMessages(resultsOf(message), target);
  const content = withResults(
    message.parts.map((part): Replayed<PromptPart> => {
      const kept = isStale ? undefined : keptFor(part, target.model);
      if (part.type === "provider_tool") return kept ? providerCall(part, kept) : {};
      const converted = promptPart(part, message.role === "user", kept, target);
      return { block: converted && withOptions(converted, kept) };
    }),
  );
  return [{ role: message.role, content: content.length > 0 ? content : [NOTHING_TO_SHOW] }];
}

function providerCall(
  { callId, name, input, result: value, isError }: ProviderToolPart,
  kept: Kept,
): Replayed<PromptPart> {
  const names = { toolCallId: callId, toolName: name };
  const output = { type: isError ? "error-json" : typeof value === "string" ? "text" : "json", value };
  const result = withOptions({ type: "tool-result", ...names, output }, { options: kept.resultOptions });
  return {
    block: kept.isLate ? undefined : withOptions({ type: "tool-call", ...names, input, providerExecuted: true }, kept),
    result: value === undefined ? undefined : result,
    resultAt: kept.resultAt,
  };
}

function promptPart(part: Part, fromUser: boolean, kept: Kept | undefined, target: Target): PromptPart | undefined {
  switch (part.type) {
    case "text":
      // An empty text can still carry a signature.
      return /\S/.test(part.text) || (!fromUser && kept?.options) ? text(part.text) : undefined;
    case "image":
    case "file":
      return fromUser || kept ? promptContent(part, target) : undefined;
    case "reasoning":
      if (kept?.part) return kept.part;
      return kept && (part.text !== "" || kept.options) ? { type: "reasoning", text: part.text } : undefined;
    case "tool_call":
      return { type: "tool-call", ...callNames(part, target), input: isObject(part.input) ? part.input : {} };
    case "tool_result":
    case "provider_tool":
    case "source":
      return undefined;
  }
}

/** Where a result carries only text, its media follow in one user message, as nothing may come between results. */
function toolMessages(results: readonly ToolResultPart[], target: Target): PromptMessage[] {
  const attachments: PromptPart[] = [];
  const content = results.map((result) => {
    const parts = result.content.map((part) => promptContent(part, target)).filter((part) => part.text !== "");
    const media = parts.filter((part) => part.type !== "text");
    const words = parts.flatMap((part) => (part.type === "text" ? String(part.text) : []));
    const names = callNames(result, target);
    const isMixed =
      media.length > 0 && target.showsResultMedia && target.dialect.takesMediaInResults && !result.isError;
    if (media.length > 0 && !target.showsResultMedia) {
      words.push("(The output has attachments, which this model cannot be shown.)");
    } else if (media.length > 0 && !isMixed) {
      attachments.push(text(`Output of the ${names.toolName} call ${names.toolCallId}:`), ...media);
      words.push("(See the attachments in the next message.)");
    }
    const output = isMixed
      ? { type: "content", value: parts.map((part) => resultContent(part, target.version)) }
      : textOutput(words.join("\n"), result.isError);
    return withOptions({ type: "tool-result", ...names, output }, keptFor(result, target.model));
  });
  const message = { role: "tool", content } as const;
  return attachments.length > 0 ? [message, { role: "user", content: attachments }] : [message];
}

function textOutput(words: string, isError: boolean | undefined): PromptPart {
  // Most APIs have no flag for a failed call, and their packages drop it.
  return { type: isError ? "error-text" : "text", value: resultText(words, isError) };
}

function callNames(call: { callId: string; name: string }, target: Target): { toolCallId: string; toolName: string } {
  return { toolCallId: wireCallId(call.callId, target.dialect.callIds), toolName: toolAlias(call.name) };
}

function withOptions(part: PromptPart, kept: Kept | undefined): PromptPart {
  return kept?.options ? { ...part, providerOptions: kept.options } : part;
}

function text(words: string): PromptPart {
  return { type: "text", text: words };
}
