import { useEffect, useRef, useState } from "react";
import { createRoot } from "react-dom/client";
import { Markdown } from "./markdown.js";
import { type Message, useSession } from "./session.js";

type Answer = (answer: { id: string; approved: boolean }) => unknown;
type Call = Extract<Message["parts"][number], { toolCallId: string }>;

const STATES = {
  "input-streaming": "Preparing",
  "input-available": "Running",
  "approval-requested": "Needs your approval",
  "approval-responded": "Sending your answer",
  "output-available": "Done",
  "output-error": "Not done",
  "output-denied": "Denied",
};

function Card({ call, unsent, answer }: { call: Call; unsent: boolean; answer: Answer }) {
  return (
    <section className={`call ${call.state}`}>
      <strong>{call.type.replace("tool-", "")}</strong>
      <span>{unsent && call.state === "approval-responded" ? "Not sent" : STATES[call.state]}</span>
      <dl>
        {Object.entries(call.input ?? {}).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === "string" ? value : JSON.stringify(value)}</dd>
          </div>
        ))}
      </dl>
      {call.errorText && <small>{call.errorText}</small>}
      {call.state === "approval-requested" && (
        <div>
          <button type="button" onClick={() => answer({ id: call.approval.id, approved: true })}>
            Approve
          </button>
          <button type="button" className="quiet" onClick={() => answer({ id: call.approval.id, approved: false })}>
            Deny
          </button>
        </div>
      )}
    </section>
  );
}

function Said({ message, note, answer }: { message: Message; note?: "Not sent" | "Queued"; answer: Answer }) {
  const { role, parts, metadata } = message;
  return (
    <article className={role}>
      {parts.map((part, index) => {
        if ("toolCallId" in part) return <Card key={index} call={part} unsent={note === "Not sent"} answer={answer} />;
        if (part.type !== "text") return null;
        return role === "user" ? <p key={index}>{part.text}</p> : <Markdown key={index} text={part.text} />;
      })}
      {role === "user" && note && <small>{note}</small>}
      {metadata?.ending && <small>{metadata.ending === "stopped" ? "Stopped" : "This reply failed"}</small>}
    </article>
  );
}

function Composer({ ready, send, stop }: { ready: boolean; send(text: string): void; stop?: () => unknown }) {
  const [draft, setDraft] = useState("");
  const canSend = ready && !stop && draft.trim() !== "";
  function submit(event: { preventDefault(): void }) {
    event.preventDefault();
    if (!canSend) return;
    send(draft);
    setDraft("");
  }
  return (
    <form onSubmit={submit}>
      <textarea
        aria-label="Message"
        placeholder="Refund order 7"
        rows={1}
        value={draft}
        onChange={({ target }) => setDraft(target.value)}
        onKeyDown={(event) =>
          event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && submit(event)
        }
      />
      {stop ? (
        <button key="stop" type="button" className="quiet" onClick={stop}>
          Stop
        </button>
      ) : (
        <button key="send" type="submit" disabled={!canSend}>
          Send
        </button>
      )}
    </form>
  );
}

function Page({ id }: { id: string }) {
  const { chat, messages, history, busy, offline, unsent, problem, retry, stop, showEarlier } = useSession(id);
  const [list, setList] = useState<{ model: string; chats: { id: string; title: string }[] }>();
  const [listIsOpen, setListIsOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    if (history) void fetch("/api/chats").then((response) => response.json().then(setList), console.warn);
  }, [history]);
  // Doing something else in place of Retry gives an unsent message up.
  function dropUnsent() {
    if (unsent && chat.lastMessage?.role === "user") chat.messages = messages.slice(0, -1);
  }
  function answer(given: Parameters<Answer>[0]) {
    dropUnsent();
    void chat.addToolApprovalResponse(given);
  }
  function send(text: string) {
    dropUnsent();
    void chat.sendMessage({ text });
    main.current?.scrollTo({ top: 0 });
  }
  const last = messages.at(-1);
  const isWriting = last?.role === "assistant" && last.parts.at(-1)?.type === "text";
  return (
    <>
      <nav className={listIsOpen ? "open" : ""}>
        <a href="/">New chat</a>
        {list?.chats.map((one) => (
          <a key={one.id} href={`?${new URLSearchParams({ chat: one.id })}`} aria-current={one.id === id && "page"}>
            {one.title}
          </a>
        ))}
      </nav>
      <header>
        <h1>Shop support</h1>
        <small>{list?.model === "scripted" ? "Scripted replies: no model is running" : list?.model}</small>
        <button
          type="button"
          className="quiet menu"
          aria-expanded={listIsOpen}
          onClick={() => setListIsOpen(!listIsOpen)}
        >
          Chats
        </button>
      </header>
      <main ref={main} aria-live="polite">
        <div>
          {showEarlier && (
            <button type="button" className="quiet" onClick={showEarlier}>
              Show earlier messages
            </button>
          )}
          {history && !last && <p className="hint">Ask for a refund, and reload the page before you approve it.</p>}
          {messages.map((one) => (
            <Said key={one.id} message={one} note={unsent && one === last ? "Not sent" : undefined} answer={answer} />
          ))}
          {history?.queued.map(
            (one) =>
              !messages.some(({ id }) => id === one.id) && (
                <Said key={one.id} message={one} note="Queued" answer={answer} />
              ),
          )}
          {busy && !isWriting && <p role="status">Working…</p>}
          {(offline || problem) && (
            <p role="alert">
              {offline ? "The server cannot be reached. Reconnecting…" : problem}
              {retry && (
                <button type="button" className="quiet" onClick={retry}>
                  Retry
                </button>
              )}
            </p>
          )}
        </div>
      </main>
      <Composer ready={history !== undefined} send={send} stop={busy ? stop : undefined} />
    </>
  );
}

// The id lives in the address, so that a reload finds the same session.
const id = new URLSearchParams(location.search).get("chat") || crypto.randomUUID();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);
createRoot(document.getElementById("app") as HTMLElement).render(<Page id={id} />);
