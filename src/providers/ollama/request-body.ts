import { LoopError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { ModelRequest, ModelSettings, ToolSpec } from "../../core/model.js";
import { messagesOf } from "../../core/transcript.js";
import { PrefixCache } from "../http/prefix-cache.js";
import { listItems, wireJson } from "../http/wire-json.js";
import { extraFields, offerFor, simplifySchema } from "../mend/index.js";
import { callFormat, wireTool } from "./offer.js";
import type { Terms } from "./served-model.js";
import { wireMessages } from "./wire-messages.js";

interface Fixed {
  readonly model: string;
  readonly think: boolean | string | undefined;
  readonly keepAlive: number | string | undefined;
}

type Fields = Record<string, unknown>;

const OWN_FIELDS = ["model", "messages", "tools", "stream", "truncate", "shift"];
const utf8 = new TextEncoder();

/** Builds request bodies from cached pieces: the system prompt, the conversation and the tools. */
export class BodyEncoder {
  readonly #fixed: Fixed;
  readonly #opening: Uint8Array;
  readonly #withImages: PrefixCache;
  readonly #withoutImages: PrefixCache;
  readonly #tools = new WeakMap<readonly ToolSpec[], Uint8Array>();
  #system: { readonly text: string; readonly bytes: Uint8Array } | undefined;

  constructor(fixed: Fixed) {
    const { model } = fixed;
    const cache = (seesImages: boolean): PrefixCache =>
      new PrefixCache((message, previous) => listItems(wireMessages(message, previous, { model, seesImages })));
    this.#fixed = fixed;
    this.#opening = utf8.encode(`{"model":${wireJson(model)},"messages":[`);
    this.#withImages = cache(true);
    this.#withoutImages = cache(false);
  }

  encode(request: ModelRequest, terms: Terms, stream: boolean): Uint8Array[] {
    // Ollama has no `tool_choice`, so the choice is made by what is offered, and by a grammar.
    const offer = offerFor(request);
    const answer = request.outputSchema && simplifySchema(request.outputSchema, "grammar");
    const format = offer.forced ? callFormat(offer.tools) : answer;
    const fields = wireJson({ stream, format, ...this.#fields(request.settings, terms) });
    // A grammar holds the model to the schema, but does not show it what the fields mean.
    const system = answer
      ? `${request.system || terms.ownSystem || ""}\n\nAnswer with JSON that follows this schema: ${wireJson(answer)}`.trimStart()
      : (request.system ?? "");
    const conversation = terms.seesImages ? this.#withImages : this.#withoutImages;
    const [first, ...rest] = [this.#systemBytes(system), ...conversation.bytesOf(messagesOf(request))].filter(
      (chunk) => chunk.length > 0,
    );
    // Every item is led by a comma, which the first must lose.
    const messages = first ? [first.subarray(1), ...rest] : [];
    return [this.#opening, ...messages, this.#toolBytes(offer.tools), utf8.encode(`,${fields.slice(1)}`)];
  }

  #systemBytes(text: string): Uint8Array {
    if (this.#system?.text !== text) {
      this.#system = { text, bytes: utf8.encode(text && listItems([{ role: "system", content: text }])) };
    }
    return this.#system.bytes;
  }

  /** Closes the list of messages too. */
  #toolBytes(tools: readonly ToolSpec[]): Uint8Array {
    let bytes = this.#tools.get(tools);
    if (!bytes) {
      bytes = utf8.encode(tools.length === 0 ? "]" : `],"tools":${wireJson(tools.map(wireTool))}`);
      this.#tools.set(tools, bytes);
    }
    return bytes;
  }

  #fields(settings: ModelSettings, { window }: Terms): Fields {
    const { options: extraOptions, ...extra } = extrasOf(settings);
    const options = {
      num_ctx: window,
      num_predict: settings.maxOutputTokens,
      temperature: settings.temperature,
      top_p: settings.topP,
      seed: settings.seed,
      // Any list, an empty one too, replaces the stop words of the Modelfile.
      stop: settings.stopSequences?.length ? settings.stopSequences : undefined,
    };
    const { think, keepAlive } = this.#fixed;
    return {
      ...merged({ think, keep_alive: keepAlive }, extra),
      // Left on, the first drops old messages and the second old tokens, and neither says so.
      truncate: false,
      shift: false,
      options: merged(options, extraOptions),
    };
  }
}

function extrasOf(settings: ModelSettings): Fields & { options: Fields } {
  const extra = extraFields(settings, "ollama", OWN_FIELDS);
  const options = extra.options ?? {};
  const refuse = (problem: string): never => {
    throw new LoopError("invalid_input", `settings.providerOptions.ollama.${problem}.`);
  };
  if (!isObject(options)) return refuse("options must be an object, such as { top_k: 20 }");
  if ("num_ctx" in options) {
    refuse("options.num_ctx would hide the window from the loop. Pass contextWindow to ollama() instead");
  }
  return { ...extra, options };
}

/** `null` removes a field. */
function merged(own: Fields, extra: Fields): Fields {
  return { ...own, ...Object.fromEntries(Object.entries(extra).map(([name, value]) => [name, value ?? undefined])) };
}
