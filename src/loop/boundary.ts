import { sameItems, selectTools } from "../agent/toolset.js";
import { ANSWER_TOOL } from "../agent/typed-output.js";
import { limitReached, type Step } from "../machine/steps.js";
import { judgeTurn } from "./answer/judge.js";
import type { RunScope } from "./flight.js";
import { measure } from "./model/fit.js";
import { resolveWindow } from "./model/window.js";
import { answerPause, takeAnswers } from "./tools/pause.js";

/** What may have to wait between two steps. */
export async function prepareBoundary(scope: RunScope): Promise<void> {
  const { machine, runtime, config } = scope;
  if (machine.state === "awaiting_model" && scope.nextClient) switchClient(scope, scope.nextClient);
  if (!scope.modelReady) {
    try {
      await scope.cancellation.race(() => runtime.accounts.findPrices([scope.client, ...scope.fallback]));
      await resolveWindow(runtime, scope.client);
      scope.modelReady = true;
      await chooseTools(scope);
    } finally {
      // After the window, which sets the output cap, but also if the run ends here. A crash can leave an ending run's
      // batch open, and that takes no answers.
      if (scope.run.batch && !scope.run.outcome) await takeAnswers(scope);
    }
  }
  if (machine.state === "paused") await answerPause(scope);
  if (!scope.run.batch) {
    runtime.detection.inspectCalls(scope.run.added);
    if (scope.run.record.turns.length === scope.openTurn) scope.endTurn();
  }
  if (scope.output || config.stopWhen || config.pauseWhen) await judgeTurn(scope);
  // Before guidance is drained: a run that must stop would swallow it unread.
  if (machine.state === "awaiting_model" && runtime.steering.hasWaiting) runtime.detection.verdict();
  if (machine.state === "awaiting_model" && !scope.toolsAreCurrent) await chooseTools(scope);
}

/** Drains steering and asks for the step, with no await between the two: no guidance or cancel can slip past. */
export function crossBoundary(scope: RunScope): Step {
  const { machine, runtime } = scope;
  runtime.accounts.countTime();
  const policy = { budget: runtime.accounts.policy };
  while (runtime.steering.hasWaiting && mayEarnTurn(scope) && !limitReached(scope.run, policy)) deliverSteering(scope);
  scope.cancellation.throwIfCancelled();
  if (machine.state !== "awaiting_model" || limitReached(scope.run, policy)) return machine.nextStep(policy);
  if (scope.yields) return { type: "pause", waiting: [] };
  offerTools(scope);
  return machine.nextStep({ ...policy, ...measure(scope) });
}

function switchClient(scope: RunScope, { client, reason }: NonNullable<RunScope["nextClient"]>): void {
  const from = scope.client.model;
  scope.client = client;
  scope.nextClient = undefined;
  scope.modelReady = false;
  scope.resetTurn();
  scope.machine.apply({ type: "refit" });
  scope.emit({ type: "model_switched", from, to: client.model, reason });
}

async function chooseTools(scope: RunScope): Promise<void> {
  const { registry, toolbox, managers } = scope.runtime;
  const tools = registry.list();
  const after = scope.run.added.length;
  const chosen = managers.toolSelector ? await selectTools(scope, managers.toolSelector, tools) : tools;
  scope.toolset = toolbox.toolsetOf(chosen, scope.client, scope.output);
  scope.toolsChosen = { from: tools, after };
}

/** Guidance that no model would read must stay out of the history, and go back to the host. */
function mayEarnTurn({ run, cancellation, stopped }: RunScope): boolean {
  const failed = run.outcome !== undefined && run.outcome.type !== "completed";
  return !run.batch && !failed && !stopped && !cancellation.cancelled;
}

function deliverSteering(scope: RunScope): void {
  const { runtime } = scope;
  const next = runtime.steering.takeNext();
  for (const message of runtime.ids.freed(next ? [next] : [])) {
    scope.machine.inject(message);
    scope.transients = undefined;
    runtime.meter.dropAnchor();
    scope.emit({ type: "steered", message });
  }
}

/** On the last turn the tools stay in the request, for the prompt cache, but a call to one would not run. */
function offerTools(scope: RunScope): void {
  const { machine, toolset, mustAnswer } = scope;
  const tools = mustAnswer ? toolset.names.filter((name) => scope.output && name === ANSWER_TOOL) : toolset.names;
  if (tools !== scope.offered && !sameItems(tools, machine.view.offered)) machine.apply({ type: "offer", tools });
  scope.offered = tools;
}
