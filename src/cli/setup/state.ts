// Sessions live in the user's state directory. Beside each journal is a record of how the session was started.
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { readSession, type SessionStore, type SessionView } from "../../index.js";
import { fileStore } from "../../node.js";
import { UsageError } from "../exit.js";
import type { Choices } from "./choices.js";

export interface Setup {
  readonly project: string;
  readonly choices: Choices;
  /** The base URL had a query. That may hold a key, so it was not kept. */
  readonly lostQuery?: boolean;
}

const HEADER = { format: "steadyloop.setup", version: 1 };

function stateDirectory(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return XDG_STATE_HOME;
  return (process.platform === "win32" && LOCALAPPDATA) || join(homedir(), ".local", "state");
}

const directory = join(stateDirectory(), "steadyloop", "sessions");
const setupPath = (sessionId: string): string => join(directory, `${encodeURIComponent(sessionId)}.setup.json`);

export const store: SessionStore = fileStore(directory);

/** The caller must hold the session's lock. */
export async function saveSetup(sessionId: string, { project, choices }: Setup): Promise<void> {
  const baseURL = choices.baseURL?.replace(/[?#].*/s, "");
  const setup: Setup = {
    project,
    choices: { ...choices, baseURL },
    lostQuery: baseURL !== choices.baseURL || undefined,
  };
  const path = setupPath(sessionId);
  await writeFile(`${path}.new`, `${JSON.stringify({ ...HEADER, ...setup }, null, 2)}\n`, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
}

/** Nothing if the record is missing or damaged: the journal is still good, and flags can stand in. A newer one throws. */
export async function readSetup(sessionId: string): Promise<Setup | undefined> {
  const setup: Partial<Setup & typeof HEADER> | null = await readFile(setupPath(sessionId), "utf8")
    .then(JSON.parse)
    .catch(() => null);
  if ((setup?.version ?? 0) > HEADER.version) {
    throw new Error(
      `The session "${sessionId}" was set up by a newer release of steadyloop. Upgrade to go on with it.`,
    );
  }
  return typeof setup?.project === "string" && typeof setup.choices?.model === "string" ? (setup as Setup) : undefined;
}

export async function forget(sessionId: string): Promise<void> {
  await store.delete(sessionId);
  await rm(setupPath(sessionId), { force: true });
}

/** By its id, or by the start of its id. */
export async function findSession(given: string): Promise<SessionView> {
  const ids = (await store.list()).map(({ id }) => id);
  const matches = ids.includes(given) ? [given] : ids.filter((id) => given !== "" && id.startsWith(given));
  if (matches.length > 1) throw new UsageError(`"${given}" could be any of: ${matches.join(", ")}.`);
  const view = matches[0] === undefined ? undefined : await readSession(store, matches[0]);
  if (!view) throw new UsageError(`There is no session "${given}". To list them: steadyloop sessions`);
  return view;
}

export async function latestSessionIn(project: string): Promise<string | undefined> {
  for (const { id } of await store.list())
    if ((await readSetup(id).catch(() => undefined))?.project === project) return id;
  return undefined;
}
