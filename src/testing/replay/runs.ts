// A run's config for today's agent: what the host passes again, over what was stored.
import type { RunConfig } from "../../agent/options.js";
import { ANSWER_TOOL } from "../../agent/typed-output.js";
import { Cancellation } from "../../core/cancellation.js";
import type { JsonSchema, ToolSpec } from "../../core/model.js";
import type { Schema } from "../../core/schema.js";
import { Flight } from "../../loop/flight.js";
import type { FeedOf } from "../../machine/feeds.js";
import type { Stage } from "./stage.js";

const ANY_ANSWER: Schema = { "~standard": { version: 1, vendor: "steadyloop", validate: (value) => ({ value }) } };

/** Between runs, only the context counts. */
export function ground({ driver, config: { context } }: Stage): void {
  driver.flight = new Flight(new Cancellation(), { context });
}

/** Starts or resumes the run under today's agent. */
export function takeOff(stage: Stage, feed: FeedOf<"input" | "resume">): void {
  const { driver, understudy, config: given } = stage;
  const { context, stopWhen, settings, answerOnLastTurn, maxTurns } = given;
  const { hasWholeConfig } = stage;
  const config = (feed.config || feed.type === "input") && {
    ...feed.config,
    ...(hasWholeConfig && { settings: undefined }),
    ...((hasWholeConfig || answerOnLastTurn !== undefined) && { answerOnLastTurn }),
  };
  const limit = feed.type === "input" &&
    (hasWholeConfig || maxTurns) && { maxTurns: maxTurns && Math.min(maxTurns, Number.MAX_SAFE_INTEGER) };
  // The run stays typed or untyped as it was, since the recorded replies are of that kind.
  if (feed.type === "input" && hasWholeConfig)
    stage.compare("config.output", feed.typed ? "is given" : "(none)", given.output ? "is given" : "(none)");
  understudy.apply({ ...feed, ...(config && { config }), ...limit });
  const { run } = driver;
  const { turnTools, output } = driver.flight;
  const typed = run.typed && (given.output ? given : recordedOutput(stage, output?.json));
  driver.flight = new Flight(new Cancellation(), {
    context,
    stopWhen,
    settings: settings ?? run.config.settings,
    ...(typed && { output: typed.output, outputJsonSchema: typed.outputJsonSchema }),
  });
  // The calls of the open batch are for the tools of its request.
  if (run.batch) driver.flight.turnTools = turnTools;
  driver.detection.startFlight(run);
}

/** The schema as the model was shown it, which makes the same requests and judges nothing. */
function recordedOutput(stage: Stage, known: JsonSchema | undefined): RunConfig {
  const { recording } = stage;
  if (!stage.hasWholeConfig)
    stage.skip("A run had an output schema, which is not stored whole. Pass it as config.output to have it checked.");
  const next = recording.after(stage.next, ({ type }) => type === "request") as FeedOf<"request"> | undefined;
  const head = next?.head ?? stage.head;
  const shown =
    recording.defined<JsonSchema>(head?.outputSchema) ??
    recording.defined<ToolSpec[]>(head?.tools)?.find(({ name }) => name === ANSWER_TOOL)?.inputSchema;
  return { output: ANY_ANSWER, outputJsonSchema: known ?? shown ?? { type: "object" } };
}
