import { isObject, type JsonObject } from "../../../core/json.js";
import { extraFields } from "../../mend/index.js";
import type { Fields } from "../../refusals/index.js";
import { templateReasoning } from "../hosts.js";
import type { WireFormat } from "../wire-format.js";
import { inputItems } from "./input-items.js";

const OWN_FIELDS = ["model", "messages", "input", "instructions", "tools", "stream"];
/** Chat Completions takes these, and Responses has nothing like them. */
const CHAT_ONLY = "stop seed n frequency_penalty presence_penalty logit_bias modalities audio prediction".split(" ");
/** OpenAI refuses a lower limit. */
const MIN_OUTPUT_TOKENS = 16;

export const RESPONSES: WireFormat = {
  listField: "input",
  systemField: "instructions",
  items: inputItems,
  // Unless it is told otherwise, this API makes a tool strict, and so every optional field required.
  tool: (definition) => ({ type: "function", ...definition, strict: definition.strict ?? false }),
  impliedTools({ settings }) {
    const search = settings.providerOptions?.openai?.web_search_options;
    if (!isObject(search)) return [];
    const { approximate, ...location } = fieldsOf(search.user_location);
    const user_location = search.user_location ? { ...location, ...fieldsOf(approximate) } : undefined;
    return [{ type: "web_search", ...search, user_location }];
  },
  fields(settings, { stream, toolChoice, answer, cacheKey, isLlamaCpp }, { official, quirks }) {
    const { reasoning, maxOutputTokens: limit } = settings;
    const { logprobs, ...extra } = fromChatOptions(extraFields(settings, "openai", OWN_FIELDS));
    const include = [
      // The history is ours, and must not depend on what the provider keeps. So reasoning travels with it, encrypted.
      ...(quirks.has("noEncryptedReasoning") ? [] : ["reasoning.encrypted_content"]),
      ...(logprobs ? ["message.output_text.logprobs"] : []),
    ];
    const own: Fields = {
      tool_choice: typeof toolChoice === "object" ? { type: "function", ...toolChoice } : toolChoice,
      text: answer && { format: { type: "json_schema", ...answer, strict: answer.strict ?? false } },
      // llama.cpp ignores `text`, and passes this on to its Chat Completions.
      response_format: isLlamaCpp && answer ? { type: "json_schema", json_schema: answer } : undefined,
      temperature: settings.temperature,
      top_p: settings.topP,
      max_output_tokens: official && limit !== undefined ? Math.max(limit, MIN_OUTPUT_TOKENS) : limit,
      stop: settings.stopSequences?.length ? settings.stopSequences : undefined,
      seed: settings.seed,
      ...(reasoning && (isLlamaCpp ? templateReasoning(reasoning) : { reasoning: { effort: reasoning } })),
      prompt_cache_key: cacheKey,
      store: false,
      include: include.length > 0 ? include : undefined,
      stream,
    };
    const fields = { ...own };
    for (const [name, value] of Object.entries(extra)) if (value !== undefined) fields[name] = merged(own[name], value);
    if (!stream) fields.stream_options = undefined;
    const leftOut = CHAT_ONLY.filter((name) => fields[name] !== undefined);
    for (const name of leftOut) fields[name] = undefined;
    return { fields, leftOut };
  },
};

/** The caller's options may have been written for Chat Completions, before the server asked for this API. */
function fromChatOptions(options: JsonObject): Fields {
  const { reasoning_effort, verbosity, response_format, max_tokens, max_completion_tokens, ...rest } = options;
  const { web_search_options: _, stream_options, tool_choice, ...same } = rest;
  const { include_usage: __, ...streamOptions } = fieldsOf(stream_options);
  const text = { ...(verbosity && { verbosity }), ...(response_format && { format: flat(response_format) }) };
  return {
    max_output_tokens: max_completion_tokens ?? max_tokens,
    ...same,
    reasoning: reasoning_effort ? merged({ effort: reasoning_effort }, same.reasoning ?? {}) : same.reasoning,
    text: Object.keys(text).length > 0 ? merged(text, same.text ?? {}) : same.text,
    tool_choice: flat(tool_choice),
    stream_options: Object.keys(streamOptions).length > 0 ? streamOptions : undefined,
  };
}

/** Chat wraps the details in a field that is named after the type, and Responses does not. */
function flat(value: unknown): unknown {
  if (!isObject(value) || !isObject(value[String(value.type)])) return value;
  return { type: value.type, ...fieldsOf(value[String(value.type)]) };
}

/** `null` removes a field. An object or a list adds to the client's own. */
function merged(own: unknown, given: unknown): unknown {
  if (Array.isArray(own) && Array.isArray(given)) return [...new Set([...own, ...given])];
  return isObject(own) && isObject(given) ? { ...own, ...given } : (given ?? undefined);
}

function fieldsOf(value: unknown): Fields {
  return isObject(value) ? value : {};
}
