import { isObject } from "../../core/json.js";
import { redactor } from "../../providers/http/secrets.js";
import type { LanguageModel } from "./spec.js";

const HIDDEN = "[redacted]";
/** A word after a name for a credential, a well-known prefix, or a long run of letters and digits. */
const KEY_LIKE =
  /(?<=\b(?:bearer|basic) |(?:key|token|secret)["']?(?: provided)?[:=] ?["']?)[\w.~+/=*-]{6,}|\b(?:sk-|AIza)[\w*-]+|[\w+=-]{20,}/gi;

interface Redaction {
  /** Whether the keys themselves were found. If not, only what looks like one is hidden. */
  readonly knowsKeys: boolean;
  redact(text: string): string;
}

/** Servers quote the key that they refuse, and the specification has no way to ask a model for it. */
export async function redactionFor(
  model: LanguageModel,
  ownHeaders: object | undefined,
  url: unknown,
): Promise<Redaction> {
  const headers = await configuredHeaders(model);
  const query = typeof url === "string" && URL.canParse(url) ? [...new URL(url).searchParams] : [];
  const fields = [...Object.entries(headers ?? {}), ...Object.entries(ownHeaders ?? {}), ...query];
  const hideKnown = redactor(fields.filter((field): field is [string, string] => typeof field[1] === "string"));
  if (headers) return { knowsKeys: true, redact: hideKnown };
  const guess = (word: string): string =>
    model.modelId.includes(word) || /^[a-z]+(_[a-z]+)+$/.test(word) ? word : HIDDEN;
  return { knowsKeys: false, redact: (text) => hideKnown(text).replace(KEY_LIKE, guess) };
}

/** By convention a package keeps the headers of its requests in `config`. A wrapped model does not show them. */
async function configuredHeaders(model: object): Promise<Record<string, unknown> | undefined> {
  try {
    const { config } = model as { readonly config?: { readonly headers?: unknown } };
    const headers: unknown = await (typeof config?.headers === "function" ? config.headers() : config?.headers);
    return isObject(headers) ? headers : undefined;
  } catch {
    return undefined;
  }
}
