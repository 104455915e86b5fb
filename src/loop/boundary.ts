// Between two steps the driver tells the machine what it cannot know by itself. It decides nothing.
import { awaitedJobs, type RunState } from "../machine/state.js";
import { dueGuidance, dueJob, limitReached, type Step } from "../machine/steps.js";
import { judgeTurn } from "./answer/judge.js";
import type { Driver } from "./driver.js";
import { measure } from "./model/fit.js";
import { giveReadyReply, recallTurnTools } from "./model/guard.js";
import { chooseTools, offerTools, toolsAreCurrent } from "./model/offer.js";
import { askForPrompt, lacksPrompt } from "./model/prompt.js";
import { resolveModel } from "./model/window.js";
import { noteOf, startJobs } from "./tools/background.js";
import { answerPause, takeAnswers } from "./tools/pause.js";

/** What may have to wait. */
export async function prepareBoundary(driver: Driver): Promise<void> {
  const {
    session: { machine },
    flight,
    run,
  } = driver;
  if (run.outcome?.type === "failed" && (run.outcome.code === "blocked" || run.task.length === 0)) return;
  if (run.readyReply && !run.outcome) giveReadyReply(driver, run.readyReply);
  if (flight.screening) await flight.screening;
  if (!flight.tools) await takeOff(driver);
  if (machine.view.jobs && isGoingOn(run)) startJobs(driver);
  if (machine.state === "paused") await answerPause(driver);
  if (!run.batch) driver.detection.inspectCalls(run);
  if (flight.output || flight.config.stopWhen || flight.config.pauseWhen) await judgeTurn(driver);
  if (machine.state !== "awaiting_model") return;
  if (!run.resolved) await resolveModel(driver);
  if (lacksPrompt(driver)) await askForPrompt(driver);
  if (!toolsAreCurrent(driver)) await chooseTools(driver);
}

async function takeOff(driver: Driver): Promise<void> {
  try {
    await resolveModel(driver);
    await chooseTools(driver);
    if (driver.run.batch && !driver.run.outcome) await recallTurnTools(driver);
  } finally {
    // After the window, which sets the output cap, but also if the run ends here. A crash can leave an ending run's
    // batch open, and that takes no answers.
    if (isGoingOn(driver.run) && (driver.run.batch || driver.session.state.jobs)) await takeAnswers(driver);
  }
}

function isGoingOn({ outcome, stopped }: Readonly<RunState>): boolean {
  return !outcome || (outcome.type === "completed" && !stopped);
}

/**
 * Delivers guidance and asks for the step, with no await between the two: no guidance or cancel can slip past. There is
 * no step yet if there is more to prepare.
 */
export function crossBoundary(driver: Driver): Step | undefined {
  const {
    session: { machine },
    accounts,
    run,
    flight: { cancellation, screening },
  } = driver;
  const yields = driver.flight.yields || driver.jobs.hasYielded;
  if (screening && !cancellation.cancelled && run.outcome?.type !== "failed") return undefined;
  accounts.countTime();
  const policy = { budget: accounts.policy, pause: yields, leaveJobs: machine.view.jobs && driver.mustMakeWay?.() };
  for (let due = dueGuidance(run, policy); due && !cancellation.cancelled; due = dueGuidance(run, policy)) {
    machine.inject(due);
  }
  cancellation.throwIfCancelled();
  for (let due = dueJob(machine.view, policy); due; due = dueJob(machine.view, policy))
    machine.inject(noteOf(driver, due));
  driver.flight.leavesJobs = policy.leaveJobs === true && awaitedJobs(machine.view).length > 0;
  if (machine.state !== "awaiting_model" || yields || limitReached(run, policy)) return machine.nextStep(policy);
  if (!toolsAreCurrent(driver) || lacksPrompt(driver)) return undefined;
  offerTools(driver, driver.toolset);
  return machine.nextStep({ ...policy, ...measure(driver) });
}
