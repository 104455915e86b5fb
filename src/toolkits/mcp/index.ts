export type { McpConfig, McpHttpConfig, McpServerConfig, McpStdioConfig } from "./config.js";
export { type McpTools, mcpTools } from "./mcp-tools.js";
export type { McpToolInfo, McpToolsOptions } from "./options.js";
export { type ReadMcpConfigOptions, readMcpConfig } from "./read-config.js";
