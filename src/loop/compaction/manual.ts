import { LoopError } from "../../core/errors.js";
import * as s from "../../core/shape.js";
import type { Runtime } from "../driver.js";
import { isTask } from "../flight.js";
import { resolveWindow } from "../model/window.js";
import { type CompactionResult, compactOnce } from "./compact.js";

/** For `loop.compact()`. */
export interface CompactOptions {
  /** For a summarising compactor: what matters most. */
  readonly instructions?: string | undefined;
  /** For the whole request. Default: the conversation is halved. */
  readonly targetTokens?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

const optionsShape = s.options(
  {},
  { instructions: s.string, targetTokens: s.amount, signal: s.object({ aborted: s.boolean }) },
);

export async function compactNow(runtime: Runtime, options: CompactOptions = {}): Promise<CompactionResult> {
  runtime.assertNoOpenRun("compact");
  s.check(options, optionsShape, "options");
  const { cancellation, client, machine } = runtime;
  const { log, run } = machine.view;
  // A rewind or an overflow may have taken the last run away, and then it must not come back through a summary.
  const ofLastRun = new Set(run?.added.map(({ id }) => id));
  const task = log.filter(isTask).filter(({ id }, index, all) => ofLastRun.has(id) || index === all.length - 1);
  return runtime.occupy(async () => {
    const release = cancellation.follow(options.signal);
    try {
      await resolveWindow(runtime, client);
      cancellation.throwIfCancelled();
      const { figure, overheadTokens } = runtime.currentMeter();
      if (log.length === 0) return { tokensBefore: figure, tokensAfter: figure, removed: 0 };
      const { instructions, targetTokens = (figure + overheadTokens) / 2 } = options;
      const result = await compactOnce(runtime, { reason: "manual", client, task, targetTokens, instructions });
      await runtime.journal?.flush();
      return result;
    } catch (cause) {
      throw cancellation.cancelled ? new LoopError("cancelled", "The compaction was cancelled.", { cause }) : cause;
    } finally {
      release();
    }
  });
}
