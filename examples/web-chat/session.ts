// Keeps `useChat` in step with the stored session, whichever tab or server moves it.

import { Chat, type UIMessage, useChat } from "@ai-sdk/react";
// In your project this is "ai". This repository has two majors of it.
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai-v6";
import { useEffect, useRef, useState } from "react";
import type { ChatHistory } from "steadyloop/ai-sdk";

export type Message = UIMessage<{ ending?: "stopped" | "failed" | null }>;

export interface Unsent {
  readonly message: Message;
  readonly reason: string;
}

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

/** `fetch` throws a TypeError, in words that differ between browsers. Any other error is the server's own sentence. */
const textOf = (error: Error) => (error instanceof TypeError ? "The server could not be reached." : error.message);

/** Whether the server still waits for an approval that the page has failed to send. */
function hasUnsentAnswer({ error, messages }: Pick<Chat<Message>, "error" | "messages">, history?: ChatHistory) {
  const last = messages.at(-1);
  if (!error || !hasCall(last, "approval-responded")) return false;
  const stored = history?.messages.find(({ id }) => id === last?.id);
  // A history from before the pause has only a part of this reply, or none.
  return history?.status === "running" || hasCall(stored, "approval-requested");
}

/** Messages that did not reach the server. They are kept apart from the chat, so that it can go on, and outlive a reload. */
function useUnsent(url: string) {
  const [unsent, setUnsent] = useState<Unsent[]>(() => JSON.parse(sessionStorage.getItem(url) ?? "[]"));
  useEffect(() => sessionStorage.setItem(url, JSON.stringify(unsent)), [url, unsent]);
  return [unsent, setUnsent] as const;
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
  const [unsent, setUnsent] = useUnsent(url);
  const busy = isBusy({ status });
  const shown = useRef("");

  useEffect(() => {
    const wanted = `${changes} ${limit}`;
    if (changes === 0 || shown.current === wanted) return undefined;
    const outdated = new AbortController();
    async function load() {
      const response = await fetch(`${url}/messages?limit=${limit}`, { signal: outdated.signal });
      if (!response.ok) throw new Error(await response.text());
      const stored: ChatHistory = await response.json();
      const byId = new Map<string, Message>([...stored.messages, ...stored.queued].map((one) => [one.id, one]));
      setHistory(stored);
      // The server may have taken a message, and died before it could say so.
      setUnsent((all) => all.filter(({ message }) => !byId.has(message.id)));
      if (busy || isBusy(chat)) {
        // The stream owns the last message. Those before it can change too, as when a message cancels an approval.
        chat.messages = chat.messages.map((one) => (one === chat.lastMessage ? one : (byId.get(one.id) ?? one)));
        return;
      }
      shown.current = wanted;
      if (stored.status === "waiting" && hasUnsentAnswer(chat, stored)) return;
      chat.clearError();
      chat.messages = stored.messages;
      if (stored.status === "running") await chat.resumeStream();
    }
    load().catch((failure) => outdated.signal.aborted || console.warn(failure));
    return () => outdated.abort();
  }, [chat, url, busy, changes, limit, setUnsent]);

  const discard = (message: Message) => setUnsent((all) => all.filter((one) => one.message.id !== message.id));

  /** The server runs a message once for its id, so sending it again is safe. */
  async function send(message: Message) {
    const place = unsent.findIndex((one) => one.message.id === message.id);
    const hadError = chat.error !== undefined;
    discard(message);
    await chat.sendMessage(message);
    if (!chat.error || chat.lastMessage?.id !== message.id) return;
    const failed = { message, reason: textOf(chat.error) };
    setUnsent((all) => all.toSpliced(place < 0 ? all.length : place, 0, failed));
    chat.messages = chat.messages.slice(0, -1);
    if (!hadError) chat.clearError();
  }

  /** An approval is of the call as the page has it, so an edit goes into the call first. */
  function answer({ input, ...response }: { id: string; approved: boolean; input?: object | undefined }) {
    const edit = (part: Message["parts"][number]) =>
      input && "toolCallId" in part && part.approval?.id === response.id ? { ...part, input } : part;
    chat.messages = chat.messages.map((one) => ({ ...one, parts: one.parts.map(edit) }));
    return chat.addToolApprovalResponse(response);
  }

  const answerIsUnsent = hasUnsentAnswer({ error, messages }, history);
  const failed = messages.at(-1)?.metadata?.ending === "failed";
  // A blocked message leaves no reply to mark, so only the history tells of it.
  const showsHistory = messages.at(-1) === history?.messages.at(-1);
  return {
    messages,
    history,
    busy,
    offline,
    unsent,
    answerIsUnsent,
    send,
    discard,
    answer,
    problem: busy ? undefined : error ? textOf(error) : failed || showsHistory ? history?.error : undefined,
    /** `sendMessage()` sends the answer again, or goes on from a failure. Unlike `regenerate()`, it repeats no tool. */
    retry: !busy && (answerIsUnsent || failed) ? () => chat.sendMessage() : undefined,
    /** `chat.stop()` would only stop listening. The stream ends by itself once the run has. */
    stop: () => fetch(`${url}/stop`, { method: "POST" }).catch(console.warn),
    showEarlier: history?.before ? () => setLimit(limit + PAGE_MESSAGES) : undefined,
  };
}
