import type { Approval } from "../../index.js";

export type Answer = Approval | "always";

/** `offer` is what "always" would allow. */
export function questionText(offer: string | undefined): string {
  return offer === undefined
    ? "Allow? y, or n [reason], then Enter"
    : `Allow? y, n [reason], or a to always allow [${offer}], then Enter`;
}

/** The answer that a line gives, if it reads as one. "yes, but…" does not. */
export function answerIn(line: string): Answer | undefined {
  if (/^y(es)?$/i.test(line)) return true;
  if (/^a(lways)?$/i.test(line)) return "always";
  const refusal = /^no?(?:[\s,.:;]+(.*))?$/is.exec(line);
  if (!refusal) return undefined;
  if (!refusal[1]) return false;
  // In "no need for that", the first word is part of the reason.
  return { deny: /^no\s/i.test(line) ? line : refusal[1] };
}
