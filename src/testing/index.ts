export { type CallToolOptions, type CallToolResult, callTool } from "./call-tool.js";
export { type CrashReport, type CrashTestOptions, crashTest } from "./crash/crash-test.js";
export type { CrashFailure } from "./crash/failures.js";
export type { CrashScenario } from "./crash/scenario.js";
export { type ReplayOptions, type ReplayResult, replaySession } from "./replay/replay-session.js";
export type { ReplayDifference } from "./replay/report.js";
export {
  type ScriptedClient,
  type ScriptedClientOptions,
  type ScriptedReplier,
  type ScriptedReply,
  scriptedClient,
} from "./scripted-client.js";
export { type StoreCheck, storeConformance } from "./store-conformance.js";
export { validateRequest } from "./validate-request.js";
