export { type AgUiHandlerOptions, agUiHandler } from "./handler.js";
export type { AgUiInput } from "./input.js";
