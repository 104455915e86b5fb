// An editor passes its MCP servers to every agent unasked, so one that cannot be used must not cost the session.
import type * as acp from "@agentclientprotocol/sdk";
import type { LoopError } from "../../index.js";
import { type McpServerConfig, mcpTools } from "../../toolkits/mcp/index.js";
import type { Servers } from "../setup/tools.js";

export async function serversOf(
  list: readonly acp.McpServer[],
  cwd: string,
  warn: (message: string) => void,
): Promise<Servers> {
  const usable: [string, McpServerConfig][] = [];
  for (const server of list) {
    const config = configOf(server, cwd);
    const problem = config ? await problemWith(config) : "It uses SSE, and not stdio or Streamable HTTP.";
    if (config && !problem) usable.push([server.name, config]);
    else warn(`The editor's MCP server "${server.name}" is left out. ${problem}`);
  }
  return Object.fromEntries(usable);
}

function configOf(server: acp.McpServer, cwd: string): McpServerConfig | undefined {
  if ("command" in server) return { command: server.command, args: server.args, env: byName(server.env), cwd };
  return server.type === "http" ? { url: server.url, headers: byName(server.headers) } : undefined;
}

function byName(pairs: readonly acp.EnvVariable[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}

/** With a signal that has aborted, `mcpTools` checks the settings and loads its package, and starts nothing. */
function problemWith(server: McpServerConfig): Promise<string | undefined> {
  return mcpTools({ mcpServers: { server } }, { signal: AbortSignal.abort() }).then(
    () => undefined,
    ({ code, message }: LoopError) =>
      code === "cancelled" ? undefined : message.replace(/^mcpTools\(\) config.*?\]\./, "Its "),
  );
}
