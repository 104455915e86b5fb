export type { Answers, Approval, ApprovalHandler, HostResult } from "./agent/answers.js";
export type { Contributor, TurnInfo } from "./agent/contributor.js";
export { GoalReminder, type GoalReminderOptions } from "./agent/goal-reminder.js";
export { type AgentOptions, type HandoffOptions, handoff } from "./agent/handoff.js";
export type {
  AfterModel,
  BeforeCompact,
  BeforeInput,
  BeforeModel,
  BeforeTool,
  Hooks,
  InputDecision,
  ModelDecision,
  ReplyDecision,
  ToolDecision,
} from "./agent/hooks.js";
export { type ExtractionOptions, LoopManagers, type ManagerOptions } from "./agent/managers.js";
export type {
  LoopOptions,
  OpenOptions,
  ResumeConfig,
  RunConfig,
  RunInput,
  StopCondition,
  SystemPrompt,
  TurnMode,
} from "./agent/options.js";
export { ConstrainedProfile, FrontierProfile, type Profile } from "./agent/profiles.js";
export type { RetryOptions } from "./agent/retry.js";
export type { CompactionRequest, Compactor } from "./context/compactor.js";
export { ContextManager, type ContextOptions, type PruneOptions } from "./context/context-manager.js";
export { defaultCompactor } from "./context/default-compactor.js";
export { type SummarizingOptions, summarizingCompactor } from "./context/summarizing-compactor.js";
export type { Clock } from "./core/clock.js";
export {
  type ErrorCode,
  LoopError,
  ProviderError,
  type ProviderErrorKind,
  type ProviderErrorOptions,
} from "./core/errors.js";
export type { EventType, LoopEvent, Observer, WarningCode } from "./core/events.js";
export type { Channel, Inbox, Letter, LetterMarks } from "./core/inbox.js";
export type { ByName, CallList, CallsOf, CallsTo, DeepPartial, Known, NamedTool } from "./core/inferred.js";
export type { JsonObject, JsonValue } from "./core/json.js";
export type { Embed, ExtractedFact, Memory, MemoryChooser, MemoryEntry } from "./core/memory.js";
export type {
  ContentInput,
  ContentPart,
  FilePart,
  ImagePart,
  MediaInput,
  Message,
  MessageInput,
  Part,
  ProviderToolPart,
  ReasoningPart,
  Role,
  SourcePart,
  TextPart,
  ToolCallPart,
  ToolResult,
  ToolResultPart,
} from "./core/messages.js";
export { callsOf, resultsOf, textOf } from "./core/messages.js";
export type {
  FinishReason,
  GenerateOptions,
  JsonSchema,
  ModelClient,
  ModelDelta,
  ModelReply,
  ModelRequest,
  ModelSettings,
  ReplyPart,
  ToolChoice,
  ToolSpec,
} from "./core/model.js";
export type { CompletedRun, PausedRun, Run, StoppedRun, Waiting } from "./core/run.js";
export type { Schema } from "./core/schema.js";
export type {
  Checkpoint,
  ListQuery,
  ReadOptions,
  SessionInfo,
  SessionPages,
  SessionStore,
  SessionWriter,
  StoredSession,
} from "./core/store.js";
export type { Usage } from "./core/usage.js";
export { type Budget, type BudgetLimits, createBudget } from "./guards/budget.js";
export type { DetectionOptions, Detector, Finding } from "./guards/detector.js";
export type { Price } from "./guards/prices.js";
export { type AgentToolOptions, agentTool } from "./loop/agent-tool.js";
export { BareLoop } from "./loop/bare-loop.js";
export type { CompactionResult } from "./loop/compaction/compact.js";
export type { CompactOptions } from "./loop/compaction/manual.js";
export type { AnswerStream, RunStream } from "./loop/event-stream.js";
export { historyTool } from "./loop/history-tool.js";
export type { Loop } from "./loop/loop.js";
export type { RewindOptions, Rewound } from "./loop/rewind.js";
export type { Steering } from "./loop/steering.js";
export { runSubAgent, type SubAgentConfig } from "./loop/sub-agent.js";
export type { Feed, Outcome } from "./machine/feeds.js";
export { LoopMachine, type Session } from "./machine/machine.js";
export type { TurnRecord } from "./machine/run-history.js";
export type { Snapshot } from "./machine/snapshot.js";
export type { MachineState, Slot } from "./machine/state.js";
export type { Policy, Spend, Step } from "./machine/steps.js";
export { inProcessMemory } from "./memory/in-process.js";
export type { KeywordMemory, MemoryOptions } from "./memory/options.js";
export { rememberTool } from "./memory/remember-tool.js";
export { type RateLimitOptions, rateLimit } from "./providers/rate-limit/client.js";
export { type EffectsOptions, readEffects } from "./session/effects.js";
export { type ForkOptions, forkSession } from "./session/fork.js";
export { type ListOptions, listSessions, type SessionList, type SessionSummary } from "./session/list.js";
export {
  readRequest,
  readSession,
  readTranscript,
  type SessionTranscript,
  type SessionView,
  type TranscriptOptions,
} from "./session/read.js";
export { memoryStore } from "./stores/memory-store.js";
export type { Middleware, ToolCall, ToolOutcome, ToolSession } from "./tools/middleware.js";
export type {
  BreakerOptions,
  MemoizeOptions,
  OutputCapOptions,
  RedactOptions,
  VerifiedPipelineOptions,
  Verifier,
  VerifyOptions,
} from "./tools/pipeline/index.js";
export { breaker, memoize, outputCap, redact, verifiedPipeline, verify } from "./tools/pipeline/index.js";
export {
  type Judgement,
  MAX_RECOVERY_ATTEMPTS,
  type RecoveryOptions,
  type ToolFailure,
  type ToolRetry,
} from "./tools/recovery.js";
export { ToolRegistry } from "./tools/registry.js";
export { type SearchSelectorOptions, searchSelector } from "./tools/search-selector.js";
export type { SelectionInfo, ToolSelector } from "./tools/selector.js";
export { type AnyTool, type Tool, type ToolContext, ToolError, tool } from "./tools/tool.js";
export type { Effect } from "./views/effects.js";
export type { RecordedRequest } from "./views/request.js";
