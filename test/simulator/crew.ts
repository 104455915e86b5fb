// A call that runs sub-agents. Each has one effect to make, so one that loses its journal shows as a repeat.
import { type AnyTool, type LoopOptions, type ModelClient, runSubAgent, type ToolContext } from "steadyloop";
import { type FactBody, INNER, ON_PURPOSE } from "./facts.js";
import type { Life } from "./life.js";
import type { CallInput } from "./schemas.js";

export async function runCrew({ ticket }: CallInput, call: ToolContext<Life>, act: AnyTool<Life>): Promise<void> {
  const { context: life, callId, signal } = call;
  const member = async (place: number): Promise<FactBody> => {
    // So that those which run together start in another order when the call is repeated.
    await life.dawdle(100, signal);
    const own = { ticket: ticket + place / 10, risky: (ticket + place) % 4 === 0 };
    const { text } = await runSubAgent(call, memberOf(life, own, act), `Job ${own.ticket}`);
    return { type: "sub_agent", callId, task: `Job ${own.ticket}`, answer: text };
  };
  const places = [1, 2, 3].slice(ticket % 3);
  if (places.length > 1) life.count(ticket % 2 ? "sub-agents together" : "sub-agents in turn");
  const answers = ticket % 2 ? await Promise.all(places.map(member)) : [];
  for (const place of places.slice(answers.length)) answers.push(await member(place));
  for (const answer of answers) life.record(answer);
}

export function memberOf(life: Life, input: CallInput, act: AnyTool<Life>): LoopOptions<Life> {
  return {
    client: modelOf(life, input, act.name),
    tools: [act],
    contextWindow: 100_000,
    managers: { pipeline: [], context: { counter: (text) => text.length } },
  };
}

/** It makes its call, and then answers with the task that its conversation holds. */
function modelOf(life: Life, input: CallInput, name: string): ModelClient {
  return {
    model: "crew",
    async generate({ messages }, { signal } = {}) {
      life.record({ type: "sub_request" });
      life.moment();
      await life.dawdle(500, signal);
      if (life.fault("model fails for good", 0.01)) throw new Error(ON_PURPOSE);
      const [task] = messages[0]?.parts ?? [];
      if (task?.type === "text" && messages.some(({ role }) => role === "tool"))
        return { parts: [task], finishReason: "stop" };
      const callId = `${INNER}${life.world.serial()}`;
      return { parts: [{ type: "tool_call", callId, name, input }], finishReason: "tool_calls" };
    },
  };
}
