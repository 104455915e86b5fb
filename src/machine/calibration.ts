// What a provider's token counts have shown about the estimate. "Raw" counts are the estimate's own.

const MIN_SCALE = 0.25;
const MAX_SCALE = 4;
/** Up to this much of the first report's surplus is taken for the chat template's own text, and not scaled. */
const MAX_TEMPLATE_TOKENS = 300;
/** Pulls the scale towards 1 while the sample is as small as this. */
const PRIOR_TOKENS = 100;
/** No server has a smaller window, and a test double may well report one small number for ever. */
const MIN_WINDOW_TOKENS = 2_000;
const JITTER_TOKENS = 2;
const CUT_RATIO = 1.25;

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
  /** The latest report: the raw size and the scale when it first came, and how often it has come since. */
  readonly plateau?: Plateau | undefined;
  /** Set once the server has shown that it reads no more than this. */
  readonly window?: number | undefined;
}

interface Plateau {
  readonly tokens: number;
  readonly raw: number;
  readonly scale: number;
  readonly repeats: number;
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
  const known = before?.model === model ? before : undefined;
  const templateTokens = known?.templateTokens ?? surplus;
  const plateau = plateauAt(known, reportedTokens, raw);
  // A count of a prompt that was cut says nothing about the estimate.
  if (plateau && isCut(plateau, raw))
    return { model, scale: plateau.scale, templateTokens, plateau, window: plateau.tokens };
  const ratio = (reportedTokens - templateTokens + PRIOR_TOKENS) / (raw + PRIOR_TOKENS);
  const scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, ratio));
  const tokens = Math.max(0, reportedTokens - Math.ceil(transients * scale));
  return { model, scale, templateTokens, anchor: { tokens, overhead, conversation }, plateau, window: known?.window };
}

function plateauAt(known: Calibration | undefined, tokens: number, raw: number): Plateau | undefined {
  const last = known?.plateau;
  if (last && Math.abs(last.tokens - tokens) <= JITTER_TOKENS) return { ...last, repeats: last.repeats + 1 };
  return tokens < MIN_WINDOW_TOKENS ? undefined : { tokens, raw, scale: known?.scale ?? 1, repeats: 0 };
}

/** An honest count grows with each message. It can also fall, when a server drops old reasoning, but it never stands still. */
function isCut(plateau: Plateau, raw: number): boolean {
  return plateau.repeats >= 2 && raw > plateau.raw && raw * plateau.scale > plateau.tokens * CUT_RATIO;
}

export function withoutAnchor(calibration: Calibration | undefined): Calibration | undefined {
  return calibration?.anchor ? { ...calibration, anchor: undefined } : calibration;
}
