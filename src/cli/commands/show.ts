import { readTranscript } from "../../index.js";
import type { Arguments } from "../arguments.js";
import { EXIT, type ExitCode, UsageError } from "../exit.js";
import { findSession, readSetup, store } from "../setup/state.js";
import { jsonLine, oneLine } from "../terminal/escapes.js";
import { stderr, stdout } from "../terminal/output.js";
import { errorText } from "../view/error-text.js";
import { historyLines } from "../view/history.js";
import { pauseText } from "../view/how-to-resume.js";
import { spendText } from "../view/meter.js";
import { homeAsTilde } from "../view/paths.js";
import { statusOf } from "../view/status.js";

export async function show({ operands: [given], json }: Arguments): Promise<ExitCode> {
  if (given === undefined) throw new UsageError("show needs a session's id. To list them: steadyloop sessions");
  const view = await findSession(given);
  for (const warning of view.warnings) stderr.line(`! ${oneLine(warning, 400)}`);
  const { messages } = await readTranscript(store, view.session.id);
  if (json) {
    for (const message of messages) stdout.line(jsonLine(message));
    return EXIT.done;
  }

  const { paint } = stdout;
  const { id, usage, runs } = view.session;
  const setup = await readSetup(id);
  const facts = [id, statusOf(view), setup?.choices.model, setup && homeAsTilde(setup.project), spendText(usage)];
  stdout.line(paint("dim", oneLine(facts.filter(Boolean).join(" · "), 500)));
  for (const line of historyLines(view.machine, paint, stdout.isLive ? stdout.columns : 200, messages, stdout.isLive))
    stdout.line(line);
  const ending = runs.at(-1)?.ending;
  if (ending?.type === "failed") stdout.line(paint("red", errorText(ending.message)));
  if (view.waiting.length > 0)
    stdout.line(`\n${await pauseText(id, view.waiting, setup?.project ?? process.cwd(), paint)}`);
  return EXIT.done;
}
