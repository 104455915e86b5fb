import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { ToolRegistry } from "steadyloop";
import { type McpConfig, type McpToolsOptions, mcpTools } from "steadyloop/mcp";
import { callTool } from "steadyloop/testing";
import { onTestFinished } from "vitest";
import { makeServer } from "./protocol.mjs";

export function stdioServer(plan: object = {}) {
  const script = fileURLToPath(new URL("stdio-server.mjs", import.meta.url));
  return { command: process.execPath, args: [script, JSON.stringify(plan)] };
}

/** Runs in this process, on loopback. */
export async function httpServer(plan: object = {}) {
  const handle = makeServer(plan);
  const requests: IncomingMessage[] = [];
  const ran: string[] = [];
  const state = { session: 1, status: 200, silent: false, lostStatus: 404, forgetful: false };
  const server = createServer(async (request, response) => {
    requests.push(request);
    if (state.silent) return;
    if (state.status !== 200) return response.writeHead(state.status).end("No entry");
    if (request.method !== "POST") return response.writeHead(405).end();
    const session = String(state.session);
    if ((request.headers["mcp-session-id"] ?? session) !== session) return response.writeHead(state.lostStatus).end();
    const message = JSON.parse(await text(request));
    if (message.method === "tools/call") {
      if (state.forgetful) {
        state.session++;
        return response.writeHead(state.lostStatus).end();
      }
      ran.push(message.params.name);
      if (message.params.name === "grumble") return response.writeHead(400).end("No such session in the calendar");
    }
    if (message.id === undefined) response.writeHead(202).end();
    else response.writeHead(200, { "content-type": "text/event-stream", "mcp-session-id": session });
    handle(message, (answer: object) => {
      response.write(`data: ${JSON.stringify(answer)}\n\n`);
      if ("id" in answer) response.end();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`, requests, ran, state, stop };
}

export async function connect(mcpServers: McpConfig["mcpServers"], options: McpToolsOptions = {}) {
  const warnings: string[] = [];
  const tools = await mcpTools({ mcpServers }, { onWarning: (message) => warnings.push(message), ...options });
  onTestFinished(() => tools.close());
  return Object.assign(tools, { warnings });
}

export function call(tools: ToolRegistry, name: string, input: object = {}) {
  const tool = tools.get(name);
  if (!tool) throw new Error(`There is no tool ${name} among ${namesIn(tools)}.`);
  return callTool(tool, input);
}

export function namesIn(tools: ToolRegistry): string[] {
  return tools.list().map(({ name }) => name);
}
