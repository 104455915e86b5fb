import { BareLoop, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { expect, test } from "vitest";
import { calls, failureOf, heldTool, makeLoop } from "../support/harness.js";

const client = scriptedClient([]);

test.each([
  [{ client, sytem: "Be brief." }, 'the nearest is "system"'],
  [{ client, instructions: "Be brief." }, "use system"],
  [{ model: "some-model" }, "use client"],
  [{ client, budget: { tokens: 1 } }, "use managers.budget"],
  [{ client, maxTurns: 3 }, "use run(input, { maxTurns })"],
  [{ client, maxTokens: 3 }, "use settings.maxOutputTokens"],
  [{ client, context: {} }, "use run(input, { context })"],
  [{ client, verbosity: 3 }, "the known ones are client, system, tools"],
  [{ client, constructor: 3 }, "the known ones are"],
  [{ client: { doGenerate() {}, modelId: "some-model" } }, "fromAiSdk()"],
])("a wrong option is told what to write instead (%#)", async (options, advice) => {
  expect((await failureOf(() => new BareLoop(options))).message).toContain(advice);
});

test("a tool of the AI SDK is pointed to the bridge", async () => {
  expect((await failureOf(() => tool({ name: "look", inputSchema: {} }))).message).toContain("fromAiSdkTools");
});

test("a run that its loop's close cancelled says so", async () => {
  const slow = heldTool("slow");
  const { loop } = makeLoop([calls("slow")], { tools: [slow.tool] });
  const failure = failureOf(loop.run("Go."));
  await slow.started;
  await loop.close();
  expect(await failure).toMatchObject({ code: "cancelled", cause: { message: expect.stringContaining("closed") } });
});

test("an option that is undefined counts as left out", async () => {
  const unset = (...names: string[]) => Object.fromEntries(names.map((name) => [name, undefined]));
  const managers = {
    ...unset("hooks", "pipeline", "recovery", "memory"),
    retry: unset("maxRetries", "idleTimeoutMs"),
    budget: unset("tokens", "usd"),
    detection: unset("warnAt", "detector"),
    context: { ...unset("compactAt", "window", "compactor"), prune: unset("at", "spareTokens", "minFree") },
  };
  const look = tool({ name: "look", execute: () => "seen", ...unset("timeoutMs", "needsApproval", "input") });
  const options = { ...unset("system", "profile", "contextWindow"), tools: [look], settings: { temperature: 0.5 } };
  const { loop, client } = makeLoop([calls("look"), "done"], { ...options, managers });
  const run = await loop.run("Go.", { ...unset("maxTurns", "signal", "output"), settings: unset("temperature") });
  expect(run.text).toBe("done");
  expect(client.requests[0].settings).toEqual({ temperature: 0.5 });
  const defaults = new BareLoop({ client, managers: { context: { prune: true } } }).managers;
  expect([loop.managers.retry, loop.managers.context.prune]).toEqual([defaults.retry, defaults.context.prune]);
});
