import { type ReactNode, useEffect, useRef, useState } from "react";
import { createRoot } from "react-dom/client";
import { Markdown } from "./markdown.js";
import { type Message, useSession } from "./session.js";

type Answer = (answer: { id: string; approved: boolean; input?: object }) => unknown;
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

/** With no `answer`, its buttons are off. */
function Card({ call, unsent, answer }: { call: Call; unsent?: boolean; answer?: Answer }) {
  const [amount, setAmount] = useState<string>();
  const isAsking = call.state === "approval-requested";
  const input = amount === undefined ? undefined : { ...(call.input as object), amount: Number(amount) };
  const { problem } = (call.approval?.descriptor ?? {}) as { problem?: string };
  return (
    <section className={`call ${call.state}`}>
      <strong>{call.type.replace("tool-", "")}</strong>
      <span>{unsent && call.state === "approval-responded" ? "Not sent" : STATES[call.state]}</span>
      <dl>
        {Object.entries(call.input ?? {}).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              {isAsking && name === "amount" ? (
                <input
                  type="number"
                  step="any"
                  aria-label="Amount"
                  value={amount ?? String(value)}
                  onChange={({ target }) => setAmount(target.value)}
                />
              ) : typeof value === "string" ? (
                value
              ) : (
                JSON.stringify(value)
              )}
            </dd>
          </div>
        ))}
      </dl>
      {isAsking && problem && <small role="alert">{problem}</small>}
      {call.errorText && <small>{call.errorText}</small>}
      {call.state === "approval-requested" && (
        <div>
          <button
            type="button"
            disabled={!answer}
            onClick={() => answer?.({ id: call.approval.id, approved: true, input })}
          >
            Approve
          </button>
          <button
            type="button"
            className="quiet"
            disabled={!answer}
            onClick={() => answer?.({ id: call.approval.id, approved: false })}
          >
            Deny
          </button>
        </div>
      )}
    </section>
  );
}

function Said(props: { message: Message; unsent?: boolean; answer?: Answer; children?: ReactNode }) {
  const { message, unsent, answer, children } = props;
  const { role, parts, metadata } = message;
  return (
    <article className={role}>
      {parts.map((part, index) => {
        if ("toolCallId" in part) return <Card key={index} call={part} unsent={unsent} answer={answer} />;
        if (part.type !== "text") return null;
        return role === "user" ? <p key={index}>{part.text}</p> : <Markdown key={index} text={part.text} />;
      })}
      {children}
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
  const session = useSession(id);
  const { messages, history, busy, offline, problem, retry, stop, showEarlier } = session;
  const [list, setList] = useState<{ model: string; chats: { id: string; title: string }[] }>();
  const [listIsOpen, setListIsOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    if (history) void fetch("/api/chats").then((response) => response.json().then(setList), console.warn);
  }, [history]);
  function send(text: string) {
    void session.send({ id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }] });
    main.current?.scrollTo({ top: 0 });
  }
  const last = messages.at(-1);
  // `useChat` sends only an answer that is in its last message, and none while it streams.
  const answer = busy ? undefined : session.answer;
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
          {history && !last && session.unsent.length === 0 && (
            <p className="hint">Ask for a refund, and reload the page before you approve it.</p>
          )}
          {messages.map((one) => (
            <Said
              key={one.id}
              message={one}
              unsent={session.answerIsUnsent}
              answer={one === last ? answer : undefined}
            />
          ))}
          {history?.queued.map(
            (one) =>
              !messages.some(({ id }) => id === one.id) && (
                <Said key={one.id} message={one}>
                  <small>Queued</small>
                </Said>
              ),
          )}
          {busy && !isWriting && <p role="status">Working…</p>}
          {!busy && history?.status === "background" && <p role="status">Working in the background…</p>}
          {session.unsent.map(({ message, reason }) => (
            <Said key={message.id} message={message}>
              <small>Not sent. {reason}</small>
              <div>
                <button type="button" className="quiet" disabled={busy} onClick={() => session.send(message)}>
                  Send again
                </button>
                <button type="button" className="quiet" onClick={() => session.discard(message)}>
                  Discard
                </button>
              </div>
            </Said>
          ))}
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

// The second half of a double click would land on the button that took the first one's place, such as Stop for Send.
function ignoreRepeat(event: MouseEvent) {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeat, { capture: true });

// The id lives in the address, so that a reload finds the same session.
const id = new URLSearchParams(location.search).get("chat") || crypto.randomUUID();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);
createRoot(document.getElementById("app") as HTMLElement).render(<Page id={id} />);
