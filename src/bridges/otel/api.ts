import { createRequire } from "node:module";
import type * as otel from "@opentelemetry/api";
import { LoopError, messageOf } from "../../core/errors.js";

/** The part of the module `@opentelemetry/api` that the observer uses. */
export type OtelApi = Pick<typeof otel, "context" | "trace" | "metrics" | "SpanKind" | "SpanStatusCode">;

const PACKAGE = "@opentelemetry/api";

/** Synchronous, because the caller's span can be read only while the first event is being delivered. */
export function loadApi(): OtelApi {
  try {
    return createRequire(import.meta.url)(PACKAGE) as OtelApi;
  } catch (cause) {
    const missing = (cause as { code?: unknown } | null)?.code === "MODULE_NOT_FOUND";
    const why = missing ? "is not installed" : `could not be loaded (${messageOf(cause)})`;
    throw new LoopError(
      "invalid_input",
      `otelObserver() needs the package ${PACKAGE}, which ${why}. Run: npm install ${PACKAGE}`,
      { cause },
    );
  }
}
