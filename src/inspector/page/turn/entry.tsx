// The pane of whatever has no turn number of its own: a run, an event, or an attempt that got no reply.
import { useState } from "preact/hooks";
import type { Message } from "../../../index.js";
import type { Entry, EntryReply } from "../../protocol.js";
import { ask, useLoad } from "../api.js";
import { count, dollars, duration, json, moment, tokens, words } from "../format.js";
import { addressOf, type SessionRoute } from "../route.js";
import { RetryNote } from "../session/notes.js";
import { Facts } from "../ui/facts.js";
import { LongText } from "../ui/long-text.js";
import { Paged } from "../ui/paged.js";
import { Failure, Loading } from "../ui/states.js";
import { MessageCard } from "./message.js";
import { PaneHead } from "./pane-head.js";
import { Request } from "./request.js";

function titleOf(entry: Entry): string {
  if (entry.kind === "event") return entry.title;
  return entry.kind === "run" ? `Run ${count(entry.run)}` : `An attempt at turn ${entry.turn}`;
}

/** The messages that a record brings. A compaction also lists the ids of those that stay. */
function messagesIn({ record }: EntryReply): Message[] {
  const listed: unknown[] = [record.messages, record.message].flat();
  return listed.filter((one): one is Message => Array.isArray((one as Message | undefined)?.parts));
}

export function EntryPane({ route, entry }: { route: SessionRoute; entry: Entry }) {
  const { data, error, reload } = useLoad<EntryReply>(entry.index, 0, (signal) =>
    ask("entry", { ...addressOf(route), index: entry.index }, signal),
  );
  const [search, setSearch] = useState("");
  const messages = data ? messagesIn(data) : [];
  return (
    <>
      <PaneHead route={route} title={titleOf(entry)} detail={[moment(entry.at)]} link={route} />
      {entry.kind === "run" && (
        <Facts
          of={{
            State: words(entry.status),
            Turns: count(entry.turns),
            Tokens: tokens(entry.usage),
            Cost: dollars(entry.usage.usd),
            Duration: duration(entry.durationMs),
          }}
        />
      )}
      {entry.kind === "event" && (entry.usage || entry.durationMs !== undefined) && (
        <Facts
          of={{
            Tokens: entry.usage && tokens(entry.usage),
            Cost: entry.usage && dollars(entry.usage.usd),
            [entry.type === "stop" ? "Time between records" : "Duration"]: duration(entry.durationMs),
          }}
        />
      )}
      <div class="scroll body ruled">
        {entry.kind === "event" && entry.fellBack && (
          <p class="notice">The agent's compactor failed, so the default one was used.</p>
        )}
        {entry.kind === "run" && entry.error && <Failure message={`${entry.error.code}: ${entry.error.message}`} />}
        {entry.kind === "turn" && <p class="notice">This request got no reply.</p>}
        {entry.kind === "turn" && entry.retries.map((retry, place) => <RetryNote key={place} retry={retry} />)}
        {entry.kind === "event" && entry.text && data && messages.length === 0 && <LongText text={entry.text} />}
        <Paged items={messages} size={20}>
          {(message) => <MessageCard key={message.id} message={message} />}
        </Paged>
        {data?.request && (
          <Request request={data.request} added={undefined} search={{ value: search, onInput: setSearch }} />
        )}
        {error && <Failure message={error} retry={reload} />}
        {!data && !error && <Loading what="the record" />}
        {data && (
          <details class="card" open={messages.length === 0 && !data.request}>
            <summary>Record {count(data.position)} of the journal</summary>
            <LongText text={json(data.record)} isCode />
          </details>
        )}
      </div>
    </>
  );
}
