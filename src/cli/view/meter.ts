import type { Loop, Usage } from "../../index.js";
import { short } from "./numbers.js";

/** A tilde marks counts that the server did not report. */
export function spendText({ inputTokens, outputTokens, usd, estimated }: Usage): string {
  const tokens = `${estimated ? "~" : ""}${short(inputTokens)} in, ${short(outputTokens)} out`;
  return usd === undefined ? tokens : `${tokens} · $${usd.toFixed(usd < 1 ? 4 : 2)}`;
}

/** How full the window is, and what the session has spent. */
export function meterText(loop: Loop): string {
  const { tokens, window } = loop.contextUsage;
  return `context ${Math.round((100 * tokens) / window)}% of ${short(window)} · ${spendText(loop.session.usage)}`;
}
