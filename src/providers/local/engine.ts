import { availableParallelism } from "node:os";
import { messageOf, ProviderError } from "../../core/errors.js";
import { excerpt } from "../../core/text.js";
import { DEFAULT_WINDOW } from "../loaded-window.js";
import { Chats } from "./chats.js";
import { type DownloadProgress, type ModelSource, modelFile } from "./model-file.js";
import type { LocalOptions } from "./options.js";
import { importLlamaCpp, type Llama, type LlamaCpp, type Model, type Sequence } from "./peer.js";

const MAX_LOG_CHARS = 400;

/** A model in memory, with the one sequence whose cache its requests share. */
export interface Engine {
  readonly llama: Llama;
  readonly model: Model;
  readonly sequence: Sequence;
  readonly chats: Chats;
}

/** The binary comes first, so that nobody downloads gigabytes only to learn that nothing can run them. */
export async function startEngine(
  source: ModelSource,
  options: LocalOptions,
  signal: AbortSignal,
  onProgress: () => void,
): Promise<Engine> {
  const llamaCpp = await importLlamaCpp();
  let firstError: string | undefined;
  const llama = await openBinary(llamaCpp, options, (message) => {
    firstError ??= message;
  });
  // Its default is at least four. Threads that outnumber the cores wait for each other, and run ten times slower.
  if (options.threads === undefined) llama.maxThreads = Math.min(llama.maxThreads, availableParallelism());
  try {
    signal.throwIfAborted();
    const modelPath = await modelFile(source, llamaCpp, {
      directory: options.directory,
      signal,
      onProgress(progress: DownloadProgress): void {
        onProgress();
        options.onDownload?.(progress);
      },
    });
    signal.throwIfAborted();
    const model = await llama.loadModel({ modelPath, loadSignal: signal, onLoadProgress: onProgress });
    const contextSize = sizeFor(options.contextWindow, model.trainContextSize || DEFAULT_WINDOW);
    const context = await model.createContext({ contextSize, threads: options.threads, createSignal: signal });
    const sequence = context.getSequence();
    return { llama, model, sequence, chats: new Chats(llamaCpp, model, sequence) };
  } catch (cause) {
    await llama.dispose();
    signal.throwIfAborted();
    if (cause instanceof ProviderError) throw cause;
    // The error says only that loading failed. The reason is in the log.
    const why = [messageOf(cause), firstError && excerpt(firstError.trim(), MAX_LOG_CHARS)].filter(Boolean).join(": ");
    throw new ProviderError(
      "bad_request",
      `${"path" in source ? source.path : source.uri} could not be loaded (${why}). Check that it is a whole GGUF file of a chat model, and that it fits in memory with this contextWindow.`,
      { cause },
    );
  }
}

export async function stopEngine({ model, llama }: Engine): Promise<void> {
  await model.dispose();
  await llama.dispose();
}

async function openBinary(llamaCpp: LlamaCpp, options: LocalOptions, log: (message: string) => void): Promise<Llama> {
  try {
    return await llamaCpp.getLlama({
      gpu: options.gpu === false ? false : "auto",
      // Left to itself it would fetch llama.cpp and a toolchain, and compile for minutes.
      build: "never",
      skipDownload: true,
      progressLogs: false,
      maxThreads: options.threads,
      logLevel: "error",
      logger: (_, message) => log(message),
    });
  } catch (cause) {
    throw new ProviderError(
      "bad_request",
      `node-llama-cpp has no binary that runs here (${messageOf(cause)}), and local() never builds or downloads one. Install it with its optional dependencies, or run: npx --no node-llama-cpp source download`,
      { cause },
    );
  }
}

/** A size that the caller named is kept or refused. Any other is lowered to what memory holds. */
function sizeFor(wanted: number | undefined, trained: number): number | { readonly max: number } {
  if (wanted === undefined) return { max: Math.min(DEFAULT_WINDOW, trained) };
  return wanted === Infinity ? { max: trained } : Math.min(wanted, trained);
}
