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
  ["insufficient_quota", "quota"],
  ["billing_hard_limit_reached", "quota"],
  ["billing_error", "quota"],
  ["tool_use_failed", "bad_reply"],
]);

/** The status that a code stands for, where an error inside a 200 response has none. */
const IMPLIED_STATUS: readonly (readonly [RegExp, number])[] = [
  [/rate_?limit|too_?many_?requests|throttl|resource_exhausted/, 429],
  [/authenticat|invalid_api_key|permission/, 401],
  [/request_too_large/, 413],
  [/timeout|deadline_exceeded/, 408],
  [/invalid_request|invalid_argument|bad_?request|not_?found|content_filter/, 400],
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
  if (kind !== "overflow") return { kind, message, status, param: filled(fields.param) };
  const figures = overflowFigures(text);
  const limitTokens = tokenCount(fields.n_ctx) || figures.limitTokens;
  const promptTokens = tokenCount(fields.n_prompt_tokens) || figures.promptTokens;
  return { kind, message, status, limitTokens, promptTokens };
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
  // No wait helps a request that alone is larger than the allowance for a minute.
  if (status === 429) return /^request too large/i.test(text) ? "too_large" : "rate_limit";
  if (saysOverflow(text)) return "overflow";
  if (/credit balance is too low/i.test(text)) return "quota";
  if (/error parsing tool call/i.test(text)) return "bad_reply";
  if (status === 413) return "too_large";
  if (status === 408 || status === 504) return "timeout";
  return status === 409 || (status >= 500 && status !== 501) ? "server" : "bad_request";
}
