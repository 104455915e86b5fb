import { retryDelayMs } from "../../agent/retry.js";
import { LoopError, messageOf, ProviderError } from "../../core/errors.js";
import { callsOf, type Message, textOf } from "../../core/messages.js";
import { NO_USAGE, type Usage } from "../../core/usage.js";
import type { RunScope } from "../flight.js";
import { fitTransients, salvage } from "./fit.js";
import type { ReplyFeed } from "./reply.js";
import { buildRequest } from "./request.js";
import { gatherTransients } from "./transients.js";
import { Attempt } from "./turn.js";

const CHARS_PER_TOKEN = 4;

/**
 * Makes one attempt at a turn. After a fault it returns with the machine still awaiting the model, so a retry crosses
 * the turn boundary like any other request, and is subject to steering, limits and compaction.
 */
export async function handleModel(scope: RunScope, turn: number): Promise<void> {
  scope.transients ??= await gatherTransients(scope, turn, scope.runtime.detection.verdict());
  if (scope.runtime.journal) await scope.runtime.journal.flush();
  scope.cancellation.throwIfCancelled();
  // What the host changed while this turn was being prepared belongs in its request.
  if (scope.runtime.steering.hasWaiting || scope.nextClient || !scope.toolsAreCurrent) return;
  scope.runtime.accounts.assertParentWithinBudget();
  const transients = fitTransients(scope, scope.transients);
  if (!transients) return;
  const request = buildRequest(scope, turn, transients);
  scope.startTurn(turn);
  const attempt = new Attempt(scope);
  let feed: ReplyFeed;
  try {
    feed = await attempt.make(request);
  } catch (error) {
    const reported = error instanceof ProviderError ? error.usage : undefined;
    // A request that was refused outright cost nothing, and one that streamed for a while did.
    const shown = attempt.shownChars > 0 ? () => attempt.shownChars / CHARS_PER_TOKEN : undefined;
    scope.runtime.accounts.spend(usageOf(scope, reported, transients, shown));
    if (attempt.showedDeltas) scope.emit({ type: "attempt_reset", turn });
    scope.cancellation.throwIfCancelled();
    return error instanceof ProviderError && error.kind === "overflow"
      ? salvage(scope, error, transients)
      : recover(scope, error);
  }
  const { runtime } = scope;
  if (runtime.window > 0) runtime.currentMeter().report(feed.usage?.inputTokens ?? 0, transients);
  await accept(scope, turn, {
    ...feed,
    usage: usageOf(scope, feed.usage, transients, () => runtime.managers.context.count(feed.message)),
  });
}

function usageOf(
  { runtime, client }: RunScope,
  reported: Usage | undefined,
  transients: readonly Message[],
  rawOutput: (() => number) | undefined,
): Usage {
  const { meter } = runtime;
  const estimate = rawOutput && {
    input: () => runtime.currentMeter().figure + meter.scaled(meter.rawOf(transients)),
    output: () => meter.scaled(rawOutput()),
  };
  return runtime.accounts.complete(reported, client.model, estimate);
}

async function accept(scope: RunScope, turn: number, feed: ReplyFeed): Promise<void> {
  scope.machine.apply(feed);
  scope.resetTurn();
  if (scope.runtime.journal) await scope.runtime.journal.flush();
  const { batch, added } = scope.run;
  const message = batch?.reply ?? (added.at(-1) as Message);
  const { finishReason, finishDetails, usage = NO_USAGE } = feed;
  scope.emit({
    type: "response",
    turn,
    model: scope.client.model,
    message,
    finishReason,
    ...(finishDetails && { finishDetails }),
    usage,
  });
  for (const { providerData: _, ...part } of message.parts) {
    if (part.type === "provider_tool" || part.type === "source") scope.emit(part);
  }
  for (const { callId, name, input } of callsOf(message)) scope.emit({ type: "tool_call", callId, name, input });
  if (!batch && !feed.continues) scope.runtime.detection.inspectReply(textOf(message.parts));
}

/** Arranges what follows a fault: a retry, the next client, or the end of the run. */
async function recover(scope: RunScope, error: unknown): Promise<void> {
  const { managers, clock, random } = scope.runtime;
  scope.failures++;
  if (error instanceof ProviderError) {
    const delayMs = retryDelayMs(error, scope.failures, managers.retry, random);
    if (delayMs !== undefined) {
      scope.emit({ type: "retry", attempt: scope.failures, delayMs, kind: error.kind, message: error.message });
      return scope.cancellation.sleep(clock, delayMs);
    }
  }
  // A client that the host chose in the meantime comes before any fallback.
  const client = scope.nextClient ? undefined : scope.fallback.shift();
  if (client) scope.nextClient = { client, reason: "fallback" };
  if (scope.nextClient) return;
  const attempts = scope.failures > 1 ? ` after ${scope.failures} attempts` : "";
  throw new LoopError("provider", `The model "${scope.client.model}" failed${attempts}: ${messageOf(error)}`, {
    cause: error,
  });
}
