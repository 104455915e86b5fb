// Uses the feature that the first argument names, and prints the error that it gives.
import { writeFileSync } from "node:fs";
import { BareLoop, memoryStore } from "steadyloop";
import { codeTool } from "steadyloop/code";
import { local } from "steadyloop/local";
import { mcpTools } from "steadyloop/mcp";
import { otelObserver } from "steadyloop/otel";
import { postgresStore } from "steadyloop/postgres";
import { agentActivities } from "steadyloop/temporal";
import { scriptedClient } from "steadyloop/testing";

const client = scriptedClient(["Hello."]);
const features = {
  mcp: () => mcpTools({ mcpServers: {} }),
  otel: () => otelObserver(),
  temporal: () => agentActivities({ store: memoryStore(), setup: () => ({ client }) }).advanceAgentRun({}),
  local() {
    writeFileSync("empty.gguf", "");
    return new BareLoop({ client: local({ model: "empty.gguf" }) }).run("Hello");
  },
  prices: () => new BareLoop({ client, managers: { budget: { usd: 1 } } }).run("Hello"),
  async code() {
    const client = scriptedClient([{ calls: [{ name: "run_code", input: { code: "return 1" } }] }, "Done."]);
    const { messages } = await new BareLoop({ client, tools: [codeTool({ tools: [] })] }).run("Hello");
    throw { code: "error result", message: messages[2].parts[0].content[0].text };
  },
  workflows: () => import("steadyloop/temporal/workflows"),
  postgres: () => postgresStore({ query: () => Promise.reject(new Error("The pool was asked.")) }).list(),
};

try {
  await features[process.argv[2]]();
  console.log("{}");
} catch ({ code, message }) {
  console.log(JSON.stringify({ code, message }));
}
