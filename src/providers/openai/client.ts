import { ProviderError } from "../../core/errors.js";
import type { GenerateOptions, ModelClient, ModelReply, ModelRequest } from "../../core/model.js";
import * as s from "../../core/shape.js";
import type { Usage } from "../../core/usage.js";
import { endpointFields, endpointOf, type Service } from "../http/endpoint.js";
import { postForJson } from "../http/json-events.js";
import { type ToolMode, toolModeShape } from "../prompted/index.js";
import { Learner, type Written } from "../refusals/index.js";
import { probeServer } from "./probe.js";
import { knownQuirks, QUIRKS, type Quirks } from "./quirks.js";
import { ReplyBuilder } from "./reply.js";
import { BodyEncoder } from "./request-body.js";
import { ServedModel } from "./served-model.js";

/** For `openai()`. "OpenAI" below is a `baseURL` on `api.openai.com` or a host under it. */
export interface OpenAIOptions {
  /** As the server lists it. */
  readonly model: string;
  /** The root of the API, such as `"http://localhost:8080/v1"`. The default is OpenAI's. */
  readonly baseURL?: string | undefined;
  /** For OpenAI's own origin the default is `OPENAI_API_KEY`. Any other server gets a key only from here. */
  readonly apiKey?: string | undefined;
  /** Sent with every request. They win over the client's own headers. */
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  /** Replaces the built-in HTTP client. `init.body` is a `Uint8Array` of JSON, or nothing in the probe's GET. */
  readonly fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** The field for `maxOutputTokens`. The default is `"max_completion_tokens"` at OpenAI, and `"max_tokens"` elsewhere. */
  readonly maxTokensField?: "max_tokens" | "max_completion_tokens" | undefined;
  /** Whether to ask the server for its context window and its chat template's abilities. Default true. OpenAI itself is never asked. */
  readonly probe?: boolean | undefined;
  /** Whether to take printed tool calls and `<think>` reasoning out of the text. Default true, except at OpenAI. */
  readonly recoverPrinted?: boolean | undefined;
  /** Default `"auto"`: the tools are described in the prompt if llama.cpp says that the chat template has none. */
  readonly toolMode?: ToolMode | undefined;
  /** Whether the server honours `strict` on a tool, so that a profile may ask for it. Default true only at OpenAI. */
  readonly toolConstraints?: boolean | undefined;
  /** Whether to ask for a typed answer by its schema. Default true; false asks by a tool. */
  readonly responseFormat?: boolean | undefined;
}

const SERVICE: Service = {
  baseURL: "https://api.openai.com/v1",
  path: "/chat/completions",
  keyVariable: "OPENAI_API_KEY",
  keyHeader: (key) => ["authorization", `Bearer ${key}`],
};

const optionsShape = s.options(
  { model: s.name },
  {
    ...endpointFields,
    maxTokensField: s.oneOf("max_tokens", "max_completion_tokens"),
    probe: s.boolean,
    recoverPrinted: s.boolean,
    toolMode: toolModeShape,
    toolConstraints: s.boolean,
    responseFormat: s.boolean,
  },
);

/**
 * A client for OpenAI's Chat Completions API, or any server that speaks it.
 * Throws `invalid_input` for a bad option, or if OpenAI itself is meant and there is no key.
 */
export function openai(options: OpenAIOptions): ModelClient {
  s.check(options, optionsShape, "openai() options");
  const { model, toolMode = "auto" } = options;
  const endpoint = endpointOf(SERVICE, options);
  const atOpenAI = /(^|\.)api\.openai\.com$/.test(endpoint.url.hostname);
  const learner = new Learner(QUIRKS, knownQuirks(endpoint.url.hostname, model));
  const encoders = new WeakMap<Quirks, BodyEncoder>();
  const encoderFor = (quirks: Quirks): BodyEncoder => {
    const encoder =
      encoders.get(quirks) ??
      new BodyEncoder({ model, official: atOpenAI, maxTokensField: options.maxTokensField, quirks });
    encoders.set(quirks, encoder);
    return encoder;
  };
  const source = { endpoint, model, recoversPrinted: options.recoverPrinted ?? !atOpenAI };
  const asks = options.probe !== false && !atOpenAI;
  const served = new ServedModel(asks ? (signal) => probeServer(endpoint, model, signal) : undefined, toolMode);

  return {
    model,
    async generate(request: ModelRequest, listeners: GenerateOptions = {}): Promise<ModelReply> {
      const prompted = await served.prompted(request, listeners.signal);
      const write = (quirks: Quirks): Written =>
        encoderFor(quirks).encode(prompted ?? request, listeners.onDelta !== undefined);
      for (;;) {
        const { lessons } = learner;
        const { body } = write(lessons);
        const reply = new ReplyBuilder(prompted ? { ...source, recoversPrinted: true } : source, request, listeners);
        try {
          await postForJson(endpoint, body, reply, listeners.signal);
          return reply.build();
        } catch (error) {
          served.noteFailure(error);
          if (listeners.signal?.aborted) throw error;
          // Only the loop can take back what a failed attempt showed, or count what it cost.
          if (reply.hasOutput || reply.usage) throw withUsage(error, reply.usage);
          if (!learner.learn(error, lessons, write, listeners)) throw error;
        }
      }
    },
    supportsToolConstraints: (): boolean => options.toolConstraints ?? atOpenAI,
    supportsOutputSchema: (): boolean => options.responseFormat !== false,
    async contextWindow({ signal }: { readonly signal?: AbortSignal } = {}): Promise<number | undefined> {
      return served.window(signal);
    },
  };
}

/** An attempt that failed halfway is billed all the same. */
function withUsage(error: unknown, usage: Usage | undefined): unknown {
  return usage && error instanceof ProviderError ? Object.assign(error, { usage }) : error;
}
