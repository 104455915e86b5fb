import type { Usage } from "../../index.js";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const SMALL_CHANGE = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

const NOT_RECORDED = "–";

export const count = (value: number) => WHOLE.format(value);
export const short = (value: number) => (value < 1000 ? count(value) : SHORT.format(value).replace("K", "k"));
export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const json = (value: unknown) => JSON.stringify(value, null, 2) ?? "";
export const words = (name: string) => name.replaceAll("_", " ");

export function tokens({ inputTokens, outputTokens, estimated }: Usage): string {
  return `${estimated ? "~" : ""}${short(inputTokens + outputTokens)}`;
}

export function dollars(usd: number | undefined): string {
  if (usd === undefined) return NOT_RECORDED;
  return (usd > 0 && usd < 0.095 ? SMALL_CHANGE : CENTS).format(usd);
}

export function duration(ms: number | undefined): string {
  // The clocks of two machines that wrote one session may disagree.
  if (ms === undefined || ms < 0) return NOT_RECORDED;
  if (ms < 1000) return `${count(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** From a session's first record to its last. */
export function span({ startedAt, updatedAt }: { startedAt?: number; updatedAt?: number }): string {
  return duration(startedAt === undefined || updatedAt === undefined ? undefined : updatedAt - startedAt);
}

export function moment(at: number | undefined): string | undefined {
  return at === undefined ? at : MOMENT.format(at);
}

export function ago(at: number | undefined): string {
  if (at === undefined) return NOT_RECORDED;
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return DAY.format(at);
}
