import { useMemo, useState } from "preact/hooks";
import type { TurnReply } from "../../protocol.js";
import { ask, useLoad } from "../api.js";
import { count, dollars, duration, json, moment, words } from "../format.js";
import { useKeys } from "../keys.js";
import { addressOf, go, href, type SessionRoute, select, TABS, type Tab } from "../route.js";
import { CopyButton } from "../ui/copy-button.js";
import { Facts } from "../ui/facts.js";
import { Icon } from "../ui/icon.js";
import { LongText } from "../ui/long-text.js";
import { Empty, Failure, Loading } from "../ui/states.js";
import { Changes, countChanges } from "./changes.js";
import { PaneHead } from "./pane-head.js";
import { Reply } from "./reply.js";
import { Request } from "./request.js";

const LABELS: Record<Tab, string> = { reply: "Reply", request: "Request", changes: "Changes", json: "JSON" };

interface Props {
  readonly route: SessionRoute;
  readonly turn: number;
  readonly lastTurn: number;
  readonly revision: number | undefined;
  /** It opens with the focus in the request's search. */
  readonly wantsSearch: boolean;
}

export function TurnPane({ route, turn, lastTurn, revision, wantsSearch }: Props) {
  const { data, error, isStale, reload } = useLoad<TurnReply>(turn, revision, (signal) =>
    ask("turn", { ...addressOf(route), turn }, signal),
  );
  const tab = route.tab ?? "reply";
  const open = (next: Tab) => go({ ...route, tab: next }, "replace");
  // The search stays from turn to turn, which shows when a text entered the window or left it.
  const [search, setSearch] = useState("");
  const [searchedOn, setSearchedOn] = useState<TurnReply | "first" | undefined>(wantsSearch ? "first" : undefined);
  if (searchedOn === "first" && data) setSearchedOn(data);
  function startSearch(): void {
    setSearchedOn(data);
    open("request");
  }
  useKeys({
    ...Object.fromEntries(TABS.map((name, place) => [place + 1, () => open(name)])),
    "/": tab === "request" ? undefined : startSearch,
  });
  const neighbour = (to: number, name: string, icon: "left" | "right") => (
    <button
      type="button"
      aria-label={name}
      disabled={to < 1 || to > lastTurn}
      onClick={() => go(select(route, { turn: to }), "replace")}
    >
      <Icon name={icon} />
    </button>
  );
  const shown = data?.entry.turn === turn ? data.entry : undefined;

  return (
    <>
      <PaneHead
        route={route}
        title={`Turn ${turn}`}
        detail={[shown?.agentName, shown?.model, moment(shown?.at)]}
        link={select(route, { turn, call: route.call })}
      >
        {neighbour(turn - 1, "Previous turn", "left")}
        {neighbour(turn + 1, "Next turn", "right")}
      </PaneHead>
      {error && <Failure message={error} retry={reload} />}
      {!data && !error && <Loading what="the turn" />}
      {data && (
        <>
          <Figures turn={data} />
          <nav class="tabs" aria-label="Views of the turn">
            {TABS.map((name) => (
              <a key={name} href={href({ ...route, tab: name })} aria-current={name === tab}>
                {LABELS[name]}
                {name === "changes" && data.changes && (
                  <span class={`count ${data.entry.cacheBreak ? "cache" : ""}`}>
                    {count(countChanges(data.changes))}
                  </span>
                )}
              </a>
            ))}
          </nav>
          <div key={`${data.entry.index} ${tab}`} class="scroll body" aria-busy={isStale}>
            {tab === "reply" ? (
              <Reply route={route} turn={data} />
            ) : !data.request ? (
              <Empty title="No request went out">
                <p>A hook or a program gave this turn's reply in place of the model.</p>
              </Empty>
            ) : (
              <>
                {data.request.incomplete && (
                  <p class="notice" role="note">
                    This turn was stored in format version 1, which did not record the system prompt, the tools, the
                    settings or the transients. Only the conversation is known.
                  </p>
                )}
                {tab === "request" && (
                  <Request
                    request={data.request}
                    added={data.changes?.added}
                    search={{
                      value: search,
                      onInput: setSearch,
                      isWanted: searchedOn === data || searchedOn === "first",
                    }}
                  />
                )}
                {tab === "changes" && <Changes turn={data} request={data.request} />}
                {tab === "json" && <Json value={data.request} />}
              </>
            )}
          </div>
        </>
      )}
    </>
  );
}

function Figures({ turn: { entry } }: { turn: TurnReply }) {
  const { usage, durationMs, finishReason } = entry;
  const about = usage?.estimated ? "~" : "";
  return (
    <Facts
      of={{
        Input: usage && about + count(usage.inputTokens),
        Cached: usage?.cachedInputTokens !== undefined && count(usage.cachedInputTokens),
        Output: usage && about + count(usage.outputTokens),
        Cost: usage?.usd !== undefined && dollars(usage.usd),
        Duration: durationMs !== undefined && duration(durationMs),
        Ending: finishReason && words(finishReason),
      }}
    />
  );
}

function Json({ value }: { value: unknown }) {
  const text = useMemo(() => json(value), [value]);
  return (
    <>
      <div class="bar">
        <small class="grow">The request as the client was given it, but for its providerOptions.</small>
        <CopyButton label="Copy JSON" text={() => text} />
      </div>
      <div class="card">
        <LongText text={text} isCode isOpen />
      </div>
    </>
  );
}
