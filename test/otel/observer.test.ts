import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
import { agentTool, BareLoop, handoff, type LoopOptions, memoryStore, ProviderError, tool } from "steadyloop";
import { createHost } from "steadyloop/host";
import { type OtelObserverOptions, otelObserver } from "steadyloop/otel";
import { type ScriptedReply, scriptedClient } from "steadyloop/testing";
import { describe, expect, it, vi } from "vitest";
import { deferred } from "../support/harness.js";
import { startSdk } from "./sdk.js";

const input = { type: "object" } as const;
const echo = tool({ name: "echo", description: "Echoes", input, execute: (given) => JSON.stringify(given) });
const refund = tool({ name: "refund", description: "Refunds", input, needsApproval: true, execute: () => "ok" });
const broken = tool({
  name: "broken",
  description: "Throws",
  input,
  execute: () => Promise.reject(new Error("SECRET failure")),
});
const call = (name: string, given: object = {}) => ({ calls: [{ name, input: given, callId: "same_id" }] });
const agent = (name: string, replies: ScriptedReply[], tools: LoopOptions["tools"] = []) =>
  agentTool({ name, description: "Helps", options: { client: scriptedClient(replies, { model: name }), tools } });

function loopOf(replies: ScriptedReply[], options: Partial<LoopOptions> = {}, observer = otelObserver()) {
  const loop = new BareLoop({
    client: scriptedClient(replies, { model: "m" }),
    tools: [echo, refund, broken],
    ...options,
    managers: { observers: [observer], retry: { baseDelayMs: 1 }, ...options.managers },
  });
  // The loop turns an observer's exception into a warning, which would hide it.
  loop.on("warning", ({ code, message }) => expect.soft(code, message).not.toBe("listener_failed"));
  return loop;
}

describe("spans", () => {
  it("nest a run, its requests and its calls under the caller's span", async () => {
    const sdk = startSdk();
    const usage = { inputTokens: 100, outputTokens: 7, cachedInputTokens: 60 };
    const loop = loopOf(
      [{ ...call("echo"), usage }, "Done."],
      {},
      otelObserver({ agentName: "a", provider: "openai" }),
    );
    await sdk.within("request", () => loop.run("Go."));
    expect(sdk.outline()).toEqual([
      "request > invoke_agent a > chat m",
      "request > invoke_agent a > execute_tool echo",
      "request > invoke_agent a > chat m",
      "request > invoke_agent a",
      "request",
    ]);
    const [chat, tool, estimated, run] = sdk.spans();
    expect(chat?.kind).toBe(SpanKind.CLIENT);
    expect(chat?.attributes).toMatchObject({
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "m",
      "gen_ai.conversation.id": loop.session.id,
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 7,
      "gen_ai.usage.cache_read.input_tokens": 60,
      "gen_ai.response.finish_reasons": ["tool_calls"],
    });
    expect(tool?.attributes).toMatchObject({ "gen_ai.tool.name": "echo", "gen_ai.tool.call.id": "same_id" });
    expect(Object.keys(estimated?.attributes ?? {})).not.toContain("gen_ai.usage.input_tokens");
    expect(run?.attributes).toMatchObject({ "gen_ai.agent.name": "a", "steadyloop.run.status": "completed" });
  });

  it("keep many loops and their sub-agents apart, though their call ids are equal", async () => {
    const sdk = startSdk();
    const observer = otelObserver();
    const names = Array.from({ length: 20 }, (_, index) => `request ${index}`);
    const runs = names.map((name) => {
      const inner = agent("inner", [call("echo"), "Found."], [echo]);
      const outer = agent("outer", [call("inner", { task: "Look." }), "Told."], [inner]);
      const loop = loopOf([call("outer", { task: "Ask." }), "Done."], { tools: [outer] }, observer);
      return sdk.within(name, () => loop.run("Go."));
    });
    await Promise.all(runs);
    const below = "invoke_agent > execute_tool outer > invoke_agent outer > execute_tool inner > invoke_agent inner";
    const deepest = sdk.outline().filter((line) => line.endsWith("echo"));
    expect(deepest.sort()).toEqual(names.map((name) => `${name} > ${below} > execute_tool echo`).sort());
    expect(sdk.spans()).toHaveLength(names.length * 13);
  });

  it("hold a request's retries in its one span, and give a fallback model its own", async () => {
    const sdk = startSdk();
    const fallback = [scriptedClient(["Done."], { model: "spare" })];
    const faults = [new ProviderError("server", "500"), new ProviderError("auth", "401")];
    await loopOf(faults, { managers: { fallback } }).run("Go.");
    expect(sdk.outline()).toEqual(["invoke_agent > chat m ! provider", "invoke_agent > chat spare", "invoke_agent"]);
    expect(sdk.spans()[0]?.events).toMatchObject([
      { name: "steadyloop.retry", attributes: { "steadyloop.kind": "server" } },
    ]);
  });

  it("mark a failed call, a failed request and the run that it ends", async () => {
    const sdk = startSdk();
    await expect(loopOf([call("broken"), new ProviderError("auth", "401")]).run("Go.")).rejects.toThrow();
    expect(sdk.outline()).toEqual([
      "invoke_agent > chat m",
      "invoke_agent > execute_tool broken ! tool_error",
      "invoke_agent > chat m ! provider",
      "invoke_agent ! provider",
    ]);
    expect(sdk.spans().at(-1)?.status.code).toBe(SpanStatusCode.ERROR);
  });

  it("mark a denied call as denied, and count it as neither a failure nor a duration", async () => {
    const sdk = startSdk();
    await loopOf([call("refund"), call("echo"), "Done."], { onApproval: () => false }).run("Go.");
    expect(sdk.named("execute_tool refund")).toMatchObject([
      { attributes: { "steadyloop.denied": true }, status: { code: SpanStatusCode.UNSET } },
    ]);
    expect(await sdk.metrics()).toMatchObject({
      "gen_ai.execute_tool.duration": [{ attributes: { "gen_ai.tool.name": "echo" } }],
    });
  });

  it("all end when a run is cancelled inside a sub-agent's request", async () => {
    const sdk = startSdk();
    const hang = () => {
      loop.cancel();
      return new Promise<never>(() => {});
    };
    const loop = loopOf([call("helper", { task: "Wait." })], { tools: [agent("helper", [hang])] });
    await expect(loop.run("Go.")).rejects.toMatchObject({ code: "cancelled" });
    expect(sdk.outline()).toContain(
      "invoke_agent > execute_tool helper > invoke_agent helper > chat helper ! cancelled",
    );
    expect(sdk.outline().at(-1)).toBe("invoke_agent ! cancelled");
  });

  it("all end when a stream is left early", async () => {
    const sdk = startSdk();
    const stuck = tool({ name: "stuck", description: "Hangs", input, execute: () => new Promise<never>(() => {}) });
    await sdk.within("request", async () => {
      for await (const event of loopOf([call("stuck")], { tools: [stuck] }).stream("Go."))
        if (event.type === "tool_start") break;
    });
    expect(sdk.outline()).toContain("request > invoke_agent ! cancelled");
  });

  it("end without an error at a pause, and begin anew under whoever resumes", async () => {
    const sdk = startSdk();
    const helper = agent("helper", [call("refund"), "Refunded."], [refund]);
    const loop = loopOf([call("helper", { task: "Refund." }), "Done."], { tools: [helper] });
    await sdk.within("first", () => loop.run("Go."));
    expect(sdk.named("invoke_agent")[0]?.attributes["steadyloop.run.status"]).toBe("paused");
    expect(sdk.named("execute_tool helper")[0]?.attributes["steadyloop.paused"]).toBe(true);
    await sdk.within("second", () => loop.resume({ approvals: { "same_id/same_id": true } }));
    expect(sdk.outline()).toContain(
      "second > invoke_agent > execute_tool helper > invoke_agent helper > execute_tool refund",
    );
    expect(sdk.outline().filter((line) => line.includes("!"))).toEqual([]);
    expect(sdk.named("chat m")).toHaveLength(2);
  });

  it("are not kept by the observer after their run", async () => {
    const made: WeakRef<object>[] = [];
    const onStart = (span: object) => void made.push(new WeakRef(span));
    const tracerProvider = new BasicTracerProvider({
      spanProcessors: [{ onStart, onEnd() {}, forceFlush: async () => {}, shutdown: async () => {} }],
    });
    const observer = otelObserver({ tracerProvider });
    const tools = [agent("helper", [call("refund")], [refund])];
    await loopOf([call("helper", { task: "Refund." })], { tools }, observer).run("Go.");
    expect(made).toHaveLength(5);
    setFlagsFromString("--expose-gc");
    const collect = runInNewContext("gc");
    await vi.waitFor(() => {
      collect();
      expect(made.filter((reference) => reference.deref()).length).toBe(0);
    });
    await loopOf(["Still in use."], {}, observer).run("Go.");
  });
});

describe("content", () => {
  async function exported(options: OtelObserverOptions): Promise<string> {
    const sdk = startSdk();
    const replies = [
      new ProviderError("server", "SECRET retry"),
      { ...call("echo", { word: "SECRET input" }), text: "SECRET reply", reasoning: "SECRET thought" },
      call("broken"),
      call("refund"),
      new ProviderError("auth", "SECRET refusal"),
    ];
    const loop = loopOf(replies, { onApproval: () => ({ deny: "SECRET denial" }) }, otelObserver(options));
    await expect(loop.run("SECRET task")).rejects.toThrow();
    const spans = sdk.spans().map(({ name, attributes, events, status }) => ({ name, attributes, events, status }));
    return JSON.stringify([spans, await sdk.metrics()]);
  }

  it("is left out by default, from errors too", async () => {
    expect(await exported({})).not.toContain("SECRET");
  });

  it("is recorded when asked for", async () => {
    const text = await exported({ captureContent: true });
    for (const word of ["retry", "input", "reply", "thought", "failure", "denial", "refusal"])
      expect(text).toContain(`SECRET ${word}`);
  });

  it.each([false, true])("of a call that the provider ran follows the switch (%s)", async (captureContent) => {
    const sdk = startSdk();
    const search = {
      type: "provider_tool",
      callId: "s",
      name: "search",
      input: "SECRET in",
      result: "SECRET out",
    } as const;
    const parts = [search, { type: "source", url: "https://SECRET.example/" }, { type: "text", text: "Wet." }] as const;
    const client = { model: "m", generate: async () => ({ parts, finishReason: "stop" as const }) };
    await loopOf([], { client }, otelObserver({ captureContent })).run("Go.");
    expect(sdk.named("invoke_agent")[0]?.events).toMatchObject([
      { name: "steadyloop.provider_tool", attributes: { "steadyloop.tool": "search" } },
    ]);
    const exported = JSON.stringify(sdk.spans().map(({ attributes, events }) => [attributes, events]));
    expect(exported.match(/SECRET/g)?.length ?? 0).toBe(captureContent ? 3 : 0);
  });
});

describe("metrics", () => {
  it("count reported tokens and time each operation, also for an observer made before the SDK started", async () => {
    const observer = otelObserver({ provider: (model) => `maker of ${model}` });
    const sdk = startSdk();
    const usage = { inputTokens: 100, outputTokens: 7, reasoningTokens: 3 };
    const replies = [{ ...call("broken"), usage }, { ...call("echo"), usage }, "Three more words."];
    await loopOf(replies, { turnMode: "streaming" }, observer).run("Go.");
    const attributes = { "gen_ai.provider.name": "maker of m", "gen_ai.request.model": "m" };
    expect(await sdk.metrics()).toMatchObject({
      "gen_ai.client.inference.usage.input_tokens": [{ attributes, value: 200 }],
      "gen_ai.client.inference.usage.reasoning.output_tokens": [{ value: 6 }],
      "gen_ai.client.inference.operation.output_tokens": [{ value: { count: 2, sum: 14 } }],
      "gen_ai.client.inference.duration": [{ attributes, value: { count: 3 } }],
      "gen_ai.client.inference.time_to_first_chunk": [{ attributes }],
      "gen_ai.client.inference.time_per_output_chunk": [{ attributes }],
      "gen_ai.execute_tool.duration": [
        { attributes: { "gen_ai.tool.name": "broken", "error.type": "tool_error" } },
        { attributes: { "gen_ai.tool.name": "echo" } },
      ],
      "gen_ai.invoke_agent.duration": [{ value: { count: 1 } }],
      "gen_ai.invoke_agent.inference_calls": [{ value: { sum: 3 } }],
      "gen_ai.invoke_agent.tool_calls": [{ value: { sum: 2 } }],
    });
  });
});

describe("otelObserver", () => {
  it("does no harm without an SDK", async () => {
    trace.disable();
    expect((await loopOf([call("echo"), "Done."]).run("Go.")).text).toBe("Done.");
  });

  it("refuses an unknown option", () => {
    expect(() => otelObserver({ capture: true } as OtelObserverOptions)).toThrow(/capture/);
  });
});

describe("guardrails, handoffs and background calls", () => {
  it.each([
    [{ beforeInput: () => ({ reply: "Nine to five." }) }, ["invoke_agent"]],
    [{ beforeInput: () => ({ block: "SECRET" }) }, ["invoke_agent ! blocked"]],
    [{ beforeModel: () => ({ block: "SECRET" }) }, ["invoke_agent ! blocked"]],
    [{ afterModel: () => ({ block: "SECRET" }) }, ["invoke_agent > chat m ! blocked", "invoke_agent ! blocked"]],
  ])("have a chat span only if a model was asked (%#)", async (hooks, outline) => {
    const sdk = startSdk();
    await loopOf(["Hi."], { managers: { hooks } })
      .run("Go.")
      .catch(() => undefined);
    expect(sdk.outline()).toEqual(outline);
    expect(JSON.stringify(sdk.spans().map(({ events, status }) => [events, status]))).not.toContain("SECRET");
  });

  it("note a handoff on the run's span", async () => {
    const sdk = startSdk();
    const billing = handoff({
      name: "billing",
      description: "Bills",
      options: { client: scriptedClient(["Hi."], { model: "b" }) },
    });
    await loopOf([call(billing.name)], { tools: [billing] }).run("Go.");
    expect(sdk.outline()).toContain("invoke_agent > chat b");
    expect(sdk.named("invoke_agent")[0].events).toContainEqual(
      expect.objectContaining({ name: "steadyloop.handoff", attributes: { "steadyloop.to": "billing" } }),
    );
  });

  function helperOf(reply: Promise<string>) {
    const options = { client: scriptedClient([() => reply], { model: "h" }) };
    return agentTool({ name: "helper", description: "Helps", background: true, options });
  }

  it("keep a background call's span open for its result, with its sub-agent beneath it", async () => {
    const sdk = startSdk();
    const reply = deferred<string>();
    const loop = loopOf([call("helper", { task: "Look" }), "Started.", "Done."], { tools: [helperOf(reply.promise)] });
    loop.on("turn_end", ({ turn }) => turn === 2 && reply.resolve("Found."));
    await loop.run("Go.");
    expect(sdk.outline().slice(2, 5)).toEqual([
      "invoke_agent > execute_tool helper > invoke_agent helper > chat h",
      "invoke_agent > execute_tool helper > invoke_agent helper",
      "invoke_agent > execute_tool helper",
    ]);
  });

  it("leave no span open when a background sub-agent outlasts a pause", async () => {
    const sdk = startSdk();
    const reply = deferred<string>();
    const loop = loopOf([call("helper", { task: "Look" }), call("refund"), "Done."], {
      tools: [helperOf(reply.promise), refund],
    });
    await loop.run("Go.");
    expect(sdk.named("execute_tool helper")[0].attributes).toMatchObject({ "steadyloop.unfinished": true });
    reply.resolve("Found.");
    await loop.close();
    expect(sdk.named("invoke_agent helper")).toHaveLength(1);
  });

  it("leave no span open when a background sub-agent outlasts its run under a host", async () => {
    const sdk = startSdk();
    const reply = deferred<string>();
    const client = scriptedClient([call("helper", { task: "Look" }), "Started.", "Hello.", "Done."]);
    const options = { client, tools: [helperOf(reply.promise)], managers: { observers: [otelObserver()] } };
    const host = createHost({ store: memoryStore(), setup: () => options });
    await host.send("s", "Go.", { key: "job" });
    await host.result("s", (await host.send("s", "Hi.")).key);
    reply.resolve("Found.");
    await host.result("s", "job");
    await host.close();
    expect(sdk.named("invoke_agent helper").map(({ status }) => status.code)).toEqual([SpanStatusCode.UNSET]);
  });
});
