// What a request asks of the host. Each may be asked any number of times, and happens once.

import type { JsonValue } from "../../core/json.js";
import type { Message } from "../../core/messages.js";
import type { Waiting } from "../../core/run.js";
import type { Host } from "../../host/host.js";
import { statusOf } from "../../views/run-result.js";
import { accepted } from "../http/refusal.js";
import type { RunRequest } from "./input.js";
import { hasOpenRun, hasRun, readThread, type Thread } from "./thread.js";

/** What the host has been given, and the thread does not show yet. */
export interface Submitted {
  /** The calls that have been answered. */
  readonly answered: readonly Waiting[];
  /** The key of the run to wait for. */
  readonly key: string | undefined;
  readonly messages: readonly Message[];
}

/** How long a stop waits for the run to end, which a tool that ignores its signal can delay. */
const STOP_WAIT_MS = 5_000;

export async function submit(
  host: Host,
  thread: Thread,
  request: RunRequest,
  data: JsonValue | undefined,
): Promise<Submitted> {
  const { threadId, runId, held, said, replaces } = request;
  const answered = await answer(host, thread, request);
  const known = new Set([...thread.messages, ...thread.queued.flatMap(({ messages }) => messages)].map(({ id }) => id));
  const messages = said.filter(({ id }) => !known.has(id) && !hasRun(thread, id));
  // The message's id and not the run's, since a client that tries again makes up a new `runId`.
  const key = messages.at(-1)?.id;
  if (key !== undefined) {
    const marked = messages.map((message) => ({ ...message, metadata: { agUiRunId: runId } }));
    await accepted(host.send(threadId, marked, { key, data, replaces }));
    return { answered, key, messages };
  }
  const retry = `retry:${runId}`;
  const isRepeat = hasRun(thread, retry) || thread.messages.some(({ metadata }) => metadata?.agUiRunId === runId);
  if (held.length > 0 && !isRepeat && hasFailed(thread) && thread.queued.length === 0) {
    await accepted(host.retry(threadId, { key: retry, data }));
    return { answered, key: retry, messages };
  }
  const own = thread.queued.findLast((letter) => said.some(({ id }) => id === letter.key));
  return { answered, key: (own ?? thread.queued.findLast(({ mode }) => mode !== "steer"))?.key, messages };
}

function hasFailed({ runs }: Thread): boolean {
  const ending = runs.at(-1)?.ending;
  return ending !== undefined && statusOf(ending) === "failed";
}

/** An answer counts only for a call that waits for one of its kind. */
async function answer(host: Host, { waiting }: Thread, request: RunRequest): Promise<Waiting[]> {
  const pick = <Answer>(kind: Waiting["kind"], given: ReadonlyMap<string, Answer>): Record<string, Answer> =>
    Object.fromEntries(
      waiting.flatMap(({ callId, kind: asked }) =>
        asked === kind && given.has(callId) ? [[callId, given.get(callId) as Answer]] : [],
      ),
    );
  const [approvals, results] = [pick("approval", request.approvals), pick("result", request.results)];
  const answered = waiting.filter(({ callId }) => Object.hasOwn(approvals, callId) || Object.hasOwn(results, callId));
  if (answered.length > 0) await accepted(host.answer(request.threadId, { approvals, results }));
  return answered;
}

/** Waits for the ending, so that the client's next request does not find the run still open. */
export async function stop(host: Host, sessionId: string, left: AbortSignal): Promise<void> {
  const thread = await readThread(host, sessionId);
  await host.cancel(sessionId);
  if (!hasOpenRun(thread)) return;
  const signal = AbortSignal.any([left, AbortSignal.timeout(STOP_WAIT_MS)]);
  for await (const event of host.events(sessionId, { after: thread.cursor, signal }))
    if (event.type === "run_end" && event.status !== "paused") return;
}
