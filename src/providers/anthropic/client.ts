import { ProviderError } from "../../core/errors.js";
import type { GenerateOptions, ModelClient, ModelReply, ModelRequest } from "../../core/model.js";
import * as s from "../../core/shape.js";
import { messagesOf, type RequestMessages } from "../../core/transcript.js";
import { endpointFields } from "../http/endpoint.js";
import { postForJson } from "../http/json-events.js";
import { ProbeCache } from "../http/probe-cache.js";
import { PrintedFilter } from "../printed/index.js";
import { ANTHROPIC_ORIGIN, anthropicEndpoint } from "./address.js";
import { dialectOf } from "./dialect.js";
import { probeWindow } from "./probe.js";
import { withPrefix } from "./provider-data.js";
import { narrow, refusesThinking } from "./refusals.js";
import { ReplyBuilder } from "./reply.js";
import { BodyEncoder } from "./request-body.js";

/** For `anthropic()`. "Anthropic" below is a `baseURL` on `https://api.anthropic.com`. */
export interface AnthropicOptions {
  /** As the server lists it. Claude's version, and so what a request may hold, is read from this name. */
  readonly model: string;
  /** The root of the API, with or without `/v1`. The default is Anthropic's. */
  readonly baseURL?: string | undefined;
  /** For Anthropic's own origin the default is `ANTHROPIC_API_KEY`. Any other server gets a key only from here. */
  readonly apiKey?: string | undefined;
  /** Sent with every request, such as `anthropic-beta`. They win over the client's own headers. */
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  /** Replaces the built-in HTTP client. `init.body` is a `Uint8Array` of JSON, or nothing in the probe's GET. */
  readonly fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** How long the server is to keep the prompt cached. Default `"5m"`; `false` sends no cache markers. */
  readonly cache?: "5m" | "1h" | false | undefined;
  /** Whether to ask the server for its context window. Default true. */
  readonly probe?: boolean | undefined;
  /** Whether to recover calls and `<think>` reasoning that are printed as text. Default true, except at Anthropic. */
  readonly recoverPrinted?: boolean | undefined;
}

const optionsShape = s.options(
  { model: s.name },
  {
    ...endpointFields,
    cache: s.is('"5m", "1h" or false', (value) => value === "5m" || value === "1h" || value === false),
    probe: s.boolean,
    recoverPrinted: s.boolean,
  },
);

/**
 * A client for Anthropic's Messages API, or any server that speaks it.
 * Throws `invalid_input` for a bad option, or if Anthropic itself is meant and there is no key.
 */
export function anthropic(options: AnthropicOptions): ModelClient {
  s.check(options, optionsShape, "anthropic() options");
  const { model } = options;
  const endpoint = anthropicEndpoint(options);
  const dialect = dialectOf(model, endpoint.url.origin === ANTHROPIC_ORIGIN);
  const recoverPrinted = options.recoverPrinted ?? !dialect.atAnthropic;
  const encoder = new BodyEncoder(dialect, options.cache ?? "5m");
  const window =
    options.probe === false ? undefined : new ProbeCache((signal) => probeWindow(endpoint, dialect, signal));

  async function attempt(
    request: ModelRequest,
    view: RequestMessages,
    listeners: GenerateOptions,
  ): Promise<ModelReply> {
    const { signal, onDelta, onProgress } = listeners;
    // Other requests share the dialect, and may narrow it while this one is in flight.
    const sentAs = { ...dialect };
    const { body, conversation, callable, transients } = encoder.encode(request, view, onDelta !== undefined);
    const droppedThinking = conversation.hasUnrecordedDrop;
    const typedAnswer = request.outputSchema !== undefined;
    const filter = recoverPrinted
      ? new PrintedFilter({ tools: callable, typedAnswer, onDelta, onProgress })
      : undefined;
    const builder = new ReplyBuilder({ endpoint, model, tools: request.tools, listeners, filter });
    try {
      await postForJson(endpoint, body, builder, signal);
      const reply = builder.build();
      return { ...reply, parts: withPrefix(reply.parts, model, { transients, droppedThinking }) };
    } catch (error) {
      window?.noteFailure(error);
      if (signal?.aborted || !(error instanceof ProviderError)) throw error;
      const usage = builder.usage.total;
      // An attempt that failed halfway is billed all the same.
      if (usage) throw Object.assign(error, { usage });
      if (builder.hasBegun) throw error;
      // This is no retry of a fault: each of these removes its own cause, and so happens once.
      const mended = refusesThinking(error) ? conversation.dropThinking() : narrow(dialect, sentAs, error);
      if (!mended) throw error;
      return attempt(request, view, listeners);
    }
  }

  return {
    model,
    async generate(request: ModelRequest, listeners: GenerateOptions = {}): Promise<ModelReply> {
      return attempt(request, messagesOf(request), listeners);
    },
    async contextWindow({ signal }: { readonly signal?: AbortSignal } = {}): Promise<number | undefined> {
      return window?.get(signal);
    },
    supportsToolConstraints: () => dialect.takesGrammar,
    supportsOutputSchema: () => dialect.takesGrammar,
  };
}
