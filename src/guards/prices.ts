import { LoopError } from "../core/errors.js";
import { importPeer } from "../core/optional-peer.js";
import * as s from "../core/shape.js";
import type { Usage } from "../core/usage.js";

/** Dollars for a million tokens. The cache prices default to `input`. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cachedInput?: number | undefined;
  readonly cacheWrite?: number | undefined;
}

export const priceShape = s.options(
  { input: s.amount, output: s.amount },
  { cachedInput: s.amount, cacheWrite: s.amount },
);

/** The dollars that a request cost. */
export type Pricer = (usage: Usage) => number;

export function pricerFor({ input, output, cachedInput = input, cacheWrite = input }: Price): Pricer {
  return (usage) => {
    const { read, written } = cacheShares(usage);
    const fresh = usage.inputTokens - read - written;
    return (fresh * input + read * cachedInput + written * cacheWrite + usage.outputTokens * output) / 1_000_000;
  };
}

function cacheShares({ inputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 }: Usage): {
  read: number;
  written: number;
} {
  const read = Math.min(cachedInputTokens, inputTokens);
  return { read, written: Math.min(cacheWriteTokens, inputTokens - read) };
}

interface PriceData {
  calcPrice(usage: Record<string, number>, model: string): { readonly total_price: number } | null;
}

const PRICE_PACKAGE = "@pydantic/genai-prices";

/** From the data that the price package bundles. Nothing goes over the network. */
export async function publishedPricer(model: string): Promise<Pricer> {
  const need = `There is no price for "${model}" in budget.prices, so the dollar limit`;
  // The name is a variable so that bundlers do not demand a package which most programs never load.
  const { calcPrice } = await importPeer<PriceData>(
    PRICE_PACKAGE,
    need,
    () => import(/* webpackIgnore: true */ /* @vite-ignore */ PRICE_PACKAGE),
  );
  // Gateways put the maker's name first, as in "openai/gpt-4o".
  const name = [model, model.slice(model.lastIndexOf("/") + 1)].find((candidate) =>
    calcPrice({ input_tokens: 1 }, candidate),
  );
  if (name === undefined) {
    throw new LoopError(
      "invalid_input",
      `The budget has a dollar limit, and no price is known for "${model}". Give one in budget.prices.`,
    );
  }
  return (usage) => {
    const { read, written } = cacheShares(usage);
    const counts = {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_tokens: read,
      cache_write_tokens: written,
    };
    return calcPrice(counts, name)?.total_price ?? 0;
  };
}
