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

/** Chooses between Chat Completions and Responses. */
export class Routes {
  readonly #api: Api;
  readonly #endpoint: Endpoint;
  readonly #dialect: Omit<Dialect, "quirks">;
  readonly #routes = new WeakMap<Quirks, Route>();

  /** `endpoint` is that of Chat Completions. */
  constructor(api: Api, endpoint: Endpoint, dialect: Omit<Dialect, "quirks">) {
    this.#api = api;
    this.#endpoint = api === "chat" ? withAdvice(endpoint) : endpoint;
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
    const endpoint = endpointAt(this.#endpoint, `${this.#endpoint.basePath}/responses`);
    return { endpoint, encoder: new BodyEncoder(RESPONSES, dialect), Reader: ResponseReader };
  }
}

function withAdvice(endpoint: Endpoint): Endpoint {
  const advice = { advice: 'Remove api: "chat" from openai(), so that it may use the Responses API.' };
  return {
    ...endpoint,
    explain: (fault) => (QUIRKS.responsesApi.says.test(fault.message) ? advice : endpoint.explain?.(fault)),
  };
}
