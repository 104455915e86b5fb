import { readSession, type SessionInfo } from "../../index.js";
import type { Arguments } from "../arguments.js";
import { EXIT, type ExitCode } from "../exit.js";
import { readSetup, store, titleOf } from "../setup/state.js";
import { jsonLine, oneLine } from "../terminal/escapes.js";
import { stderr, stdout } from "../terminal/output.js";
import { clipped } from "../terminal/width.js";
import { homeAsTilde } from "../view/paths.js";
import { statusOf } from "../view/status.js";

interface Summary extends SessionInfo {
  readonly status: string;
  readonly project?: string;
  readonly model?: string;
  readonly task: string;
}

export async function sessions({ json }: Arguments): Promise<ExitCode> {
  const stored = await store.list();
  if (stored.length === 0) stderr.line("There are no sessions yet.");
  for (const info of stored) {
    if (stdout.lost.aborted) break;
    const summary = await summarize(info);
    stdout.line(json ? jsonLine(summary) : rowOf(summary));
  }
  return EXIT.done;
}

/** One damaged session must not hide the others. */
async function summarize(info: SessionInfo): Promise<Summary> {
  const [view, setup] = await Promise.all([
    readSession(store, info.id).catch(() => undefined),
    readSetup(info.id).catch(() => undefined),
  ]);
  return {
    ...info,
    status: view ? statusOf(view) : "damaged",
    project: setup?.project,
    model: setup?.choices.model,
    task: oneLine(view ? await titleOf(view).catch(() => "") : ""),
  };
}

function rowOf({ id, updatedAt, status, project = "?", task }: Summary): string {
  const local = new Date(updatedAt - new Date(updatedAt).getTimezoneOffset() * 60_000);
  const time = local.toISOString().slice(0, 16).replace("T", " ");
  const row = [oneLine(id, 200), time, status.padEnd(10), oneLine(homeAsTilde(project), 200), task].join("  ");
  return stdout.isLive ? clipped(row, stdout.columns) : row;
}
