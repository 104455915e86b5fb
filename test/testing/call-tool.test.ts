import { getEventListeners } from "node:events";
import { existsSync } from "node:fs";
import { tool } from "steadyloop";
import { callTool } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { never } from "../support/harness.js";

const double = tool({
  name: "double",
  input: z.object({ n: z.number() }),
  execute({ n }, { progress }) {
    progress({ n });
    return n * 2;
  },
  toModelOutput: (output) => `It is ${output}.`,
});

describe("callTool", () => {
  it("coerces the input, and gives the output, the progress and what the model would see", async () => {
    expect(await callTool(double, { n: "4" })).toEqual({
      output: 8,
      progress: [{ n: 4 }],
      text: "It is 8.",
      content: [{ type: "text", text: "It is 8." }],
      isError: false,
    });
  });

  it("gives an error result for bad input, and does not run the tool", async () => {
    expect(await callTool(double, { n: "four" })).toMatchObject({
      isError: true,
      text: expect.stringContaining("- n:"),
      output: undefined,
      progress: [],
    });
  });

  it("does not run a tool on input that a loop would refuse as no object", async () => {
    const loose = tool({ name: "t", input: { properties: {} }, execute: () => "ran" });
    expect((await callTool(loose, [1, 2])).isError).toBe(true);
  });

  it("gives an error result for a tool that throws", async () => {
    const broken = tool({ name: "t", execute: () => Promise.reject(new Error("Broken.")) });
    expect(await callTool(broken)).toMatchObject({ isError: true, text: expect.stringContaining("Broken.") });
  });

  it("hands over the context", async () => {
    const context = { user: "ada" };
    const reader = tool({ name: "t", execute: (_, given) => given.context });
    expect((await callTool(reader, {}, { context })).output).toBe(context);
  });

  it("lends a temp directory for the length of the call", async () => {
    const user = tool({ name: "t", execute: (_, { tempDir }) => ({ tempDir, existed: existsSync(tempDir) }) });
    const { output } = await callTool(user);
    expect([output?.existed, existsSync(output?.tempDir ?? ".")]).toEqual([true, false]);
  });

  it("keeps to the tool's deadline", async () => {
    expect(await callTool(tool({ name: "t", timeoutMs: 1, execute: never }))).toMatchObject({
      isError: true,
      text: expect.stringContaining("timed out"),
    });
  });

  it("settles at an abort even if the tool ignores it", async () => {
    const controller = new AbortController();
    const execute = () => {
      controller.abort();
      return never();
    };
    const { text } = await callTool(tool({ name: "t", execute }), {}, { signal: controller.signal });
    expect(text).toContain("effects unknown");
  });

  it("leaves no listener on the signal", async () => {
    const { signal } = new AbortController();
    await callTool(double, { n: 1 }, { signal });
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  it("refuses a misspelt option", async () => {
    await expect(callTool(double, { n: 1 }, { contxt: {} } as never)).rejects.toThrow('the nearest is "context"');
  });

  it("refuses a tool that has nothing to execute", async () => {
    await expect(callTool(tool({ name: "ask" }))).rejects.toThrow(/"ask" has no execute/);
  });
});
