import { join } from "node:path";
import { cachedDirectory } from "../../test/integration/servers/cache.js";
import { ggufOf } from "../../test/integration/servers/gguf.js";
import { type HubModel, modelLabel } from "../../test/integration/servers/hugging-face.js";
import { runProgram } from "../../test/integration/servers/program.js";
import { SMOLLM } from "../../test/integration/servers/smollm.js";

/** The only size of SmolLM2 that was trained to call functions. */
const MODEL: HubModel = {
  repository: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
  revision: "31b70e2e869a7173562077fd711b654946d38674",
  files: SMOLLM.files,
};

export const MODEL_NAME = "SmolLM2-1.7B-Instruct-Q4_0";

/** Ollama's converter loses how SmolLM2 splits text, and the model then misspells the strings in its calls. */
const TOKENIZER = ["--override-kv", "tokenizer.ggml.pre=str:smollm"];

/** The path of the default model at 4 bits. `programs` is llama.cpp's directory. */
export async function defaultWeights(programs: string): Promise<string> {
  const directory = await cachedDirectory(`${modelLabel(MODEL)}-q4_0`, async (attempt) => {
    const args = [...TOKENIZER, await ggufOf(MODEL), join(attempt, "model.gguf"), "Q4_0"];
    await runProgram({ command: join(programs, "llama-quantize"), args });
  });
  return join(directory, "model.gguf");
}
