import type { Message } from "../../core/messages.js";
import type { ModelRequest, ModelSettings } from "../../core/model.js";
import type { Fields } from "../refusals/index.js";
import type { Dialect } from "./dialect.js";

/** An entry of Chat's `messages`, or of Responses' `input`. */
export type WireItem = Readonly<Fields>;

/** What the request asks for beside its settings, in the words that both APIs share. */
export interface Asked {
  readonly stream: boolean;
  readonly hasTools: boolean;
  /** A name is the tool's alias. */
  readonly toolChoice: ModelSettings["toolChoice"];
  /** The answer's `name`, `schema` and `strict`. */
  readonly answer: Fields | undefined;
  readonly cacheKey: string | undefined;
  /** It leaves thinking to the chat template, and reads a request to Responses as one to Chat. */
  readonly isLlamaCpp: boolean;
}

/** What differs between a request to Chat Completions and one to Responses. */
export interface WireFormat {
  readonly listField: string;
  /** Where the system prompt goes, if it is no item of the list. */
  readonly systemField?: string;
  /** Without `replays`, nothing goes back that the provider signed or that it would look up. */
  items(message: Message, dialect: Dialect, replays: boolean): WireItem[];
  /** `definition` has `name`, `description`, `parameters` and perhaps `strict`. */
  tool(definition: Fields): unknown;
  /** The tools that the caller's `providerOptions` imply. */
  impliedTools?(request: ModelRequest): readonly unknown[];
  /** `leftOut` names the settings that the API has no field for. */
  fields(settings: ModelSettings, asked: Asked, dialect: Dialect): { fields: Fields; leftOut: readonly string[] };
}
