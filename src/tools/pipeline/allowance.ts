import { estimateTokens } from "../../context/estimate.js";

/** How much text one result may show. */
export interface Allowance {
  readonly chars: number;
  readonly tokens: number;
}

const WINDOW_SHARE = 0.2;
/** Below this, a marker would leave no room for any text. */
const MIN_TOKENS = 128;
/** The most that the estimate charges for one UTF-16 unit. */
const MAX_TOKENS_PER_CHAR = 3;

export function allowanceIn(window: number, chars: number, share = WINDOW_SHARE): Allowance {
  return { chars, tokens: window === 0 ? Infinity : Math.max(MIN_TOKENS, window * share) };
}

/** Whether any text of this length fits, however dense. */
export function surelyFits(length: number, { chars, tokens }: Allowance): boolean {
  return length <= chars && length * MAX_TOKENS_PER_CHAR <= tokens;
}

export function fits(text: string, allowance: Allowance): boolean {
  if (text.length > allowance.chars) return false;
  return surelyFits(text.length, allowance) || estimateTokens(text) <= allowance.tokens;
}

/** Nearly the largest number of characters for which `render` fits, or 0 if none does. */
export function mostThatFits(allowance: Allowance, atMost: number, render: (chars: number) => string): number {
  let chars = Math.floor(Math.min(allowance.chars, atMost));
  while (chars > 0) {
    const text = render(chars);
    if (fits(text, allowance)) return chars;
    const excess = text.length - allowance.chars;
    // Aiming a little low ends the search in a few rounds where the density is uneven.
    chars = Math.floor(excess > 0 ? chars - excess : (0.98 * chars * allowance.tokens) / estimateTokens(text));
  }
  return 0;
}
