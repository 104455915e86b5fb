export { attachFile } from "./attach-file.js";
export { type FileToolsOptions, fileTools } from "./file-tools.js";
export { type FileChange, previewFileChange } from "./preview.js";
export type { FileWrite } from "./writer.js";
