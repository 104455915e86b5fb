import { setTimeout as delay } from "node:timers/promises";
import { systemClock } from "../../core/clock.js";
import type { ToolContext } from "../../index.js";
import { waitAtMost } from "../processes/waiting.js";
import type { McpServerConfig } from "./config.js";
import type { Fields } from "./fields.js";
import type { ListedTool } from "./listing.js";
import { reasonOf, sentence } from "./reasons.js";
import type { Sdk } from "./sdk.js";
import { type Handshake, Session } from "./session.js";

interface ServerSettings {
  readonly sdk: Sdk;
  readonly connectTimeoutMs: number;
  warn(message: string): void;
}

/** How long a result waits for the new list that its call caused, so that the model's next request has it. */
const RELIST_WAIT_MS = 2_000;
/** Keeps a server that announces a change at every listing from causing a busy loop. */
const RELIST_PAUSE_MS = 50;

/** One configured server: its current session, and its current list of tools. */
export class Server {
  readonly name: string;
  tools: readonly ListedTool[] = [];
  onToolsChanged: (() => void) | undefined;
  readonly #config: McpServerConfig;
  readonly #settings: ServerSettings;
  readonly #warned = new Set<string>();
  readonly #deadlines = new Set<AbortController>();
  #session: Session;
  #started = false;
  #stale = false;
  #relisting: Promise<void> | undefined;
  #renewing: Promise<void> | undefined;
  #expired = false;
  #closing: Promise<void> | undefined;

  constructor(name: string, config: McpServerConfig, settings: ServerSettings) {
    this.name = name;
    this.#config = config;
    this.#settings = settings;
    this.#session = this.#newSession("legacy");
  }

  async start(): Promise<void> {
    try {
      await this.#inTime(async (signal) => {
        await this.#session.open(signal).catch((error: unknown) => {
          // Asking first would cost a round trip, and some older servers exit at a request that they do not know.
          if (this.#isRefusal(error)) return this.#reopen("auto", signal);
          throw error;
        });
        await this.#list(signal);
      });
    } catch (cause) {
      throw this.#failure("did not start", cause);
    }
    this.#started = true;
    if (this.#stale) this.#noteChange();
  }

  async call(tool: ListedTool, input: Fields, context: ToolContext): Promise<Fields> {
    if (this.#closing) throw new Error(this.#says("has been closed."));
    if (!this.#expired && !this.#session.isOpen) throw this.#failure("is no longer running", "The connection closed");
    try {
      const result = await this.#callInLiveSession(tool, input, context);
      if (this.#relisting) await waitAtMost(RELIST_WAIT_MS, this.#relisting);
      return result;
    } catch (cause) {
      if (this.#closing) throw new Error(this.#says("was closed during the call."), { cause });
      if (!(cause instanceof this.#settings.sdk.ProtocolError)) throw this.#failure("gave no result", cause);
      throw new Error(this.#says(`failed with error ${cause.code}: ${sentence(reasonOf(cause))}`), { cause });
    }
  }

  /** Says each thing once, however often the list is read. */
  warn(problem: string): void {
    if (this.#closing || this.#warned.has(problem)) return;
    this.#warned.add(problem);
    this.#settings.warn(this.#says(problem));
  }

  close(): Promise<void> {
    this.#closing ??= this.#session.link.close();
    for (const deadline of this.#deadlines) deadline.abort(new Error("It was closed."));
    return this.#closing;
  }

  /** HTTP 404 means that the server has forgotten the session and ran nothing, so the call is safe to send again. */
  async #callInLiveSession(tool: ListedTool, input: Fields, context: ToolContext): Promise<Fields> {
    if (!this.#expired) {
      const session = this.#session;
      try {
        return await session.call(tool, input, context);
      } catch (error) {
        if (this.#statusOf(error) !== 404 || session.link.transport.sessionId === undefined) throw error;
        if (session === this.#session) this.#expired = true;
      }
    }
    if (this.#expired) this.#renewing ??= this.#renew();
    await this.#renewing;
    return this.#session.call(tool, input, context);
  }

  async #renew(): Promise<void> {
    try {
      await this.#inTime((signal) => this.#reopen("legacy", signal));
      this.#expired = false;
      this.#noteChange();
    } finally {
      this.#renewing = undefined;
    }
  }

  async #reopen(handshake: Handshake, signal: AbortSignal): Promise<void> {
    await this.#session.link.close();
    signal.throwIfAborted();
    this.#session = this.#newSession(handshake);
    await this.#session.open(signal);
  }

  #newSession(handshake: Handshake): Session {
    return new Session(this.#settings.sdk, this.#config, handshake, () => this.#noteChange());
  }

  #noteChange(): void {
    this.#stale = true;
    if (this.#started && !this.#closing) this.#relisting ??= this.#relist();
  }

  /** One listing at a time, so that an older list never replaces a newer one. */
  async #relist(): Promise<void> {
    do {
      try {
        await this.#inTime((signal) => this.#list(signal));
        this.onToolsChanged?.();
      } catch (error) {
        this.warn(`could not list its tools again, so the old list stays. ${sentence(reasonOf(error))}`);
      }
      if (this.#stale) await delay(RELIST_PAUSE_MS);
    } while (this.#stale && !this.#closing);
    this.#relisting = undefined;
  }

  async #list(signal: AbortSignal): Promise<void> {
    this.#stale = false;
    this.tools = await this.#session.list(signal, (problem) => this.warn(problem));
  }

  async #inTime(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    if (this.#closing) throw new Error("It was closed.");
    const { connectTimeoutMs } = this.#settings;
    const deadline = new AbortController();
    const expire = (): void =>
      deadline.abort(new Error(`No answer came in ${connectTimeoutMs} ms (connectTimeoutMs).`));
    const stopTimer = systemClock.schedule(expire, connectTimeoutMs);
    this.#deadlines.add(deadline);
    try {
      await work(deadline.signal);
    } catch (error) {
      throw deadline.signal.reason ?? error;
    } finally {
      stopTimer();
      this.#deadlines.delete(deadline);
    }
  }

  #isRefusal(error: unknown): boolean {
    return error instanceof this.#settings.sdk.ProtocolError || this.#statusOf(error) === 400;
  }

  #statusOf(error: unknown): number | undefined {
    return error instanceof this.#settings.sdk.SdkHttpError ? error.status : undefined;
  }

  #failure(what: string, cause: unknown): Error {
    return new Error(this.#says(`${what}. ${this.#session.link.explain(cause)}`), { cause });
  }

  #says(predicate: string): string {
    return `The MCP server ${JSON.stringify(this.name)} ${predicate}`;
  }
}
