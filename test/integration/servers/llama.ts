import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cachedDirectory } from "./cache.js";
import { installCondaPackage } from "./conda.js";
import { ggufOf } from "./gguf.js";
import { type HubModel, modelLabel } from "./hugging-face.js";
import { runProgram } from "./program.js";
import { answersOk, freePort, LOOPBACK, startServer } from "./server.js";
import { SMOLLM } from "./smollm.js";

const TEMPLATE = fileURLToPath(new URL("chatml-tools.jinja", import.meta.url));
const MODEL_NAME = "smollm2";
export const LLAMA_CPP = { name: "llama.cpp", version: "9222", build: "cpu*" };

export interface LlamaOptions {
  /** Shared equally between the slots. Default: 4096. */
  contextTokens?: number;
  /** How many requests are served at once. Default: 1. */
  slots?: number;
  /** Keeps SmolLM2's own chat template, which has no tools. */
  ownTemplate?: boolean;
  /** Further arguments for `llama-server`. */
  args?: string[];
}

export interface LlamaServer {
  url: string;
  /** The root of the OpenAI-compatible API. */
  baseURL: string;
  model: string;
  /** Whether any slot is at work on a request. */
  isBusy(): Promise<boolean>;
  stop(): Promise<void>;
}

/** Starts `llama-server` with SmolLM2 on loopback, after installing whatever the cache lacks. */
export async function startLlama(options: LlamaOptions = {}): Promise<LlamaServer> {
  const { contextTokens = 4096, slots = 1 } = options;
  const programs = await installCondaPackage(LLAMA_CPP);
  const weights = await quantize(SMOLLM, programs);
  const port = await freePort();
  const url = `http://${LOOPBACK}:${port}`;
  const args = [
    ...["--offline", "--host", LOOPBACK, "--port", String(port)],
    ...["--model", weights, "--alias", MODEL_NAME, "--jinja"],
    ...(options.ownTemplate ? [] : ["--chat-template-file", TEMPLATE]),
    ...["--ctx-size", String(contextTokens), "--parallel", String(slots)],
    // Its threads spin while they wait for each other, so several of them crawl on a busy machine.
    ...["--threads", "1"],
    ...(options.args ?? []),
  ];
  const command = join(programs, "llama-server");
  const { stop } = await startServer({ command, args }, () => answersOk(`${url}/health`));
  return { url, baseURL: `${url}/v1`, model: MODEL_NAME, isBusy: () => isBusy(url), stop };
}

// conda-forge's build targets old processors, and generates about six times faster from 8-bit weights than from 16-bit.
export async function quantize(model: HubModel, programs: string): Promise<string> {
  const fileName = "model.gguf";
  const directory = await cachedDirectory(`${modelLabel(model)}-q8`, async (attempt) => {
    const args = [await ggufOf(model), join(attempt, fileName), "Q8_0"];
    await runProgram({ command: join(programs, "llama-quantize"), args });
  });
  return join(directory, fileName);
}

async function isBusy(url: string): Promise<boolean> {
  const slots = (await (await fetch(`${url}/slots`)).json()) as { is_processing: boolean }[];
  return slots.some((slot) => slot.is_processing);
}
