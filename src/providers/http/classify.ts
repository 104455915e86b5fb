import type { ProviderErrorKind } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import { overflowFigures, saysOverflow } from "./overflow.js";
import { filled, parseJson, tokenCount } from "./wire-json.js";

/** Enough for any real message, and a bound on the work of the patterns. */
export const SEARCHED_CHARS = 4_096;

export interface Fault {
  readonly kind: ProviderErrorKind;
  /** The server's own words. They may quote a key. */
  readonly message: string;
  readonly status: number | undefined;
  /** The field of the request that the server blames. */
  readonly param?: string;
  /** The wait that the body asks for. */
  readonly retryAfterMs?: number;
  readonly limitTokens?: number;
  readonly promptTokens?: number;
}

export interface Explanation {
  readonly kind?: ProviderErrorKind;
  /** What to do, as whole sentences. */
  readonly advice: string;
}

/** Codes that say more than the status that they come with. */
const DECISIVE_CODES = new Map<string, ProviderErrorKind>([
  ["context_length_exceeded", "overflow"],
  ["exceed_context_size_error", "overflow"],
  ["model_context_window_exceeded", "overflow"],
  ["model_max_prompt_tokens_exceeded", "overflow"],
  ["insufficient_quota", "quota"],
  ["exceeded_current_quota_error", "quota"],
  ["usage_limit_reached", "quota"],
  ["gousagelimiterror", "quota"],
  ["freeusagelimiterror", "quota"],
  ["billing_hard_limit_reached", "quota"],
  ["billing_error", "quota"],
  ["tool_use_failed", "bad_reply"],
  ["output_parse_failed", "bad_reply"],
  ["json_validate_failed", "bad_reply"],
  // Z.ai numbers its errors, and words some in Chinese.
  ["1261", "overflow"],
  ["1113", "quota"],
  ["1308", "quota"],
]);

/** The status that a code stands for, where an error inside a 200 response has none. */
const IMPLIED_STATUS: readonly (readonly [RegExp, number])[] = [
  [/rate_?limit|too_?many_?requests|throttl|resource_exhausted/, 429],
  [/authenticat|invalid_api_key|permission/, 401],
  [/request_too_large/, 413],
  [/timeout|deadline_exceeded/, 408],
  [/^invalid_|bad_?request|not_?found|content_filter|policy|image_|invalid_(request|argument)/, 400],
];

/** Reads an error body: status and structured fields first, text second. An error inside a stream has no status. */
export function classify(body: string, httpStatus: number | undefined): Fault {
  const fields = errorFields(parseJson(body));
  const message = wordsOf(fields) ?? body;
  const text = message.slice(0, SEARCHED_CHARS);
  const labels = [fields.code, fields.type, fields.status, fields.status_code];
  const codes = labels.flatMap((label) => filled(label)?.toLowerCase() ?? []);
  const status = httpStatus ?? labels.map(Number).find((label) => label >= 400 && label < 600);

  const kind =
    codes.map((code) => DECISIVE_CODES.get(code)).find(Boolean) ?? kindOf(status ?? impliedStatus(codes, text), text);
  if (kind !== "overflow") return { kind, message, status, param: filled(fields.param), retryAfterMs: waitIn(body) };
  const figures = overflowFigures(text);
  const limitTokens = tokenCount(fields.n_ctx) || figures.limitTokens;
  const promptTokens = tokenCount(fields.n_prompt_tokens) || figures.promptTokens;
  return { kind, message, status, limitTokens, promptTokens };
}

/** Gemini's `retryDelay`, which a router passes on inside a string, or else the wait that the words name. */
function waitIn(body: string): number | undefined {
  const text = body.slice(0, SEARCHED_CHARS * 2);
  const [, amount, unit] =
    /retryDelay\\*": ?\\*"(\d{1,9}(?:\.\d+)?)(s)/.exec(text) ??
    /(?:try again|retry) (?:in|after) (\d{1,9}(?:\.\d+)?) ?(ms|s)(?:ec(?:ond)?s?)?\b/i.exec(text) ??
    [];
  return amount === undefined ? undefined : Math.ceil(Number(amount) * (unit === "ms" ? 1 : 1000));
}

function errorFields(body: unknown): Record<string, unknown> {
  const outer: unknown = Array.isArray(body) ? body[0] : body;
  if (!isObject(outer)) return {};
  return isObject(outer.error) ? outer.error : outer;
}

function wordsOf(fields: Record<string, unknown>): string | undefined {
  const words = filled(fields.message) ?? filled(fields.error) ?? filled(fields.detail);
  // A router says only "Provider returned error", and puts the real one beside it.
  const upstream = isObject(fields.metadata) ? filled(fields.metadata.raw) : undefined;
  return words && upstream ? `${words}: ${wordsOf(errorFields(parseJson(upstream))) ?? upstream}` : words;
}

function impliedStatus(codes: readonly string[], text: string): number {
  const implied = IMPLIED_STATUS.find(([pattern]) => codes.some((code) => pattern.test(code)));
  return implied?.[1] ?? (/rate limit|too many (requests|tokens, please wait)/i.test(text) ? 429 : 500);
}

function kindOf(status: number, text: string): ProviderErrorKind {
  if (status === 401 || status === 403) return "auth";
  if (status === 402) return "quota";
  if (/insufficient balance|monthly usage limit reached|out of budget/i.test(text)) return "quota";
  // No wait helps a request that alone is larger than the allowance for a minute.
  if (status === 429) return /^request too large/i.test(text) ? "too_large" : "rate_limit";
  if (saysOverflow(text)) return "overflow";
  if (/credit balance is too low/i.test(text)) return "quota";
  if (/error parsing tool call/i.test(text)) return "bad_reply";
  // Copilot says no more than this of a conversation that has grown too large.
  if (status === 413) return /^failed to parse request/i.test(text) ? "overflow" : "too_large";
  if (status === 408 || status === 504) return "timeout";
  return status === 409 || (status >= 500 && status !== 501) ? "server" : "bad_request";
}
