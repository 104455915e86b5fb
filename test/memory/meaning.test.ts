import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inProcessMemory } from "steadyloop";
import { fileMemory } from "steadyloop/node";
import { openaiEmbedder } from "steadyloop/openai";
import { describe, expect, it, vi } from "vitest";
import { failureOf, never } from "../support/harness.js";
import { json, mockServer } from "../support/mock-server.js";
import { recalled, toyModel } from "./embedders.js";
import { BEAGLE, filled, meaningChecks, PORT, VEHICLE } from "./meaning-checks.js";
import { scratchDirectory } from "./processes.js";

const newPath = () => join(scratchDirectory(), "memory.json");

describe("a memory in the process, with embed", () => {
  meaningChecks(inProcessMemory);

  it.each<[string, (texts: string[]) => unknown]>([
    ["one for each text", () => [[1]]],
    ["finite numbers", (texts) => texts.map(() => [Number.NaN])],
    ["as long as the first", (texts) => texts.map((_, index) => Array(index + 1).fill(1))],
  ])("warns of an answer that is not %s", async (problem, answer) => {
    const onWarning = vi.fn();
    const memory = await filled(inProcessMemory({ embed: async (texts) => answer(texts) as never }));
    expect(await recalled(memory, "port", { onWarning })).toEqual([PORT]);
    expect(onWarning.mock.calls).toEqual([[expect.stringContaining(problem)]]);
  });

  it("does not go on asking an embedder whose model is another each time", async () => {
    const model = toyModel();
    model.fault = () => {
      model.seed = (model.seed + 1) % 7;
    };
    expect(await recalled(await filled(inProcessMemory({ embed: model.embed })), "5433")).toEqual([PORT]);
    expect(model.seen.length).toBeLessThan(100);
  });

  it("passes an abort on to the embedder", async () => {
    const [model, controller] = [toyModel(), new AbortController()];
    const fault = vi.fn((_: string[], __: AbortSignal) => never());
    model.fault = fault;
    const recall = inProcessMemory({ embed: model.embed }).recall("car", { signal: controller.signal });
    controller.abort(new Error("enough"));
    await expect(recall).rejects.toThrow("enough");
    expect(fault.mock.calls[0]?.[1].aborted).toBe(true);
  });
});

describe("a memory file, with embed", () => {
  it("embeds nothing again after a reopen, or that another memory over the file has embedded", async () => {
    const [path, first, second] = [newPath(), toyModel(), toyModel()];
    const writer = await filled(fileMemory(path, { embed: first.embed }), [VEHICLE]);
    const reader = fileMemory(path, { embed: second.embed });
    expect(await recalled(reader, "car")).toEqual([VEHICLE]);
    await writer.store(BEAGLE);
    expect(await recalled(reader, "dog")).toEqual([BEAGLE]);
    expect([VEHICLE, BEAGLE].map(second.timesEmbedded)).toEqual([0, 0]);
  });

  it("embeds everything again, once, for another model", async () => {
    const path = newPath();
    await filled(fileMemory(path, { embed: toyModel().embed }));
    for (const times of [1, 0]) {
      const model = toyModel(1);
      expect(await recalled(fileMemory(path, { embed: model.embed }), "car")).toEqual([VEHICLE]);
      expect(model.timesEmbedded(VEHICLE)).toBe(times);
    }
  });

  it("leaves the file itself as it is without embed, whatever its size", async () => {
    const path = newPath();
    const entries = Array.from({ length: 70 }, (_, n) => ({
      id: `${n}`,
      text: `"Note" ${n}`,
      strength: 1,
      usedAtMs: 0,
    }));
    const textOf = (all: unknown[]) =>
      `${JSON.stringify({ format: "steadyloop.memory", version: 1, entries: all }, null, 2)}\n`;
    writeFileSync(path, textOf(entries));
    const memory = fileMemory(path, { embed: toyModel().embed });
    await memory.recall("car");
    await memory.forget("69");
    expect(readFileSync(path, "utf8")).toBe(textOf(entries.slice(0, -1)));
    await memory.consolidate();
    expect(readFileSync(path, "utf8")).toBe(textOf([]));
  });

  it("embeds again only what a damaged line held, and goes on after one that was cut short", async () => {
    const path = newPath();
    await filled(fileMemory(path, { embed: toyModel().embed }));
    writeFileSync(`${path}.vectors`, readFileSync(`${path}.vectors`, "utf8").replace(/.{9}\n$/, "BBBBBBBB=\n"));
    appendFileSync(`${path}.vectors`, "cut sho");
    for (const times of [1, 0]) {
      const model = toyModel();
      expect(await recalled(fileMemory(path, { embed: model.embed }), "car")).toEqual([VEHICLE]);
      expect([VEHICLE, BEAGLE, PORT].map(model.timesEmbedded)).toEqual([0, 0, times]);
    }
  });

  it("keeps no vector of a forgotten entry, and lets only its owner read the others", async () => {
    const [path, model] = [newPath(), toyModel()];
    const [entry] = await (await filled(fileMemory(path, { embed: toyModel().embed }))).list();
    await fileMemory(path).forget(entry?.id as string);
    await fileMemory(path, { embed: model.embed }).store(VEHICLE);
    expect([VEHICLE, BEAGLE].map(model.timesEmbedded)).toEqual([1, 0]);
    if (process.platform !== "win32") expect(statSync(`${path}.vectors`).mode & 0o777).toBe(0o600);
  });
});

describe("openaiEmbedder", () => {
  it("asks for all texts at once, and puts the vectors in order", async () => {
    const server = await mockServer(json({ data: [1, 0].map((index) => ({ index, embedding: [index, 0.5] })) }));
    const embed = openaiEmbedder({ model: "m", baseURL: server.baseURL, apiKey: "sk-own", dimensions: 2 });
    expect(await embed(["a", "b"])).toEqual([
      [0, 0.5],
      [1, 0.5],
    ]);
    expect(server.requests).toMatchObject([
      {
        url: "/v1/embeddings",
        headers: { authorization: "Bearer sk-own" },
        body: { model: "m", input: ["a", "b"], dimensions: 2 },
      },
    ]);
  });

  it("needs a key for OpenAI, and never sends the environment's to another server", async () => {
    expect((await failureOf(() => openaiEmbedder({ model: "m" }))).message).toContain("OPENAI_API_KEY");
    const server = await mockServer(json({ data: [{ embedding: [1] }] }));
    vi.stubEnv("OPENAI_API_KEY", "sk-made-up");
    const embed = openaiEmbedder({ model: "m", baseURL: server.baseURL });
    vi.unstubAllEnvs();
    await embed(["a"]);
    expect(server.requests[0]?.headers.authorization).toBeUndefined();
  });

  it.each([
    ["auth", json({ error: { message: "Bad key sk-own-secret-key" } }, 401)],
    ["bad_reply", json({ data: [] })],
    ["bad_reply", json("<html>sk-own-secret-key")],
  ])("rejects with %s, and hides the key", async (kind, responder) => {
    const { baseURL } = await mockServer(responder);
    const error = await openaiEmbedder({ model: "m", baseURL, apiKey: "sk-own-secret-key" })(["a"]).catch(
      (thrown) => thrown,
    );
    expect(error).toMatchObject({ kind, message: expect.not.stringContaining("secret-key") });
  });
});
