import type { GenerateOptions, ModelRequest } from "../../core/model.js";
import { type Endpoint, endpointAt } from "../http/endpoint.js";
import { CHAT } from "./chat/format.js";
import { CompletionReader } from "./chat/reply.js";
import type { Dialect } from "./dialect.js";
import { QUIRKS, type Quirks } from "./quirks.js";
import type { ReplyReader, ReplySource } from "./reply-reader.js";
import { BodyEncoder } from "./request-body.js";
import { RESPONSES } from "./responses/format.js";
import { ResponseReader } from "./responses/reply.js";

type Api = "chat" | "responses" | "auto";

/** Where a request goes, how it is written, and how its reply is read. */
interface Route {
  readonly endpoint: Endpoint;
  readonly encoder: BodyEncoder;
  readonly Reader: new (source: ReplySource, request: ModelRequest, listeners: GenerateOptions) => ReplyReader;
}

/** A refusal that only the other API cures. */
interface WrongApi {
  readonly says: RegExp;
  readonly advice: string;
}

const NEEDS_RESPONSES: WrongApi = {
  says: QUIRKS.responsesApi.says,
  advice: 'Remove api: "chat" from openai(), so that it may use the Responses API.',
};

/** These builds take the text as an `output_text` part, and then drop it. So to mend the request would only hide that. */
const NEEDS_CHAT: WrongApi = {
  says: /'type' must be one of 'output_text' or 'refusal'/,
  advice: 'This build of llama.cpp loses earlier replies in Responses. Update it, or give openai() api: "chat".',
};

/** Chooses between Chat Completions and Responses. */
export class Routes {
  readonly #api: Api;
  readonly #endpoint: Endpoint;
  readonly #dialect: Omit<Dialect, "quirks">;
  readonly #routes = new WeakMap<Quirks, Route>();

  /** `endpoint` is that of Chat Completions. */
  constructor(api: Api, endpoint: Endpoint, dialect: Omit<Dialect, "quirks">) {
    this.#api = api;
    this.#endpoint = api === "chat" ? withAdvice(endpoint, NEEDS_RESPONSES) : endpoint;
    this.#dialect = dialect;
  }

  /** The route that follows from what is known. Its encoder keeps its cached bytes until something new is learnt. */
  under(quirks: Quirks): Route {
    const route = this.#routes.get(quirks) ?? this.#route({ ...this.#dialect, quirks });
    this.#routes.set(quirks, route);
    return route;
  }

  #route(dialect: Dialect): Route {
    const { quirks, providerTools, runsToolsInResponses } = dialect;
    const forTools = providerTools.length > 0 && (runsToolsInResponses || quirks.has("toolsOnlyInResponses"));
    const isResponses = this.#api === "auto" ? forTools || quirks.has("responsesApi") : this.#api === "responses";
    if (!isResponses)
      return { endpoint: this.#endpoint, encoder: new BodyEncoder(CHAT, dialect), Reader: CompletionReader };
    const endpoint = withAdvice(endpointAt(this.#endpoint, `${this.#endpoint.basePath}/responses`), NEEDS_CHAT);
    return { endpoint, encoder: new BodyEncoder(RESPONSES, dialect), Reader: ResponseReader };
  }
}

function withAdvice(endpoint: Endpoint, { says, advice }: WrongApi): Endpoint {
  return { ...endpoint, explain: (fault) => (says.test(fault.message) ? { advice } : endpoint.explain?.(fault)) };
}
