// Typed answers for a batch of tickets under one budget. What the budget does not cover is kept for the next batch.
import { BareLoop, type Budget, createBudget, LoopError } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

const usage = { inputTokens: 350, outputTokens: 50 };
// For a real model: const client = openai({ model: "gpt-4.1-mini" }), from "steadyloop/openai".
const client = scriptedClient([
  { text: '{"team":"billing","urgent":true}', usage },
  { text: '{"team":"couriers","urgent":false}', usage }, // No such team: the model is told, and tries again.
  { text: '{"team":"shipping","urgent":false}', usage },
]);

const Triage = z.object({ team: z.enum(["billing", "shipping", "product"]), urgent: z.boolean() });
type Triage = z.infer<typeof Triage>;

async function triage(ticket: string, budget: Budget): Promise<Triage> {
  // A loop is one conversation, so each ticket gets its own.
  await using loop = new BareLoop({ client, system: "Route the support ticket.", managers: { budget } });
  const run = await loop.run(ticket, { output: Triage });
  if (run.status !== "completed") throw new Error("A run without tools does not pause.");
  return run.output;
}

const queue = ["I was charged twice.", "Where is my parcel?", "Add a dark mode.", "My invoice is wrong."];
const tokens = 1_000;
const budget = createBudget({ tokens });
const left: string[] = [];
for (const ticket of queue) {
  try {
    const { team, urgent } = await triage(ticket, budget);
    console.log(`${team}${urgent ? ", urgent" : ""}: ${ticket}`);
  } catch (error) {
    if (!(error instanceof LoopError)) throw error;
    // A spent budget refuses each further request before it is sent, so the tickets that are left cost nothing.
    if (error.code === "budget_exhausted") left.push(ticket);
    else console.log(`failed with ${error.code}: ${ticket}`);
  }
}
// The request that crosses the limit still completes.
console.log(`Spent ${budget.spent.tokens} tokens of ${tokens}.`);
console.log(`Left for the next batch: ${JSON.stringify(left)}`);
