import { isObject } from "../../../core/json.js";
import { extraFields } from "../../mend/index.js";
import type { Fields } from "../../refusals/index.js";
import { templateReasoning } from "../hosts.js";
import type { WireFormat } from "../wire-format.js";
import { wireMessages } from "./wire-messages.js";

const OWN_FIELDS = ["model", "messages", "tools", "stream"];

export const CHAT: WireFormat = {
  listField: "messages",
  items: wireMessages,
  tool: (definition) => ({ type: "function", function: definition }),
  fields(settings, { stream, hasTools, toolChoice, answer, cacheKey, isLlamaCpp }, dialect) {
    const { official, maxTokensField, seedField = "seed", quirks } = dialect;
    const usualField = official || quirks.has("maxCompletionTokens") ? "max_completion_tokens" : "max_tokens";
    const reasoning = isLlamaCpp ? templateReasoning : (dialect.reasoning ?? plainEffort);
    const extra = extraFields(settings, "openai", OWN_FIELDS);
    const thinking = settings.reasoning && reasoning(settings.reasoning);
    const fields: Fields = {
      tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice,
      response_format: answer && { type: "json_schema", json_schema: answer },
      temperature: settings.temperature,
      top_p: settings.topP,
      [maxTokensField ?? usualField]: settings.maxOutputTokens,
      stop: settings.stopSequences?.length ? settings.stopSequences : undefined,
      [seedField]: settings.seed,
      ...thinking,
      prompt_cache_key: cacheKey,
      stream,
      stream_options: quirks.has("noStreamOptions") ? undefined : { include_usage: true },
      ...(stream && hasTools && dialect.streamedCallFields),
      ...extra,
    };
    for (const [field, value] of Object.entries(extra)) {
      const own = thinking?.[field];
      if (value === null) fields[field] = undefined;
      // The caller's other arguments for the template, say, must not undo `settings.reasoning`.
      else if (field === "chat_template_kwargs" && isObject(own) && isObject(value))
        fields[field] = { ...own, ...value };
    }
    // OpenAI refuses stream options on a request that is not streamed, and this one on a request without tools.
    if (!stream) fields.stream_options = undefined;
    if (!hasTools) fields.parallel_tool_calls = undefined;
    return { fields, leftOut: [] };
  },
};

function plainEffort(effort: string): Fields {
  return { reasoning_effort: effort };
}
