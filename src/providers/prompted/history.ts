import {
  type ContentPart,
  callsOf,
  type Message,
  type Part,
  resultsOf,
  type ToolResultPart,
  textOf,
  textPart,
} from "../../core/messages.js";
import { partText, resultText, toolAlias } from "../mend/index.js";
import { writtenCall, writtenResult } from "./dropped-calls.js";
import type { Wording } from "./wording.js";

/** A message with its calls or results as text. It depends on no other message, so requests extend each other. */
export function withoutToolParts(message: Message, wording: Wording, seesImages: boolean): Message {
  switch (message.role) {
    case "user":
      return message;
    case "assistant":
      return saying(message, assistantText(message, wording));
    case "tool":
      return { ...message, role: "user", parts: resultsOf(message).flatMap((one) => resultParts(one, seesImages)) };
  }
}

/** A message with its calls as text. Results stay as they are, for the template to show. */
export function withWrittenCalls(message: Message): Message {
  const calls = callsOf(message);
  return calls.length === 0 ? message : saying(message, beforeCalls(message, calls.map(writtenCall)));
}

/** The same for a template that shows a result with no mark. */
export function withWrittenCallsAndResults(message: Message): Message {
  if (message.role !== "tool") return withWrittenCalls(message);
  // The encoder leaves out the images that the model cannot see. A failure is told inside the tags.
  const tagged = (one: ToolResultPart): Part => ({ ...one, content: framed(one, true, writtenResult), isError: false });
  return { ...message, parts: resultsOf(message).map(tagged) };
}

function assistantText(message: Message, wording: Wording): string {
  const calls = callsOf(message).map(wording.call);
  return calls.length === 0 ? wording.answer(textOf(message.parts)) : beforeCalls(message, calls);
}

function beforeCalls({ parts }: Message, calls: readonly string[]): string {
  return [textOf(parts).trimEnd(), ...calls].filter(Boolean).join("\n");
}

function saying(message: Message, text: string): Message {
  return { ...message, parts: [...message.parts.filter((part) => part.type === "reasoning"), textPart(text)] };
}

function resultParts(result: ToolResultPart, seesImages: boolean): Part[] {
  return framed(result, seesImages, (name, output) => `Result of ${toolAlias(name)}:\n${fenced(output)}`);
}

function framed(
  { name, content, isError }: ToolResultPart,
  seesImages: boolean,
  frame: (name: string, output: string) => string,
): ContentPart[] {
  const images = seesImages ? content.filter((part) => part.type === "image") : [];
  const lines = content.map((part) => (seesImages && part.type === "image" ? "(An image follows.)" : partText(part)));
  return [textPart(frame(name, resultText(lines.join("\n"), isError))), ...images];
}

/**
 * Not a tag, which a small model would write around its own reply. The fence is longer than any in the output, since
 * output that could close it would go on in the user's voice.
 */
function fenced(output: string): string {
  let length = 3;
  for (const [quotes] of output.matchAll(/"{3,}/g)) length = Math.max(length, quotes.length + 1);
  const fence = '"'.repeat(length);
  return `${fence}\n${output}\n${fence}`;
}
