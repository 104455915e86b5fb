import type { Embed, Memory } from "steadyloop";

const SENSES = [["car", "vehicle"], ["dog", "beagle"], ["tea", "oolong"], ["error"]];
const DIMENSIONS = 256;

/**
 * A stand-in for a model, which knows a few synonyms. Its fields can be changed in mid-test. Another `seed` is another
 * model with as many dimensions, and a `bias` makes all texts near each other, as some real models do.
 */
export function toyModel(seed = 0, bias = 0) {
  const model = {
    seed,
    seen: [] as string[],
    fault: undefined as ((texts: string[], signal: AbortSignal) => unknown) | undefined,
    timesEmbedded: (text: string) => model.seen.filter((seen) => seen === text).length,
    embed: (async (texts, { signal }) => {
      await model.fault?.(texts, signal);
      model.seen.push(...texts);
      return texts.map((text) => {
        const vector = Array<number>(DIMENSIONS).fill(0);
        const sense = SENSES.findIndex((words) => words.some((word) => text.toLowerCase().split(/\W/).includes(word)));
        const hash = [...text].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 233, 0);
        vector[1 + model.seed + (sense < 0 ? SENSES.length + hash : sense)] = 2;
        vector[0] = bias;
        return vector;
      });
    }) as Embed,
  };
  return model;
}

export function down(): never {
  throw new Error("connection refused");
}

export async function recalled(memory: Memory, query: string, options?: Parameters<Memory["recall"]>[1]) {
  return (await memory.recall(query, options)).map(({ text }) => text);
}
