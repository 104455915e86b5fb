// Which agent is active. The results that brought a handoff are marked, so whatever takes them back takes it back too.
import type { Message } from "../core/messages.js";
import type { Handoff } from "./feeds.js";
import type { RunState, State } from "./state.js";

export function handOver(state: State, run: RunState | undefined, to: string | undefined): void {
  state.agent = to;
  if (!run) return;
  run.handoffs = (run.handoffs ?? 0) + 1;
  [run.resolved, run.prompted, run.fallbacks, run.onFallback] = [false, undefined, 0, false];
}

export function takeBackHandoffs(state: State, removed: readonly Message[]): void {
  const first = removed.find(({ role, metadata }) => role === "tool" && metadata?.handoff);
  if (first) state.agent = (first.metadata?.handoff as Handoff | undefined)?.from;
}
