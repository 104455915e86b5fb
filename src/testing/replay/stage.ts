import type { RunConfig } from "../../agent/options.js";
import type { Message } from "../../core/messages.js";
import type { Driver } from "../../loop/driver.js";
import type { RequestHead } from "../../machine/feeds.js";
import { LoopMachine } from "../../machine/machine.js";
import type { State } from "../../machine/state.js";
import type { Recording } from "./recording.js";
import type { Place, Report } from "./report.js";
import { type Cast, Understudy } from "./understudy.js";

/** For a sub-agent: where its call was made, and what it is called. */
export interface Caller {
  readonly place: Place;
  readonly title: string;
}

/** Two machines at the same point of a recording: one as it was, and one under today's agent. */
export class Stage {
  readonly recording: Recording;
  readonly machine: LoopMachine;
  readonly understudy: Understudy;
  /** The place of the feed that comes next. */
  next = 0;
  version: number;
  /** That of the last recorded request. */
  head: RequestHead | undefined;
  /** What the host has passed again for the current run. */
  config: RunConfig = {};
  readonly #report: Report;
  readonly #caller: Caller | undefined;
  #compared: { readonly logs: readonly (readonly Message[])[]; readonly agree: boolean } | undefined;

  constructor(recording: Recording, cast: Cast, report: Report, caller: Caller | undefined) {
    this.recording = recording;
    this.machine = new LoopMachine(recording.sessionId);
    this.understudy = new Understudy(recording.sessionId, cast);
    this.version = recording.version;
    this.#report = report;
    this.#caller = caller;
  }

  get recorded(): Readonly<State> {
    return this.machine.view;
  }

  get today(): Readonly<State> {
    return this.driver.session.state;
  }

  get driver(): Driver {
    return this.understudy.driver;
  }

  /** Whether both have the same conversation. Both append the same messages, so only a new log can change the answer. */
  get isAligned(): boolean {
    const logs = [this.recorded.log, this.today.log] as const;
    if (!this.#compared?.logs.every((log, side) => log === logs[side]))
      this.#compared = { logs, agree: JSON.stringify(logs[0]) === JSON.stringify(logs[1]) };
    return this.#compared.agree;
  }

  /** A sub-agent's `config` is all that its run is given, so what that lacks is gone, and is not taken as recorded. */
  get hasWholeConfig(): boolean {
    return this.#caller !== undefined;
  }

  /** A call belongs to the turn that made it, and all else to the coming one unless it is about the `last`. */
  place(about?: "last"): Place {
    const { turns, run, agent } = this.recorded;
    const turn = turns + (run?.batch || about ? 0 : 1);
    const active = agent === undefined ? [] : [{ title: `the agent "${agent}"` }];
    if (!this.#caller) return { turn, agents: active };
    const { place, title } = this.#caller;
    return { turn: place.turn, agents: [...place.agents, { title, turn }, ...active] };
  }

  compare(what: string, recorded: string, now: string, about?: "last"): void {
    if (recorded !== now) this.#report.compare(this.place(about), what, recorded, now);
  }

  skip(why: string): void {
    this.#report.skip(this.place(), why);
  }
}
