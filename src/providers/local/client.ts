import { Cancellation } from "../../core/cancellation.js";
import { LoopError, messageOf, ProviderError } from "../../core/errors.js";
import type { GenerateOptions, ModelClient, ModelDelta, ModelReply, ModelRequest } from "../../core/model.js";
import * as s from "../../core/shape.js";
import { type PromptedForm, PromptedRequests } from "../prompted/index.js";
import { stoppingRepetition } from "../runaway.js";
import { chatHistory } from "./chat-history.js";
import { startEngine } from "./engine.js";
import { EngineQueue } from "./engine-queue.js";
import { generate } from "./generate.js";
import { sourceOf } from "./model-file.js";
import { type LocalOptions, optionsShape } from "./options.js";

/** It holds the model in memory until it is closed. Closing a loop does not close it. */
export interface LocalClient extends ModelClient, AsyncDisposable {
  /** Downloads and loads the model now. Otherwise the first run does, and may have to begin without knowing its window. */
  load(options?: { readonly signal?: AbortSignal }): Promise<void>;
  /** The window that was really allocated, in tokens. It loads the model if need be. */
  contextWindow(options?: { readonly signal?: AbortSignal }): Promise<number>;
  /** Frees the model's memory. Requests in flight, and later ones, reject with `closed`. */
  close(): Promise<void>;
}

const FORM: PromptedForm = { constraint: "grammar", seesImages: false };

/**
 * A client that runs a model in this process, through the optional peer `node-llama-cpp`. It serves one request at a
 * time, so share it between loops. Throws `invalid_input` for a bad option or a missing file.
 */
export function local(options: LocalOptions): LocalClient {
  s.check(options, optionsShape, "local() options");
  const { model } = options;
  const source = sourceOf(model);
  const queue = new EngineQueue((signal, onProgress) => startEngine(source, options, signal, onProgress));
  const prompted = new PromptedRequests();

  function reply(request: ModelRequest, listeners: GenerateOptions = {}): Promise<ModelReply> {
    const stop = new Cancellation();
    const release = stop.follow(listeners.signal);
    const caller = { signal: stop.signal, onProgress: listeners.onProgress };
    return queue
      .run(caller, async (engine, signal, onProgress) => {
        const history = chatHistory(prompted.rewrite(request, { ...FORM, listsTools: engine.chats.listsTools }));
        const onDelta = (delta: ModelDelta): void => {
          try {
            if (!signal.aborted) listeners.onDelta?.(delta);
          } catch (error) {
            // As over HTTP, what a listener throws ends the reply. The engine is sure to heed only its signal.
            stop.cancel(error);
          }
          onProgress();
        };
        try {
          return await generate(engine, request, history, { signal, onDelta, onProgress });
        } catch (cause) {
          if (cause instanceof LoopError) throw cause;
          throw new ProviderError("server", `${model} failed to reply: ${messageOf(cause)}`, {
            cause,
            retryable: false,
          });
        }
      })
      .finally(release);
  }

  return {
    model,
    generate: options.stopRepetition === false ? reply : stoppingRepetition(reply),
    async load({ signal }: { readonly signal?: AbortSignal } = {}): Promise<void> {
      await queue.loaded(signal);
    },
    async contextWindow({ signal }: { readonly signal?: AbortSignal } = {}): Promise<number> {
      return (await queue.loaded(signal)).sequence.contextSize;
    },
    supportsOutputSchema: (): boolean => true,
    close: (): Promise<void> => queue.close(),
    [Symbol.asyncDispose]: (): Promise<void> => queue.close(),
  };
}
