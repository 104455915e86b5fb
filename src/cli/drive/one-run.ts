import type { ApprovalHandler, Run } from "../../index.js";
import type { ExitCode } from "../exit.js";
import type { Agent } from "../setup/agent.js";
import { printable } from "../terminal/escapes.js";
import { stderr, stdout } from "../terminal/output.js";
import type { Console } from "../view/console.js";
import { plainDisplay } from "../view/display.js";
import { errorLine } from "../view/error-text.js";
import { pauseText } from "../view/how-to-resume.js";
import { spendText } from "../view/meter.js";
import { counted } from "../view/numbers.js";
import { progressObserver } from "../view/progress.js";
import { questionAbout } from "./asking.js";
import { caveatOf, type Ending } from "./ending.js";
import { printEvents } from "./json-lines.js";
import { stoppable } from "./stop-requests.js";

/** Takes one run to its end. Standard output gets the answer or the events, and nothing else. */
export async function driveOneRun(agent: Agent, json: boolean, start: () => Promise<Run<unknown>>): Promise<ExitCode> {
  const { loop } = agent;
  // Text streams only where it is the one copy, and where a failed attempt can be erased.
  const isWatched = !json && stdout.isLive && stderr.isLive;
  agent.display = plainDisplay(stderr, { withAnswer: false });
  if (!json && stderr.isLive) {
    const terminal = new (await import("../view/console.js")).Console(isWatched ? stdout : stderr);
    if (process.stdin.isTTY) agent.approver = askingAt(terminal, agent);
    if (isWatched) agent.display = terminal;
  }
  if (json) printEvents(loop);
  else loop.on("*", progressObserver(agent.display));
  let hasStreamed = false;
  loop.on("response", () => {
    hasStreamed = isWatched;
  });

  const ending = await stoppable(loop, start);
  const answer = printable(ending.run.text);
  if (!json && ending.run.status === "completed" && answer && !hasStreamed) stdout.line(answer.replace(/\n$/, ""));
  await reportEnding(agent, ending, json);
  return ending.code;
}

/** The keyboard is taken only for the question, so that the command can run in the background or before a pager. */
function askingAt(terminal: Console, agent: Agent): ApprovalHandler {
  const { loop } = agent;
  return async (call) => {
    const ask = await questionAbout(call, agent, terminal);
    terminal.listen({
      line: () => terminal.hint("Answer y or n. Ctrl-D pauses, and Ctrl-C cancels."),
      interrupt: () => loop.cancel(),
      cancel: () => loop.cancel(),
      leave: () => terminal.withdrawQuestion(),
    });
    return ask().finally(() => terminal.release());
  };
}

async function reportEnding({ loop, project }: Agent, ending: Ending, json: boolean): Promise<void> {
  const { run, error } = ending;
  const { paint } = stderr;
  const { id } = loop.session;
  if (run.status === "paused") return stderr.line(`\n${await pauseText(id, run.waiting, project, paint)}`);
  const caveat = caveatOf(ending);
  if (caveat) stderr.line(paint("yellow", caveat));
  if (!json) stderr.line(paint("dim", `session ${id} · ${counted(run.turns, "turn")} · ${spendText(run.usage)}`));
  if (error) stderr.line(errorLine(error));
}
