import { type Message, textOf } from "../../core/messages.js";
import type { JsonSchema, ModelRequest, ModelSettings, ToolSpec } from "../../core/model.js";
import type { RequestMessages } from "../../core/transcript.js";
import { listItems, wireJson } from "../http/wire-json.js";
import { digest } from "../mend/digest.js";
import { chosenTool, toolAlias } from "../mend/index.js";
import type { Written } from "../refusals/index.js";
import { CACHE_MARKER, markable, marked, needsCacheMarkers } from "./cache-markers.js";
import type { Dialect } from "./dialect.js";
import { HistoryBytes } from "./history-bytes.js";
import { isAnswerDue } from "./typed-answer.js";
import type { WireFormat } from "./wire-format.js";
import { systemItems, wireOnly } from "./wire-roles.js";
import { type AnswerFormat, answerFormat, toolDefinition } from "./wire-schemas.js";

/** What decides a body, beside the request and the dialect. */
export interface Circumstances {
  readonly view: RequestMessages;
  /** How many messages at the start go without what the provider signed. */
  readonly stale: number;
  readonly stream: boolean;
  readonly isLlamaCpp: boolean;
}

export interface Encoded extends Written {
  /** The messages after the history. */
  readonly transients: readonly Message[];
  /** The settings that the API has no field for. */
  readonly leftOut: readonly string[];
}

interface Offer {
  readonly tools: readonly ToolSpec[];
  readonly choice: ModelSettings["toolChoice"];
  /** Words in place of the choice, for a model that refuses to be forced. */
  readonly instruction?: string;
}

interface Opening {
  readonly text: string;
  readonly instruction: string;
  readonly marks: boolean;
  readonly head: Uint8Array;
  readonly items: Uint8Array;
}

/** Enough of a first message to tell conversations apart. */
const KEYED_CHARS = 4_096;
const utf8 = new TextEncoder();

/** Builds request bodies from cached pieces: the system prompt, the conversation and the tools. */
export class BodyEncoder {
  readonly #format: WireFormat;
  readonly #dialect: Dialect;
  readonly #history: HistoryBytes;
  /** Chat takes cache markers on parts. Responses takes one for the whole request, which the router places. */
  readonly #markers: "parts" | "request" | undefined;
  readonly #tools = new WeakMap<readonly ToolSpec[], { readonly variant: string; readonly bytes: Uint8Array }>();
  readonly #answers = new WeakMap<JsonSchema, AnswerFormat>();
  #opening: Opening | undefined;
  #ending: { readonly fields: string; readonly bytes: Uint8Array } | undefined;

  constructor(format: WireFormat, dialect: Dialect) {
    this.#format = format;
    this.#dialect = dialect;
    this.#markers = needsCacheMarkers(dialect) ? (format.systemField ? "request" : "parts") : undefined;
    this.#history = new HistoryBytes(format, dialect, this.#markers === "parts");
  }

  encode(request: ModelRequest, { view, stale, stream, isLlamaCpp }: Circumstances): Encoded {
    const { official, takesCacheKey, providerTools, quirks } = this.#dialect;
    const { tools, choice, instruction } = this.#offer(request);
    const ownTools = [...providerTools, ...(this.#format.impliedTools?.(request) ?? [])];
    // "required" stands for a name where a server takes none, and the provider's own tools would meet it too.
    const otherTools = tools === request.tools ? ownTools : [];
    const hasTools = tools.length + otherTools.length > 0;
    const answer = request.outputSchema && this.#answer(request.outputSchema);
    const answersNow = !official && isAnswerDue(request);
    const { fields, leftOut } = this.#format.fields(
      request.settings,
      {
        stream,
        hasTools,
        // The tools stay in the request, so that the prompt cache still hits.
        toolChoice: !hasTools ? undefined : answersNow && tools.length > 0 ? "none" : choice,
        answer: official || answersNow ? answer?.format : undefined,
        cacheKey: takesCacheKey && cacheKeyOf(view),
        isLlamaCpp,
      },
      this.#dialect,
    );
    // Claude allows four markers, so the client's give way to the caller's.
    const markers = "cache_control" in fields ? undefined : this.#markers;
    const fitted = quirks.fit(markers === "request" ? { ...fields, cache_control: CACHE_MARKER } : fields);
    const text = wireJson(fitted);
    if (this.#ending?.fields !== text) this.#ending = { fields: text, bytes: utf8.encode(`,${text.slice(1)}`) };

    const transients = instruction ? [...view.transients, wireOnly("user", instruction)] : view.transients;
    const opening = this.#open(request.system ?? "", answer?.instruction ?? "", markers === "parts");
    const history = this.#history.of({ log: view.log, length: view.length, transients }, stale, markers === "parts");
    const items = [opening.items, ...history].filter((chunk) => chunk.length > 0);
    // Every item is led by a comma, which the first must lose.
    if (items[0]) items[0] = items[0].subarray(1);
    const toolBytes = this.#toolBytes(tools, otherTools, request.strictTools === true);
    return {
      body: [opening.head, ...items, toolBytes, this.#ending.bytes],
      fields: fitted,
      tools,
      transients,
      leftOut,
    };
  }

  /** One system prompt for both texts, since some templates refuse a second system message. */
  #open(text: string, instruction: string, marks: boolean): Opening {
    const known = this.#opening;
    if (known?.text === text && known.instruction === instruction && known.marks === marks) return known;
    const { model, quirks } = this.#dialect;
    const { listField, systemField } = this.#format;
    const system = [text, instruction].filter(Boolean).join("\n\n");
    const asField = systemField && system !== "" && !quirks.has("noSystemRole") && { [systemField]: system };
    const plain = asField ? [] : systemItems(system, (one) => this.#format.items(one, this.#dialect, false), quirks);
    const items = this.#markers === "parts" ? plain.map(markable) : plain;
    const head = utf8.encode(`${wireJson({ model, ...asField }).slice(0, -1)},"${listField}":[`);
    this.#opening = { text, instruction, marks, head, items: utf8.encode(listItems(marks ? marked(items) : items)) };
    return this.#opening;
  }

  /** Closes the list of items too. An empty `tools` is left out, since most servers refuse it. */
  #toolBytes(tools: readonly ToolSpec[], others: readonly unknown[], strict: boolean): Uint8Array {
    const variant = `${strict}${listItems(others)}`;
    const cached = this.#tools.get(tools);
    if (cached?.variant === variant) return cached.bytes;
    const wire = [...tools.map((tool) => this.#format.tool(toolDefinition(tool, strict, this.#dialect))), ...others];
    const isSent = wire.length > 0 || this.#dialect.quirks.has("toolsAlways");
    const bytes = utf8.encode(isSent ? `],"tools":${wireJson(wire)}` : "]");
    this.#tools.set(tools, { variant, bytes });
    return bytes;
  }

  #answer(schema: JsonSchema): AnswerFormat {
    const answer = this.#answers.get(schema) ?? answerFormat(schema, this.#dialect);
    this.#answers.set(schema, answer);
    return answer;
  }

  #offer({ tools, settings: { toolChoice } }: ModelRequest): Offer {
    const { official, quirks } = this.#dialect;
    const chosen = typeof toolChoice === "object" ? chosenTool(toolChoice.name, tools) : undefined;
    if (quirks.has("noForcedChoice") && (chosen || (toolChoice === "required" && tools.length > 0))) {
      const what = chosen ? `the tool ${toolAlias(chosen.name)}` : "a tool";
      return { tools, choice: undefined, instruction: `[Reply by calling ${what}.]` };
    }
    if (!chosen) return { tools, choice: toolChoice };
    // Not every server lets `tool_choice` name a function. llama.cpp, for one, takes only the words.
    return official ? { tools, choice: { name: toolAlias(chosen.name) } } : { tools: [chosen], choice: "required" };
  }
}

/** The same for all requests of a conversation, in any process, and nothing that the request does not hold anyway. */
function cacheKeyOf({ log: [first] }: RequestMessages): string {
  return `steadyloop-${digest(textOf(first?.parts ?? []).slice(0, KEYED_CHARS))}`;
}
