// Decides between two turns whether the run is over. It reads only the machine, so a resumed run decides the same.

import type { RunConfig } from "../../agent/options.js";
import { ANSWER_TOOL, jsonIn, type TypedOutput } from "../../agent/typed-output.js";
import { LoopError } from "../../core/errors.js";
import type { JsonValue } from "../../core/json.js";
import { callsOf, type Message, resultsOf, textOf, textPart } from "../../core/messages.js";
import type { Parsed } from "../../core/schema.js";
import type { RunScope } from "../flight.js";

const MAX_CORRECTIONS = 2;

export async function judgeTurn(scope: RunScope): Promise<void> {
  const { run, output } = scope;
  const last = run.added.at(-1) as Message;
  if (scope.judged === last || last.role === "user" || run.batch) return;
  if (run.outcome && run.outcome.type !== "completed") return;
  if (last.role === "assistant" && !run.outcome) return;
  scope.judged = last;
  if (output) await (last.role === "tool" ? judgeAnswerCall : judgeText)(scope, output, last);
  if (last.role !== "tool" || run.outcome) return;
  if (await holds(scope, scope.config.stopWhen, last)) {
    if (output) throw new LoopError("invalid_output", "stopWhen ended the run before the model gave its typed answer.");
    scope.stopped = true;
    scope.machine.apply({ type: "finish" });
  } else if (run.record.turns.length >= scope.firstTurn) {
    // Only after a turn of its own, so that each resume gets somewhere.
    scope.yields = await holds(scope, scope.config.pauseWhen, last);
  }
}

async function holds(scope: RunScope, conditions: RunConfig["stopWhen"], results: Message): Promise<boolean> {
  const { run, cancellation } = scope;
  const reply = run.added.at(-2) as Message;
  for (const condition of [conditions ?? []].flat()) {
    const { turns, usage } = run.record;
    const info = {
      turn: turns.length,
      text: textOf(reply.parts),
      calls: callsOf(reply),
      results: resultsOf(results),
      usage,
    };
    if (await cancellation.race(() => condition(info))) return true;
  }
  return false;
}

async function judgeAnswerCall(scope: RunScope, output: TypedOutput, message: Message): Promise<void> {
  const results = resultsOf(message).filter((result) => result.name === ANSWER_TOOL);
  if (results.length === 0) return;
  const accepted = results.findLast((result) => !result.isError);
  const call = callsOf(scope.run.added.at(-2) as Message).find(({ callId }) => callId === accepted?.callId);
  if (call && (await tryAnswer(scope, output, call.input)).ok) return;
  assertMayCorrect(scope, 0, textOf(results[0]?.content ?? []));
}

async function judgeText(scope: RunScope, output: TypedOutput, reply: Message): Promise<void> {
  const text = textOf(reply.parts).trim();
  const json = jsonIn(text);
  // Plain text can be the answer to a string schema, but half a reply or broken JSON cannot.
  const cut = scope.run.record.turns.at(-1)?.finishReason === "length";
  const broken = json === undefined && (cut || text.startsWith("{"));
  const parsed = broken ? undefined : await tryAnswer(scope, output, json === undefined ? text : json);
  if (parsed?.ok) return;
  const problems = parsed && json !== undefined ? parsed.problems : `- it ${cut ? "was cut off" : "is not JSON"}`;
  assertMayCorrect(scope, 1, problems);
  const how = scope.toolset.outputSchema
    ? "Reply with the corrected JSON and nothing else."
    : `Call ${ANSWER_TOOL} with your answer.`;
  const parts = [textPart(`Your answer does not have the required form:\n${problems}\n${how}`)];
  scope.machine.inject({
    id: scope.runtime.ids.next("message"),
    role: "user",
    parts,
    metadata: { source: "correction" },
  });
}

async function tryAnswer(scope: RunScope, output: TypedOutput, answer: JsonValue): Promise<Parsed> {
  const parsed = await scope.cancellation.race(() => output.parse(answer));
  if (parsed.ok) {
    scope.machine.apply({ type: "finish", answer });
    scope.outputValue = parsed.value;
  }
  return parsed;
}

/** `unlogged`: bad answers that have left no trace in the run's messages yet. */
function assertMayCorrect({ run }: RunScope, unlogged: number, problems: string): void {
  const isBad = (message: Message): boolean =>
    message.metadata?.source === "correction" ||
    resultsOf(message).some((result) => result.name === ANSWER_TOOL && result.isError);
  const bad = run.added.filter(isBad).length + unlogged;
  if (bad <= MAX_CORRECTIONS && run.record.turns.length < run.maxTurns) return;
  throw new LoopError(
    "invalid_output",
    `The model gave no answer that fits the output schema (attempts: ${bad}). The last one:\n${problems}`,
  );
}
