// What the loop does from the end of one turn to the request of the next, done again by today's agent.
import { ANSWER_TOOL } from "../../agent/typed-output.js";
import type { Message } from "../../core/messages.js";
import { guardRequest } from "../../loop/model/guard.js";
import { chooseTools, toolsAreCurrent } from "../../loop/model/offer.js";
import { askForPrompt, lacksPrompt } from "../../loop/model/prompt.js";
import { buildRequest, type Plan, planOf } from "../../loop/model/request.js";
import type { Feed, FeedOf, Outcome } from "../../machine/feeds.js";
import type { RunState } from "../../machine/state.js";
import { transientsOf } from "../../views/request.js";
import type { Bill } from "./bill.js";
import { checkEnds, checkGoesOn, checkVerdict, limitToday } from "./endings.js";
import type { Fitter } from "./fitter.js";
import { compareRequests, compareToolNames, type Sent } from "./requests.js";
import type { Stage } from "./stage.js";
import { absentModel } from "./understudy.js";

const VERSION_1 =
  "Version 1 of the journal has no system prompt, tool definition, setting or transient, so those and its compactions were not compared, and its usage is as recorded.";

export class Turns {
  readonly #stage: Stage;
  readonly #fitter: Fitter;
  readonly #bill: Bill;
  /** What the run's own model was last offered, which shows whether it has a schema mode. */
  #offered: readonly string[] = [];

  constructor(stage: Stage, fitter: Fitter, bill: Bill) {
    this.#stage = stage;
    this.#fitter = fitter;
    this.#bill = bill;
  }

  /** A selector is shown the offer before this one, so it is asked now. */
  async meetOffer({ tools }: FeedOf<"offer">): Promise<void> {
    const { recording, next, machine } = this.#stage;
    const request = recording.after(next, ({ type }) => type !== "define");
    const isForHookModel = request?.type === "request" && request.model !== undefined;
    if (!isForHookModel) this.#offered = tools;
    if (machine.state === "awaiting_model") await this.prepare();
  }

  async askForPrompt(): Promise<void> {
    const { understudy, driver } = this.#stage;
    if (lacksPrompt(driver)) await understudy.play(askForPrompt);
  }

  /** All that a request must have before it can be measured. */
  async prepare(): Promise<void> {
    const { understudy, driver, recorded } = this.#stage;
    // A warning of a loop is a transient, which may put the turn off.
    if (!driver.run.batch) await understudy.play(({ detection, run }) => detection.inspectCalls(run));
    understudy.serveBy(recorded.model?.name ?? "", !this.#offered.includes(ANSWER_TOOL));
    await this.askForPrompt();
    if (!toolsAreCurrent(driver)) await chooseTools(driver);
  }

  /** The feed shows what was made of the last turn. */
  async judge(feed: Feed): Promise<void> {
    const stage = this.#stage;
    await stage.understudy.play(({ detection, run }) => detection.inspectCalls(run));
    if (stage.config.output || !stage.driver.run.typed) await checkVerdict(stage, feed);
  }

  /** For a request, or a hook's block of one. */
  async checkRequest(feed: FeedOf<"request" | "gate">): Promise<void> {
    const stage = this.#stage;
    const { driver } = stage;
    const { agent, offered } = stage.recorded;
    if (feed.type === "request" && feed.model === undefined) this.#offered = offered;
    await this.judge(feed);
    await this.prepare();
    checkGoesOn(stage, limitToday(stage));
    checkGoesOn(stage, await this.#fitter.fit());
    this.#fitter.compare();
    const own = planOf(driver);
    const guarded = await guardRequest(driver, driver.run.turns + 1, gatheredIn(driver.run), own);
    const decisionIn = (each: object): string => ("reason" in each ? `blocks it: ${each.reason}` : "lets it pass");
    stage.compare("what beforeModel decides", decisionIn(feed), decisionIn(guarded));
    if (feed.type === "gate") return;
    const recorded = this.#recordedRequest(feed);
    const now = this.#requestOf("plan" in guarded && guarded.plan !== own ? this.#recast(guarded.plan, feed) : own);
    this.#bill.beginAttempt(recorded, now, driver.team.first.managers.context);
    if (!driver.team.find(agent)) stage.compare(`the agent "${agent}"`, "serves", "is gone");
    else if ("plan" in guarded) compareRequests(stage, recorded, now);
  }

  /** Of its request, a version 1 reply shows only the names of the tools. */
  async checkOldRequest(feed: FeedOf<"reply">): Promise<void> {
    const stage = this.#stage;
    stage.skip(VERSION_1);
    await this.judge(feed);
    await this.prepare();
    const { run, toolset } = stage.driver;
    // A last turn may have been kept for the answer, with no tool on offer.
    if (run.turns + 1 < run.maxTurns) compareToolNames(stage, stage.recorded.offered, toolset.names);
  }

  /** For an ending that the machine chose, or that a request brought which could not fit. */
  async checkEnding(recorded: Outcome): Promise<void> {
    const stage = this.#stage;
    if (stage.machine.state !== "awaiting_model" || stage.version === 1) return;
    await this.judge({ type: "finalize", outcome: recorded });
    if (recorded.type !== "failed" || recorded.code !== "context_exceeded")
      return checkEnds(stage, recorded, limitToday(stage));
    await this.prepare();
    if (stage.isAligned) checkEnds(stage, recorded, await this.#fitter.fit());
  }

  /** A hook's client is known by its name, and can do what the recorded one could. */
  #recast(plan: Plan, feed: FeedOf<"request">): Plan {
    const { driver, head } = this.#stage;
    const other = absentModel(plan.client.model, head?.outputSchema !== undefined);
    return {
      ...plan,
      client: feed.model === undefined && other.model === driver.client.model ? driver.client : other,
      toolset: driver.agent.toolbox.build(plan.toolset.chosen, other, driver.flight.output),
    };
  }

  #requestOf(plan: Plan): Sent {
    const { driver, today } = this.#stage;
    const transients = gatheredIn(driver.run);
    // Field by field, since its messages are only copied when they are read.
    const { system, tools, settings, strictTools, outputSchema } = buildRequest(
      driver,
      plan,
      driver.run.turns + 1,
      transients,
    );
    driver.flight.turnTools = plan.toolset;
    return { model: plan.client.model, system, tools, settings, strictTools, outputSchema, log: today.log, transients };
  }

  #recordedRequest(feed: FeedOf<"request">): Sent {
    const { recording, recorded, head } = this.#stage;
    return {
      model: feed.model ?? recorded.model?.name ?? "",
      system: recording.defined(head?.system),
      tools: recording.defined(head?.tools) ?? [],
      settings: head?.settings ?? {},
      strictTools: head?.strictTools,
      outputSchema: recording.defined(head?.outputSchema),
      log: recorded.log,
      transients: gatheredIn(recorded.run as RunState),
    };
  }
}

function gatheredIn(run: Readonly<RunState>): Message[] {
  return run.attempts.gathered ? transientsOf(run) : [];
}
