export { type LocalClient, local } from "./client.js";
export type { DownloadProgress } from "./model-file.js";
export type { LocalOptions } from "./options.js";
