import { messageOf, ProviderError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { GenerateOptions, ModelClient, ModelReply, ModelRequest, ModelSettings } from "../../core/model.js";
import * as s from "../../core/shape.js";
import { quirksBehind } from "../../providers/openai/quirks.js";
import { definedFields } from "./defined-fields.js";
import { dialectOf } from "./dialect.js";
import { Exchange, PackageFault } from "./exchange.js";
import { failureOf, isStaleSignature } from "./failures.js";
import { type AiSdkModel, checkedModel } from "./model.js";
import { type AiSdkProviderTool, Offer } from "./offer.js";
import { PromptBuilder } from "./prompt.js";
import { mergeMetadata } from "./provider-data.js";
import type { Metadata, Warning } from "./spec.js";
import { withAllowedThinking } from "./thinking.js";

/** What holds for one model. The settings that every model has are in the loop's `settings`. */
export interface FromAiSdkOptions {
  /** Tools that the provider package defines, such as web search, by name. */
  readonly providerTools?: Readonly<Record<string, AiSdkProviderTool>> | undefined;
  /** For this model only. `settings.providerOptions` are laid over them, field by field. */
  readonly providerOptions?: Readonly<Record<string, object>> | undefined;
  /** Sent with every request. A key among them is hidden in error messages. */
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  /** Default: the provider's, as for the two penalties. */
  readonly topK?: number | undefined;
  readonly presencePenalty?: number | undefined;
  readonly frequencyPenalty?: number | undefined;
  /** The reasoning effort, such as `"low"`. AI SDK 7 only. */
  readonly reasoning?: string | undefined;
  /** In tokens. An AI SDK model does not disclose its window. */
  readonly contextWindow?: number | undefined;
  /**
   * Whether to take calls and `<think>` out of the text. Default true, except for OpenAI's Responses API, Claude and
   * Gemini through their makers' provider packages.
   */
  readonly recoverPrinted?: boolean | undefined;
  /** Hears once of each setting or kind of file that the model was not given. */
  readonly onWarning?: ((message: string) => void) | undefined;
}

const optionsShape = s.options(
  {},
  {
    providerTools: s.record(s.object({ type: s.oneOf("provider"), id: s.name }, { args: s.anyObject })),
    providerOptions: s.record(s.anyObject),
    headers: s.is("an object", isObject),
    topK: s.amount,
    presencePenalty: s.number,
    frequencyPenalty: s.number,
    reasoning: s.name,
    contextWindow: s.positive,
    recoverPrinted: s.boolean,
    onWarning: s.func,
  },
);

/**
 * A client over a language model of AI SDK 6 or 7. It takes a value of the SDK's `LanguageModel` type, and throws
 * `invalid_input` if that turns out to be a model id or to follow another specification.
 */
export function fromAiSdk<Model extends AiSdkModel | string>(
  given: Model & ([Model] extends [string] ? never : unknown),
  options: FromAiSdkOptions = {},
): ModelClient {
  const model = checkedModel(given, "The model given to fromAiSdk()");
  s.check(options, optionsShape, "fromAiSdk() options");
  const dialect = dialectOf(model);
  const prompts = new PromptBuilder(model, dialect);
  const offer = new Offer(dialect, options.providerTools ?? {});
  const recoverPrinted = options.recoverPrinted ?? dialect.printsMarkup;
  const warn = onceEach(options.onWarning);
  const onWarnings = (warnings: readonly Warning[]): void => {
    for (const { type, feature, setting, details, message } of warnings) {
      warn([type, feature ?? setting, details ?? message].filter(Boolean).join(": "));
    }
  };

  async function generate(request: ModelRequest, listeners: GenerateOptions = {}): Promise<ModelReply> {
    const { toolChoice = "auto" } = request.settings;
    const offered = offer.of(request);
    const prompt = await prompts.build(request);
    const wanted = mergeMetadata(options.providerOptions as Metadata | undefined, request.settings.providerOptions);
    const forcesCall = toolChoice !== "auto" && toolChoice !== "none";
    const providerOptions = dialect.isClaude ? withAllowedThinking(wanted, prompt, forcesCall) : wanted;
    const call = {
      ...settingsOf(request.settings, options),
      ...offered,
      ...(providerOptions && { providerOptions }),
      prompt,
    };
    listeners.signal?.throwIfAborted();
    const exchange = new Exchange(model, request, { ...listeners, recoverPrinted, onWarnings });
    try {
      return await (listeners.onDelta ? exchange.streamed(call) : exchange.whole(call));
    } catch (error) {
      listeners.signal?.throwIfAborted();
      if (!(error instanceof PackageFault)) throw error;
      const { cause, inStream } = error;
      const isUnsupported = !inStream && isObject(cause) && cause.name === "AI_UnsupportedFunctionalityError";
      const dropped = isUnsupported && prompts.dropMedia(request, messageOf(cause));
      if (dropped) {
        warn(`unsupported: ${dropped}: the model gets a note in place of such a file`);
        // The package refused before it sent anything, so this is still the one attempt.
        return generate(request, listeners);
      }
      const failure = await failureOf(cause, inStream, model, options.headers);
      if (!inStream && quirksBehind(failure).includes("noToolMedia") && prompts.dropResultMedia(request)) {
        warn("unsupported: media in a tool's result: the model gets a note in their place");
        // This is no retry of a fault: it removes its own cause, and so happens once.
        return generate(request, listeners);
      }
      if (!isStaleSignature(failure) || !prompts.dropSignatures(request)) throw failure;
      throw new ProviderError(failure.kind, failure.message, { status: failure.status, retryable: true });
    }
  }

  const { contextWindow } = options;
  return { model: model.modelId, generate, ...(contextWindow && { contextWindow: async () => contextWindow }) };
}

function settingsOf(settings: ModelSettings, options: FromAiSdkOptions): Record<string, unknown> {
  const { temperature, topP, maxOutputTokens, seed } = settings;
  const { headers, topK, presencePenalty, frequencyPenalty, reasoning } = options;
  const fields = {
    ...{ temperature, topP, maxOutputTokens, seed, headers, topK, presencePenalty, frequencyPenalty, reasoning },
    stopSequences: settings.stopSequences?.length ? [...settings.stopSequences] : undefined,
  };
  // The SDK's middleware for default settings must see a missing one as missing.
  return definedFields(fields);
}

function onceEach(listener: ((text: string) => void) | undefined): (text: string) => void {
  const heard = new Set<string>();
  return (text) => {
    if (!listener || heard.has(text)) return;
    heard.add(text);
    listener(text);
  };
}
