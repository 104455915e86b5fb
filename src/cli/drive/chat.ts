import { type Run, textOf } from "../../index.js";
import { EXIT, type ExitCode } from "../exit.js";
import type { Agent } from "../setup/agent.js";
import { oneLine } from "../terminal/escapes.js";
import { stdout } from "../terminal/output.js";
import { approvalText } from "../view/approval.js";
import { Console } from "../view/console.js";
import { errorText } from "../view/error-text.js";
import { historyLines } from "../view/history.js";
import { resumeCommand } from "../view/how-to-resume.js";
import { userLine } from "../view/lines.js";
import { meterText, spendText } from "../view/meter.js";
import { homeAsTilde } from "../view/paths.js";
import { progressObserver } from "../view/progress.js";
import { caveatOf, endingOf } from "./ending.js";
import { onStopRequest } from "./stop-requests.js";

const RECALLED_MESSAGES = 8;
const KEYS = "Type while it works to steer. Ctrl-C stops a run, and Ctrl-D leaves.";
const { paint } = stdout;

export function canChat(): boolean {
  return process.stdin.isTTY === true && stdout.isLive;
}

/** Run after run in one session, until the user leaves. */
export class Chat {
  readonly #agent: Agent;
  readonly #terminal = new Console(stdout);
  /** Set while the chat waits for a task. Nothing means that the user is leaving. */
  #deliver: ((task: string | undefined) => void) | undefined;
  #exitCode: ExitCode | undefined;
  #hasWarnedOfExit = false;

  constructor(agent: Agent) {
    this.#agent = agent;
  }

  async hold(): Promise<ExitCode> {
    const { loop, choices } = this.#agent;
    this.#greet();
    this.#watchLoop();
    const release = onStopRequest(() => this.#leave(EXIT.cancelled));
    this.#terminal.listen({
      line: (text) => this.#onLine(text),
      interrupt: () => this.#onInterrupt(),
      leave: () => this.#leave(EXIT.done),
    });
    try {
      if (loop.machine.hasOpenRun) await this.#follow(loop.resume());
      for (let task = await this.#nextTask(); task !== undefined; task = await this.#nextTask()) {
        this.#echo(task);
        await this.#follow(loop.run(task, { maxTurns: choices.maxTurns }));
      }
    } finally {
      release();
      this.#terminal.release();
    }
    if (loop.session.runs.length > 0) stdout.line(paint("dim", `\nTo go on: ${resumeCommand(loop.session.id)}`));
    return loop.state === "paused" ? EXIT.paused : (this.#exitCode ?? EXIT.done);
  }

  #greet(): void {
    const { loop, project, choices } = this.#agent;
    stdout.line(`${paint("bold", "steadyloop")} · ${oneLine(`${choices.model} · ${homeAsTilde(project)}`, 300)}`);
    stdout.line(paint("dim", KEYS));
    if (loop.conversation.length > RECALLED_MESSAGES)
      stdout.line(paint("dim", `For the earlier messages: steadyloop show ${loop.session.id}`));
    for (const line of historyLines(loop.machine, paint, stdout.columns, RECALLED_MESSAGES)) stdout.line(line);
  }

  #watchLoop(): void {
    const { loop, project } = this.#agent;
    const terminal = this.#terminal;
    // The window is not known until a run has asked the server.
    if (loop.session.runs.length > 0) terminal.meter = spendText(loop.session.usage);
    for (const type of ["turn_start", "response", "turn_end", "run_end"] as const) {
      loop.on(type, () => {
        terminal.meter = meterText(loop);
        terminal.refresh();
      });
    }
    loop.on("*", progressObserver(terminal));
    loop.on("steered", ({ message }) => {
      terminal.queued = terminal.queued.slice(1);
      this.#echo(textOf(message.parts));
    });
    this.#agent.display = terminal;
    this.#agent.approver = async (call) => terminal.ask(await approvalText(call, project, paint), call.signal);
  }

  #echo(text: string): void {
    this.#terminal.print(`\n${userLine(text, paint)}\n`);
  }

  #nextTask(): Promise<string | undefined> {
    return new Promise((resolve) => {
      if (this.#exitCode !== undefined) return resolve(undefined);
      this.#hasWarnedOfExit = false;
      this.#deliver = (task) => {
        this.#deliver = undefined;
        resolve(task);
      };
    });
  }

  async #follow(running: Promise<Run<unknown>>): Promise<void> {
    const terminal = this.#terminal;
    const ending = await endingOf(running);
    const caveat = caveatOf(ending);
    if (caveat) terminal.print(paint("yellow", caveat));
    if (ending.code === EXIT.cancelled) terminal.print(paint("yellow", "Cancelled. The session is kept."));
    else if (ending.code === EXIT.paused)
      terminal.print(paint("yellow", "Paused. The call still waits for an answer."));
    else if (ending.error) terminal.print(paint("red", errorText(ending.error)));

    // Guidance that came too late is neither lost nor sent as a task of its own: it goes back on the line.
    this.#agent.loop.steering.takeLeftovers();
    if (terminal.queued.length > 0) terminal.setDraft([...terminal.queued, terminal.draft].join("\n").trim());
    terminal.queued = [];
  }

  #onLine(text: string): void {
    if (/^\/(exit|quit)$/.test(text)) this.#leave(EXIT.done);
    else if (text === "/help") this.#terminal.hint(KEYS);
    else if (this.#deliver) this.#deliver(text);
    else {
      this.#agent.loop.steering.push(text);
      this.#terminal.queued = [...this.#terminal.queued, text];
    }
  }

  #onInterrupt(): void {
    if (!this.#deliver) this.#agent.loop.cancel();
    else if (this.#terminal.draft !== "") {
      this.#terminal.setDraft("");
      this.#hasWarnedOfExit = false;
    } else if (this.#hasWarnedOfExit) this.#leave(EXIT.done);
    else {
      this.#hasWarnedOfExit = true;
      this.#terminal.hint("Press Ctrl-C again to leave.");
    }
  }

  /** A question that is left unanswered pauses its run, so that it can be answered another day. */
  #leave(code: ExitCode): void {
    this.#exitCode ??= code;
    if (this.#deliver) this.#deliver(undefined);
    else if (!this.#terminal.withdrawQuestion()) this.#agent.loop.cancel();
  }
}
