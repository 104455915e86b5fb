import type { KeywordMemory, MemoryOptions } from "steadyloop";
import { expect, it, vi } from "vitest";
import { deferred } from "../support/harness.js";
import { down, recalled, toyModel } from "./embedders.js";

export const [VEHICLE, BEAGLE, PORT] = ["Ann owns a blue vehicle", "Bo has a beagle", "Staging uses port 5433"];

export async function filled(memory: KeywordMemory, texts = [VEHICLE, BEAGLE, PORT]): Promise<KeywordMemory> {
  for (const text of texts) await memory.store(text);
  return memory;
}

/** What every memory with `embed` does. `make` gives an empty one. */
export function meaningChecks(make: (options: MemoryOptions) => KeywordMemory): void {
  it("finds by meaning and by keywords, and embeds each text once", async () => {
    const model = toyModel();
    const memory = await filled(make({ embed: model.embed }), [VEHICLE, BEAGLE, PORT, VEHICLE]);
    expect(await recalled(memory, "my car")).toEqual([VEHICLE]);
    expect(await recalled(memory, "car on port 5433")).toEqual([VEHICLE, PORT]);
    expect([VEHICLE, BEAGLE, PORT].map(model.timesEmbedded)).toEqual([1, 1, 1]);
  });

  it("lets a keyword decide between texts that mean much the same", async () => {
    const memory = await filled(make({ embed: toyModel().embed }), ["Error E1 is fatal", "Error E2 is mild"]);
    expect(await recalled(memory, "error E1", { limit: 1 })).toEqual(["Error E1 is fatal"]);
  });

  it.each([0, 4])("recalls nothing for an unrelated query, from a model with a bias of %d", async (bias) => {
    const memory = await filled(make({ embed: toyModel(0, bias).embed }));
    expect([await recalled(memory, "sailing boats"), await recalled(memory, "dog")]).toEqual([[], [BEAGLE]]);
  });

  it("notices another model with as many dimensions behind the same function", async () => {
    const model = toyModel();
    const memory = await filled(make({ embed: model.embed }));
    // The new model puts "car" where the old one put "beagle".
    model.seed = 1;
    expect(await recalled(memory, "car")).toEqual([VEHICLE]);
    expect(model.timesEmbedded(VEHICLE)).toBe(2);
  });

  it("works by keywords while the embedder is down, says so, and catches up", async () => {
    const [model, onWarning] = [toyModel(), vi.fn()];
    model.fault = down;
    const memory = await filled(make({ embed: model.embed }));
    expect(await recalled(memory, "car port", { onWarning })).toEqual([PORT]);
    model.fault = undefined;
    expect(await recalled(memory, "car", { onWarning })).toEqual([VEHICLE]);
    expect(onWarning.mock.calls).toEqual([[expect.stringMatching(/keywords alone: connection refused/)]]);
  });

  it("does not wait for a slow embedder", async () => {
    const [model, answer] = [toyModel(), deferred<void>()];
    model.fault = () => answer.promise;
    const memory = await filled(make({ embed: model.embed, embedTimeoutMs: 20 }));
    expect(await recalled(memory, "car port")).toEqual([PORT]);
    answer.resolve();
    await vi.waitFor(async () => expect(await recalled(memory, "car")).toEqual([VEHICLE]), { timeout: 5000 });
  });

  it("does not blame a text for one failed request", async () => {
    const model = toyModel();
    const memory = await filled(make({ embed: model.embed }), [PORT]);
    model.fault = vi.fn().mockImplementationOnce(down);
    await memory.store(VEHICLE);
    expect(await recalled(memory, "car")).toEqual([VEHICLE]);
  });

  it("is not held up by one text that the embedder refuses", async () => {
    const [model, onWarning] = [toyModel(), vi.fn()];
    model.fault = down;
    const memory = await filled(make({ embed: model.embed }));
    model.fault = (texts) => texts.includes(BEAGLE) && down();
    expect(await recalled(memory, "car", { onWarning })).toEqual([VEHICLE]);
    expect(await recalled(memory, "beagle")).toEqual([BEAGLE]);
    expect(onWarning.mock.calls).toEqual([[expect.stringContaining("Some entries")]]);
  });

  it("works off a backlog of more than one batch", async () => {
    const model = toyModel();
    model.fault = down;
    const texts = [...Array.from({ length: 40 }, (_, index) => `Note ${index}`), VEHICLE];
    const memory = await filled(make({ embed: model.embed, embedTimeoutMs: 60_000 }), texts);
    model.fault = undefined;
    expect(await recalled(memory, "car")).toEqual([VEHICLE]);
    expect(new Set(texts.map(model.timesEmbedded))).toEqual(new Set([1]));
  });

  it("does not recall what was forgotten", async () => {
    const memory = make({ embed: toyModel().embed });
    await memory.forget((await memory.store(VEHICLE)).id);
    expect(await recalled(memory, "car")).toEqual([]);
  });
}
