export type { OtelApi } from "./api.js";
export { otelObserver } from "./observer.js";
export type { OtelObserverOptions } from "./telemetry.js";
