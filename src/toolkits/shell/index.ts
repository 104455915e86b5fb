export type { ShellInput, ShellToolOptions, ShellToolsOptions } from "./options.js";
export type { ShellResult } from "./run-command.js";
export { checkSandbox, shellTool } from "./shell-tool.js";
export { shellTools } from "./shell-tools.js";
