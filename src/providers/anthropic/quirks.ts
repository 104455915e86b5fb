import type { Lessons, QuirkRule } from "../refusals/index.js";

/** What only some models and servers refuse, and how they say so. Settings and schemas are in the shared tables. */
export const QUIRKS = {
  noGrammar: {
    says: /compiled grammar|grammar compilation|too complex for compilation|too many (strict tools|optional parameters|parameters with union)|does not support (strict tools|output format)/i,
    warning: "The server refused to enforce the schemas, so only the loop checks them.",
  },
  noForcedChoice: {
    says: /tool_choice.{0,60}not supported|tool_choice forces tool use/i,
    warning: "The server refused a forced call, so the model is asked for the call in words.",
  },
  noBudget: {
    says: /thinking\.type\.enabled\W{0,2} is not supported/i,
    warning: "The server refused a thinking budget, so the model decides how long it thinks.",
  },
  noAdaptiveThinking: {
    says: /adaptive thinking is not supported|thinking\.type\.adaptive\W{0,2} is not supported|tag \Wadaptive\W/i,
    warning: "The server refused adaptive thinking, so the model gets a thinking budget.",
  },
  noDisabledThinking: {
    says: /thinking\.type\.(disabled|between_tools)\W{0,2} is not supported|thinking cannot be (disabled|turned off)/i,
    warning: "The server refused to turn thinking off, so the model thinks at low effort.",
  },
  noSystemMessages: { says: /role \W?system\W? is not supported|unexpected role \W{0,2}system/i },
  noCacheLifetime: {
    says: /\bttl\b.{0,60}(not (permitted|supported|allowed)|unsupported)|(unknown|unsupported|unrecognized).{0,60}\bttl\b/i,
    warning: "The server refused the cache's lifetime, so its default holds.",
  },
  noCacheMarkers: {
    says: /cache_control.{0,60}(not (permitted|supported|allowed)|unsupported)|(not permitted|unknown|unsupported|unrecognized).{0,60}cache_control|not (allow|support) prompt caching/i,
    warning: "The server refused cache markers, so they are left out.",
  },
} as const satisfies Record<string, QuirkRule>;

export type Quirks = Lessons<keyof typeof QUIRKS>;

// The refusals below are about one conversation, so they teach nothing about the server.

export const STALE_THINKING =
  /invalid `?(signature|data)`? in `?(redacted_)?thinking|thinking`? blocks.{0,60}cannot be modified|thinking\.signature/i;

/** The blocks of tools that the server ran, citations, or the bare request that continues a paused turn. */
export const STALE_SERVER_BLOCKS =
  /messages\.\d+.{0,200}(srvtoolu_|mcptoolu_|(server|mcp)_tool_use|\w_tool_result|encrypted_(content|index)|citation|compaction)|tool reference .{0,80}not found|assistant message prefill|final block in an assistant message/is;

export const STALE_CONTAINER =
  /container.{0,80}(expired|not found|does not exist|can only be provided)|(invalid|unknown|expired) container/i;
