import { ProviderError } from "../../core/errors.js";
import { namesMistral } from "../mend/index.js";
import type { Lessons, QuirkRule } from "../refusals/index.js";

/** What only some servers need, and how each says so when it refuses a request. */
export const QUIRKS = {
  nineCharacterIds: { says: /tool.?call.?ids?\b.{0,120}(length (of )?9|\b9 char)/i },
  noUserAfterTool: {
    says: /role \W{0,2}user\W{0,2} after role \W{0,2}tool|must alternate|alternat\w+ (between|user|roles)/i,
  },
  alternatingRoles: {
    says: /must alternate|alternat\w+ (between|user|roles)|(successive|consecutive) \W?(user|assistant)|expected last role|role \W{0,2}(user|assistant)\W{0,2} after role \W{0,2}(user|assistant)/i,
  },
  noSystemRole: { says: /system (role|messages?) (is |are )?not supported|developer instruction is not enabled/i },
  noNullContent: { says: /\bcontent\b.{0,80}\b(null|none|nil)\b|\bNoneType\b/i },
  noToolMedia: {
    says: /image.{0,40}(not |un|only )supported|not (support|a multimodal).{0,30}(image|model)|variant \W?image_url/i,
    warning: "The server refused an image in a tool's result, so the model gets a note in its place.",
  },
  noStreamOptions: { says: /stream_options|include_usage/i },
  maxCompletionTokens: { says: /max_tokens.{0,80}max_completion_tokens\W{0,2} instead/i },
  noReasoningReplay: {
    says: /\breasoning(_content|_details)?\b.{0,60}(unsupported|not (permitted|allowed|supported))|(extra_forbidden|unknown|unrecognized|unexpected).{0,80}\b(reasoning(_content|_details)?|extra_content)\b|(invalid|corrupted) \W?(thought.)?signature/i,
    isVague: true,
  },
  reasoningOnCalls: { says: /missing \W?reasoning_content|reasoning_content.{0,60}(is missing|must be passed back)/i },
  signatureOnCalls: { says: /missing an? \W?thought.?signature/i },
  noStrictMode: {
    says: /invalid schema for|\bstrict\b/i,
    isVague: true,
    warning: "The server refused strict mode, so schemas are sent without it.",
  },
  noResponseFormat: {
    says: /response.?(format|mime type)|json.(schema|mode)|structured outputs?|(parse|compile) grammar|schema conversion failed/i,
    isVague: true,
    warning: "The server refused the schema of the answer, so only the system prompt asks for it.",
  },
} as const satisfies Record<string, QuirkRule>;

export type Quirk = keyof typeof QUIRKS;
export type Quirks = Lessons<Quirk>;

/** What is known before the first request. */
export function knownQuirks(host: string, model: string): Quirk[] {
  return host.endsWith(".mistral.ai") || namesMistral(model) ? ["nineCharacterIds", "noUserAfterTool"] : [];
}

/** The quirks that a failure points to, the likeliest first. A chat template's refusal comes as a 500. */
export function quirksBehind(error: unknown): Quirk[] {
  if (!(error instanceof ProviderError) || (error.kind !== "bad_request" && error.kind !== "server")) return [];
  return (Object.keys(QUIRKS) as Quirk[]).filter((quirk) => QUIRKS[quirk].says.test(error.message));
}
