export { type FileMemoryOptions, fileMemory } from "./memory/file-memory.js";
export { decodeText } from "./stores/decode-text.js";
export { type FileStoreOptions, fileStore } from "./stores/file-store.js";
export {
  attachFile,
  type FileChange,
  type FileToolsOptions,
  type FileWrite,
  fileTools,
  previewFileChange,
} from "./toolkits/files/index.js";
export {
  checkSandbox,
  type ShellInput,
  type ShellResult,
  type ShellToolOptions,
  type ShellToolsOptions,
  shellTool,
  shellTools,
} from "./toolkits/shell/index.js";
export { type SkillsTool, type SkillsToolOptions, skillsTool } from "./toolkits/skills/skills-tool.js";
