// Keeps `useChat` in step with the stored session, whichever tab or server moves it.

import { Chat, type UIMessage, useChat } from "@ai-sdk/react";
// In your project this is "ai". This repository has two majors of it.
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai-v6";
import { useEffect, useRef, useState } from "react";
import type { ChatHistory } from "steadyloop/ai-sdk";

export type Message = UIMessage<{ ending?: "stopped" | "failed" | null }>;

const PAGE_MESSAGES = 100;
const RECONNECT_MS = 1000;

const transport = new DefaultChatTransport<Message>({
  // The server has the rest, and a long chat would outgrow its limit on a request.
  prepareSendMessagesRequest: ({ api, id, messages, trigger, messageId }) => {
    const title = messages[0]?.parts.find((part) => part.type === "text")?.text.slice(0, 80) ?? "";
    const body = { id, messages: messages.slice(-1), trigger, messageId };
    return { api: `${api}?${new URLSearchParams({ title })}`, body };
  },
});

const isBusy = ({ status }: { status: string }) => status === "submitted" || status === "streaming";
const hasCall = (message: Message | undefined, state: string) =>
  message?.parts.some((part) => "toolCallId" in part && part.state === state) === true;

/** Whether the page's last message or answer has not reached the server, as far as the history tells. */
function isUnsent({ error, messages }: Pick<Chat<Message>, "error" | "messages">, history?: ChatHistory): boolean {
  const last = messages.at(-1);
  if (!error || !last) return false;
  const stored = history && [...history.messages, ...history.queued].find(({ id }) => id === last.id);
  if (last.role === "user") return !stored;
  return hasCall(last, "approval-responded") && (!stored || hasCall(stored, "approval-requested"));
}

/** Counts the times that the server has said to look again. A hidden tab lets go, since a browser has few connections. */
function useChanges(url: string): { changes: number; offline: boolean } {
  const [changes, setChanges] = useState(0);
  const [offline, setOffline] = useState(false);
  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;
    const ended = new AbortController();
    function disconnect() {
      clearTimeout(timer);
      source?.close();
    }
    function connect() {
      disconnect();
      if (document.hidden) return;
      source = new EventSource(url);
      source.onmessage = () => {
        setOffline(false);
        setChanges((count) => count + 1);
      };
      source.onerror = () => {
        disconnect();
        setOffline(true);
        timer = window.setTimeout(connect, RECONNECT_MS);
      };
    }
    connect();
    document.addEventListener("visibilitychange", connect, { signal: ended.signal });
    return () => {
      ended.abort();
      disconnect();
    };
  }, [url]);
  return { changes, offline };
}

export function useSession(id: string) {
  const url = `/api/chat/${encodeURIComponent(id)}`;
  const [chat] = useState(
    () =>
      new Chat<Message>({ id, transport, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses }),
  );
  const { messages, status, error } = useChat({ chat });
  const [history, setHistory] = useState<ChatHistory>();
  const [limit, setLimit] = useState(PAGE_MESSAGES);
  const { changes, offline } = useChanges(`${url}/changes`);
  const busy = isBusy({ status });
  const shown = useRef("");

  useEffect(() => {
    const wanted = `${changes} ${limit}`;
    if (busy || changes === 0 || shown.current === wanted) return undefined;
    const outdated = new AbortController();
    async function load() {
      const response = await fetch(`${url}/messages?limit=${limit}`, { signal: outdated.signal });
      if (!response.ok) throw new Error(await response.text());
      const stored: ChatHistory = await response.json();
      if (isBusy(chat)) return;
      shown.current = wanted;
      setHistory(stored);
      if (isUnsent(chat, stored)) return;
      chat.clearError();
      chat.messages = stored.messages;
      if (stored.status === "running") await chat.resumeStream();
    }
    load().catch((failure) => outdated.signal.aborted || console.warn(failure));
    return () => outdated.abort();
  }, [chat, url, busy, changes, limit]);

  const unsent = isUnsent({ error, messages }, history);
  const failed = messages.at(-1)?.metadata?.ending === "failed";
  return {
    chat,
    messages,
    history,
    busy,
    offline,
    unsent,
    problem: busy ? undefined : (error?.message ?? (failed ? history?.error : undefined)),
    /** `sendMessage()` sends the same again, or goes on from a failure. Unlike `regenerate()`, it repeats no tool. */
    retry: !busy && (unsent || failed) ? () => chat.sendMessage() : undefined,
    /** `chat.stop()` would only stop listening. The stream ends by itself once the run has. */
    stop: () => fetch(`${url}/stop`, { method: "POST" }).catch(console.warn),
    showEarlier: history?.before ? () => setLimit(limit + PAGE_MESSAGES) : undefined,
  };
}
