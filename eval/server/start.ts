import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { installCondaPackage } from "../../test/integration/servers/conda.js";
import { answersOk, freePort, LOOPBACK, startServer } from "../../test/integration/servers/server.js";
import { fastKernels, LLAMA_BUILD } from "./kernels.js";
import { defaultWeights, MODEL_NAME } from "./weights.js";

/** Small, so that a run outgrows it in seconds. */
export const WINDOW_TOKENS = 1280;
/** One for each set of tools, so that each keeps its prompt in the cache. */
const SLOTS = 5;
// This file runs from eval/.build/eval/server.
const TEMPLATE = new URL("../../../server/smollm2-tools.jinja", import.meta.url);

export interface ModelServer {
  baseURL: string;
  model: string;
  /** All that decides a reply apart from the request. */
  identity: string;
  stop(): Promise<void>;
}

/** Starts `llama-server` on loopback, with a GGUF file and its own template, or else with the default model. */
export async function startModelServer(gguf: string | undefined, threads: number): Promise<ModelServer> {
  const programs = await installCondaPackage({ name: "llama.cpp", version: LLAMA_BUILD, build: "cpu*" });
  const model = gguf ?? MODEL_NAME;
  const template = gguf ? "" : await readFile(TEMPLATE, "utf8");
  const port = await freePort();
  const url = `http://${LOOPBACK}:${port}`;
  const args = [
    ...["--offline", "--host", LOOPBACK, "--port", String(port)],
    ...["--model", gguf ?? (await defaultWeights(programs)), "--alias", model],
    ...["--jinja", ...(gguf ? [] : ["--chat-template", template])],
    ...["--ctx-size", String(WINDOW_TOKENS * SLOTS), "--parallel", String(SLOTS), "--cache-ram", "0"],
    ...["--threads", String(threads)],
  ];
  const env = { ...(await fastKernels(programs)), OMP_NUM_THREADS: String(threads) };
  const { stop } = await startServer({ command: join(programs, "llama-server"), args, env }, () =>
    answersOk(`${url}/health`),
  );
  return { baseURL: `${url}/v1`, model, identity: [LLAMA_BUILD, WINDOW_TOKENS, template].join("\n"), stop };
}
