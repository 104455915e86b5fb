// The short texts of lists and timelines.
import type { JsonValue, Message, Part } from "../index.js";

const MAX_CHARS = 300;

export function excerpt(text: string): string {
  return text.length <= MAX_CHARS ? text : `${text.slice(0, MAX_CHARS).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function excerptOfJson(value: JsonValue): string {
  return excerpt(JSON.stringify(value));
}

/** Media is named, so that a message which has nothing else does not look empty. */
export function excerptOfParts(parts: readonly Part[]): string {
  let text = "";
  for (const part of parts) {
    if (part.type === "text") text += part.text;
    else if (part.type === "image" || part.type === "file") text += `[${part.type}]`;
  }
  return excerpt(text);
}

export function excerptOfMessages(messages: readonly Message[]): string {
  return excerpt(messages.map(({ parts }) => excerptOfParts(parts)).join("\n"));
}

/** `toLocaleString` would first load its locale, and delay the first screen. */
export function grouped(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}
