// Two researchers work together, a third digs in the background, and the typed report is shown as it grows.
// The models are scripted. For a real model, give `rateLimit` a client such as openai({ model }).
import { agentTool, BareLoop, type ModelClient, rateLimit, runSubAgent, textOf, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

const library: Record<string, string> = {
  cost: "A heat pump costs about twice as much to install as a gas boiler.",
  efficiency: "A heat pump gives about three units of heat for each unit of power.",
  winter: "Heat pumps still beat electric radiators at twenty degrees below zero.",
};

/** It cites what it has read, as a provider's own web search would. */
const reader: ModelClient = {
  model: "reader",
  async generate({ messages }) {
    const topic = textOf(messages[0]?.parts ?? []);
    await new Promise((resolve) => setTimeout(resolve, topic === "winter" ? 300 : 20));
    const source = { type: "source", url: `https://example.com/${topic}`, title: topic } as const;
    return { parts: [{ type: "text", text: library[topic] ?? "Nothing found." }, source], finishReason: "stop" };
  },
};
// All researchers share one limit.
const researcher = {
  client: rateLimit(reader, { requestsPerMinute: 600, concurrency: 2 }),
  system: "Find one thing out, and cite it.",
};

const survey = tool({
  name: "survey",
  description: "Has one researcher look into each topic",
  input: z.object({ topics: z.array(z.string()).max(5) }),
  readOnly: true,
  execute: ({ topics }, call) =>
    Promise.all(
      topics.map(async (topic) => {
        const { text, sources } = await runSubAgent(call, researcher, topic);
        return { topic, text, sources: sources.map(({ url }) => url) };
      }),
    ),
});
const dig = agentTool({
  name: "dig",
  description: "Looks deeply into one topic. It is slow, so start it first",
  options: researcher,
  readOnly: true,
  background: true,
});

const Report = z.object({ title: z.string(), findings: z.array(z.string()) });
const lead = scriptedClient(({ messages }) => {
  const said = JSON.stringify(messages);
  if (!said.includes("tool_result")) {
    return {
      calls: [
        { name: "dig", input: { task: "winter" } },
        { name: "survey", input: { topics: ["cost", "efficiency"] } },
      ],
    };
  }
  const findings = Object.values(library).filter((fact) => said.includes(fact));
  return { calls: [{ name: "final_answer", input: { title: "Heat pumps", findings } }] };
});

await using loop = new BareLoop({ client: lead, tools: [survey, dig], managers: { budget: { tokens: 100_000 } } });
const sources = new Set<string | undefined>();
loop.on("source", ({ url }) => sources.add(url));
loop.on("background_end", ({ name }) => console.log(`${name} has finished, so the report is written again.`));

const stream = loop.stream("Should I buy a heat pump?", { output: Report });
let shown = 0;
for await (const { findings = [] } of stream.partialOutput) {
  if (findings.length > shown) console.log(`Findings so far: ${findings.length}`);
  shown = findings.length;
}
const run = await stream.result;
if (run.status === "completed") console.log([run.output.title, ...run.output.findings].join("\n- "));
console.log(`Sources: ${[...sources].sort().join(", ")}`);
