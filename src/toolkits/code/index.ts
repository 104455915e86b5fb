export { type CodeToolOptions, codeTool } from "./code-tool.js";
