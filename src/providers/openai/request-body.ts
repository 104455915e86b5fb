import type { JsonSchema, ModelRequest, ModelSettings, ToolSpec } from "../../core/model.js";
import { messagesOf } from "../../core/transcript.js";
import { PrefixCache } from "../http/prefix-cache.js";
import { listItems, wireJson } from "../http/wire-json.js";
import { chosenTool, extraFields, toolAlias } from "../mend/index.js";
import type { Written } from "../refusals/index.js";
import type { Dialect } from "./dialect.js";
import { isAnswerDue } from "./typed-answer.js";
import { closingMessages, messagesAfter, systemMessages } from "./wire-roles.js";
import { type AnswerFormat, answerFormat, wireTool } from "./wire-schemas.js";

const OWN_FIELDS = ["model", "messages", "tools", "stream"];
const utf8 = new TextEncoder();

/** Builds request bodies from cached pieces: the system prompt, the conversation and the tools. */
export class BodyEncoder {
  readonly #dialect: Dialect;
  readonly #conversations: PrefixCache;
  readonly #tools = new WeakMap<readonly ToolSpec[], { readonly strict: boolean; readonly bytes: Uint8Array }>();
  readonly #formats = new WeakMap<JsonSchema, AnswerFormat>();
  readonly #opening: Uint8Array;
  #ending: { readonly fields: string; readonly bytes: Uint8Array } | undefined;
  #system: { readonly text: string; readonly instruction: string; readonly bytes: Uint8Array } | undefined;

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
    this.#opening = utf8.encode(`{"model":${wireJson(dialect.model)},"messages":[`);
    this.#conversations = new PrefixCache((message, previous) => listItems(messagesAfter(previous, message, dialect)));
  }

  encode(request: ModelRequest, stream: boolean): Written {
    const { tools, choice } = this.#offer(request);
    const format = request.outputSchema && this.#format(request.outputSchema);
    const { official } = this.#dialect;
    const answersNow = !official && isAnswerDue(request);
    const asked = {
      // The tools stay in the request, so that the prompt cache still hits.
      tool_choice: answersNow && tools.length > 0 ? "none" : choice,
      response_format: official || answersNow ? format?.responseFormat : undefined,
    };
    const fitted = this.#dialect.quirks.fit(this.#fields(request.settings, asked, stream));
    const fields = wireJson(fitted);
    const view = messagesOf(request);
    const closing = closingMessages(view.transients.at(-1) ?? view.log[view.length - 1], this.#dialect);
    const [conversation, transients] = this.#conversations.bytesOf(view);
    const system = this.#systemBytes(request.system ?? "", format?.instruction ?? "");
    const messages = [system, conversation, transients].filter((chunk) => chunk.length > 0);
    if (closing.length > 0) messages.push(utf8.encode(listItems(closing)));
    // Every item is led by a comma, which the first must lose.
    if (messages[0]) messages[0] = messages[0].subarray(1);
    if (this.#ending?.fields !== fields) this.#ending = { fields, bytes: utf8.encode(`,${fields.slice(1)}`) };
    const body = [this.#opening, ...messages, this.#toolBytes(tools, request.strictTools === true), this.#ending.bytes];
    return { body, fields: fitted, tools };
  }

  /** One message for both, since some templates refuse a second system message. */
  #systemBytes(text: string, instruction: string): Uint8Array {
    if (this.#system?.text !== text || this.#system.instruction !== instruction) {
      const messages = systemMessages([text, instruction].filter(Boolean).join("\n\n"), this.#dialect);
      this.#system = { text, instruction, bytes: utf8.encode(listItems(messages)) };
    }
    return this.#system.bytes;
  }

  /** Closes the list of messages too. An empty `tools` is left out, since servers refuse it. */
  #toolBytes(tools: readonly ToolSpec[], strict: boolean): Uint8Array {
    const cached = this.#tools.get(tools);
    if (cached?.strict === strict) return cached.bytes;
    const wire = tools.map((tool) => wireTool(tool, strict, this.#dialect));
    const bytes = utf8.encode(wire.length === 0 ? "]" : `],"tools":${wireJson(wire)}`);
    this.#tools.set(tools, { strict, bytes });
    return bytes;
  }

  #format(schema: JsonSchema): AnswerFormat {
    const format = this.#formats.get(schema) ?? answerFormat(schema, this.#dialect);
    this.#formats.set(schema, format);
    return format;
  }

  #offer({ tools, settings: { toolChoice } }: ModelRequest): { tools: readonly ToolSpec[]; choice: unknown } {
    if (typeof toolChoice !== "object") return { tools, choice: tools.length > 0 ? toolChoice : undefined };
    const chosen = chosenTool(toolChoice.name, tools);
    // Not every server lets `tool_choice` name a function. llama.cpp, for one, takes only the words.
    return this.#dialect.official
      ? { tools, choice: { type: "function", function: { name: toolAlias(chosen.name) } } }
      : { tools: [chosen], choice: "required" };
  }

  #fields(settings: ModelSettings, asked: object, stream: boolean): Record<string, unknown> {
    const { official, maxTokensField, quirks } = this.#dialect;
    const usualField = official || quirks.has("maxCompletionTokens") ? "max_completion_tokens" : "max_tokens";
    const extra = extraFields(settings, "openai", OWN_FIELDS);
    const fields: Record<string, unknown> = {
      ...asked,
      temperature: settings.temperature,
      top_p: settings.topP,
      [maxTokensField ?? usualField]: settings.maxOutputTokens,
      stop: settings.stopSequences?.length ? settings.stopSequences : undefined,
      seed: settings.seed,
      stream,
      stream_options: quirks.has("noStreamOptions") ? undefined : { include_usage: true },
      ...extra,
    };
    // OpenAI refuses stream options on a request that is not streamed.
    if (!stream) fields.stream_options = undefined;
    for (const field of Object.keys(extra)) if (extra[field] === null) fields[field] = undefined;
    return fields;
  }
}
