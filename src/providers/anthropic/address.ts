import { type Endpoint, type EndpointOptions, endpointOf, type Service } from "../http/endpoint.js";

export const ANTHROPIC_ORIGIN = "https://api.anthropic.com";

const SERVICE: Service = {
  baseURL: `${ANTHROPIC_ORIGIN}/v1`,
  path: "/messages",
  keyVariable: "ANTHROPIC_API_KEY",
  keyHeader: (key) => ["x-api-key", key],
};

export function anthropicEndpoint(options: EndpointOptions): Endpoint {
  const headers = Object.entries(options.headers ?? {}).filter(([, value]) => value !== undefined);
  // A bearer token takes the place of a key, so none is demanded, and the environment's is not sent beside it.
  const hasToken = options.apiKey === undefined && headers.some(([name]) => name.toLowerCase() === "authorization");
  // Without it, Anthropic refuses a request from a browser. Another server's CORS rules may not allow the header.
  const isDirect = new URL(options.baseURL ?? ANTHROPIC_ORIGIN).origin === ANTHROPIC_ORIGIN;
  const browser = isDirect && { "anthropic-dangerous-direct-browser-access": "true" };
  return endpointOf(hasToken ? { ...SERVICE, keyHeader: (key) => ["authorization", key] } : SERVICE, {
    ...options,
    baseURL: options.baseURL && versioned(options.baseURL),
    headers: { "anthropic-version": "2023-06-01", ...browser, ...Object.fromEntries(headers) },
  });
}

/** Anthropic's own SDK takes the address without `/v1`, and most others with it. Providers document either. */
function versioned(baseURL: string): string {
  const url = new URL(baseURL);
  const path = url.pathname.replace(/\/+$/, "");
  if (!/\/(v1|messages)$/.test(path)) url.pathname = `${path}/v1`;
  return url.href;
}
