// Where the reader is. It lives in the address's fragment, so every view has a link, under any mount path.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Address } from "../protocol.js";

export const TABS = ["reply", "request", "changes", "json"] as const;
export type Tab = (typeof TABS)[number];

export interface Route {
  readonly sample?: 1;
  readonly search?: string;
  readonly status?: string;
  readonly session?: string;
  readonly agent?: string;
  readonly list?: "effects";
  readonly turn?: number;
  /** The index of a timeline entry that is not a turn with a reply. */
  readonly entry?: number;
  readonly call?: string;
  readonly tab?: Tab;
}

export type SessionRoute = Route & Address;

function currentRoute(): Route {
  const fields = new URLSearchParams(location.hash.slice(1));
  const text = (name: string) => fields.get(name) || undefined;
  const whole = (name: string) => (/^\d{1,15}$/.test(text(name) ?? "") ? Number(text(name)) : undefined);
  return {
    sample: text("sample") ? 1 : undefined,
    search: text("search"),
    status: text("status"),
    session: text("session"),
    agent: text("agent"),
    list: text("list") === "effects" ? "effects" : undefined,
    turn: whole("turn") || undefined,
    entry: whole("entry"),
    call: text("call"),
    tab: TABS.find((tab) => tab === text("tab")),
  };
}

/** Always a fragment, so no text from a session can make a link that leaves the page. */
export function href(route: Route): string {
  const fields = Object.entries(route).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(fields.map(([name, value]) => [name, String(value)]))}`;
}

/** The same view of the same session, with something else selected. */
export function select(route: Route, selection: Pick<Route, "turn" | "entry" | "call" | "tab">): Route {
  return { ...route, turn: undefined, entry: undefined, call: undefined, ...selection };
}

export function addressOf({ session, agent, sample }: SessionRoute): Address {
  return { session, agent, sample };
}

/** `replace` is for small steps, which would bury the Back button's history. */
export function go(route: Route, how: "push" | "replace" = "push"): void {
  history[`${how}State`](null, "", href(route));
  dispatchEvent(new Event("hashchange"));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => {
    const update = () => setRoute(currentRoute());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
