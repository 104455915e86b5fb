import { statSync } from "node:fs";
import { resolve } from "node:path";
import { LoopError, messageOf, ProviderError } from "../../core/errors.js";
import type { LlamaCpp } from "./peer.js";

/** What `onDownload` gets. */
export interface DownloadProgress {
  readonly downloadedBytes: number;
  readonly totalBytes: number;
}

export type ModelSource = { readonly path: string } | { readonly uri: string };

const REPOSITORY = /^\w[\w.-]*\/\w[\w.-]*(:[\w.-]+)?$/;

/** A name that ends in `.gguf` is a path unless it says `hf:`, so a mistyped path is never sent anywhere. */
export function sourceOf(model: string): ModelSource {
  if (model.startsWith("hf:")) return { uri: model };
  const path = resolve(model);
  if (isFile(path)) return { path };
  if (REPOSITORY.test(model) && !/\.gguf$/i.test(model)) return { uri: `hf:${model}` };
  throw new LoopError(
    "invalid_input",
    `There is no model file at ${path}. Name a GGUF file, or a model on Hugging Face as "owner/repository:quantization" or "hf:owner/repository/file.gguf".`,
  );
}

interface Download {
  readonly directory: string | undefined;
  readonly signal: AbortSignal;
  onProgress(progress: DownloadProgress): void;
}

/** The path of the weights. A model that was downloaded before is found without the network. */
export async function modelFile(source: ModelSource, llamaCpp: LlamaCpp, download: Download): Promise<string> {
  if ("path" in source) return source.path;
  const { directory, signal, onProgress } = download;
  try {
    return await llamaCpp.resolveModelFile(source.uri, {
      directory,
      signal,
      cli: false,
      // The next attempt goes on from there.
      deleteTempFileOnCancel: false,
      onProgress: ({ downloadedSize, totalSize }) =>
        onProgress({ downloadedBytes: downloadedSize, totalBytes: totalSize }),
    });
  } catch (cause) {
    signal.throwIfAborted();
    // The downloader has made its own retries.
    throw new ProviderError(
      "network",
      `${source.uri} could not be downloaded (${messageOf(cause)}). Check the connection, and that the repository holds GGUF files.`,
      { cause, retryable: false },
    );
  }
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
