import { local } from "steadyloop/local";
import { openai } from "steadyloop/openai";
import type { Options } from "./options.js";
import { type Ask, cachedAsk } from "./reply-cache.js";
import { answerFrom } from "./server/in-process.js";
import { post } from "./server/post.js";
import { startModelServer, WINDOW_TOKENS } from "./server/start.js";

const LOCAL = "local:";
const PROBE_TIMEOUT_MS = 60_000;

/** The model that all arms ask. */
export interface Endpoint {
  readonly model: string;
  readonly baseURL: string;
  readonly windowTokens: number;
  readonly ask: Ask;
  /** Whether a server is there to be asked what its template can do. */
  readonly probe?: boolean;
  stop?(): Promise<void>;
}

export function openEndpoint({ baseURL, model, threads, windowTokens }: Options): Promise<Endpoint> {
  if (baseURL && model) return givenServer(baseURL, model, windowTokens);
  return model?.startsWith(LOCAL) ? inProcess(model, threads) : ownServer(model, threads);
}

async function givenServer(baseURL: string, model: string, declared: number | undefined): Promise<Endpoint> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  const windowTokens = (await openai({ model, baseURL }).contextWindow?.({ signal })) ?? declared;
  if (!windowTokens) throw new Error(`${baseURL} does not disclose its context window. Pass --window.`);
  return { baseURL, model, windowTokens, probe: true, ask: cachedAsk(post, `${baseURL}\n${windowTokens}`) };
}

async function ownServer(gguf: string | undefined, threads: number): Promise<Endpoint> {
  const { identity, ...server } = await startModelServer(gguf, threads);
  return { ...server, windowTokens: WINDOW_TOKENS, probe: true, ask: cachedAsk(post, identity) };
}

async function inProcess(model: string, threads: number): Promise<Endpoint> {
  const client = local({ model: model.slice(LOCAL.length), contextWindow: WINDOW_TOKENS, threads });
  console.error(`Loading ${model}`);
  await client.load();
  const windowTokens = (await client.contextWindow({})) ?? WINDOW_TOKENS;
  const ask = cachedAsk((_, body) => answerFrom(client, body), `${LOCAL}${windowTokens}`);
  // Nothing is sent to this address.
  return { model, baseURL: "http://127.0.0.1/v1", windowTokens, ask, stop: () => client.close() };
}
