import type { Loop, Session, Usage } from "../../index.js";
import { short } from "./numbers.js";

/** A tilde marks counts that the server did not report. */
export function spendText({ inputTokens, outputTokens, usd, estimated }: Usage): string {
  const tokens = `${estimated ? "~" : ""}${short(inputTokens)} in, ${short(outputTokens)} out`;
  return usd === undefined ? tokens : `${tokens} · $${usd.toFixed(usd < 1 ? 4 : 2)}`;
}

/** All that is known of a session's spending, a fact to a line. */
export function costLines({ usage, runs }: Session): string[] {
  const { inputTokens, cachedInputTokens, cacheWriteTokens, outputTokens, reasoningTokens, usd, estimated } = usage;
  const tokens = (count: number): string => `${estimated ? "~" : ""}${count.toLocaleString("en-US")}`;
  const share = (count: number | undefined, what: string): string => (count ? `, ${tokens(count)} ${what}` : "");
  const cache = share(cachedInputTokens, "read from the cache") + share(cacheWriteTokens, "written to the cache");
  return [
    `Runs    ${runs.length}`,
    `Input   ${tokens(inputTokens)} tokens${cache}`,
    `Output  ${tokens(outputTokens)} tokens${share(reasoningTokens, "of them reasoning")}`,
    `Cost    ${usd === undefined ? "unknown: --price IN,OUT gives the model's price" : `$${usd.toFixed(4)}`}`,
  ];
}

/** How full the window is, and what the session has spent. */
export function meterText(loop: Loop): string {
  const { tokens, window } = loop.contextUsage;
  return `context ${Math.round((100 * tokens) / window)}% of ${short(window)} · ${spendText(loop.session.usage)}`;
}
