import { useRef, useState } from "preact/hooks";
import type { SessionRow, SessionsQuery, SessionsReply, Status } from "../protocol.js";
import { ask, useLoad, usePolling } from "./api.js";
import { ago, count, dollars, moment, tokens, words } from "./format.js";
import { useKeys } from "./keys.js";
import { go, href, type Route } from "./route.js";
import { Badge } from "./ui/badge.js";
import { Search } from "./ui/search.js";
import { Empty, Failure, Loading } from "./ui/states.js";

const STATES: readonly Status[] = ["open", "paused", "completed", "failed", "cancelled", "max_turns", "unreadable"];

/** A search may give an empty page that is not the last, so this reads on until it has something new to show. */
async function readOn(query: SessionsQuery, signal: AbortSignal, earlier?: SessionsReply): Promise<SessionsReply> {
  const known = new Set(earlier?.sessions.map(({ id }) => id));
  for (let after = earlier?.after; ; ) {
    const page = await ask("sessions", { ...query, after }, signal);
    const found = page.sessions.filter(({ id }) => !known.has(id));
    after = page.after;
    if (found.length > 0 || after === undefined) return { sessions: [...(earlier?.sessions ?? []), ...found], after };
  }
}

export function Sessions({ route }: { route: Route }) {
  const { search } = route;
  const query = { search, status: STATES.find((state) => state === route.status) };
  const isFiltered = search !== undefined || query.status !== undefined;
  const [extended, setExtended] = useState({ list: "", pages: 0 });
  const pages = extended.list === href(query) ? extended.pages : 0;
  const { data, error, isStale, reload } = useLoad<SessionsReply>(query, pages, (signal, earlier) =>
    readOn(query, signal, pages > 0 && earlier?.after !== undefined ? earlier : undefined),
  );
  // A search is costly, and a refresh would drop the pages that were added.
  usePolling(3000, () => (isFiltered || pages > 0 ? undefined : reload()));

  const table = useRef<HTMLTableElement>(null);
  function step(by: number): void {
    const links = [...(table.current?.querySelectorAll("a") ?? [])];
    links[Math.max(0, links.indexOf(document.activeElement as HTMLAnchorElement) + by)]?.focus();
  }
  useKeys({ j: () => step(1), k: () => step(-1) });

  return (
    <main class="sessions">
      <div class="bar">
        <h1>Sessions</h1>
        <Search
          label="Search sessions"
          value={search ?? ""}
          onInput={(text) => go({ ...route, search: text }, "replace")}
          onEnter={() => step(1)}
        />
        <select
          aria-label="State"
          value={query.status ?? ""}
          onChange={(event) => go({ ...route, status: event.currentTarget.value }, "replace")}
        >
          <option value="">Any state</option>
          {STATES.map((state) => (
            <option key={state} value={state}>
              {words(state)}
            </option>
          ))}
        </select>
      </div>
      {error && <Failure message={error} retry={reload} />}
      {!error && (!data || (isStale && data.sessions.length === 0)) && <Loading what="sessions" />}
      {data?.sessions.length === 0 && !isStale && <NoSessions isFiltered={isFiltered} />}
      {data && data.sessions.length > 0 && (
        <table ref={table} aria-busy={isStale}>
          <thead>
            <tr>
              <th>Session</th>
              <th class="state">State</th>
              <th class="number wide-only">Turns</th>
              <th class="number wide-only">Tokens</th>
              <th class="number">Cost</th>
              <th class="number when wide-only">Started</th>
              <th class="number when wide-only">Updated</th>
            </tr>
          </thead>
          <tbody>
            {data.sessions.map((row) => (
              <Row key={row.id} row={row} />
            ))}
          </tbody>
        </table>
      )}
      {data?.after !== undefined && !isStale && (
        <button type="button" class="more" onClick={() => setExtended({ list: href(query), pages: pages + 1 })}>
          Show older sessions
        </button>
      )}
    </main>
  );
}

function Row({ row }: { row: SessionRow }) {
  return (
    <tr>
      <td>
        <a class="clip" href={href({ session: row.id })}>
          {row.title || row.id}
        </a>
        <small class="clip">
          <span class="mono">{row.id}</span>
          {[row.model, row.problem].map((text) => text && ` · ${text}`)}
        </small>
      </td>
      <td>
        <Badge status={row.status} />
      </td>
      <td class="number wide-only">{count(row.turns)}</td>
      <td class="number wide-only">{tokens(row.usage)}</td>
      <td class="number">{dollars(row.usage.usd)}</td>
      <td class="number wide-only" title={moment(row.startedAt)}>
        {ago(row.startedAt)}
      </td>
      <td class="number wide-only" title={moment(row.updatedAt)}>
        {ago(row.updatedAt)}
      </td>
    </tr>
  );
}

function NoSessions({ isFiltered }: { isFiltered: boolean }) {
  return isFiltered ? (
    <Empty title="No session matches">
      <p>The search looks at ids, titles, last messages, models and metadata.</p>
      <a class="button" href={href({})}>
        Show all sessions
      </a>
    </Empty>
  ) : (
    <Empty title="No sessions yet">
      <p>A session appears here as soon as an agent writes to this store. The sample shows what you will see.</p>
      <a class="button primary" href={href({ sample: 1, session: "sample" })}>
        Open the sample
      </a>
    </Empty>
  );
}
