import { type AnyTool, agentTool, handoff, type LoopOptions, type ToolContext, ToolRegistry, tool } from "steadyloop";
import { type CrashReport, type ScriptedReplier, scriptedClient } from "steadyloop/testing";
import { expect } from "vitest";
import { z } from "zod";

export const calling = (...names: string[]) => ({ calls: names.map((name) => ({ name, input: {} })) });
export const delegating = (name: string, ...tasks: string[]) => ({
  calls: tasks.map((task) => ({ name, input: { task } })),
});
export const never = () => new Promise<never>(() => {});
export const pointsOf = ({ failures }: CrashReport) =>
  failures.map(({ point }) => point.replace(/^crash \d+ of \d+, /, ""));

/** Charges until it has seen a charge succeed, as a model does that takes "effects unknown" for a failure. */
export const persistent: ScriptedReplier = ({ messages }) => {
  const said = JSON.stringify(messages);
  if (said.includes("Charged.")) return "Paid.";
  const count = (text: string) => said.split(text).length - 1;
  return count("started in the background") > count("effects unknown") ? "Waiting." : calling("charge");
};

/** A service that drops a repeat of a key. */
export function bank(declared: Partial<AnyTool> = {}, keyOf = (call: ToolContext): unknown => call.idempotencyKey) {
  const charges = new Set<unknown>();
  const execute = (_: unknown, call: ToolContext) => charges.add(keyOf(call)) && "Charged.";
  const charge = tool({ ...declared, name: "charge", input: z.object({}), execute } as AnyTool);
  return { charge, charges, check: () => expect(charges.size, "charges").toBe(1) };
}

export const PLACES: Record<string, (charge: AnyTool) => LoopOptions> = {
  "the loop": (charge) => ({ client: scriptedClient(persistent), tools: [charge] }),
  "a registry": (charge) => ({ client: scriptedClient(persistent), tools: new ToolRegistry([charge]) }),
  "the background": (charge) => ({ client: scriptedClient(persistent), tools: [{ ...charge, background: true }] }),
  "a sub-agent": (charge) => ({
    client: scriptedClient([delegating("clerk", "Pay."), "Done."]),
    tools: [agentTool({ name: "clerk", description: "", options: PLACES["the loop"](charge) })],
  }),
  "a background sub-agent": (charge) => ({
    client: scriptedClient(({ messages }) => (messages.length === 1 ? delegating("clerk", "Pay.") : "Done.")),
    tools: [agentTool({ name: "clerk", description: "", background: true, options: PLACES["the loop"](charge) })],
  }),
  "a handoff": (charge) => ({
    client: scriptedClient([calling("billing")]),
    tools: [handoff({ name: "billing", description: "", options: PLACES["the loop"](charge) })],
  }),
};
