import { QUIRKS as CHAT_QUIRKS } from "../../providers/openai/quirks.js";
import type { Lessons, QuirkRule } from "../../providers/refusals/index.js";

/** The refusals that are about the prompt. The rest of a request's form is up to the provider package. */
export const QUIRKS = {
  nineCharacterIds: CHAT_QUIRKS.nineCharacterIds,
  noUserAfterTool: CHAT_QUIRKS.noUserAfterTool,
  noToolMedia: {
    says: CHAT_QUIRKS.noToolMedia.says,
    warning: "unsupported: media in a tool's result: the model gets a note in their place.",
  },
} as const satisfies Record<string, QuirkRule>;

export type Quirks = Lessons<keyof typeof QUIRKS>;
