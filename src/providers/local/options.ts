import * as s from "../../core/shape.js";
import { windowShape } from "../loaded-window.js";
import type { DownloadProgress } from "./model-file.js";

/** For `local()`. They take effect when the model is loaded, which is at `load()` or the first request. */
export interface LocalOptions {
  /** The path of a GGUF file, `"owner/repository:quantization"` on Hugging Face, or `"hf:owner/repository/file.gguf"`. */
  readonly model: string;
  /**
   * The window to load the model with, in tokens; memory use grows with it. It is lowered to the model's maximum. The
   * default is 16,384, and `Infinity` asks for the maximum; these two are also lowered to what memory holds.
   */
  readonly contextWindow?: number | undefined;
  /** The default is node-llama-cpp's, but no more than the cores that this process may use. */
  readonly threads?: number | undefined;
  /** Whether to use a GPU for which a binary is installed. Default true. */
  readonly gpu?: boolean | undefined;
  /** Whether a reply that is stuck on one sentence is cut, as a failed attempt. Default true. */
  readonly stopRepetition?: boolean | undefined;
  /** Where downloads are kept. The default is `~/.node-llama-cpp/models`. */
  readonly directory?: string | undefined;
  /** Called as a download goes on. A model that is on disk already is not downloaded. */
  readonly onDownload?: ((progress: DownloadProgress) => void) | undefined;
}

export const optionsShape = s.options(
  { model: s.name },
  {
    contextWindow: windowShape,
    threads: s.positive,
    gpu: s.boolean,
    stopRepetition: s.boolean,
    directory: s.name,
    onDownload: s.func,
  },
);
