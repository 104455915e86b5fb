// An orchestrator that sends two researchers out together, then has a reviewer give a typed verdict.
import { agentTool, BareLoop, textOf, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

const ask = (name: string, task: string) => ({ name, input: { task } });
// For a real model, make each of these three openai({ model: "gpt-4.1-mini" }), from "steadyloop/openai".
const leadClient = scriptedClient([
  { calls: [ask("researcher", "SQLite"), ask("researcher", "Postgres")] },
  { calls: [ask("reviewer", "Eight servers write at once, so use Postgres.")] },
  "Use Postgres: SQLite takes one writer at a time.",
]);
const reviewClient = scriptedClient(['{"sound":true,"risk":"One more server to run."}']);
// Sub-agents that run together share their client, so this one answers by the request and not from a list.
const researchClient = scriptedClient(({ messages }) => {
  const parts = messages.flatMap((message) => message.parts);
  const result = parts.find((part) => part.type === "tool_result");
  return result ? textOf(result.content) : { calls: [{ name: "read_notes", input: { topic: textOf(parts) } }] };
});

const notes = { SQLite: "SQLite takes one writer at a time.", Postgres: "Postgres takes many writers at once." };
const readNotes = tool({
  name: "read_notes",
  description: "The team's notes on a database",
  input: z.object({ topic: z.enum(["SQLite", "Postgres"]) }),
  readOnly: true,
  execute: ({ topic }) => notes[topic],
});

const researcher = agentTool({
  name: "researcher",
  description: "Looks into one database, and reports briefly",
  options: { client: researchClient, system: "Report only what the notes say.", tools: [readNotes] },
  config: { maxTurns: 10 },
  readOnly: true,
});
const reviewer = agentTool({
  name: "reviewer",
  description: "Judges a recommendation",
  options: { client: reviewClient, system: "Find the weak point." },
  config: { output: z.object({ sound: z.boolean(), risk: z.string() }) },
  readOnly: true,
});

await using loop = new BareLoop({
  client: leadClient,
  system: "Have each option researched, and your recommendation reviewed.",
  tools: [researcher, reviewer],
  managers: { budget: { tokens: 50_000 } }, // The sub-agents spend from it too.
});
// A sub-agent's events reach these listeners as well, with a parentCallId.
loop.on("tool_start", ({ name, input, parentCallId }) => {
  console.log(`${parentCallId ? "    " : ""}> ${name} ${JSON.stringify(input)}`);
});
loop.on("tool_end", ({ name, content, parentCallId }) => {
  if (!parentCallId) console.log(`< ${name}: ${textOf(content)}`);
});

const run = await loop.run("Which database suits eight servers that all write?");
console.log(run.text);
console.log(`${run.turns} turns of the lead; ${run.usage.inputTokens + run.usage.outputTokens} tokens of all agents.`);
