import type { SessionStore } from "steadyloop";
import { type InspectorOptions, inspector } from "steadyloop/inspector";
import type { Entry, Routes, TurnEntry } from "../../src/inspector/protocol.js";

/** An inspector under a path of an application, over a store that fails the test if it is asked to lock or delete. */
export function inspect(store: SessionStore, options: Partial<InspectorOptions> = {}) {
  const forbidden = (): never => {
    throw new Error("The inspector may only read.");
  };
  const handle = inspector({
    store: { ...store, open: forbidden, delete: forbidden },
    authorize: () => true,
    ...options,
  });
  const fetch = (query: string, init?: RequestInit) =>
    handle(new Request(`https://app.test/admin/agents?${query}`, init));
  async function get<Name extends keyof Routes>(
    api: Name,
    query: Routes[Name]["query"],
  ): Promise<Routes[Name]["reply"]> {
    const fields = Object.entries({ api, ...query }).filter(([, value]) => value !== undefined);
    const response = await fetch(String(new URLSearchParams(fields as [string, string][])));
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return response.json() as Promise<Routes[Name]["reply"]>;
  }
  return { fetch, get };
}

export function turnsIn(entries: readonly Entry[]): TurnEntry[] {
  return entries.filter((entry) => entry.kind === "turn");
}

/** Each entry as one line. */
export function linesOf(entries: readonly Entry[]): string[] {
  return entries.map((entry) => {
    const mark = entry.isRewound ? " (rewound)" : "";
    if (entry.kind === "event") return entry.type + mark;
    if (entry.kind === "run") return `run ${entry.status}${mark}`;
    const calls = entry.calls.map(({ name, status }) => `, ${name} ${status}`).join("");
    return `turn ${entry.turn} ${entry.status}${calls}${mark}`;
  });
}
