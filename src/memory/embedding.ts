// An `embed` is a bare function, so its model is known only by what it answers. Each call carries one fixed text, whose
// vector is the model's fingerprint. A few more, sent once, show how near this model puts texts that are unrelated.
import type { Embed } from "../core/memory.js";
import * as s from "../core/shape.js";

/** Stored vectors are recognised by this text's vector, so it must never change. */
const PROBE = "The ferry to the island leaves at dawn.";
const UNRELATED = [
  "Copper conducts heat better than glass.",
  "She translated the treaty into Latin.",
  "Knead the dough twice.",
];
/** One model's answers vary a little with the hardware and the batch. This is a cosine of 0.995. */
const MAX_SQUARED_DRIFT = 0.01;
/** Above this the model cannot tell the fixed texts apart, and they say nothing about it. */
const MAX_BASELINE = 0.98;

export interface EmbeddingModel {
  readonly fingerprint: Float32Array;
  /** The usual cosine of unrelated texts: about 0 for some models, and 0.7 for others. */
  readonly baseline: number;
}

/** So that the memories that share a function, such as one for each user, learn its model once. */
const models = new WeakMap<Embed, EmbeddingModel>();

export function lastModelOf(embed: Embed): EmbeddingModel | undefined {
  return models.get(embed);
}

/** The vectors have length 1. `model` is the same object for as long as the same model answers. */
export async function embedWithModel(
  embed: Embed,
  texts: readonly string[],
  signal: AbortSignal,
): Promise<{ readonly model: EmbeddingModel; readonly vectors: Float32Array[] }> {
  const answer = await vectorsOf(embed, [...texts, PROBE, ...(models.has(embed) ? [] : UNRELATED)], signal);
  const [fingerprint, ...given] = answer.splice(texts.length) as [Float32Array, ...Float32Array[]];
  const known = (): EmbeddingModel | undefined => {
    const model = models.get(embed);
    return model && isFingerprintOf(model, fingerprint) ? model : undefined;
  };
  const others = known() || given.length > 0 ? given : await vectorsOf(embed, UNRELATED, signal);
  const model = known() ?? { fingerprint, baseline: baselineOf([fingerprint, ...others]) };
  models.set(embed, model);
  return { model, vectors: answer };
}

export function isFingerprintOf({ fingerprint: own }: EmbeddingModel, other: Float32Array): boolean {
  return own.length === other.length && dot(own, own) + dot(other, other) - 2 * dot(own, other) <= MAX_SQUARED_DRIFT;
}

/** 0 for texts as near as unrelated ones, and 1 for the same text. */
export function similarityOf(cosine: number, { baseline }: EmbeddingModel): number {
  return (cosine - baseline) / (1 - baseline);
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number);
  return sum;
}

function baselineOf(vectors: readonly Float32Array[]): number {
  const cosines = vectors.flatMap((vector, index) => vectors.slice(0, index).map((other) => dot(vector, other)));
  const mean = cosines.reduce((sum, cosine) => sum + cosine) / cosines.length;
  return mean > 0 && mean <= MAX_BASELINE ? mean : 0;
}

async function vectorsOf(embed: Embed, texts: readonly string[], signal: AbortSignal): Promise<Float32Array[]> {
  const answer = await embed([...texts], { signal });
  const isWhole = (value: unknown): boolean => Array.isArray(value) && value.length === texts.length;
  s.check(answer, s.is(`an array of ${texts.length} vectors, one for each text`, isWhole), "What embed returned");
  const isVector = (value: unknown): boolean =>
    (Array.isArray(value) || value instanceof Float32Array || value instanceof Float64Array) &&
    value.length > 0 &&
    value.length === answer[0]?.length &&
    (value as number[]).every(Number.isFinite);
  s.check(answer, s.array(s.is("an array of finite numbers, as long as the first", isVector)), "What embed returned");
  return answer.map((numbers) => {
    const length = Math.sqrt(numbers.reduce((sum, number) => sum + number * number, 0)) || 1;
    return new Float32Array(numbers.map((number) => number / length));
  });
}
