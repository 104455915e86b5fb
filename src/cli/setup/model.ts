import type { ModelClient } from "../../index.js";
import { UsageError } from "../exit.js";
import type { Choices } from "./choices.js";
import { CONFIG_FILE } from "./config.js";

type Provider = (options: { model: string; baseURL?: string; apiKey?: string }) => ModelClient;

const PROVIDERS = new Map<string, () => Promise<Provider>>([
  ["openai", async () => (await import("../../providers/openai/index.js")).openai],
  ["anthropic", async () => (await import("../../providers/anthropic/index.js")).anthropic],
  ["ollama", async () => (await import("../../providers/ollama/index.js")).ollama],
]);

const NO_MODEL = `No model is named. Set STEADYLOOP_MODEL, or "model" in ${CONFIG_FILE}, or pass one of:
  --model openai:NAME       with OPENAI_API_KEY, or --base-url for a compatible server
  --model anthropic:NAME    with ANTHROPIC_API_KEY
  --model ollama:NAME
  --model local:NAME        a GGUF file or Hugging Face name; needs node-llama-cpp
To watch it work without a model: steadyloop demo`;

/** Only what the user names is used: no key in the environment ever picks a provider. */
export async function connect({ model: spec, baseURL }: Choices): Promise<ModelClient> {
  if (spec === undefined) throw new UsageError(NO_MODEL);
  const [, prefix = "", model = ""] = /^([^:]*):(.+)$/.exec(spec) ?? [];
  if (prefix === "local") return (await import("./local-model.js")).loadLocal(model, baseURL);
  const load = PROVIDERS.get(prefix);
  if (!load)
    throw new UsageError(`The model must be openai:NAME, anthropic:NAME, ollama:NAME or local:NAME, but is "${spec}".`);
  const provider = await load();
  // This key is for a server of the user's choosing, so it never goes to a provider's own.
  const apiKey = baseURL === undefined ? undefined : process.env.STEADYLOOP_API_KEY || undefined;
  try {
    return provider({ model, baseURL, apiKey });
  } catch (error) {
    throw new UsageError((error as Error).message, { cause: error });
  }
}
