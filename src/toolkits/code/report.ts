// What the model is told of a program's calls, whatever the program has made of their results.
import { callsOf, type Message, resultsOf, textOf } from "../../core/messages.js";
import { excerpt } from "../../core/text.js";
import { readResult } from "../../loop/program.js";
import type { AnyTool } from "../../tools/tool.js";
import { type Effect, outcomeOf } from "../../views/effects.js";
import { linesOfEffects } from "../../views/effects-note.js";

const MAX_NOTES = 10;

export function reportFailure(why: string, messages: readonly Message[], tools: readonly AnyTool[]): string {
  const effects = writesIn(messages, tools).filter(({ hasRun }) => hasRun);
  const heading = "These calls had run by then, and their effects remain. Do not repeat what has succeeded:";
  const done = effects.length > 0 ? listed(heading, effects) : ["It made no call that changes anything."];
  return [`The program failed. ${why}`, ...done, ...notesIn(messages)].join("\n\n");
}

/** A program may have caught an error, or never looked at a result. */
export function reportSuccess(result: string, messages: readonly Message[], tools: readonly AnyTool[]): string {
  const troubled = writesIn(messages, tools).filter(({ outcome }) => outcome !== "succeeded");
  return [result, ...listed("These calls of the program did not succeed:", troubled), ...notesIn(messages)].join(
    "\n\n",
  );
}

function listed(heading: string, effects: readonly Effect[]): string[] {
  return effects.length > 0 ? [[heading, ...linesOfEffects(effects)].join("\n")] : [];
}

/** The calls to tools that are not read-only. */
function writesIn(messages: readonly Message[], tools: readonly AnyTool[]): (Effect & { hasRun: boolean })[] {
  const writers = new Set(tools.flatMap(({ name, readOnly }) => (readOnly ? [] : name)));
  const inputs = new Map(messages.flatMap(callsOf).map(({ callId, input }) => [callId, input]));
  return messages
    .flatMap(resultsOf)
    .filter(({ name }) => writers.has(name))
    .map((result) => {
      const { callId, name, content, editedInput } = result;
      const [input, outcome] = [editedInput ?? inputs.get(callId) ?? {}, outcomeOf(result)];
      const call = { callId, name, input, runId: "", turn: 0, isRewound: false, result: textOf(content) };
      return { ...call, outcome: outcome ?? "failed", hasRun: outcome !== undefined };
    });
}

function notesIn(messages: readonly Message[]): string[] {
  const notes = messages
    .flatMap(resultsOf)
    .filter(({ content }) => content.length > 1)
    .flatMap((result) =>
      readResult(result).notes.map((note) => `On a call to ${result.name}: ${excerpt(note, 1_000)}`),
    );
  const dropped =
    notes.length > MAX_NOTES ? [`[${notes.length - MAX_NOTES} earlier notes on calls are left out.]`] : [];
  return [...dropped, ...notes.slice(-MAX_NOTES)];
}
