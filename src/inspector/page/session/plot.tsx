import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { WindowTurn } from "../../protocol.js";
import { count, dollars, plural, short } from "../format.js";
import { type Bucket, bucketsOf, PARTS, roundUp, sizeOf } from "./buckets.js";

// In pixels. From the top: the marks of cache breaks, the window, the cost, and the numbers of the turns.
const LEFT = 46;
const MARKS = 16;
const COST = 20;
const NUMBERS = 18;
const GAP = 8;
const NARROWEST = 4;
const WIDEST = 96;

interface Props {
  readonly turns: readonly WindowTurn[];
  readonly selected: number | undefined;
  onTurn(turn: WindowTurn): void;
  onBreak(turn: WindowTurn): void;
}

export function Plot({ turns, selected = 0, onTurn, onBreak }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [{ width, height }, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([change]) => change && setSize(change.contentRect));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const room = Math.max(NARROWEST, width - LEFT);
  const buckets = useMemo(() => bucketsOf(turns, Math.floor(room / NARROWEST)), [turns, room]);
  const step = Math.min(WIDEST, room / buckets.length);
  const drawing = useMemo(() => <Bars {...{ buckets, step, width, height }} />, [buckets, step, width, height]);

  const [hovered, setHovered] = useState(-1);
  const placeOf = (event: MouseEvent) => Math.floor((event.offsetX - LEFT) / step);
  function onClick(event: MouseEvent): void {
    const bucket = buckets[placeOf(event)];
    const broken = event.offsetY < MARKS ? bucket?.breaks[0] : undefined;
    if (broken) onBreak(broken);
    else if (bucket) onTurn(bucket.peak);
  }
  const current = buckets.findIndex(({ first, last }) => first <= selected && selected <= last);
  const band = (place: number, name: string) =>
    buckets[place] && <rect class={name} x={LEFT + place * step} width={step} height={height - NUMBERS + 2} rx={3} />;
  const x = LEFT + hovered * step;

  return (
    <div ref={box} class="plot">
      {width > 0 && (
        // biome-ignore lint/a11y/useKeyWithClickEvents: the keys j, k, b and t reach the same turns
        <svg
          role="img"
          aria-label={`The size of each request, over ${plural(turns.length, "turn")}`}
          onPointerMove={(event) => setHovered(placeOf(event))}
          onPointerLeave={() => setHovered(-1)}
          onClick={onClick}
        >
          {band(hovered, "hovered")}
          {band(current, "current")}
          {drawing}
        </svg>
      )}
      {buckets[hovered] && (
        <div class="tip" style={x < width / 2 ? { left: `${x + step + 8}px` } : { right: `${width - x + 8}px` }}>
          <Tip bucket={buckets[hovered]} />
        </div>
      )}
    </div>
  );
}

function Bars({ buckets, step, width, height }: { buckets: Bucket[]; step: number; width: number; height: number }) {
  const largest = Math.max(...buckets.map(({ peak }) => sizeOf(peak)));
  const dearest = Math.max(...buckets.map(({ usd = 0 }) => usd));
  // A limit far above every request would flatten the bars, so it is drawn only when it is near.
  const limits = buckets.map(({ peak }) => (peak.limit && peak.limit <= largest * 2 ? peak.limit : 0));
  const top = roundUp(Math.max(10, largest, ...limits), [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8]);
  const bottom = height - NUMBERS;
  const floor = dearest > 0 ? bottom - COST - GAP : bottom;
  const y = (tokens: number) => floor - ((floor - MARKS) * tokens) / top;
  const yOfCost = (usd: number) => bottom - (COST * usd) / dearest;
  const repliesCostOf = ({ usd = 0, otherCosts }: Bucket) => otherCosts.reduce((rest, [, part]) => rest - part, usd);
  const x = (place: number) => LEFT + place * step;
  const inset = step < 8 ? 0.5 : step * 0.17;
  const bar = (place: number, from: number, to: number) =>
    `M${x(place) + inset} ${from}V${to}h${step - 2 * inset}V${from}z`;
  const path = (piece: (bucket: Bucket, place: number) => string) => buckets.map(piece).join("");
  const under = (turn: WindowTurn, parts: number) => PARTS.slice(0, parts).reduce((sum, part) => sum + turn[part], 0);
  const turnsPerBar = buckets[0] ? buckets[0].last - buckets[0].first + 1 : 1;
  const every = roundUp(((step < 30 ? 60 : 30) / step) * turnsPerBar, [1, 2, 5]);

  return (
    <g>
      {[0, top / 2, top].map((tokens) => (
        <g key={tokens}>
          <path class="grid" d={`M${LEFT} ${Math.round(y(tokens)) + 0.5}H${width}`} />
          {tokens > 0 && (
            <text x={LEFT - 8} y={y(tokens) + 4} text-anchor="end">
              {short(tokens)}
            </text>
          )}
        </g>
      ))}
      {PARTS.map((part, level) => (
        <path
          key={part}
          class={part}
          d={path(({ peak }, place) => bar(place, y(under(peak, level)), y(under(peak, level + 1))))}
        />
      ))}
      <path
        class="limit"
        d={path((_, place) =>
          limits[place] ? `${limits[place - 1] ? "L" : "M"}${x(place)} ${y(limits[place])}h${step}` : "",
        )}
      />
      <path class="break" d={path(({ breaks }, place) => (breaks[0] ? `M${x(place + 0.5) - 4.5} 3h9l-4.5 8z` : ""))} />
      {dearest > 0 && (
        <>
          <text x={LEFT - 8} y={bottom - 3} text-anchor="end">
            cost
          </text>
          <path class="cost" d={path((bucket, place) => bar(place, bottom, yOfCost(repliesCostOf(bucket))))} />
          <path
            class="other-cost"
            d={path((bucket, place) => bar(place, yOfCost(repliesCostOf(bucket)), yOfCost(bucket.usd ?? 0)))}
          />
        </>
      )}
      {buckets.map(({ first, last }, place) => {
        const round = last - (last % every);
        return (
          round >= first &&
          x(place + 0.5) < width - 14 && (
            <text key={round} x={x(place + 0.5)} y={height - 3} text-anchor="middle">
              {round}
            </text>
          )
        );
      })}
    </g>
  );
}

function Tip({ bucket: { first, last, peak, usd, otherCosts, breaks } }: { bucket: Bucket }) {
  const row = (name: string, value: string, swatch?: string) => (
    <p key={name}>
      {swatch && <i class={`swatch ${swatch}`} />}
      <span class="grow">{name}</span>
      {value}
    </p>
  );
  return (
    <>
      <b>{first === last ? `Turn ${first}` : `Turn ${peak.turn}, the largest of ${first}–${last}`}</b>
      {PARTS.toReversed().map((part) => row(part, count(peak[part]), part))}
      {row("tokens", count(sizeOf(peak)) + (peak.limit ? ` of ${short(peak.limit)}` : ""))}
      {peak.cached !== undefined && row("from the cache", count(peak.cached))}
      {usd !== undefined && row(first === last ? "cost" : "cost of these turns", dollars(usd))}
      {otherCosts.map(([name, part]) => row(`of which ${name}`, dollars(part), "other-cost"))}
      {breaks.slice(0, 3).map(({ turn, cacheBreak }) => (
        <p key={turn} class="cache-text">
          {first !== last && `Turn ${turn}: `}
          {cacheBreak?.text}
        </p>
      ))}
      {breaks.length > 3 && <p class="cache-text">and {plural(breaks.length - 3, "more cache break")}</p>}
    </>
  );
}
