import { isObject } from "../../core/json.js";
import type { Endpoint } from "../http/endpoint.js";
import { lookUp } from "../http/look-up.js";
import { tokenCount } from "../http/wire-json.js";
import { gapIn, type TemplateGap } from "../prompted/index.js";

type Entry = Record<string, unknown>;

/** These choose how OpenRouter serves a model. Other suffixes, such as `:free`, have an entry and window of their own. */
const ROUTING_SUFFIX = /(:(nitro|floor|online))+$/;
/** LM Studio's compatible list has no windows, and only this owner gives it away. */
const LM_STUDIO_OWNER = "organization_owner";

/** Whatever the server did not disclose is missing. */
export interface Facts {
  /** The window that the server gives this model now. What the model could take at most is never an answer. */
  readonly window?: number;
  /** The server is llama.cpp, which takes a GBNF `grammar`. */
  readonly takesGrammar?: boolean;
  /** Whether the chat template shows the model its tools and its earlier calls. */
  readonly takesTools?: boolean;
  /** The template shows the tools, and earlier calls only if they are sent as text. */
  readonly gap?: TemplateGap;
  readonly seesImages?: boolean;
}

export async function probeServer(endpoint: Endpoint, model: string, signal: AbortSignal): Promise<Facts> {
  const answer = await lookUp(endpoint, `${endpoint.basePath}/models`, signal);
  // Together gives the list bare.
  const list = entriesOf(Array.isArray(answer) ? { data: answer } : answer, "data");
  // Mistral. LM Studio's own lists have this field too, but there it is only what the model could take.
  const listed = listedWindow(list, model) ?? smallest([entryFor(list, model)?.max_context_length]);
  const takesGrammar = entryFor(list, model)?.owned_by === "llamacpp";
  if (listed !== undefined && !takesGrammar) return { window: listed };

  if (endpoint.basePath.endsWith("/openai") && entryFor(list, model)?.owned_by === "google") {
    return { window: await geminiWindow(endpoint, model, signal) };
  }

  // A server's own API lies beside /v1. What comes before that is a proxy's prefix, and outside it is another service.
  const root = endpoint.basePath.replace(/\/v1$/, "");
  const ask = (path: string): Promise<unknown> => lookUp(endpoint, root + path, signal);
  if (list.some((entry) => entry.owned_by === LM_STUDIO_OWNER)) {
    const window =
      instanceWindow(entriesOf(await ask("/api/v1/models"), "models"), model) ??
      listedWindow(entriesOf(await ask("/api/v0/models"), "data"), model);
    return { window };
  }
  // This describes one model, and among several it may be the wrong one.
  if (list.length > 1) return { window: listed, takesGrammar };
  const props = await ask("/props");
  const caps = field(props, "chat_template_caps");
  return {
    window: listed ?? smallest([field(field(props, "default_generation_settings"), "n_ctx")]),
    takesGrammar: takesGrammar || isObject(caps),
    takesTools: isObject(caps) ? caps.supports_tools !== false && caps.supports_tool_calls !== false : undefined,
    gap: field(caps, "supports_tools") === true ? gapIn(field(props, "chat_template")) : undefined,
    seesImages: field(field(props, "modalities"), "vision") === true,
  };
}

function listedWindow(list: readonly Entry[], model: string): number | undefined {
  const entry = entryFor(list, model);
  // vLLM lists a LoRA adapter without a window.
  const parent = list.find(({ id }) => typeof id === "string" && id === entry?.parent);
  // Hugging Face's router takes the provider after a colon.
  const [, base, provider] = /^(.+):([\w-]+)$/.exec(model) ?? [];
  const offers = entriesOf(base && entryFor(list, base), "providers");
  const named = offers.filter((offer) => offer.provider === provider);
  return windowOf(entry) ?? windowOf(parent) ?? windowOf({ providers: named.length > 0 ? named : offers });
}

function entryFor(list: readonly Entry[], model: string): Entry | undefined {
  const named = (name: string): Entry | undefined =>
    list.find(({ id }) => id === name) ?? list.find(({ aliases }) => Array.isArray(aliases) && aliases.includes(name));
  // With one model, llama.cpp serves it whatever name is asked for.
  const only = list.length === 1 && list[0]?.owned_by === "llamacpp" ? list[0] : undefined;
  return named(model) ?? named(model.replace(ROUTING_SUFFIX, "")) ?? named(`models/${model}`) ?? only;
}

function windowOf(entry: Entry | undefined): number | undefined {
  const limits = field(entry?.capabilities, "limits");
  return smallest([
    field(entry?.meta, "n_ctx"), // llama.cpp
    entry?.max_model_len, // vLLM
    entry?.loaded_context_length, // LM Studio
    entry?.context_length, // OpenRouter, Together, Fireworks, Moonshot
    field(entry?.top_provider, "context_length"),
    entry?.context_window, // Groq, Vercel
    entry?.context_size, // Novita
    entry?.max_input_tokens, // LiteLLM, Anthropic
    field(entry?.metadata, "context_length"), // DeepInfra
    field(limits, "max_prompt_tokens"), // Copilot
    field(limits, "max_context_window_tokens"),
    // Hugging Face's router may choose any of these.
    ...entriesOf(entry, "providers").map((provider) => provider.context_length),
  ]);
}

/** Gemini's compatible list has no windows. Its own API lies one level up, and takes the same key in another header. */
async function geminiWindow(endpoint: Endpoint, model: string, signal: AbortSignal): Promise<number | undefined> {
  const { authorization, ...others } = endpoint.headers;
  const headers = { ...(authorization && { "x-goog-api-key": authorization.replace(/^bearer +/i, "") }), ...others };
  const path = `${endpoint.basePath.slice(0, -"/openai".length)}/models/${encodeURIComponent(model.replace(/^models\//, ""))}`;
  return smallest([field(await lookUp({ ...endpoint, headers }, path, signal), "inputTokenLimit")]);
}

/** LM Studio can load a model several times, with different windows. A request names an instance or the model. */
function instanceWindow(models: readonly Entry[], model: string): number | undefined {
  const instancesOf = (entry: Entry): Entry[] => entriesOf(entry, "loaded_instances");
  const named = models.flatMap(instancesOf).filter(({ id }) => id === model);
  const instances = named.length > 0 ? named : models.filter(({ key }) => key === model).flatMap(instancesOf);
  return smallest(instances.map(({ config }) => field(config, "context_length")));
}

/** Servers write an unknown window as 0, as null or not at all. */
function smallest(values: readonly unknown[]): number | undefined {
  const windows = values.flatMap((value) => tokenCount(value) || []);
  return windows.length > 0 ? windows.reduce((a, b) => Math.min(a, b)) : undefined;
}

function entriesOf(value: unknown, name: string): Entry[] {
  const items = field(value, name);
  return Array.isArray(items) ? items.filter(isObject) : [];
}

function field(value: unknown, name: string): unknown {
  return isObject(value) ? value[name] : undefined;
}
