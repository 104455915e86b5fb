import { isObject, type JsonObject } from "../../core/json.js";
import type { Message } from "../../core/messages.js";
import type { JsonSchema, ModelRequest, ToolSpec } from "../../core/model.js";
import type { RequestMessages } from "../../core/transcript.js";
import { wireJson } from "../http/wire-json.js";
import type { Fields, Written } from "../refusals/index.js";
import { Conversation, type Refused } from "./conversation.js";
import type { Dialect } from "./dialect.js";
import { type Choice, choiceOf, OfferCache } from "./offer.js";
import type { Prefix } from "./provider-data.js";
import type { Quirks } from "./quirks.js";
import { providerOptionsOf, settingsFields } from "./settings.js";
import { prefixOf } from "./transients.js";
import { textBlock } from "./wire-content.js";
import { CLOSE_MESSAGE, encodePrefix } from "./wire-messages.js";

type CacheLifetime = "5m" | "1h";

export interface EncodedRequest extends Written {
  readonly conversation: Conversation;
  /** The tools that the model may call in this request. */
  readonly callable: readonly ToolSpec[];
  readonly prefix: Prefix;
  readonly cachesLong: boolean;
  /** About settings that were changed without asking the server. */
  readonly warnings: readonly string[];
}

const utf8 = new TextEncoder();
const MARKERS = {
  "5m": utf8.encode(',"cache_control":{"type":"ephemeral"}'),
  "1h": utf8.encode(',"cache_control":{"type":"ephemeral","ttl":"1h"}'),
};

/** Builds request bodies from cached pieces: the tools, the system prompt and the conversation. */
export class BodyEncoder {
  readonly #dialect: Dialect;
  readonly #cache: CacheLifetime | false;
  readonly #offers: OfferCache;
  readonly #hasProviderTools: boolean;
  readonly #conversations = new WeakMap<readonly Message[], Conversation>();
  readonly #refused: Refused = new WeakMap();
  #system: { readonly text: string; readonly schema: JsonSchema | undefined; readonly bytes: Uint8Array } | undefined;

  constructor(dialect: Dialect, cache: CacheLifetime | false, providerTools: readonly JsonObject[]) {
    this.#dialect = dialect;
    this.#cache = cache;
    this.#offers = new OfferCache(dialect, providerTools);
    this.#hasProviderTools = providerTools.length > 0;
  }

  encode(request: ModelRequest, view: RequestMessages, stream: boolean, quirks: Quirks): EncodedRequest {
    const dialect = this.#dialect;
    const conversation = this.#conversationOf(view.log);
    conversation.catchUp(view);
    const choice = choiceOf(request, dialect, quirks);
    const { toolBytes, described, takesMarker, answerSchema } = this.#offers.get(choice.tools, request, quirks);
    const systemBytes = this.#systemBytes(request.system ?? "", answerSchema ? undefined : request.outputSchema);
    const lifetime = this.#lifetime(request, quirks);
    const marker = lifetime && MARKERS[lifetime];

    const lastRole = view.log[view.length - 1]?.role;
    const asSystem = lastRole === "tool" && dialect.takesSystemMessages && !quirks.has("noSystemMessages");
    let prefix = conversation.awaitsServer ? {} : prefixOf(view.transients, choice.instruction, asSystem);
    // Any other request that ends with the assistant is a prefill, which newer models refuse.
    if (!prefix.transients && !conversation.isPaused && (lastRole ?? "assistant") === "assistant") {
      prefix = { transients: [textBlock("(Continue.)")] };
    }

    const history = conversation.bytes(view.length);
    // The server looks back only 20 blocks from a marker, so the end of the previous request keeps one too.
    const previousEnd = conversation.bytes(Math.min(conversation.lastReplyAt, view.length)).length;
    const forcesCall = choice.field?.type === "any" || choice.field?.type === "tool";
    const { continuesWithoutThinking } = conversation;
    const settings = settingsFields(request.settings, dialect, quirks, { forcesCall, continuesWithoutThinking });
    const container = this.#hasProviderTools ? conversation.container : undefined;
    const fields = withOwnFields(quirks.fit(settings.fields), choice, toolBytes.length > 0, answerSchema, container);
    const tail = encodePrefix(prefix, lastRole, dialect);
    const body = [
      utf8.encode(`{"model":${wireJson(dialect.model)}`),
      ...listField("tools", marked(toolBytes, takesMarker ? marker : undefined)),
      ...listField("system", marked(systemBytes, marker)),
      utf8.encode(',"messages":['),
      ...marked(history.subarray(0, previousEnd), marker),
      ...marked(history.subarray(previousEnd), marker),
      utf8.encode(`${tail}${CLOSE_MESSAGE}],${wireJson({ ...fields, stream }).slice(1)}`),
    ];
    const callable = choice.field?.type === "none" ? [] : choice.tools;
    const { warnings } = settings;
    return { body, fields, tools: described, conversation, prefix, callable, cachesLong: lifetime === "1h", warnings };
  }

  #lifetime({ settings }: ModelRequest, quirks: Quirks): CacheLifetime | undefined {
    // The API allows four markers, so the client's give way to the caller's.
    if (!this.#cache || quirks.has("noCacheMarkers") || providerOptionsOf(settings).cache_control) return undefined;
    return quirks.has("noCacheLifetime") ? "5m" : this.#cache;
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
}

/** The caller's `effort`, `disable_parallel_tool_use` and `skills` live in objects that the client fills too. */
function withOwnFields(
  given: Fields,
  { field }: Choice,
  hasTools: boolean,
  schema: JsonSchema | undefined,
  container: string | undefined,
): Fields {
  const fields = { ...given };
  const own = (name: string): object | undefined => (isObject(given[name]) ? given[name] : undefined);
  if (schema) fields.output_config = { ...own("output_config"), format: { type: "json_schema", schema } };
  if (!hasTools) fields.tool_choice = undefined;
  else if (field) fields.tool_choice = field.type === "none" ? field : { ...own("tool_choice"), ...field };
  if (container && own("container")) fields.container = { id: container, ...own("container") };
  else if (!("container" in given)) fields.container = container;
  return fields;
}

/** Puts the marker into the object that the bytes end with, and copies none of them. */
function marked(bytes: Uint8Array, marker: Uint8Array | undefined): Uint8Array[] {
  if (bytes.length === 0) return [];
  return marker ? [bytes.subarray(0, -1), marker, bytes.subarray(-1)] : [bytes];
}

function listField(name: string, items: readonly Uint8Array[]): Uint8Array[] {
  return items.length === 0 ? [] : [utf8.encode(`,"${name}":[`), ...items, utf8.encode("]")];
}
