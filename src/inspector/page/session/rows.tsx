import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Call, Entry, EventEntry, RunEntry, TurnEntry } from "../../protocol.js";
import { count, dollars, duration, moment, plural, tokens, words } from "../format.js";
import { href, type Route, select } from "../route.js";
import { Badge, toneOf } from "../ui/badge.js";
import { Icon } from "../ui/icon.js";
import { ApprovalNote, PauseNote, RetryNote, SubAgentLink } from "./notes.js";
import { findEntry } from "./use-timeline.js";

/** A turn's other calls are in its pane. */
const MAX_CALLS = 12;

export function linkTo(route: Route, entry: Entry, entries: readonly Entry[]): Route {
  const isNumbered = entry.kind === "turn" && findEntry(entries, { turn: entry.turn }) === entry;
  return select(route, isNumbered ? { turn: entry.turn } : { entry: entry.index });
}

/** The duration that fills a row's bar. */
export function longestOf(entries: readonly Entry[]): number {
  const timed = entries.flatMap((entry) => (entry.kind === "turn" ? [entry, ...entry.calls.slice(0, MAX_CALLS)] : []));
  return Math.max(1, ...timed.map(({ durationMs }) => durationMs ?? 0));
}

interface Props {
  readonly route: Route;
  readonly entry: Entry;
  readonly entries: readonly Entry[];
  readonly longest: number;
  readonly isSelected: boolean;
}

export function Row({ route, entry, entries, longest, isSelected }: Props) {
  const link = linkTo(route, entry, entries);
  // Moving the selection redraws two rows, and not all of them.
  return useMemo(() => <Lines {...{ link, entry, longest, isSelected }} />, [href(link), entry, longest, isSelected]);
}

function Lines({ link, entry, longest, isSelected }: Omit<Props, "route" | "entries"> & { link: Route }) {
  return (
    <li class={`${entry.kind} ${isSelected ? "selected" : ""} ${entry.isRewound ? "rewound" : ""}`}>
      <a class="line" href={href(link)} aria-current={isSelected} title={moment(entry.at)}>
        {entry.kind === "run" && <RunLine run={entry} />}
        {entry.kind === "event" && <EventLine event={entry} />}
        {entry.kind === "turn" && <TurnLine turn={entry} longest={longest} />}
      </a>
      {entry.kind === "run" && entry.error && (
        <Under>
          <span class="clip bad-text">{entry.error.message}</span>
        </Under>
      )}
      {entry.kind === "turn" && <TurnLines link={link} turn={entry} longest={longest} />}
    </li>
  );
}

function Under({ children }: { children: ComponentChildren }) {
  return <div class="line under">{children}</div>;
}

function Took({ ms, longest }: { ms: number | undefined; longest?: number }) {
  if (ms === undefined) return null;
  return (
    <span class="took">
      {longest && <i style={{ width: `${(40 * Math.max(0, ms)) / longest}px` }} />}
      <span class="figure">{duration(ms)}</span>
    </span>
  );
}

function RunLine({ run }: { run: RunEntry }) {
  return (
    <>
      <b>Run {count(run.run)}</b>
      <span class="clip grow">{run.text || <em>No new input</em>}</span>
      {run.isRewound && <span class="badge">rewound</span>}
      {run.status !== "completed" && <Badge status={run.status} />}
      <small class="wide-only">
        {run.usage.usd === undefined ? plural(run.turns, "turn") : dollars(run.usage.usd)}
      </small>
      <Took ms={run.durationMs} />
    </>
  );
}

function EventLine({ event }: { event: EventEntry }) {
  return (
    <>
      <span class="gutter">
        <i class={`mark ${event.type}`} />
      </span>
      <span class="clip grow">
        <b>{event.title}</b> {event.text}
      </span>
      {event.fellBack && (
        <span class="badge warn" title="The agent's compactor failed, so the default one was used.">
          compactor failed
        </span>
      )}
      {event.usage && (
        <small title="The tokens and the cost of its summary">
          {tokens(event.usage)}
          {event.usage.usd === undefined ? " tokens" : ` · ${dollars(event.usage.usd)}`}
        </small>
      )}
      <Took ms={event.durationMs} />
    </>
  );
}

function TurnLine({ turn, longest }: { turn: TurnEntry; longest: number }) {
  const { status, calls, cacheBreak } = turn;
  const silence = { waiting: "Waiting for the model…", unanswered: "No reply", replied: plural(calls.length, "call") };
  return (
    <>
      <span class="gutter">{turn.turn}</span>
      {turn.agentName && <span class="badge clip">{turn.agentName}</span>}
      <span class="clip grow">{turn.text || <em>{silence[status]}</em>}</span>
      {turn.isRewound && <span class="badge">rewound</span>}
      {cacheBreak && (
        <span class="badge cache" title={cacheBreak.text}>
          cache: {words(cacheBreak.cause)}
        </span>
      )}
      <Took ms={turn.durationMs} longest={longest} />
    </>
  );
}

function TurnLines({ link, turn, longest }: { link: Route; turn: TurnEntry; longest: number }) {
  return (
    <>
      {turn.retries.map((retry, place) => (
        <Under key={place}>
          <RetryNote retry={retry} />
        </Under>
      ))}
      {turn.calls.slice(0, MAX_CALLS).map((call) => (
        <CallLines key={call.callId} link={link} call={call} longest={longest} />
      ))}
      {turn.calls.length > MAX_CALLS && (
        <Under>
          <Icon name="right" />
          and {plural(turn.calls.length - MAX_CALLS, "more call")}
        </Under>
      )}
    </>
  );
}

function CallLines({ link, call, longest }: { link: Route; call: Call; longest: number }) {
  return (
    <div class="call-lines">
      {call.pauses?.map((pause, place) => (
        <p key={place} class="line under">
          <PauseNote pause={pause} />
        </p>
      ))}
      <a class="line under" href={href({ ...link, call: call.callId, tab: undefined })} tabIndex={-1}>
        <i class={`dot ${toneOf(call.status)}`} />
        <span class="clip grow mono">
          <b>{call.name}</b> {call.input}
        </span>
        {call.isBackground && <span class="badge">background</span>}
        {call.status !== "succeeded" && <Badge status={call.status} />}
        <Took ms={call.durationMs} longest={longest} />
      </a>
      {call.approval && (
        <Under>
          <ApprovalNote approval={call.approval} />
        </Under>
      )}
      {call.retries.map((retry, place) => (
        <Under key={place}>
          <RetryNote retry={retry} />
        </Under>
      ))}
      {call.agents.slice(0, MAX_CALLS).map((agent) => (
        <Under key={agent.agent}>
          <SubAgentLink route={link} agent={agent} />
        </Under>
      ))}
    </div>
  );
}
