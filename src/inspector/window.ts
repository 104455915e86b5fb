// What fills the window at each turn.
import { ContextManager, type Message } from "../index.js";
import type { Sent } from "../session/follow.js";
import type { Costs } from "./costs.js";
import type { WindowTurn } from "./protocol.js";
import type { Turn } from "./timeline.js";

/** It remembers the count of each message for as long as the message lives. */
const counter = new ContextManager();
/** For each conversation, the tokens of its first 0, 1, 2… messages. */
const runningTotals = new WeakMap<readonly Message[], number[]>();

export function windowOf(turns: readonly Turn[], costs: Costs): WindowTurn[] {
  const counts = new Map<unknown, number>();
  const count = (value: string | object | undefined): number => {
    const tokens =
      counts.get(value) ?? counter.count(typeof value === "object" ? JSON.stringify(value) : (value ?? ""));
    counts.set(value, tokens);
    return tokens;
  };
  return turns.flatMap(({ entry: { turn, usage, cacheBreak }, sent, limit }) => {
    const otherCosts = costs.of(turn);
    const amounts = [usage?.usd, ...Object.values(otherCosts ?? {})].filter((amount) => amount !== undefined);
    const usd = amounts.length > 0 ? amounts.reduce((sum, amount) => sum + amount) : undefined;
    if (!sent) return usd ? { turn, system: 0, tools: 0, conversation: 0, transients: 0, usd, otherCosts } : [];
    const { system, tools, outputSchema } = sent.fields;
    const estimates = [
      count(system),
      (tools.length > 0 ? count(tools) : 0) + count(outputSchema),
      sent.transients.reduce((sum, message) => sum + counter.count(message), 0),
    ];
    const estimated = estimates.reduce((sum, tokens) => sum + tokens, conversationTokens(sent));
    const total = usage?.inputTokens || estimated;
    const scaled = estimates.map((tokens) => Math.floor((tokens * total) / estimated));
    const [systemTokens = 0, toolTokens = 0, transients = 0] = scaled;
    return {
      turn,
      system: systemTokens,
      tools: toolTokens,
      conversation: total - systemTokens - toolTokens - transients,
      transients,
      limit: limit || undefined,
      cached: usage?.cachedInputTokens,
      output: usage?.outputTokens,
      usd,
      otherCosts,
      cacheBreak,
    };
  });
}

function conversationTokens({ log, length }: Sent): number {
  const totals = runningTotals.get(log) ?? [0];
  runningTotals.set(log, totals);
  for (const message of log.slice(totals.length - 1, length))
    totals.push((totals.at(-1) as number) + counter.count(message));
  return totals[length] as number;
}
