import type { Overview, TallyReply } from "../../protocol.js";
import { count, dollars, json, moment, plural, span, tokens } from "../format.js";
import { href, type Route, select } from "../route.js";
import { Badge } from "../ui/badge.js";
import { Facts } from "../ui/facts.js";
import { Icon } from "../ui/icon.js";
import { LongText } from "../ui/long-text.js";
import { Failure } from "../ui/states.js";

export function Summary({
  route,
  overview,
  tally,
}: {
  route: Route;
  overview: Overview;
  tally: TallyReply | undefined;
}) {
  const { unknown = 0, running = 0 } = tally ?? {};
  const toEffects = href({ ...select(route, {}), list: "effects" });
  const { title, id, usage, metadata, problem } = overview;
  return (
    <>
      <div class="summary">
        <div class="heading">
          <h1 class="clip" title={title}>
            {title || id}
          </h1>
          <div class="bar">
            <Badge status={overview.status} />
            {unknown > 0 && (
              <a class="badge alarm" href={toEffects}>
                <Icon name="warning" />
                {plural(unknown, "unknown outcome")}
              </a>
            )}
            {running > 0 && (
              <a class="badge warn" href={toEffects}>
                {plural(running, "side effect")} not ended
              </a>
            )}
            <small>{[overview.model, moment(overview.startedAt)].filter(Boolean).join(" · ")}</small>
            {Object.keys(metadata).length > 0 && (
              <button type="button" class="link" popovertarget="metadata">
                Metadata
              </button>
            )}
          </div>
        </div>
        <Facts
          of={{
            Runs: count(overview.runs),
            Turns: count(overview.turns),
            Tokens: tokens(usage),
            Cost: dollars(usage.usd),
            Duration: span(overview),
          }}
        />
        <div id="metadata" popover="auto">
          <h3>Metadata</h3>
          <LongText text={json(metadata)} isCode />
        </div>
      </div>
      {problem && <Failure message={problem} />}
      {overview.notices.map((notice) => (
        <p key={notice} class="notice" role="note">
          {notice}
        </p>
      ))}
    </>
  );
}
