import { excerpt } from "../../core/text.js";

const MAX_REASON_CHARS = 2_000;

/** With its causes, since `fetch` says no more than "fetch failed". */
export function reasonOf(error: unknown, depth = 3): string {
  if (!(error instanceof Error)) return String(error);
  const own = excerpt(error.message || String((error as { code?: unknown }).code ?? error.name), MAX_REASON_CHARS);
  const cause = depth > 0 && error.cause instanceof Error ? reasonOf(error.cause, depth - 1) : "";
  return own.includes(cause) ? own : `${own}: ${cause}`;
}

export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
