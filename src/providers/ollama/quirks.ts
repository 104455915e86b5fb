import type { Lessons, QuirkRule } from "../refusals/index.js";

/** What only some models need. Both are about `settings.reasoning`: the client's own `think` is sent as it is. */
export const QUIRKS = {
  noThinkingLevels: {
    says: /think value.{0,40}not supported|invalid think value|cannot unmarshal string.{0,60}\bthink\b/i,
    warning: "The model has no levels of thinking, so settings.reasoning only turns its thinking on or off.",
  },
  noThinking: {
    says: /does not support thinking/i,
    warning: "The model cannot think, so settings.reasoning is left out.",
  },
} as const satisfies Record<string, QuirkRule>;

export type Quirks = Lessons<keyof typeof QUIRKS>;
