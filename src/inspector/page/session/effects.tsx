import type { EffectRow, EffectsReply } from "../../protocol.js";
import { ask, useLoad } from "../api.js";
import { useKeys } from "../keys.js";
import { go, href, type SessionRoute, select } from "../route.js";
import { Badge } from "../ui/badge.js";
import { Paged } from "../ui/paged.js";
import { Empty, Failure, Loading } from "../ui/states.js";

const reveal = (row: Element | null) => row?.scrollIntoView({ block: "nearest" });

export function Effects({ route, revision }: { route: SessionRoute; revision: number }) {
  const { session, sample } = route;
  const effects = useLoad<EffectsReply>([], revision, (signal) => ask("effects", { session, sample }, signal));
  const all = effects.data?.effects ?? [];
  const unknown = all.filter(({ outcome }) => outcome === "unknown");
  const running = all.filter(({ outcome }) => outcome === "running");
  const known = all.filter(({ outcome }) => outcome === "succeeded" || outcome === "failed");
  const linkTo = ({ turn, callId }: EffectRow) => select(route, { turn, call: callId, tab: undefined });
  function step(by: number): void {
    const shown = [...unknown, ...running, ...known];
    const next = shown[shown.findIndex(({ callId }) => callId === route.call) + by];
    if (next) go(linkTo(next), "replace");
  }
  useKeys({ j: () => step(1), k: () => step(-1) });

  if (effects.error) return <Failure message={effects.error} retry={effects.reload} />;
  if (!effects.data) return <Loading what="side effects" />;
  if (all.length === 0)
    return (
      <Empty title="No side effects">
        <p>No call has begun, other than those of read-only tools.</p>
      </Empty>
    );

  const row = (effect: EffectRow) => (
    <a
      key={effect.callId}
      ref={effect.callId === route.call ? reveal : undefined}
      class="effect"
      href={href(linkTo(effect))}
      aria-current={effect.callId === route.call}
    >
      <span class="bar">
        <b class="mono clip">{effect.name}</b>
        <small class="grow">
          turn {effect.turn}
          {effect.callId.includes("/") && ", in a sub-agent or a program"}
        </small>
        {effect.isRewound && (
          <span class="badge warn" title="A rewind took this call out of the conversation, and did not undo it.">
            rewound
          </span>
        )}
        <Badge status={effect.outcome} />
      </span>
      <span class="mono clip">{effect.input}</span>
      {effect.result && effect.outcome !== "unknown" && <small class="clip">{effect.result}</small>}
    </a>
  );
  return (
    <div class="scroll effects">
      {unknown.length > 0 && (
        <section class="doubt bad" aria-label="Unknown outcomes">
          <p>
            <b>Check these.</b> They began and were never seen to end, so they may have done all, some or none of their
            work.
          </p>
          <Paged items={unknown} size={100}>
            {row}
          </Paged>
        </section>
      )}
      {running.length > 0 && (
        <section class="doubt warn" aria-label="Calls that have not ended">
          <p>
            <b>Not ended yet.</b> If the session's process has died, the outcome of these is unknown.
          </p>
          <Paged items={running} size={100}>
            {row}
          </Paged>
        </section>
      )}
      <Paged items={known} size={100}>
        {row}
      </Paged>
    </div>
  );
}
