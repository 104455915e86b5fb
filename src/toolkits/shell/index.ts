export type { ShellResult } from "./run-command.js";
export { type ShellInput, type ShellToolOptions, shellTool } from "./shell-tool.js";
