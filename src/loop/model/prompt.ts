// A system prompt that is a function. Its answer is a feed, so a resumed run has the same one.
import * as s from "../../core/shape.js";
import type { Driver } from "../driver.js";

export function lacksPrompt({ agent, run }: Driver): boolean {
  return typeof agent.system === "function" && !run.prompted;
}

export async function askForPrompt({ agent: { system }, session, flight }: Driver): Promise<void> {
  const info = { context: flight.config.context, metadata: session.machine.metadata };
  const given = await flight.cancellation.race(() => (typeof system === "function" ? system(info) : system));
  s.check(given, s.string, "What options.system returns");
  const text = given?.toWellFormed();
  void session.record(text === session.state.prompt ? { type: "prompt" } : { type: "prompt", text });
}
