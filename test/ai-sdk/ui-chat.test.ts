import * as v7 from "ai";
import * as v6 from "ai-v6";
import {
  agentTool,
  BareLoop,
  type LoopOptions,
  type ModelReply,
  memoryStore,
  ProviderError,
  readSession,
  tool,
} from "steadyloop";
import {
  fromUIMessages,
  type ToUIMessageStreamResponseOptions,
  toUIMessageStreamResponse,
  toUIMessages,
} from "steadyloop/ai-sdk";
import { type ScriptedReply, scriptedClient } from "steadyloop/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { deferred } from "../support/harness.js";
import { approveWith, BLOCKED, cardOf, payments } from "./edits.js";

const input = z.object({});
const call = (name: string, callId = name) => ({ name, callId, input: {} });

function shop() {
  const refunded = vi.fn(() => ({ euros: 5 }));
  const refund = tool({ name: "refund", description: "Refund", input, needsApproval: true, execute: refunded });
  const look = tool({ name: "look", description: "Look", input, execute: () => "Seen." });
  const locate = tool({ name: "locate", description: "Runs in the browser", input });
  const camera = tool({ name: "camera", description: "Runs in the browser", input, needsApproval: true });
  const broken = tool({
    name: "broken",
    description: "Fails",
    input,
    execute: () => Promise.reject(new Error("db.internal")),
  });
  return { refunded, refund, tools: [refund, look, locate, camera, broken] };
}

/** A route over a store, and pages that talk to it through the class beneath `useChat`. */
function site(
  sdk: typeof v7,
  replies: ScriptedReply[],
  more: Partial<LoopOptions> = {},
  options: ToUIMessageStreamResponseOptions = {},
) {
  const { tools, refunded } = shop();
  const store = memoryStore();
  const client = scriptedClient(replies);
  const route = vi.fn(async (_: unknown, request?: RequestInit) => {
    const { messages } = JSON.parse(String(request?.body));
    const { input, ...answers } = fromUIMessages(messages, await readSession(store, "chat"));
    const loop = await BareLoop.open({ client, tools, store, sessionId: "chat", random: () => 0, ...more });
    const stream = input ? loop.stream(input) : loop.resumeStream(answers);
    return toUIMessageStreamResponse(stream, { onEnd: () => loop.close(), onError() {}, ...options });
  });
  const stored = async () => toUIMessages(await readSession(store, "chat"));
  async function open() {
    const state: v7.ChatState<v7.UIMessage> = {
      status: "ready",
      error: undefined,
      messages: await stored(),
      pushMessage: (message) => void state.messages.push(structuredClone(message)),
      popMessage: () => void state.messages.pop(),
      replaceMessage: (index, message) => void state.messages.splice(index, 1, structuredClone(message)),
      snapshot: (thing) => structuredClone(thing),
    };
    const browserCalls: string[] = [];
    const chat: v7.AbstractChat<v7.UIMessage> = new (class extends sdk.AbstractChat<v7.UIMessage> {})({
      state,
      transport: new sdk.DefaultChatTransport({ fetch: route }),
      sendAutomaticallyWhen: (sent) =>
        sdk.lastAssistantMessageIsCompleteWithApprovalResponses(sent) ||
        sdk.lastAssistantMessageIsCompleteWithToolCalls(sent),
      onToolCall({ toolCall: { toolName, toolCallId } }) {
        browserCalls.push(toolName);
        void chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
      },
    });
    const shows = (...lines: string[]) =>
      expect.poll(() => [chat.status, ...outline(chat.messages)], { interval: 5 }).toEqual(["ready", ...lines]);
    const answer = (id: string, approved = true, reason?: string) =>
      chat.addToolApprovalResponse({ id, approved, reason });
    return { chat, shows, answer, browserCalls };
  }
  return { open, stored, route, client, refunded };
}

function outline(messages: v7.UIMessage[]): string[] {
  return messages.flatMap(({ parts }) =>
    parts.flatMap((part) =>
      "toolCallId" in part ? `${part.toolCallId} ${part.state}` : "text" in part ? part.text : [],
    ),
  );
}

const cutOff: ScriptedReply = (_, { onDelta }) => {
  onDelta?.({ type: "text", text: "It is fi" });
  onDelta?.({ type: "tool_input", index: 0, callId: "cut", name: "look", text: "{" });
  return new ProviderError("network", "Connection reset");
};

describe.each([
  ["7", v7],
  ["6", v6 as unknown as typeof v7],
])("a chat on AI SDK %s", (_, sdk) => {
  it.each(["streaming", "nonStreaming"] as const)("has the same messages after a reload (%s)", async (turnMode) => {
    const replies = [{ reasoning: "Let me see.", text: "One moment.", calls: [call("look"), call("broken")] }, "Done."];
    const { open, stored } = site(sdk, replies, { turnMode });
    const { chat, browserCalls } = await open();
    await chat.sendMessage({
      text: "Hi",
      files: [{ type: "file", mediaType: "image/png", url: "data:image/png;base64,iVBORw==" }],
    });
    expect(outline(chat.messages)).toEqual([
      "Hi",
      "Let me see.",
      "One moment.",
      "look output-available",
      "broken output-error",
      "Done.",
    ]);
    expect(chat.messages).toMatchObject(await stored());
    await sdk.validateUIMessages({ messages: await stored() });
    expect(JSON.stringify(chat.messages)).not.toContain("db.internal");
    expect(browserCalls).toEqual([]);
  });

  it("shows the provider's calls and each source once, as a reload does", async () => {
    const search = (callId: string) =>
      ({ type: "provider_tool", callId, name: "search", input: { q: "Oslo" } }) as const;
    const page = { type: "source", url: "https://example.com/", title: "Oslo" } as const;
    const failed = { ...search("bad"), result: { code: "db.internal" }, isError: true };
    const others = [{ title: "Manual" }, { url: "javascript:run()" }].map(
      (one) => ({ type: "source", ...one }) as const,
    );
    const replies: ModelReply[] = [
      { parts: [failed, page, search("late")], finishReason: "other", continues: true },
      {
        parts: [{ ...search("late"), result: ["hit"] }, { type: "text", text: "Wet." }, page, ...others],
        finishReason: "stop",
      },
    ];
    const client = { model: "m", generate: async () => replies.shift() as ModelReply };
    const { open, stored, route } = site(sdk, [], { client });
    const { chat, browserCalls } = await open();
    await chat.sendMessage({ text: "Hi" });
    expect(chat.messages[1]?.parts.filter(({ type }) => type !== "step-start")).toMatchObject([
      { type: "tool-search", state: "output-error", errorText: "The call failed.", providerExecuted: true },
      { type: "source-url", url: page.url, title: "Oslo" },
      { type: "tool-search", state: "output-available", input: { q: "Oslo" }, output: ["hit"] },
      { text: "Wet." },
      { type: "source-document", title: "Manual" },
      { type: "source-document", title: "javascript:run()" },
    ]);
    expect(chat.messages).toMatchObject(await stored());
    await sdk.validateUIMessages({ messages: await stored() });
    expect([browserCalls, route.mock.calls.length]).toEqual([[], 1]);
  });

  it.each([false, true])(
    "goes on in the same message after an approval, with a call queued behind it (reload: %s)",
    async (reload) => {
      const { open, stored, refunded } = site(sdk, [{ calls: [call("refund"), call("look")] }, "Done."]);
      const first = await open();
      await first.chat.sendMessage({ text: "Hi" });
      expect(first.chat.messages).toMatchObject(await stored());
      const page = reload ? await open() : first;
      await page.shows("Hi", "refund approval-requested");
      await Promise.all([page.answer("refund"), page.answer("refund")]);
      await page.shows("Hi", "refund output-available", "look output-available", "Done.");
      expect(page.chat.messages).toMatchObject(await stored());
      expect(page.chat.messages[1]?.parts[1]).toMatchObject({ output: { euros: 5 } });
      expect(refunded).toHaveBeenCalledOnce();
    },
  );

  it("tells the model why a call was denied", async () => {
    const { open, stored, refunded, client } = site(sdk, [{ calls: [call("refund")] }, "As you wish."]);
    const { chat, answer, shows } = await open();
    await chat.sendMessage({ text: "Hi" });
    await answer("refund", false, "Wrong order");
    await shows("Hi", "refund output-denied", "As you wish.");
    expect(chat.messages).toMatchObject(await stored());
    expect(JSON.stringify([...(client.requests[1]?.messages ?? [])])).toContain("Wrong order");
    expect(refunded).not.toHaveBeenCalled();
  });

  it("asks nothing of the browser when the server answers an approval", async () => {
    const { chat, shows } = await site(sdk, [{ calls: [call("refund")] }, "No."], { onApproval: () => false }).open();
    await chat.sendMessage({ text: "Hi" });
    await shows("Hi", "refund output-error", "No.");
  });

  it("runs each browser-side tool once, and one that needs approval only after it", async () => {
    const { open, stored } = site(sdk, [{ calls: [call("locate"), call("camera")] }, "Oslo."]);
    const { chat, answer, shows, browserCalls } = await open();
    await chat.sendMessage({ text: "Hi" });
    await shows("Hi", "locate output-available", "camera approval-requested");
    expect(browserCalls).toEqual(["locate"]);
    await answer("camera");
    await shows("Hi", "locate output-available", "camera output-available", "Oslo.");
    expect(browserCalls).toEqual(["locate", "camera"]);
    expect(chat.messages).toMatchObject(await stored());
  });

  it.each([false, true])("shows a sub-agent's approval and none of its text (reload: %s)", async (reload) => {
    const { tools, refunded } = shop();
    const client = scriptedClient([
      { text: "Private.", calls: [call("look"), call("refund")] },
      { calls: [call("look", "again")] },
      "Paid.",
    ]);
    const clerk = agentTool({ name: "clerk", description: "Refunds", options: { client, tools } });
    const { open } = site(sdk, [{ calls: [{ ...call("clerk"), input: { task: "Refund" } }] }, "Done."], {
      tools: [clerk],
    });
    const first = await open();
    await first.chat.sendMessage({ text: "Hi" });
    const page = reload ? await open() : first;
    await page.shows("Hi", "clerk output-available", "clerk/refund approval-requested");
    await page.answer("clerk/refund");
    await page.shows("Hi", "clerk output-available", "clerk/refund output-available", "Done.");
    expect(page.chat.messages[1]?.parts[1]).toMatchObject({ output: "Paid." });
    expect(refunded).toHaveBeenCalledOnce();
  });

  it("tells a second tab that its answer came too late, and does not ask again", async () => {
    const { open, refunded, route } = site(sdk, [{ calls: [call("refund")] }, "Done."]);
    const first = await open();
    await first.chat.sendMessage({ text: "Hi" });
    const second = await open();
    await first.answer("refund");
    await first.shows("Hi", "refund output-available", "Done.");
    await second.answer("refund");
    await expect.poll(() => second.chat.error?.message).toMatch(/answered already/);
    expect(refunded).toHaveBeenCalledOnce();
    expect(route).toHaveBeenCalledTimes(3);
  });

  it("does not send again after a run that ends on a call", async () => {
    const { tools } = shop();
    const loop = new BareLoop({ client: scriptedClient([{ calls: [call("look")] }]), tools });
    await loop.run("Hi", { stopWhen: () => true });
    expect(sdk.lastAssistantMessageIsCompleteWithToolCalls({ messages: toUIMessages(loop) })).toBe(false);
  });

  it.each([
    [
      "an approval of a call that the model never made",
      { toolCallId: "made-up", state: "approval-responded", approval: { id: "x", approved: true } },
    ],
    ["a result in place of an approval", { toolCallId: "refund", state: "output-available", output: "Paid." }],
  ] as const)("refuses %s", async (_, forged) => {
    const { open, stored, refunded } = site(sdk, [{ calls: [call("refund")] }]);
    const { chat } = await open();
    await chat.sendMessage({ text: "Hi" });
    chat.messages = [{ id: "a", role: "assistant", parts: [{ type: "tool-refund", input: {}, ...forged }] }];
    await chat.sendMessage();
    expect(chat.error?.message).toMatch(/does not fit/);
    expect(outline(await stored())).toEqual(["Hi", "refund approval-requested"]);
    expect(refunded).not.toHaveBeenCalled();
  });

  it("marks a failed attempt, which a reload leaves out", async () => {
    const { open, stored } = site(sdk, [cutOff, "It is fine."]);
    const { chat, shows } = await open();
    await chat.sendMessage({ text: "Hi" });
    await shows("Hi", "It is fi [interrupted]", "cut output-error", "It is fine.");
    expect(chat.messages[1]?.parts[1]).toMatchObject({ providerMetadata: { steadyloop: { discarded: true } } });
    expect(outline(await stored())).toEqual(["Hi", "It is fine."]);
  });

  it("keeps a provider's words on the server", async () => {
    const onError = vi.fn();
    const { chat } = await site(sdk, [new ProviderError("auth", "Bad key for db.internal")], {}, { onError }).open();
    await chat.sendMessage({ text: "Hi" });
    expect(chat.error?.message).toBe("The model could not answer. Try again.");
    expect(onError).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ code: "provider" }));
  });
});

it("takes a failed attempt off the page with resetStep", async () => {
  const { open, stored } = site(v7, [cutOff, "It is fine."], {}, { resetStep: true });
  const { chat } = await open();
  await chat.sendMessage({ text: "Hi" });
  expect(chat.messages).toMatchObject(await stored());
});

describe.each([
  ["7", v7],
  ["6", v6 as unknown as typeof v7],
])("edits, guardrails and background calls without a host, with AI SDK %s", (_, sdk) => {
  it("asks again after an edit that does not fit, and runs and shows one that does", async () => {
    const { pay, paid, asked } = payments();
    const { open, stored } = site(sdk, [asked, "Done."], { tools: [pay] });
    const { chat, shows } = await open();
    await chat.sendMessage({ text: "Pay" });
    await approveWith(chat, "c", { amount: 900 });
    await expect
      .poll(() => [chat.status, cardOf(chat.messages)])
      .toMatchObject([
        "ready",
        { state: "approval-requested", approval: { descriptor: { problem: expect.stringContaining("amount") } } },
      ]);
    await approveWith(chat, "c", { amount: 50 });
    await shows("Pay", "c output-available", "Done.");
    expect(paid).toEqual([50]);
    for (const messages of [chat.messages, await stored()])
      expect(cardOf(messages)).toMatchObject({ input: { amount: 50 }, output: { paid: 50 } });
  });

  it("reads the page's input only if it is given the session, and never to undo a rewrite", async () => {
    const { pay, asked } = payments();
    const hooks = { beforeTool: () => ({ input: { amount: 100 } }) };
    const loop = new BareLoop({ client: scriptedClient([asked]), tools: [pay], managers: { hooks } });
    await loop.run("Pay");
    const part = {
      type: "tool-pay",
      toolCallId: "c",
      state: "approval-responded",
      approval: { id: "c", approved: true },
    };
    const sent = (amount: number) => [{ role: "assistant", parts: [{ ...part, input: { amount } }] }];
    expect(fromUIMessages(sent(50))).toEqual({ approvals: { c: true }, results: {} });
    expect([100, 50].map((amount) => fromUIMessages(sent(amount), loop).approvals.c)).toEqual([
      true,
      { input: { amount: 50 } },
    ]);
    expect(() => fromUIMessages(sent(250), loop)).toThrow("were replaced");
  });

  it("shows a block and a hook's own reply, and goes on", async () => {
    const beforeInput = vi
      .fn()
      .mockReturnValueOnce({ block: "SECRET" })
      .mockReturnValueOnce({ reply: "Nine to five." });
    const { chat, shows } = await site(sdk, ["Hello."], { managers: { hooks: { beforeInput } } }).open();
    await chat.sendMessage({ text: "Bomb" });
    expect(chat.error?.message).toBe(BLOCKED);
    for (const text of ["Hours?", "Hi"]) await chat.sendMessage({ text });
    await shows("Bomb", "Hours?", "Nine to five.", "Hi", "Hello.");
  });

  it("marks streamed text that a hook then replaces", async () => {
    const hooks = { streamUnchecked: true, afterModel: () => ({ reply: "Kind." }) };
    const { chat, shows } = await site(sdk, ["Rude"], { managers: { hooks } }).open();
    await chat.sendMessage({ text: "Hi" });
    await shows("Hi", "Rude [interrupted]", "Kind.");
  });

  it("shows a background call's real result, and the reply to it", async () => {
    const result = deferred<object>();
    const build = tool({ name: "build", background: true, execute: () => result.promise });
    const { open, stored } = site(sdk, [{ calls: [call("build", "c")] }, "Building.", "Built."], { tools: [build] });
    const { chat, shows } = await open();
    void chat.sendMessage({ text: "Build" });
    await expect.poll(() => outline(chat.messages)).toContain("Building.");
    expect(cardOf(chat.messages)?.output).toEqual({ background: true });
    result.resolve({ errors: 0 });
    await shows("Build", "c output-available", "Building.", "Built.");
    for (const messages of [chat.messages, await stored()]) expect(cardOf(messages)?.output).toEqual({ errors: 0 });
  });
});
