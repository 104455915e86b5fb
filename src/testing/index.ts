export { type CallToolOptions, type CallToolResult, callTool } from "./call-tool.js";
export { type ScriptedClient, type ScriptedReplier, type ScriptedReply, type ScriptedClientOptions, scriptedClient } from "./scripted-client.js";
export { type StoreCheck, storeConformance } from "./store-conformance.js";
export { validateRequest } from "./validate-request.js";
