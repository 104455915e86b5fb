import { isObject } from "../../core/json.js";
import type { Message } from "../../core/messages.js";
import type { JsonSchema, ModelRequest, ToolSpec } from "../../core/model.js";
import type { RequestMessages } from "../../core/transcript.js";
import { wireJson } from "../http/wire-json.js";
import { Conversation } from "./conversation.js";
import type { Dialect } from "./dialect.js";
import { type Choice, choiceOf, OfferCache } from "./offer.js";
import { providerOptionsOf, settingsFields } from "./settings.js";
import { type Block, contentBlocks, textBlock } from "./wire-content.js";
import { CLOSE_MESSAGE, encodeBlocks } from "./wire-messages.js";

type CacheLifetime = "5m" | "1h";

interface EncodedRequest {
  readonly body: readonly Uint8Array[];
  readonly conversation: Conversation;
  /** The tools that the model may call in this request. */
  readonly callable: readonly ToolSpec[];
  /** The blocks after the history. */
  readonly transients: readonly Block[];
}

const utf8 = new TextEncoder();

/** Builds request bodies from cached pieces: the tools, the system prompt and the conversation. */
export class BodyEncoder {
  readonly #dialect: Dialect;
  readonly #marker: Uint8Array | undefined;
  readonly #offers: OfferCache;
  readonly #conversations = new WeakMap<readonly Message[], Conversation>();
  readonly #refused = new WeakSet<Message>();
  #system: { readonly text: string; readonly schema: JsonSchema | undefined; readonly bytes: Uint8Array } | undefined;

  constructor(dialect: Dialect, cache: CacheLifetime | false) {
    this.#dialect = dialect;
    this.#offers = new OfferCache(dialect);
    const control = { type: "ephemeral", ...(cache === "1h" && { ttl: cache }) };
    this.#marker = cache ? utf8.encode(`,"cache_control":${wireJson(control)}`) : undefined;
  }

  encode(request: ModelRequest, view: RequestMessages, stream: boolean): EncodedRequest {
    const conversation = this.#conversationOf(view.log);
    conversation.catchUp(view);
    const choice = choiceOf(request, this.#dialect);
    const { toolBytes, answerSchema } = this.#offers.get(choice.tools, request);
    const systemBytes = this.#systemBytes(request.system ?? "", answerSchema ? undefined : request.outputSchema);
    // The API allows four markers, so the client's give way to the caller's.
    const marker = providerOptionsOf(request.settings).cache_control ? undefined : this.#marker;

    const lastRole = view.log[view.length - 1]?.role;
    const transients = view.transients.flatMap((message) => contentBlocks(message.parts));
    if (choice.instruction) transients.push(textBlock(choice.instruction));
    // A request that ends with the assistant is a prefill, which newer models refuse.
    if (transients.length === 0 && (lastRole ?? "assistant") === "assistant") transients.push(textBlock("(Continue.)"));
    const tail = transients.length > 0 ? encodeBlocks("user", transients, lastRole, this.#dialect) : "";

    const history = conversation.bytes(view.length);
    // The server looks back only 20 blocks from a marker, so the end of the previous request keeps one too.
    const previousEnd = conversation.bytes(Math.min(conversation.lastReplyAt, view.length)).length;
    const fields = { ...this.#fields(request, choice, answerSchema, conversation), stream };
    const body = [
      utf8.encode(`{"model":${wireJson(this.#dialect.model)}`),
      ...listField("tools", marked(toolBytes, marker)),
      ...listField("system", marked(systemBytes, marker)),
      utf8.encode(',"messages":['),
      ...marked(history.subarray(0, previousEnd), marker),
      ...marked(history.subarray(previousEnd), marker),
      utf8.encode(`${tail}${CLOSE_MESSAGE}],${wireJson(fields).slice(1)}`),
    ];
    return { body, conversation, transients, callable: choice.field?.type === "none" ? [] : choice.tools };
  }

  #conversationOf(log: readonly Message[]): Conversation {
    let conversation = this.#conversations.get(log);
    if (!conversation) {
      conversation = new Conversation(this.#dialect, log, this.#refused);
      this.#conversations.set(log, conversation);
    }
    return conversation;
  }

  /** `schema` is an output schema that the server will not enforce, so the model is told of it. */
  #systemBytes(text: string, schema: JsonSchema | undefined): Uint8Array {
    if (this.#system?.text !== text || this.#system.schema !== schema) {
      const demand = schema ? `Give your final answer as JSON alone, valid under this schema: ${wireJson(schema)}` : "";
      const whole = [text, demand].filter((part) => part.trim() !== "").join("\n\n");
      this.#system = { text, schema, bytes: utf8.encode(whole && wireJson(textBlock(whole))) };
    }
    return this.#system.bytes;
  }

  #fields(
    { settings }: ModelRequest,
    { field, tools }: Choice,
    schema: JsonSchema | undefined,
    { continuesWithoutThinking }: Conversation,
  ): Record<string, unknown> {
    const forcesCall = field?.type === "any" || field?.type === "tool";
    const fields = settingsFields(settings, this.#dialect, { forcesCall, continuesWithoutThinking });
    // The caller's `effort` and `disable_parallel_tool_use` live in objects that the client fills too.
    const own = (name: string): object | undefined => (isObject(fields[name]) ? fields[name] : undefined);
    if (schema) fields.output_config = { ...own("output_config"), format: { type: "json_schema", schema } };
    if (tools.length === 0) fields.tool_choice = undefined;
    else if (field) fields.tool_choice = field.type === "none" ? field : { ...own("tool_choice"), ...field };
    return fields;
  }
}

/** Puts the marker into the object that the bytes end with, and copies none of them. */
function marked(bytes: Uint8Array, marker: Uint8Array | undefined): Uint8Array[] {
  if (bytes.length === 0) return [];
  return marker ? [bytes.subarray(0, -1), marker, bytes.subarray(-1)] : [bytes];
}

function listField(name: string, items: readonly Uint8Array[]): Uint8Array[] {
  return items.length === 0 ? [] : [utf8.encode(`,"${name}":[`), ...items, utf8.encode("]")];
}
