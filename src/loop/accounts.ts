import { LoopError } from "../core/errors.js";
import type { ModelClient } from "../core/model.js";
import { addUsage, NO_USAGE, type Usage } from "../core/usage.js";
import { Budget, type BudgetLimits, SPEND_KINDS } from "../guards/budget.js";
import { type Pricer, pricerFor, publishedPricer } from "../guards/prices.js";
import type { Feed } from "../machine/feeds.js";
import { openRun } from "../machine/state.js";
import { exhausted, type Policy, type Spend, spendOf } from "../machine/steps.js";
import type { Session } from "../session/session.js";

/** A hair under 80%, so that rounding cannot move a spend of exactly 80% to either side. */
const WARN_AT = 0.8 - 1e-12;
const NOTHING: Spend = { tokens: 0, durationMs: 0, usd: 0 };

/** Prices what a loop uses, and keeps the books that the machine's budget gate reads. */
export class Accounts {
  readonly #session: Session;
  readonly #limits: BudgetLimits | undefined;
  readonly #shared: Budget | undefined;
  readonly #parent: Accounts | undefined;
  readonly #pricers = new Map<string, Pricer>();
  #countedTo = 0;

  /** A sub-agent's spend is its parent's too, and must fit both budgets. */
  constructor(session: Session, own: BudgetLimits | Budget | undefined, parent: Accounts | undefined) {
    const budget = own instanceof Budget && parent && parent.#charges(own) ? undefined : own;
    this.#parent = parent;
    this.#session = session;
    this.#shared = budget instanceof Budget ? budget : undefined;
    this.#limits = budget instanceof Budget ? budget.limits : budget;
    for (const [model, price] of Object.entries(this.#limits?.prices ?? {})) this.#pricers.set(model, pricerFor(price));
  }

  #charges(budget: Budget): boolean {
    if (this.#shared === budget) return true;
    return this.#parent ? this.#parent.#charges(budget) : false;
  }

  get policy(): Policy["budget"] {
    return this.#limits && { limits: this.#limits, spent: this.#spent };
  }

  get #spent(): Spend {
    const run = openRun(this.#session.state);
    return this.#shared?.spent ?? (run ? spendOf(run) : NOTHING);
  }

  /** Throws if there is a dollar limit and one of the models has no price. */
  async findPrices(clients: readonly ModelClient[]): Promise<void> {
    await this.#parent?.findPrices(clients);
    if (this.#limits?.usd === undefined) return;
    for (const { model } of clients) {
      if (!this.#pricers.has(model)) this.#pricers.set(model, await publishedPricer(model));
    }
  }

  /** Fills in what the provider did not report, and the price. */
  complete(reported: Usage | undefined, model: string, estimate?: { input(): number; output(): number }): Usage {
    let usage = addUsage(NO_USAGE, reported ?? NO_USAGE);
    if (estimate && usage.inputTokens === 0)
      usage = addUsage(usage, { inputTokens: estimate.input(), estimated: true });
    if (estimate && usage.outputTokens === 0)
      usage = addUsage(usage, { outputTokens: estimate.output(), estimated: true });
    const usd = usage.usd ?? this.#pricers.get(model)?.(usage);
    return usd === undefined ? (this.#parent?.complete(usage, model) ?? usage) : Object.freeze({ ...usage, usd });
  }

  /** Records a cost that came with no turn. */
  spend(usage: Usage): void {
    if (usage.inputTokens + usage.outputTokens === 0 && !usage.usd) return;
    void this.#session.record({ type: "spend", usage });
  }

  /** Time before this moment is not the run's. */
  startClock(): void {
    this.#countedTo = this.#session.clock.now();
  }

  countTime(): void {
    if (this.#limits?.durationMs === undefined) return;
    const from = this.#countedTo;
    this.startClock();
    if (this.#countedTo > from) void this.#session.record({ type: "spend", durationMs: this.#countedTo - from });
  }

  /** The gate, for a request that does not pass the machine. */
  assertWithinBudget(): void {
    if (this.#session.machine.hasOpenRun) this.countTime();
    const message = this.#limits && exhausted(this.#limits, this.#spent);
    if (message) throw new LoopError("budget_exhausted", message);
    this.assertParentWithinBudget();
  }

  assertParentWithinBudget(): void {
    this.#parent?.assertWithinBudget();
  }

  /** The warning comes with the feed that crosses the line, so it comes once, across resumes and loops. */
  onFeed(feed: Feed): void {
    if (feed.type !== "reply" && feed.type !== "spend") return;
    if (feed.usage) this.#parent?.spend(feed.usage);
    const limits = this.#limits;
    if (!limits) return;
    const added = spendIn(feed.usage ?? NO_USAGE, feed.type === "spend" ? (feed.durationMs ?? 0) : 0);
    this.#shared?.charge(added);
    const spent = this.#spent;
    const line = (kind: keyof Spend): number => (limits[kind] ?? Infinity) * WARN_AT;
    const kind = SPEND_KINDS.find((candidate) => spent[candidate] >= line(candidate));
    if (!kind || SPEND_KINDS.some((other) => spent[other] - added[other] >= line(other))) return;
    void this.#session.record({ type: "budget_warning", kind, spent: spent[kind], limit: limits[kind] as number });
  }
}

function spendIn(usage: Usage, durationMs: number): Spend {
  return { tokens: usage.inputTokens + usage.outputTokens, durationMs, usd: usage.usd ?? 0 };
}
