import type { CompactionReason, CompactionRequest } from "../../context/compactor.js";
import { defaultCompactor } from "../../context/default-compactor.js";
import { coreOf } from "../../context/split.js";
import { Cancellation } from "../../core/cancellation.js";
import { messageOf } from "../../core/errors.js";
import type { Message, MessageInput } from "../../core/messages.js";
import type { ModelClient } from "../../core/model.js";
import * as s from "../../core/shape.js";
import { FULL_AT } from "../../machine/steps.js";
import type { Runtime } from "../driver.js";
import { toMessage } from "../input.js";
import { sideRequest } from "./side-request.js";

interface CompactionJob {
  readonly reason: CompactionReason;
  readonly client: ModelClient;
  readonly task: readonly Message[];
  /** For the whole request. Default: halfway between what must stay and the compaction line. */
  readonly targetTokens?: number | undefined;
  readonly reserveTokens?: number;
  readonly instructions?: string | undefined;
}

/** The tokens are estimates for the whole request. */
export interface CompactionResult {
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** Messages that left the conversation. */
  readonly removed: number;
}

/** The line is at least this multiple of what must stay, as far as the window allows. */
const MIN_HEADROOM = 1.15;

/** One pass: the hooks, the compactor, and exactly one `compact` feed. */
export async function compactOnce(runtime: Runtime, job: CompactionJob): Promise<CompactionResult> {
  const { machine, events } = runtime;
  const before = machine.view.log;
  const tokensBefore = runtime.currentMeter().figure;
  const tooEarly = job.reason === "threshold" && tokensBefore + (job.reserveTokens ?? 0) <= bounds(runtime, job).line;
  const { vetoed, instructions } = tooEarly ? { vetoed: true } : await askHooks(runtime, job, tokensBefore);
  if (vetoed) machine.apply({ type: "compact" });
  else await runCompactor(runtime, { ...job, instructions });
  const kept = new Set(machine.view.log.map((message) => message.id));
  const result = {
    tokensBefore,
    tokensAfter: runtime.currentMeter().figure,
    removed: before.filter(({ id }) => !kept.has(id)).length,
  };
  if (machine.view.log !== before) events.emit({ type: "compacted", reason: job.reason, ...result });
  return result;
}

/** A floor near the line, or above it, lifts the line. Otherwise every turn would compact, and for little. */
function bounds(runtime: Runtime, { task, reserveTokens = 0 }: CompactionJob): { floor: number; line: number } {
  const meter = runtime.currentMeter();
  const window = runtime.window || Infinity;
  const floor = meter.overheadTokens + reserveTokens + meter.scaled(meter.rawOf(coreOf(task)));
  const line = Math.max(window * runtime.managers.context.compactAt, floor * MIN_HEADROOM);
  return { floor, line: Math.min(line, window * FULL_AT) };
}

async function askHooks(
  runtime: Runtime,
  job: CompactionJob,
  tokens: number,
): Promise<{ vetoed: boolean; instructions?: string }> {
  const { cancellation, events, window } = runtime;
  const instructions = job.instructions ? [job.instructions] : [];
  for (const hooks of runtime.managers.hooks) {
    if (!hooks.beforeCompact) continue;
    try {
      const decision = await cancellation.race(() =>
        hooks.beforeCompact?.({ reason: job.reason, tokens, window, signal: cancellation.signal }),
      );
      s.check(decision ?? {}, s.options({}, { veto: s.boolean, instructions: s.string }), "Its decision");
      events.emit({ type: "gate", gate: "compaction", decision: decision?.veto ? "block" : "allow" });
      if (decision?.veto) return { vetoed: true };
      if (decision?.instructions) instructions.push(decision.instructions);
    } catch (error) {
      cancellation.throwIfCancelled();
      events.warn("hook_failed", `A beforeCompact hook was passed over: ${messageOf(error)}`);
    }
  }
  return { vetoed: false, instructions: instructions.join("\n") || undefined };
}

async function runCompactor(runtime: Runtime, job: CompactionJob): Promise<void> {
  const { cancellation, clock, events } = runtime;
  const { compactor, timeoutMs } = runtime.managers.context;
  if (compactor !== defaultCompactor) {
    const error = (): Error => new Error(`It did not finish within ${timeoutMs} ms (context.timeoutMs).`);
    try {
      return adopt(
        runtime,
        await cancellation.within({ clock, timeoutMs, error }, (own) => compactor(requestFor(runtime, job, own))),
      );
    } catch (cause) {
      cancellation.throwIfCancelled();
      events.warn("compactor_failed", `The compactor failed, so the default one is used: ${messageOf(cause)}`);
    }
  }
  adopt(runtime, defaultCompactor(requestFor(runtime, job, new Cancellation())));
}

function requestFor(runtime: Runtime, job: CompactionJob, own: Cancellation): CompactionRequest {
  const { context } = runtime.managers;
  const meter = runtime.currentMeter();
  const fixedTokens = meter.overheadTokens + (job.reserveTokens ?? 0);
  const window = runtime.window || Infinity;
  const { floor, line } = bounds(runtime, job);
  const targetTokens = Math.min(job.targetTokens ?? (floor + line) / 2, line);
  // After a refusal the window is known to be wrong, and the refused size is the only bound.
  const trusted = job.reason === "overflow" ? Math.min(window, targetTokens * 1.5) : runtime.window || meter.figure;
  return {
    messages: runtime.machine.conversation,
    task: job.task,
    targetTokens: meter.unscaled(targetTokens - fixedTokens),
    window: meter.unscaled(trusted),
    reason: job.reason,
    instructions: job.instructions,
    get signal() {
      return own.signal;
    },
    count: (content) => context.count(content),
    generate: (request, client = job.client) => sideRequest(runtime, client, request, own),
  };
}

/** The machine refuses a conversation that is not valid, and then nothing has changed. */
function adopt(runtime: Runtime, returned: readonly MessageInput[]): void {
  const { machine } = runtime;
  s.check(returned, s.array(s.anyObject), "Its result");
  const present = new Set<unknown>(machine.view.log);
  const minted = new Set<string>();
  const newId = (): string => {
    const id = runtime.ids.next("message", minted);
    minted.add(id);
    return id;
  };
  const messages = returned.map((item, index) =>
    present.has(item) ? (item as Message) : toMessage(item, `Its result[${index}]`, newId),
  );
  if (
    !messages.some((message) => message.role === "user") &&
    machine.view.log.some((message) => message.role === "user")
  ) {
    throw new Error("Its result has no user message.");
  }
  const meter = runtime.currentMeter();
  if (meter.rawOf(messages) >= meter.rawConversation) machine.apply({ type: "compact" });
  else
    machine.apply({
      type: "compact",
      messages: messages.map((message) => (present.has(message) ? message.id : message)),
    });
}
