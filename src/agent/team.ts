import type { ModelClient } from "../core/model.js";
import type { ToolSession } from "../tools/middleware.js";
import { type Agent, createAgent } from "./agent.js";
import { type AgentOptions, findAgent, underLoop } from "./handoff.js";
import { LoopManagers } from "./managers.js";
import type { LoopOptions } from "./options.js";

/** A loop's first agent, which has no name, and those that a handoff can reach. Each is made once, when it is first needed. */
export class Team {
  readonly #options: LoopOptions;
  readonly #toolSession: ToolSession;
  readonly #hasDefaultProfile: boolean;
  readonly #agents = new Map<string | undefined, Agent>();

  constructor(options: LoopOptions, toolSession: ToolSession, hasDefaultProfile: boolean) {
    this.#options = options;
    this.#toolSession = toolSession;
    this.#hasDefaultProfile = hasDefaultProfile;
    this.#agents.set(undefined, createAgent(options, toolSession, hasDefaultProfile));
  }

  get first(): Agent {
    return this.#agents.get(undefined) as Agent;
  }

  /** Nothing if no handoff leads to it. Throws if its options are bad. */
  find(name: string | undefined): Agent | undefined {
    const known = this.#agents.get(name);
    if (known || name === undefined) return known;
    const options = findAgent(this.first.registry.list(), name);
    return options && this.add(name, options);
  }

  has(name: string): boolean {
    return this.#agents.has(name);
  }

  add(name: string, own: AgentOptions): Agent {
    const { managers } = this.first;
    const made = createAgent(underLoop(name, own, this.#options, managers), this.#toolSession, this.#hasDefaultProfile);
    const { pipeline = [] } = made.managers;
    // The loop's breaker goes on seeing every call.
    const breaker = (own.managers instanceof LoopManagers ? own.managers : made.managers).breaker ?? managers.breaker;
    const agent = { ...made, pipeline: { ...made.pipeline, middleware: pipeline.concat(breaker ?? []) } };
    this.#agents.set(name, agent);
    return agent;
  }

  switchModel(name: string | undefined, client: ModelClient): void {
    this.#agents.set(name, { ...(this.find(name) ?? this.first), client });
  }
}
