import { namesMistral } from "../mend/index.js";

export const THINKING_TYPES = ["adaptive", "enabled", "disabled", "between_tools"] as const;
export type ThinkingType = (typeof THINKING_TYPES)[number];

/** What one model on one server accepts, as far as its name tells. The probe corrects the fields that are not `readonly`. */
export interface Dialect {
  readonly model: string;
  readonly atAnthropic: boolean;
  /** Otherwise the server only imitates the API, and may ignore any part of it in silence. */
  readonly isClaude: boolean;
  /** Its chat template refuses most call ids, and a user message right after tool results. */
  readonly isMistral: boolean;
  readonly takesSampling: boolean;
  readonly takesForcedChoice: boolean;
  /** Strict tools and output schemas, which the server compiles into one grammar. */
  readonly takesGrammar: boolean;
  /** Messages with the role `system` inside the conversation. */
  readonly takesSystemMessages: boolean;
  thinkingTypes: readonly ThinkingType[];
  /** The model's own maximum. */
  outputLimit: number | undefined;
  /** For a model whose maximum is not known. */
  readonly defaultOutputTokens: number;
}

/** Room for thinking and a large file in one reply, and within the limit of every Claude from version 4 on. */
const CLAUDE_OUTPUT_TOKENS = 32_000;
const OTHER_OUTPUT_TOKENS = 8_192;

/** Finds 4.5 in `claude-haiku-4-5-20251001` and in `anthropic/claude-haiku-4.5`, and 3.5 in `claude-3-5-haiku`. */
const VERSION = /claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d))?(?!\d)/i;

export function dialectOf(model: string, atAnthropic: boolean): Dialect {
  const isClaude = atAnthropic || /claude/i.test(model);
  const [, major, minor = "0"] = VERSION.exec(model) ?? [];
  // An unknown version is NaN, which is in none of the ranges below.
  const version = Number(`${major}.${minor}`);
  const claudeTokens = version < 3.5 ? 4_096 : version < 3.7 ? 8_192 : CLAUDE_OUTPUT_TOKENS;
  return {
    model,
    atAnthropic,
    isClaude,
    isMistral: namesMistral(model),
    takesSampling: !(version >= 4.7),
    takesForcedChoice: !(version >= 5.1) || /haiku/i.test(model),
    takesGrammar: atAnthropic && version >= 4.5,
    takesSystemMessages: atAnthropic && version >= 4.8,
    thinkingTypes: isClaude ? claudeThinking(model, version) : ["enabled", "disabled"],
    outputLimit: undefined,
    defaultOutputTokens: isClaude ? claudeTokens : OTHER_OUTPUT_TOKENS,
  };
}

function claudeThinking(model: string, version: number): ThinkingType[] {
  if (version < 3.7) return ["disabled"];
  if (version < 4.6) return ["enabled", "disabled"];
  if (!(version >= 4.7)) return ["adaptive", "enabled", "disabled"];
  if (version >= 5.1 && /sonnet/i.test(model)) return ["adaptive", "between_tools"];
  const alwaysThinks = /fable|mythos/i.test(model) || (version >= 5.1 && !/haiku/i.test(model));
  return alwaysThinks ? ["adaptive"] : ["adaptive", "disabled"];
}
