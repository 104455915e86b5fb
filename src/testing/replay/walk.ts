// The recording leads. Whatever came from outside (a message, a reply, a result, a cancel) goes to today's machine as it
// was, in the recorded order, so no race is run again. Wherever a feed shows a decision, today's agent is asked first.
import type { Message } from "../../core/messages.js";
import type { Usage } from "../../core/usage.js";
import { subAgentOf } from "../../loop/agent-tool.js";
import { mendHistory } from "../../loop/mend.js";
import { programOptions, toolsInside } from "../../loop/program.js";
import { toolOf } from "../../loop/tools/gate.js";
import type { Feed, FeedOf } from "../../machine/feeds.js";
import { slotOf } from "../../machine/jobs.js";
import { keptBy } from "../../machine/rewrite.js";
import type { Slot } from "../../machine/state.js";
import { transientsOf } from "../../views/request.js";
import { Bill, withPart } from "./bill.js";
import { checkCalls } from "./calls.js";
import { reportFailure } from "./endings.js";
import { Fitter } from "./fitter.js";
import { checkGate, checkInput, checkReply, checkSteering } from "./guardrails.js";
import type { Recording } from "./recording.js";
import type { Report } from "./report.js";
import { shown } from "./requests.js";
import { ground, takeOff } from "./runs.js";
import { type Caller, Stage } from "./stage.js";
import { Turns } from "./turns.js";
import type { Cast } from "./understudy.js";

/** After one of these, a cost is no longer that of the last request. */
const ENDS_ATTEMPT: readonly Feed["type"][] = [
  "reply",
  "retry",
  "overflow",
  "set_aside",
  "put_back",
  "measure",
  "resume",
  "finalize",
];
/** These may stand between a summary's cost and its compaction. */
const BESIDE_A_PASS: readonly Feed["type"][] = ["spend", "gate", "budget_warning", "steer", "metadata", "switch"];

/** Plays a recording with today's agent, and gives what that would cost. */
export async function walk(recording: Recording, cast: Cast, report: Report): Promise<Usage> {
  return (await new Walk(recording, cast, report).play()).now;
}

class Walk {
  readonly #stage: Stage;
  readonly #cast: Cast;
  readonly #report: Report;
  readonly #fitter: Fitter;
  readonly #turns: Turns;
  readonly #bill = new Bill();
  readonly #subAgents: { readonly recorded: Usage; readonly now: Usage }[] = [];
  /** The calls whose sub-agents have been played. */
  readonly #played = new Set<string>();

  constructor(recording: Recording, cast: Cast, report: Report, caller?: Caller) {
    this.#stage = new Stage(recording, cast, report, caller);
    this.#cast = cast;
    this.#report = report;
    this.#fitter = new Fitter(this.#stage);
    this.#turns = new Turns(this.#stage, this.#fitter, this.#bill);
  }

  async play(): Promise<{ readonly recorded: Usage; readonly now: Usage }> {
    const stage = this.#stage;
    const { feeds } = stage.recording;
    const first = feeds.find((feed) => feed.type === "input");
    if (first) this.#configure(first);
    this.#checkHistory();
    for (const [place, feed] of feeds.entries()) {
      stage.next = place;
      await this.#check(feed).catch((error) => reportFailure(stage, error));
      await this.#follow(feed);
      stage.machine.apply(feed);
      if (feed.type === "rewind" || feed.type === "finalize") this.#catchUp();
      if (ENDS_ATTEMPT.includes(feed.type)) this.#bill.endAttempt();
    }
    this.#fitter.compare();
    const own = stage.driver.session.machine.session.usage;
    const now = this.#subAgents.reduce((total, inner) => withPart(total, inner.recorded, inner.now), own);
    return { recorded: stage.machine.session.usage, now };
  }

  /** Asks today's agent for the decision that this feed shows. Only today's code can throw here. */
  async #check(feed: Feed): Promise<void> {
    const [stage, turns] = [this.#stage, this.#turns];
    switch (feed.type) {
      case "append":
        for (const message of feed.messages) await checkInput(stage, { ...feed, messages: [message] });
        return;
      case "steer":
        return checkSteering(stage, feed);
      case "prompt":
        return turns.askForPrompt();
      case "offer":
        return turns.meetOffer(feed);
      case "defer":
        return stage.version === 1 ? undefined : turns.prepare().then(() => this.#fitter.meetDeferral());
      case "compact":
      case "prune":
        if (stage.machine.hasOpenRun) await turns.prepare();
        return this.#fitter.meet(feed);
      case "request":
        stage.head = feed.head ?? stage.head;
        return turns.checkRequest(feed);
      case "gate":
        if (feed.gate === "compaction" && feed.decision === "block") this.#fitter.noteVeto();
        return feed.gate === "request" ? turns.checkRequest(feed) : checkGate(stage, feed);
      case "reply":
        if (stage.version === 1) await turns.checkOldRequest(feed);
        return checkReply(stage, feed);
      case "tool_started":
      case "tool_settled":
      case "pause":
        return checkCalls(stage, feed);
      case "finish":
      case "inject":
        return turns.judge(feed);
      case "fail":
        // Any other failure came from outside.
        if (feed.code === "invalid_output") return turns.judge(feed);
        return feed.code === "context_exceeded" ? turns.checkEnding({ ...feed, type: "failed" }) : undefined;
      case "finalize":
        return stage.recorded.run?.outcome ? undefined : turns.checkEnding(feed.outcome);
      case "agent_missing":
        if (stage.driver.team.find(feed.from)) stage.compare(`the agent "${feed.from}"`, "is gone", "serves");
        return;
    }
  }

  /** Moves today's machine past this feed. */
  async #follow(feed: Feed): Promise<void> {
    const stage = this.#stage;
    const { understudy, driver } = stage;
    switch (feed.type) {
      // Today's agent makes its own.
      case "prompt":
      case "transients":
      case "measure":
      case "defer":
      case "compact":
      case "prune":
      case "findings":
        return;
      case "upgrade":
        stage.version = feed.version;
        break;
      case "input":
        this.#configure(feed);
        if (!feed.code) await checkInput(stage, feed);
        return takeOff(stage, feed);
      case "resume":
        return takeOff(stage, feed);
      case "reply": {
        const estimate = feed.estimate && driver.meter.estimate(transientsOf(driver.run));
        return understudy.apply({
          ...feed,
          usage: feed.usage && (await this.#bill.restate(feed.usage, driver)),
          estimate,
        });
      }
      case "spend":
        return this.#spend(feed);
      case "overflow":
        // What the refusal taught of the window holds in any case.
        if (!this.#bill.isSmaller) break;
        if (feed.window)
          understudy.apply({ type: "model", model: driver.client.model, window: feed.window, disclosed: feed.window });
        return;
      case "set_aside":
        if (stage.isAligned) break;
        return;
      case "rewind":
        return understudy.apply({ ...feed, length: this.#lengthAfter(feed) });
      case "tool_started":
        await this.#playSubAgents(feed.callId);
        break;
      case "agent_records":
        return understudy.apply({ ...feed, records: [] });
      case "job":
        if (feed.feed.type === "tool_started") await this.#playSubAgents(feed.feed.callId);
        if (feed.feed.type !== "agent_records") break;
        return understudy.apply({ ...feed, feed: { ...feed.feed, records: [] } });
    }
    understudy.apply(feed);
  }

  #configure({ runId: id, key }: FeedOf<"input">): void {
    this.#stage.config = this.#cast.configOf({ id, key });
    ground(this.#stage);
  }

  #checkHistory(): void {
    const { driver, recording } = this.#stage;
    const { messages } = this.#cast.options;
    // A program may give them only when it makes a session.
    if (!messages?.length) return;
    const mended = mendHistory(
      messages,
      () => driver.session.ids.next("message"),
      () => {},
    );
    const whole = (list: readonly Message[] = []): string => list.map(shown).join("\n") || "(none)";
    const recorded = recording.feeds.find((feed) => feed.type === "history");
    this.#stage.compare("options.messages", whole(recorded?.messages), whole(mended));
  }

  async #spend(feed: FeedOf<"spend">): Promise<void> {
    const { understudy, driver, recording, next, recorded } = this.#stage;
    // A sub-agent's costs are restated by its own walk.
    const usage = recorded.run?.batch || recorded.jobs ? undefined : feed.usage;
    if (!usage) understudy.apply(feed);
    else if (this.#bill.isAttempting) understudy.apply({ ...feed, usage: await this.#bill.restate(usage, driver) });
    else if (recording.after(next, ({ type }) => !BESIDE_A_PASS.includes(type))?.type === "compact")
      this.#fitter.noteCost(usage);
    else understudy.apply(feed);
  }

  /** Today's conversation is cut at the first message that the recorded rewind removed. */
  #lengthAfter({ length }: FeedOf<"rewind">): number {
    const { recorded, today } = this.#stage;
    const kept = keptBy(recorded, length);
    const removed = new Set(recorded.log.slice(kept).map(({ id }) => id));
    const place = kept === 0 ? 0 : today.log.findIndex(({ id }) => removed.has(id));
    // The host may send a rewound message again, also one that today's conversation has lost.
    for (const { id, role } of recorded.log.slice(kept)) if (role === "user") today.usedIds.delete(id);
    return place < 0 ? today.log.length : place;
  }

  /** Which agent serves and which calls are owed follows from the conversation, and must stay as recorded. */
  #catchUp(): void {
    const stage = this.#stage;
    const { agent, jobs } = stage.recorded;
    // Records are appended in place, so the two machines must not share them.
    Object.assign(stage.today, { agent, jobs: jobs?.map((job) => ({ ...job, records: job.records && [] })) });
    ground(stage);
  }

  async #playSubAgents(callId: string): Promise<void> {
    const stage = this.#stage;
    const children = this.#played.has(callId) ? [] : stage.recording.childrenOf(callId);
    if (children.length === 0) return;
    this.#played.add(callId);
    const { name } = slotOf(stage.recorded, callId) as Slot;
    const tool = toolOf(stage.driver, name)?.tool;
    // A program is not run again. Its calls are checked as recorded, like a model's.
    const inside = tool && toolsInside(tool);
    const subAgent = inside
      ? { options: programOptions(stage.driver, callId, inside), config: { maxTurns: Infinity } }
      : tool && subAgentOf(tool);
    if (!subAgent) {
      const why = `The tool "${name}" ran a sub-agent from its own code, so that was not replayed, and its usage is as recorded.`;
      return tool && stage.skip(why);
    }
    const config = { ...subAgent.config, context: stage.config.context };
    const cast = { options: subAgent.options, configOf: () => config, parent: stage.driver };
    const caller = { place: stage.place("last"), title: `the ${inside ? "program of" : "sub-agent"} "${name}"` };
    for (const child of children) this.#subAgents.push(await new Walk(child, cast, this.#report, caller).play());
  }
}
