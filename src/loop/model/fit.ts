// The loop's side of keeping a request inside the window: it measures, and the machine decides.

import type { Meter } from "../../context/meter.js";
import { coreOf } from "../../context/split.js";
import { LoopError, type ProviderError } from "../../core/errors.js";
import type { Message } from "../../core/messages.js";
import { FULL_AT, type Policy } from "../../machine/steps.js";
import type { RunScope } from "../flight.js";

/** With less room than this, a reply is not worth asking for. */
const MIN_OUTPUT_TOKENS = 256;

/** Tells the machine the figure, and returns the lines to judge it by. */
export function measure(scope: RunScope): Policy {
  const { window, managers, pruner } = scope.runtime;
  if (window === 0) return {};
  const meter = scope.runtime.currentMeter();
  const tokens = meter.figure;
  if (tokens > window) refuseHopeless(scope, meter);
  if (tokens !== scope.machine.figure) scope.machine.apply({ type: "measure", tokens });
  const { compactAt, autoCompact, prune } = managers.context;
  const worthPruning =
    prune &&
    meter.scaled(pruner.available(scope.machine.view.log, meter.unscaled(prune.spareTokens))) >=
      Math.max(1, prune.minFree * window);
  return { window, compactAt, autoCompact, pruneAt: worthPruning ? prune.at : undefined };
}

/** No compaction helps if what it must keep is too large, so say which part is. */
function refuseHopeless({ runtime: { window }, task }: RunScope, meter: Meter): void {
  const sizes: [string, number][] = [
    ["the system prompt", meter.scaled(meter.rawOverhead.system)],
    ["the tool list", meter.scaled(meter.rawOverhead.tools)],
    ["the input", meter.scaled(meter.rawOf(task.filter((message) => message.metadata?.source !== "steering")))],
  ];
  const total = sizes.reduce((sum, [, tokens]) => sum + tokens, 0);
  if (total <= window) return;
  const [largest, tokens] = sizes.reduce((a, b) => (b[1] > a[1] ? b : a));
  const message = `The request cannot fit the window of ${window} tokens: ${largest} is too large, at about ${tokens} of ${total} tokens. Shorten it, or use a model with a larger window.`;
  throw new LoopError("context_exceeded", message);
}

/** The transients that this turn can carry, or nothing if the turn was put off to make room for them. */
export function fitTransients(scope: RunScope, transients: readonly Message[]): readonly Message[] | undefined {
  const { window, managers, events } = scope.runtime;
  if (window === 0 || transients.length === 0) return transients;
  const meter = scope.runtime.currentMeter();
  const { compactAt, autoCompact } = managers.context;
  const ceiling = window * FULL_AT;
  const tokensOf = (messages: readonly Message[]): number => meter.scaled(meter.rawOf(messages));
  const deferred = scope.run.fitting.reserveTokens !== undefined;
  // Before a deferral, only the task is in the way. What cannot fit even then must not cost the history anything.
  let room = ceiling - (deferred ? meter.figure : meter.overheadTokens + tokensOf(coreOf(scope.task)));
  const kept = transients.filter((message) => {
    const fits = tokensOf([message]) <= room;
    if (fits) room -= tokensOf([message]);
    else
      events.warn(
        "transient_dropped",
        `A transient of about ${tokensOf([message])} tokens does not fit the window, and was left out.`,
      );
    return fits;
  });
  scope.transients = kept;
  if (deferred || kept.length === 0 || meter.figure + tokensOf(kept) <= (autoCompact ? window * compactAt : ceiling))
    return kept;
  scope.machine.apply({ type: "defer", reserveTokens: tokensOf(kept) });
  return undefined;
}

/** Servers refuse a request whose prompt and output limit together pass the window. */
export function fitOutputTokens(scope: RunScope, transients: readonly Message[]): number | undefined {
  const wanted = scope.outputRoom ?? scope.settings.maxOutputTokens;
  const { window } = scope.runtime;
  if (wanted === undefined || window === 0) return wanted;
  const meter = scope.runtime.currentMeter();
  const promptTokens = Math.ceil((meter.figure + meter.scaled(meter.rawOf(transients))) * 1.05);
  return Math.min(wanted, Math.max(MIN_OUTPUT_TOKENS, window - promptTokens));
}

/** Answers a provider's refusal: by asking for a shorter reply if the prompt itself fits, and else by a salvage. */
export function salvage(scope: RunScope, error: ProviderError, transients: readonly Message[]): void {
  const { runtime, machine } = scope;
  const { limitTokens = Infinity, promptTokens } = error;
  const room = limitTokens - (promptTokens ?? Infinity);
  const meter = scope.runtime.currentMeter();
  if (promptTokens) meter.report(promptTokens, transients);
  if (limitTokens > 0 && limitTokens < runtime.window) runtime.useModel(scope.client, limitTokens);
  const asked = scope.settings.maxOutputTokens ?? Infinity;
  if (scope.outputRoom === undefined && room >= MIN_OUTPUT_TOKENS * 4 && room < asked) {
    scope.outputRoom = room;
    return;
  }
  // The estimate, and not the server's count: half of that could be more than all that the meter can see.
  meter.dropAnchor();
  const targetTokens = Math.floor(
    Math.min(meter.figure + meter.scaled(meter.rawOf(transients)), promptTokens || Infinity, limitTokens) / 2,
  );
  if (scope.run.fitting.refused) scope.failure = error;
  const message = `The model "${scope.client.model}" refused the request as too large, also after compaction: ${error.message}`;
  machine.apply({ type: "overflow", targetTokens, message });
}
