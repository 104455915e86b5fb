import { useLayoutEffect, useRef } from "preact/hooks";
import type { Entry, TallyReply } from "../../protocol.js";
import { ask, useLoad } from "../api.js";
import { count } from "../format.js";
import { useKeys } from "../keys.js";
import { go, href, type Route, type SessionRoute, select } from "../route.js";
import { EntryPane } from "../turn/entry.js";
import { TurnPane } from "../turn/turn.js";
import { Boundary, Empty, Failure, Loading } from "../ui/states.js";
import { Chart } from "./chart.js";
import { Effects } from "./effects.js";
import { linkTo } from "./rows.js";
import { Summary } from "./summary.js";
import { Timeline } from "./timeline.js";
import { findEntry, isFollowing, type Stretch, useTimeline } from "./use-timeline.js";

type Live = ReturnType<typeof useTimeline>;

export function Session({ route, list }: { route: SessionRoute; list: Route }) {
  const live = useTimeline(route);
  const { session, sample, agent } = route;
  useKeys({ u: () => go(agent === undefined ? list : { sample, session }) });
  return (
    <main class={`session ${isFollowing(route) ? "" : "has-selection"}`}>
      {live.error && <Failure message={live.error} retry={live.reload} />}
      {live.stretch && <Panes key={live.stretch.resets} route={route} live={live} stretch={live.stretch} />}
      {!live.stretch && !live.error && <Loading what="the session" />}
    </main>
  );
}

function Panes({ route, live, stretch }: { route: SessionRoute; live: Live; stretch: Stretch }) {
  const { overview, entries, revisions } = stretch;
  const { session, sample, agent } = route;
  const { data: tally } = useLoad<TallyReply | undefined>([], overview.effectsRevision, async (signal) =>
    agent === undefined ? ask("tally", { session, sample }, signal) : undefined,
  );

  const showsEffects = route.list === "effects" && agent === undefined;

  const lastTurn = Math.max(overview.turns, ...entries.map((entry) => (entry.kind === "turn" ? entry.turn : 0)));
  const turn = isFollowing(route) ? lastTurn || undefined : route.turn;
  const selected = findEntry(entries, { turn, entry: route.entry });

  function step(by: 1 | -1): void {
    const next = selected && entries[entries.indexOf(selected) + by];
    if (next) go(linkTo(route, next, entries), "replace");
    else if (turn && turn + by >= 1 && turn + by <= lastTurn) go(select(route, { turn: turn + by }), "replace");
    else if (selected) live.loadMore(by > 0 ? "later" : "earlier");
  }
  // A run or an event has no request, so its search is in that of the turn which follows it.
  const wantsSearch = useRef(false);
  useLayoutEffect(() => {
    if (turn !== undefined) wantsSearch.current = false;
  });
  function searchNextTurn(): void {
    const turns = entries.filter((entry) => entry.kind === "turn");
    const next = turns.find(({ index }) => index > (selected?.index ?? Infinity)) ?? turns.at(-1);
    wantsSearch.current = true;
    go(select(route, { turn: next?.turn ?? lastTurn, tab: "request" }));
  }
  useKeys({
    "/": turn === undefined && selected?.kind !== "turn" && lastTurn > 0 ? searchNextTurn : undefined,
    j: showsEffects ? undefined : () => step(1),
    k: showsEffects ? undefined : () => step(-1),
    g: () => go(select(route, { turn: 1 })),
    G: () => go(select(route, {})),
    e: () => go({ ...route, list: showsEffects ? undefined : "effects" }, "replace"),
  });

  return (
    <>
      <Summary route={route} overview={overview} tally={tally} />
      <Chart route={route} overview={overview} turn={turn} />
      <div class="panes">
        <section class="pane list" aria-label={showsEffects ? "Side effects" : "Timeline"}>
          <nav class="tabs">
            <a href={href({ ...route, list: undefined })} aria-current={!showsEffects}>
              Timeline
            </a>
            {agent === undefined && (
              <a href={href({ ...route, list: "effects" })} aria-current={showsEffects}>
                Side effects
                {tally && <span class="count">{count(tally.all)}</span>}
              </a>
            )}
            <GoToTurn route={route} lastTurn={lastTurn} />
          </nav>
          {showsEffects ? (
            <Effects route={route} revision={overview.effectsRevision} />
          ) : (
            <Timeline
              route={route}
              stretch={stretch}
              selected={selected}
              loadMore={live.loadMore}
              isPinned={live.isPinned}
            />
          )}
        </section>
        <section class="pane detail" aria-label="Details">
          <Boundary>
            {turn !== undefined ? (
              <TurnPane
                route={route}
                turn={turn}
                lastTurn={lastTurn}
                revision={revisions.get(turn)}
                wantsSearch={wantsSearch.current}
              />
            ) : (
              <Other route={route} entry={selected} />
            )}
          </Boundary>
        </section>
      </div>
    </>
  );
}

function Other({ route, entry }: { route: SessionRoute; entry: Entry | undefined }) {
  if (entry) return <EntryPane key={entry.index} route={route} entry={entry} />;
  return (
    <Empty title={route.entry === undefined ? "No turns yet" : "Nothing is selected"}>
      <p>Choose a row of the timeline to see it whole.</p>
    </Empty>
  );
}

function GoToTurn({ route, lastTurn }: { route: Route; lastTurn: number }) {
  const input = useRef<HTMLInputElement>(null);
  useKeys({ t: () => input.current?.select() });
  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    if (!input.current?.value) return;
    go(select(route, { turn: input.current.valueAsNumber }));
    input.current.value = "";
    input.current.blur();
  }
  return (
    <form class="bar end" onSubmit={onSubmit}>
      <input
        ref={input}
        class="go-to"
        type="number"
        min={1}
        max={lastTurn}
        placeholder="Go to turn"
        aria-label="Go to turn"
      />
      {!isFollowing(route) && (
        <a class="button" href={href(select(route, {}))} title="Follow the latest turn (G)">
          Latest
        </a>
      )}
    </form>
  );
}
