import { join } from "node:path";
import { installCondaPackage } from "./conda.js";
import { ggufOf } from "./gguf.js";
import type { HubModel } from "./hugging-face.js";
import { LLAMA_CPP } from "./llama.js";
import { answersOk, freePort, LOOPBACK, startServer } from "./server.js";

/** An embedding model of 23 million parameters and 384 dimensions, by Sentence Transformers, under Apache 2.0. */
const MINILM: HubModel = {
  repository: "sentence-transformers/all-MiniLM-L6-v2",
  revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
  files: ["config.json", "model.safetensors", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"],
  // Ollama's converter takes the pooling module's config.json for the model's, so the server is told the pooling.
  ownFiles: { "modules.json": "[]" },
};

export interface EmbeddingServer {
  /** The root of the OpenAI-compatible API. */
  baseURL: string;
  model: string;
  stop(): Promise<void>;
}

/** Starts `llama-server` with all-MiniLM-L6-v2 on loopback, after installing whatever the cache lacks. */
export async function startMiniLm(): Promise<EmbeddingServer> {
  const command = join(await installCondaPackage(LLAMA_CPP), "llama-server");
  const port = await freePort();
  const [url, model] = [`http://${LOOPBACK}:${port}`, "all-MiniLM-L6-v2"];
  const args = [
    ...["--offline", "--host", LOOPBACK, "--port", String(port), "--threads", "1"],
    ...["--model", await ggufOf(MINILM), "--alias", model, "--embeddings", "--pooling", "mean"],
  ];
  const { stop } = await startServer({ command, args }, () => answersOk(`${url}/health`));
  return { baseURL: `${url}/v1`, model, stop };
}
