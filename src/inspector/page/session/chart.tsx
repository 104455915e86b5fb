// The window by turn: its data, its legend and its keys. Plot draws it.
import { useMemo, useState } from "preact/hooks";
import type { Overview, WindowTurn } from "../../protocol.js";
import { ask, useLoad } from "../api.js";
import { plural, short } from "../format.js";
import { useKeys } from "../keys.js";
import { addressOf, go, type SessionRoute, select } from "../route.js";
import { Failure, Loading } from "../ui/states.js";
import { PARTS } from "./buckets.js";
import { Plot } from "./plot.js";

const ZOOMED_TURNS = 100;

export function Chart({ route, overview, turn }: { route: SessionRoute; overview: Overview; turn?: number }) {
  const { data, error, reload } = useLoad<readonly WindowTurn[]>([], overview.position, async (signal, known = []) => {
    const from = known.at(-1)?.turn ?? 1;
    const { turns } = await ask("window", { ...addressOf(route), from }, signal);
    return known.filter((one) => one.turn < from).concat(turns);
  });
  const [isZoomed, setZoomed] = useState(false);
  const canZoom = (data?.length ?? 0) > ZOOMED_TURNS;
  // The zoomed view moves in steps, so that it holds still while the reader walks through it.
  const middle = isZoomed && canZoom ? Math.round((turn ?? overview.turns) / 25) * 25 : undefined;
  const shown = useMemo(() => {
    if (!data || middle === undefined) return data;
    const start = Math.max(0, data.findLastIndex((one) => one.turn <= middle) - ZOOMED_TURNS / 2);
    return data.slice(0, start + ZOOMED_TURNS).slice(-ZOOMED_TURNS);
  }, [data, middle]);

  const show = (found: WindowTurn | undefined) => found && go(select(route, { turn: found.turn, tab: "changes" }));
  const breaks = useMemo(() => data?.filter(({ cacheBreak }) => cacheBreak) ?? [], [data]);
  const nextBreak = () => show(breaks.find((one) => one.turn > (turn ?? 0)) ?? breaks[0]);
  useKeys({
    b: nextBreak,
    B: () => show(breaks.findLast((one) => one.turn < (turn ?? 0)) ?? breaks.at(-1)),
    z: () => setZoomed(!isZoomed),
  });

  const limit = data?.at(-1)?.limit;
  if (shown ? shown.length === 0 : overview.turns === 0) return null;
  return (
    <section class="chart" aria-label="Window by turn">
      <div class="bar legend">
        <h3>Window by turn</h3>
        {PARTS.map((part) => (
          <span key={part}>
            <i class={`swatch ${part}`} />
            {part}
          </span>
        ))}
        {limit && (
          <span>
            <i class="swatch limit" />
            limit of {short(limit)}
          </span>
        )}
        <span class="bar end">
          {breaks.length > 0 && (
            <button type="button" class="quiet" title="Go to the next one (b)" onClick={nextBreak}>
              <i class="swatch break" />
              {plural(breaks.length, "cache break")}
            </button>
          )}
          {canZoom && (
            <button type="button" onClick={() => setZoomed(!isZoomed)}>
              {isZoomed ? "Show all turns" : "Zoom in"}
            </button>
          )}
        </span>
      </div>
      {shown ? (
        <Plot turns={shown} selected={turn} onTurn={(to) => go(select(route, { turn: to.turn }))} onBreak={show} />
      ) : (
        <div class="plot">{error ? <Failure message={error} retry={reload} /> : <Loading what="the chart" />}</div>
      )}
    </section>
  );
}
