import type * as v7 from "ai";
import { type LoopOptions, memoryStore, tool } from "steadyloop";
import { type ChatHandlerOptions, type ChatHistory, chatHandler } from "steadyloop/ai-sdk";
import { createHost, type HostOptions } from "steadyloop/host";
import { type ScriptedReplier, type ScriptedReply, scriptedClient } from "steadyloop/testing";
import { expect, onTestFinished, vi } from "vitest";
import { z } from "zod";

export const API = "http://shop.test/some/where";
export const SESSION = "ada/chat 1";
export const CHAT = `${API}/${encodeURIComponent(SESSION)}`;
export const input = z.object({});
export const call = (name: string, callId = name) => ({ name, callId, input: {} });
export const until = <T>(read: () => T) => expect.poll(read, { interval: 2, timeout: 5000 });

/** A reply that says its beginning, and then waits until the test ends it. */
export function slow(beginning: string) {
  let end: (reply: ScriptedReply) => void = () => {};
  const ending = new Promise<ScriptedReply>((resolve) => {
    end = resolve;
  });
  const reply: ScriptedReplier = (_, { onDelta }) => {
    onDelta?.({ type: "text", text: beginning });
    return ending;
  };
  return { reply, end };
}

export function outline(messages: readonly v7.UIMessage[]): string[] {
  return messages.flatMap(({ parts, metadata }) => {
    const { ending } = (metadata ?? {}) as { ending?: string };
    const lines = parts.flatMap((part) =>
      "toolCallId" in part ? `${part.toolCallId}: ${part.errorText ?? part.state}` : "text" in part ? part.text : [],
    );
    return ending ? [...lines, `(${ending})`] : lines;
  });
}

interface More {
  readonly loop?: Partial<LoopOptions>;
  readonly host?: Partial<HostOptions>;
  readonly handler?: Partial<ChatHandlerOptions>;
}

/** A handler over a host, and pages that talk to it through the class beneath `useChat`. */
export function site(sdk: typeof v7, replies: (ScriptedReply | ScriptedReplier)[], more: More = {}) {
  const refunded = vi.fn(() => ({ euros: 5 }));
  const looked = vi.fn(() => "Seen.");
  const tools = [
    tool({ name: "refund", description: "Refund", input, needsApproval: true, execute: refunded }),
    tool({ name: "look", description: "Look", input, execute: looked }),
    tool({ name: "hang", description: "Never ends", input, execute: () => new Promise<string>(() => {}) }),
    tool({ name: "locate", description: "Runs in the browser", input }),
    tool({ name: "camera", description: "Runs in the browser", input, needsApproval: true }),
  ];
  const script = scriptedClient(replies);
  // A slow reply has streamed its beginning already, so the script must not stream it again.
  const client: LoopOptions["client"] = {
    model: script.model,
    generate(request, options) {
      let deltas = 0;
      return script.generate(request, { ...options, onDelta: (delta) => deltas++ === 0 && options?.onDelta?.(delta) });
    },
  };
  const setup = vi.fn((_: unknown) => ({ client, tools, managers: { retry: { baseDelayMs: 0 } }, ...more.loop }));
  const host = createHost({ store: memoryStore(), setup, ...more.host });
  onTestFinished(async () => {
    await host.cancel(SESSION).catch(() => undefined);
    await host.close();
  });
  const handler = chatHandler(host, { authorize: () => true, ...more.handler });
  const posts: string[] = [];
  const fetch = (url: string | URL | Request, init?: RequestInit) => handler(new Request(url, init));
  const post = (body: unknown, headers = {}) =>
    fetch(API, {
      method: "POST",
      body: typeof body === "string" ? body : JSON.stringify(body),
      headers: { "content-type": "application/json", ...headers },
    });
  const history = async (query = "") => (await (await fetch(`${CHAT}/messages${query}`)).json()) as ChatHistory;
  const stored = async () => {
    const { status, messages } = await history();
    return [status, ...outline(messages)];
  };
  const stop = () => fetch(`${CHAT}/stop`, { method: "POST" });

  async function open() {
    const state: v7.ChatState<v7.UIMessage> = {
      status: "ready",
      error: undefined,
      messages: (await history()).messages,
      pushMessage: (message) => void state.messages.push(structuredClone(message)),
      popMessage: () => void state.messages.pop(),
      replaceMessage: (index, message) => void state.messages.splice(index, 1, structuredClone(message)),
      snapshot: (thing) => structuredClone(thing),
    };
    const browserCalls: string[] = [];
    const network = { losesResponse: false };
    const chat: v7.AbstractChat<v7.UIMessage> = new (class extends sdk.AbstractChat<v7.UIMessage> {})({
      id: SESSION,
      state,
      transport: new sdk.DefaultChatTransport({
        api: API,
        async fetch(url, init) {
          if (init?.method === "POST") posts.push(String(init.body));
          const response = await fetch(url, init);
          if (!network.losesResponse) return response;
          network.losesResponse = false;
          await response.text();
          throw new TypeError("Failed to fetch");
        },
      }),
      sendAutomaticallyWhen: (sent) =>
        sdk.lastAssistantMessageIsCompleteWithApprovalResponses(sent) ||
        sdk.lastAssistantMessageIsCompleteWithToolCalls(sent),
      onToolCall({ toolCall: { toolName, toolCallId } }) {
        browserCalls.push(toolName);
        void chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
      },
    });
    const shows = (...lines: string[]) =>
      until(() => [chat.error?.message ?? chat.status, ...outline(chat.messages)]).toEqual(lines);
    const answer = (id: string, approved = true) => chat.addToolApprovalResponse({ id, approved });
    return { chat, shows, answer, browserCalls, network };
  }
  const { requests } = script;
  return { open, fetch, post, posts, history, stored, stop, host, setup, requests, refunded, looked, tools };
}
