// What a provider's token counts have shown about the estimate. "Raw" counts are the estimate's own.

const MIN_SCALE = 0.25;
const MAX_SCALE = 4;
/** Up to this much of the first report's surplus is taken for the chat template's own text, and not scaled. */
const MAX_TEMPLATE_TOKENS = 300;
/** Pulls the scale towards 1 while the sample is as small as this. */
const PRIOR_TOKENS = 100;

/** The raw size of one request. `overhead` is its system prompt and tools. */
export interface Estimate {
  readonly overhead: number;
  readonly conversation: number;
  readonly transients: number;
}

export interface Calibration {
  readonly model: string;
  /** The provider's tokens for each raw one. */
  readonly scale: number;
  readonly templateTokens: number;
  /** A size that the provider reported, less its transients, and the raw size of that same request. */
  readonly anchor?: { readonly tokens: number; readonly overhead: number; readonly conversation: number } | undefined;
}

/** Learns from a provider's count of a request. */
export function calibrate(
  before: Calibration | undefined,
  model: string,
  reportedTokens: number,
  { overhead, conversation, transients }: Estimate,
): Calibration {
  const raw = overhead + conversation + transients;
  const surplus = Math.max(0, Math.min(MAX_TEMPLATE_TOKENS, Math.round(reportedTokens - raw)));
  const templateTokens = before?.model === model ? before.templateTokens : surplus;
  const ratio = (reportedTokens - templateTokens + PRIOR_TOKENS) / (raw + PRIOR_TOKENS);
  const scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, ratio));
  const tokens = Math.max(0, reportedTokens - Math.ceil(transients * scale));
  return { model, scale, templateTokens, anchor: { tokens, overhead, conversation } };
}

export function withoutAnchor(calibration: Calibration | undefined): Calibration | undefined {
  return calibration?.anchor ? { ...calibration, anchor: undefined } : calibration;
}
