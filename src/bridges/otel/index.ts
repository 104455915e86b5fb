export { otelObserver } from "./observer.js";
export type { OtelObserverOptions } from "./telemetry.js";
