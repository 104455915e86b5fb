import type { Contributor, TurnInfo } from "../../agent/contributor.js";
import { goalOf } from "../../agent/goal-reminder.js";
import { Cancellation, withSignal } from "../../core/cancellation.js";
import { contentShape } from "../../core/data-shapes.js";
import { messageOf } from "../../core/errors.js";
import { sealed } from "../../core/json.js";
import { lazyField } from "../../core/lazy.js";
import { type Message, textPart } from "../../core/messages.js";
import * as s from "../../core/shape.js";
import { isThenable } from "../../core/thenable.js";
import type { RunScope } from "../flight.js";
import { isBlank } from "../input.js";

const CONTRIBUTOR_TIMEOUT_MS = 30_000;
const LAST_TURN = "This is your last turn, and there is no time for more work. Give your best final answer now.";
/** A small model in a loop takes "give your answer" for one more call. A typed answer is no sentence, so it goes without. */
const HOW_TO_ANSWER = "If the task is done, reply now in a plain sentence, with no tool call.";

/** Asks each contributor once for this turn. One that fails is left out, with a warning. */
export async function gatherTransients(
  scope: RunScope,
  turn: number,
  loopWarning: string | undefined,
): Promise<Message[]> {
  const transients: Message[] = [];
  for (const contributor of scope.runtime.contributors) {
    try {
      const asked = ask(scope, contributor, turn);
      const given = isThenable(asked) ? await asked : asked;
      if (!given) continue;
      const parts = typeof given === "string" ? [textPart(given)] : (given as Message["parts"]);
      s.check(parts, contentShape, "Its contribution");
      if (!isBlank({ parts })) transients.push(transient(scope, parts, transients.length));
    } catch (error) {
      scope.cancellation.throwIfCancelled();
      scope.runtime.events.warn(
        "contributor_failed",
        `A contributor was left out of turn ${turn}: ${messageOf(error)}`,
      );
    }
  }
  const warning = loopWarning && loopNotice(scope, loopWarning);
  for (const notice of [warning, scope.mustAnswer && `[${LAST_TURN}]`]) {
    if (notice) transients.push(transient(scope, [textPart(notice)], transients.length));
  }
  return transients;
}

/** Without the task, a small model that is told to answer no longer knows the question. */
function loopNotice({ task, output }: RunScope, warning: string): string {
  const goal = goalOf(task);
  return [`[${warning}]`, goal && `You were asked: ${goal}`, !output && HOW_TO_ANSWER].filter(Boolean).join("\n");
}

function transient({ run }: RunScope, parts: Message["parts"], place: number): Message {
  const id = `${run.record.id}_transient_${run.record.turns.length + 1}_${place}`;
  return sealed({ id, role: "user", parts, metadata: { source: "transient" } });
}

const withConversation = lazyField("conversation", (scope: RunScope) => scope.machine.conversation);

function ask(scope: RunScope, contributor: Contributor, turn: number): unknown {
  const own = new Cancellation();
  const info: TurnInfo = withSignal(
    withConversation({ turn, task: scope.task, context: scope.config.context }, scope),
    own,
  );
  const given = typeof contributor === "function" ? contributor(info) : contributor.contribute(info);
  // Most contributors answer at once, and then there is no need for a timer.
  if (!isThenable(given)) return given;
  // If the contributor has itself cancelled the run, nothing below will look at its promise.
  Promise.resolve(given).catch(() => undefined);
  const error = (): Error => new Error(`It did not answer within ${CONTRIBUTOR_TIMEOUT_MS} ms.`);
  return scope.cancellation.within(
    { clock: scope.runtime.clock, timeoutMs: CONTRIBUTOR_TIMEOUT_MS, error },
    (inner) => {
      inner.onCancel((reason) => own.cancel(reason));
      return given;
    },
  );
}
