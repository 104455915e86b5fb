// Holds a request of today's agent against the recorded one. The conversation is for `Fitter` to compare.
import { type Message, textOf } from "../../core/messages.js";
import type { ToolSpec } from "../../core/model.js";
import type { RecordedRequest } from "../../views/request.js";
import type { Stage } from "./stage.js";

/** A request that is not copied: its conversation is the log as it stands. */
export interface Sent extends Omit<RecordedRequest, "messages"> {
  readonly log: readonly Message[];
  readonly transients: readonly Message[];
}

const NONE = "(none)";

export function compareRequests(stage: Stage, recorded: Sent, now: Sent): void {
  stage.compare("the model", recorded.model, now.model);
  stage.compare("the system prompt", recorded.system ?? NONE, now.system ?? NONE);
  if (jsonOf(recorded.tools) !== jsonOf(now.tools)) compareTools(stage, recorded.tools, now.tools);
  stage.compare("the output schema", jsonOf(recorded.outputSchema), jsonOf(now.outputSchema));
  // The other way round, the recorded model may have lacked them.
  if (recorded.strictTools && !now.strictTools && now.tools.length > 0) stage.compare("strict tool calls", "on", "off");
  const [before, after] = [recorded.settings, now.settings] as [Record<string, unknown>, Record<string, unknown>];
  for (const name of Object.keys({ ...before, ...after }))
    if (name !== "providerOptions") stage.compare(`settings.${name}`, jsonOf(before[name]), jsonOf(after[name]));
  if (Object.keys(after.providerOptions ?? {}).length > 0)
    stage.skip("A request has settings.providerOptions, which are not stored, so they were not compared.");
  const [oldTransients, newTransients] = [recorded, now].map(({ transients }) => transients.map(shown).join("\n"));
  stage.compare("the transients", oldTransients || NONE, newTransients || NONE);
}

export function compareToolNames(stage: Stage, recorded: readonly string[], now: readonly string[]): void {
  const standing = (name: string, among: readonly string[]): string =>
    among.includes(name) ? "offered" : "not offered";
  for (const name of new Set([...recorded, ...now]))
    stage.compare(`the tool "${name}"`, standing(name, recorded), standing(name, now));
  const order = (names: readonly string[], others: readonly string[]): string =>
    names.filter((name) => others.includes(name)).join(", ");
  stage.compare("the order of the tools", order(recorded, now), order(now, recorded));
}

function compareTools(stage: Stage, recorded: readonly ToolSpec[], now: readonly ToolSpec[]): void {
  const namesOf = (specs: readonly ToolSpec[]): string[] => specs.map(({ name }) => name);
  compareToolNames(stage, namesOf(recorded), namesOf(now));
  for (const { name, description, inputSchema } of recorded) {
    const own = now.find((spec) => spec.name === name);
    if (!own) continue;
    stage.compare(`the description of "${name}"`, description, own.description);
    stage.compare(`the input schema of "${name}"`, jsonOf(inputSchema), jsonOf(own.inputSchema));
  }
}

export function shown({ parts }: Pick<Message, "parts">): string {
  return parts.every(({ type }) => type === "text") ? textOf(parts) : JSON.stringify(parts);
}

const texts = new WeakMap<object, string>();

/** Most requests have the very tools of the one before. */
export function jsonOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? NONE;
  if (!texts.has(value)) texts.set(value, JSON.stringify(value));
  return texts.get(value) as string;
}
