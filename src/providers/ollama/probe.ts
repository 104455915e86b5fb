import { isObject } from "../../core/json.js";
import type { Endpoint } from "../http/endpoint.js";
import { lookUp } from "../http/look-up.js";
import { filled, tokenCount, wireJson } from "../http/wire-json.js";
import { gapIn, type TemplateGap } from "../prompted/index.js";

/** Whatever the server did not disclose is missing. */
export interface Facts {
  readonly version?: string;
  /** The window that the model was trained for. */
  readonly maxWindow?: number;
  /** The Modelfile's `num_ctx`. */
  readonly ownWindow?: number;
  /** The Modelfile's `SYSTEM`. */
  readonly system?: string;
  readonly seesImages?: boolean;
  readonly takesTools?: boolean;
  /** The template shows the tools, and earlier calls only if they are sent as text. */
  readonly gap?: TemplateGap;
  /** The server only passes requests on to Ollama's cloud. */
  readonly remote?: boolean;
}

/** Neither question makes the server load the model. */
export async function probeModel(endpoint: Endpoint, model: string, signal: AbortSignal): Promise<Facts> {
  const ask = async (path: string, body?: Uint8Array[]): Promise<Record<string, unknown>> => {
    const answer = await lookUp(endpoint, `${endpoint.basePath}/api/${path}`, signal, body);
    return isObject(answer) ? answer : {};
  };
  const [server, shown] = await Promise.all([
    ask("version"),
    ask("show", [new TextEncoder().encode(wireJson({ model }))]),
  ]);
  return {
    version: filled(server.version),
    maxWindow: isObject(shown.model_info) ? maxWindowIn(shown.model_info) : undefined,
    ownWindow: tokenCount(Number(/^num_ctx\s+(\S+)/m.exec(filled(shown.parameters) ?? "")?.[1])) || undefined,
    system: filled(shown.system),
    seesImages: Array.isArray(shown.capabilities) ? shown.capabilities.includes("vision") : undefined,
    takesTools: Array.isArray(shown.capabilities) ? shown.capabilities.includes("tools") : undefined,
    gap: gapIn(shown.template),
    remote: filled(shown.remote_host) !== undefined,
  };
}

/** The key is led by the architecture. Longer keys that end alike describe a vision tower, or the window before scaling. */
function maxWindowIn(info: Record<string, unknown>): number | undefined {
  const named = info[`${filled(info["general.architecture"])}.context_length`];
  const value = named ?? Object.entries(info).find(([key]) => /^[^.]*\.context_length$/.test(key))?.[1];
  return tokenCount(value) || undefined;
}
