// The timeline's scrolling: it loads more near either end, keeps the reader's place, and follows a live run.
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Entry } from "../../protocol.js";
import type { Route } from "../route.js";
import { Empty } from "../ui/states.js";
import { longestOf, Row } from "./rows.js";
import { hasMore, isFollowing, type Stretch } from "./use-timeline.js";

const NEAR_PX = 400;

interface Props {
  readonly route: Route;
  readonly stretch: Stretch;
  readonly selected: Entry | undefined;
  readonly isPinned: { current: boolean };
  loadMore(side: "earlier" | "later"): void;
}

export function Timeline({ route, stretch, selected, isPinned, loadMore }: Props) {
  const { entries } = stretch;
  const list = useRef<HTMLOListElement>(null);
  const place = useRef<{ row?: HTMLElement; offset: number; revealed?: number }>({
    offset: 0,
  }).current;
  const follows = isFollowing(route);

  function onScroll(): void {
    const box = list.current;
    if (!box?.clientHeight) return;
    const below = box.scrollHeight - box.scrollTop - box.clientHeight;
    isPinned.current = follows && below < 8 && !hasMore(stretch, "later");
    place.row = [...box.querySelectorAll("li")].find((row) => row.offsetTop >= box.scrollTop);
    place.offset = (place.row?.offsetTop ?? 0) - box.scrollTop;
    const side = box.scrollTop < NEAR_PX && hasMore(stretch, "earlier") ? "earlier" : below < NEAR_PX && "later";
    if (side && hasMore(stretch, side)) loadMore(side);
  }

  useLayoutEffect(() => {
    isPinned.current = follows;
    place.revealed = undefined;
  }, [follows]);

  function settle(): void {
    const box = list.current;
    if (!box?.clientHeight) return;
    const isKept = place.row?.isConnected === true;
    if (isPinned.current) box.scrollTop = box.scrollHeight;
    else if (place.row && isKept) box.scrollTop = place.row.offsetTop - place.offset;
    if (!follows && selected && place.revealed !== selected.index) {
      place.revealed = selected.index;
      box.querySelector(".selected > :first-child")?.scrollIntoView({ block: isKept ? "nearest" : "center" });
    }
    if (!isPinned.current || !hasMore(stretch, "later")) onScroll();
  }
  useLayoutEffect(settle, [entries, follows, selected?.index]);

  const latest = useRef(settle);
  latest.current = settle;
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => latest.current());
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, [entries.length > 0]);

  if (entries.length === 0) return <Empty title="Nothing has happened yet" />;
  const longest = longestOf(entries);
  return (
    <ol ref={list} class="timeline scroll" onScroll={onScroll}>
      {entries.map((entry) => (
        <Row
          key={entry.index}
          route={route}
          entry={entry}
          entries={entries}
          longest={longest}
          isSelected={entry === selected}
        />
      ))}
    </ol>
  );
}
