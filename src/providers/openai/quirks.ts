import type { ContentPart } from "../../core/messages.js";
import { isImage, namesMistral } from "../mend/index.js";
import type { Lessons, QuirkRule } from "../refusals/index.js";

/** Chat Completions refuses these as unknown, and may do so before it points to Responses. */
const RESPONSES_SETTINGS = ["reasoning", "include", "text.verbosity"];

/** What only some servers need, and how each says so when it refuses a request. */
export const QUIRKS = {
  responsesApi: {
    says: /\bv1\/responses|\bresponses (api|endpoint)|not a chat model|not accessible via the \/chat|chatCompletion operation does not work/i,
    restores: RESPONSES_SETTINGS,
  },
  toolsOnlyInResponses: {
    says: /supported values are: \W?function\W? and \W?custom|missing.{0,30}tools\[\d+\]\.function\W*$/i,
    restores: RESPONSES_SETTINGS,
  },
  nineCharacterIds: { says: /tool.?call.?ids?\b.{0,120}(length (of )?9|\b9 char)/i },
  noUserAfterTool: {
    says: /role \W{0,2}user\W{0,2} after role \W{0,2}tool|must alternate|alternat\w+ (between|user|roles)/i,
  },
  alternatingRoles: {
    says: /must alternate|alternat\w+ (between|user|roles)|(successive|consecutive) \W?(user|assistant)|expected last role|role \W{0,2}(user|assistant)\W{0,2} after role \W{0,2}(user|assistant)/i,
  },
  noPrefill: {
    says: /(message|response) prefill|must end with a user message|final assistant content cannot|assistant messages at the end/i,
  },
  noSystemRole: {
    says: /system (role|messages?) (is |are )?not supported|developer instruction is not enabled|not support \W?system\b/i,
  },
  noNullContent: { says: /\bcontent\b.{0,80}\b(null|none|nil)\b|\bNoneType\b/i },
  toolMediaApart: { says: /output of tool call should be|\.output\b.{0,60}\bstring\b/i },
  noFileUrls: {
    says: /\bfile_url\b|error while downloading|failed to download|input_file\W? is not|file type.{0,40}not supported/i,
    warning: "The server would not fetch a file, so the model gets only the addresses of files.",
  },
  noToolFiles: {
    says: /either text or image_url|file type.{0,40}not supported|unsupported (mime|file|content).?(type|\[\]\.type)|variant \W?(file|input_audio)|input_file\W? is not/i,
    warning: "The server refused a file in a tool's result, so the model gets a note in its place.",
  },
  noToolMedia: {
    says: /image.{0,40}(not |un|only )supported|not support.{0,30}(image|vision|multi.?modal)|not a multimodal|variant \W?image_url/i,
    warning: "The server refused an image in a tool's result, so the model gets a note in its place.",
  },
  namedResults: { says: /function.?response\.name|\bname\W? (is required|cannot be empty).{0,40}\btool\b/i },
  toolsAlways: { says: /tool calling without \W?tools|toolConfig field must be defined/i },
  noForcedChoice: {
    says: /tool.choice.{0,80}(not supported|not support|incompatible|unsupported|forces tool use|(must be|only supports?) \W?auto)|(not support|unsupported).{0,40}tool.choice/i,
    warning: "The server refused a forced toolChoice, so the model is asked for the call in words.",
  },
  noCacheMarkers: { says: /cache_control/i },
  noItemReplay: {
    says: /item with id \W?(?!rs_)\w+\W+not found|item\['content'\] is (not an array|empty)|cannot determine type of \W?item/i,
  },
  noEncryptedReasoning: { says: /encrypted.content\W? is not supported|['"`]include['"`]/i },
  noStreamOptions: { says: /stream_options|include_usage/i },
  maxCompletionTokens: { says: /max_tokens.{0,80}max_completion_tokens\W{0,2} instead/i },
  noReasoningReplay: {
    says: /\breasoning(_content|_details)?\b.{0,60}(unsupported|not (permitted|allowed|supported))|(extra_forbidden|unknown|unrecognized|unexpected).{0,80}\b(reasoning(_content|_details)?|extra_content)\b/i,
    isVague: true,
  },
  reasoningOnCalls: {
    says: /missing \W?reasoning_content|reasoning_(content|text).{0,60}(is missing|must be passed back)/i,
  },
  signatureOnCalls: { says: /missing an? \W?thought.?signature/i },
  noStrictMode: {
    says: /invalid schema for (?!function)|\bstrict\b/i,
    isVague: true,
    warning: "The server refused strict mode, so schemas are sent without it.",
  },
  noResponseFormat: {
    says: /response.?(format|mime type)|text\.format|json.(schema|mode)|structured outputs?|(parse|compile) grammar|schema conversion failed/i,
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

/** Whether the server takes this part in a tool's result. If not, the model gets its text or a note. */
export function takesInResult(part: ContentPart, quirks: Quirks): boolean {
  return part.type === "text" || !(quirks.has("noToolMedia") || (quirks.has("noToolFiles") && !isImage(part)));
}
