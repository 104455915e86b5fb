import { createRequire } from "node:module";
import type * as otel from "@opentelemetry/api";
import { peerFailure } from "../../core/optional-peer.js";
import requireApi from "./require-api.cjs";

/** The part of the module `@opentelemetry/api` that the observer uses. */
export type OtelApi = Pick<typeof otel, "context" | "trace" | "metrics" | "SpanKind" | "SpanStatusCode">;

const PACKAGE = "@opentelemetry/api";

/** Synchronous, because the caller's span can be read only while the first event is being delivered. */
export function loadApi(): OtelApi {
  try {
    // A bundle that leaves the package out finds it in its own folder. A CommonJS one has no `import.meta`.
    return (requireApi() ?? createRequire(import.meta.url ?? __filename)(PACKAGE)) as OtelApi;
  } catch (cause) {
    throw peerFailure(PACKAGE, "otelObserver()", cause);
  }
}
