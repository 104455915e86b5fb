import { readFile } from "node:fs/promises";
import { ToolRegistry } from "../../index.js";
import { decodeText, fileTools, shellTool } from "../../node.js";
import type { McpConfig, McpTools } from "../../toolkits/mcp/index.js";
import { onStopRequest } from "../drive/stop-requests.js";
import { UsageError } from "../exit.js";

export type Servers = McpConfig["mcpServers"];

interface Toolbox {
  readonly registry: ToolRegistry;
  close(): Promise<void>;
}

/** Whatever is not a plain read of the project needs approval. */
export async function openTools(
  project: string,
  mcpFile: string | undefined,
  warn: (message: string) => void,
  more: Servers = {},
): Promise<Toolbox> {
  const own = [...fileTools({ root: project, needsApproval: true }), shellTool({ cwd: project })];
  if (mcpFile === undefined && Object.keys(more).length === 0)
    return { registry: new ToolRegistry(own), close: async () => undefined };

  const config = mcpFile === undefined ? { mcpServers: {} } : await readConfig(mcpFile);
  const isExtended = Object.keys(more).length > 0;
  const registry = await startServers(isExtended ? { mcpServers: { ...config.mcpServers, ...more } } : config, warn);
  // The servers' registry follows their changing lists, so the built-in tools join it and not the other way round.
  for (const tool of own) registry.register(tool);
  return { registry, close: () => registry.close() };
}

async function startServers(config: McpConfig, onWarning: (message: string) => void): Promise<McpTools> {
  const { mcpTools } = await import("../../toolkits/mcp/index.js");
  const starting = new AbortController();
  const release = onStopRequest(() => starting.abort());
  try {
    return await mcpTools(config, { needsApproval: true, onWarning, signal: starting.signal });
  } catch (error) {
    const complaint = /^mcpTools\(\) config(.*)/s.exec((error as Error).message)?.[1];
    throw complaint === undefined ? error : new UsageError(`In the --mcp file, config${complaint}`);
  } finally {
    release();
  }
}

/** `mcpTools` checks the shape. */
async function readConfig(path: string): Promise<McpConfig> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw new UsageError(
      `Cannot read the --mcp file ${path}: ${error.code === "ENOENT" ? "it does not exist" : error.code}.`,
    );
  });
  try {
    return JSON.parse(await decodeText(bytes));
  } catch (error) {
    // The parser's message may quote the file, and such files hold keys.
    const place = / at position \d+/.exec((error as Error).message)?.[0] ?? "";
    throw new UsageError(`The --mcp file ${path} is not valid JSON${place}.`);
  }
}
