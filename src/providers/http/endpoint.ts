import { proxySecrets, transport } from "#transport";
import { LoopError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import * as s from "../../core/shape.js";
import type { Explanation, Fault } from "./classify.js";
import { type Fetch, fetchTransport } from "./fetch-transport.js";
import { redactor } from "./secrets.js";
import type { Transport } from "./transport.js";

export interface EndpointOptions {
  readonly baseURL?: string | undefined;
  readonly apiKey?: string | undefined;
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  readonly fetch?: Fetch | undefined;
}

/** What a provider fixes about its API. */
export interface Service {
  readonly baseURL: string;
  readonly path: string;
  readonly keyVariable: string;
  keyHeader(key: string): readonly [name: string, value: string];
}

export interface Endpoint {
  readonly url: URL;
  /** The path of `baseURL`, with no slash at its end. */
  readonly basePath: string;
  /** The address for error messages: without its query, which may hold a key. */
  readonly label: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly transport: Transport;
  /** What to do about a refused key. */
  readonly keyAdvice: string;
  /** Hides the credentials in text that came from a server or a transport. */
  redact(text: string): string;
  /** Knows this server's errors better than the general rules do. */
  explain?(fault: Fault): Explanation | undefined;
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e]*$/;

/** Like `s.is`, but it never quotes the value. */
function secret(wanted: string, test: (value: unknown) => boolean): s.Shape {
  return (value) => (test(value) ? undefined : ` must be ${wanted}`);
}

const headerValue = secret(
  "a string of printable ASCII characters on one line",
  (value) => typeof value === "string" && HEADER_VALUE.test(value.trim()),
);

export const endpointFields = {
  baseURL: s.all(
    secret('an http or https address, such as "http://localhost:8080/v1"', isHttpUrl),
    secret("free of a user name and password (pass apiKey or headers instead)", (value) => {
      const { username, password } = new URL(value as string);
      return username === "" && password === "";
    }),
  ),
  apiKey: headerValue,
  headers: s.all(
    secret("a plain object of names and values", (value) => isObject(value) && !(Symbol.iterator in value)),
    secret("keyed by header names, which have no spaces or colons", (value) =>
      Object.keys(value as object).every((name) => HEADER_NAME.test(name)),
    ),
    s.record(s.optional(headerValue)),
  ),
  fetch: s.func,
};

function isHttpUrl(value: unknown): boolean {
  return typeof value === "string" && /^https?:\/\//i.test(value) && URL.canParse(value);
}

/** `options` must have passed `endpointFields`. */
export function endpointOf(service: Service, options: EndpointOptions): Endpoint {
  const url = new URL(options.baseURL ?? service.baseURL);
  const given = url.pathname.replace(/\/+$/, "");
  const basePath = given.endsWith(service.path) ? given.slice(0, -service.path.length) : given;
  url.pathname = basePath + service.path;

  const official = url.origin === new URL(service.baseURL).origin;
  const key = (options.apiKey ?? (official ? keyFromEnvironment(service.keyVariable) : "")).trim();
  const [keyName, keyValue] = service.keyHeader(key);
  const headers: Record<string, string> = {};
  if (key) headers[keyName] = keyValue;
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    if (value !== undefined) headers[name.toLowerCase()] = value.trim();
  }
  // A caller's own fetch may add the key itself.
  if (official && !headers[keyName] && !options.fetch) {
    throw new LoopError(
      "invalid_input",
      `There is no API key for ${url.origin}. Set ${service.keyVariable}, pass apiKey, or pass the baseURL of another server.`,
    );
  }

  return {
    url,
    basePath,
    label: url.origin + url.pathname,
    headers,
    transport: options.fetch ? fetchTransport(options.fetch) : transport,
    keyAdvice: official
      ? `Check apiKey or ${service.keyVariable}, and that the key may use this model.`
      : `Check apiKey: ${service.keyVariable} is never sent to a custom baseURL.`,
    // The proxy is chosen anew for each request, so its password is too.
    redact: (text) =>
      redactor([
        ...Object.entries(headers),
        ...url.searchParams,
        ...proxySecrets().map((secret) => ["password", secret] as const),
      ])(text),
  };
}

/** Another path of the same server, with the same query and credentials. */
export function endpointAt(endpoint: Endpoint, path: string): Endpoint {
  const url = new URL(endpoint.url);
  url.pathname = path;
  return { ...endpoint, url, label: url.origin + url.pathname };
}

function keyFromEnvironment(variable: string): string {
  const host = globalThis as { process?: { env?: Record<string, string | undefined> } };
  const key = host.process?.env?.[variable] ?? "";
  s.check(key, headerValue, variable);
  return key;
}
