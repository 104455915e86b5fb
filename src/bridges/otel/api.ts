import { createRequire } from "node:module";
import type * as otel from "@opentelemetry/api";
import { peerFailure } from "../../core/optional-peer.js";

/** The part of the module `@opentelemetry/api` that the observer uses. */
export type OtelApi = Pick<typeof otel, "context" | "trace" | "metrics" | "SpanKind" | "SpanStatusCode">;

const PACKAGE = "@opentelemetry/api";

/** Synchronous, because the caller's span can be read only while the first event is being delivered. */
export function loadApi(): OtelApi {
  try {
    return createRequire(import.meta.url)(PACKAGE) as OtelApi;
  } catch (cause) {
    throw peerFailure(PACKAGE, "otelObserver()", cause);
  }
}
