import type { Answers } from "../agent/answers.js";
import type { RunInput } from "../agent/options.js";
import type { AgentSetup } from "../agent/setup.js";
import type { LoopEvent } from "../core/events.js";
import type { JsonObject, JsonValue } from "../core/json.js";
import type { Message } from "../core/messages.js";
import type { Run } from "../core/run.js";
import type { SessionStore } from "../core/store.js";

/** `metadata` only counts if the session has none yet. */
export type HostSetup<Context = unknown, Tools = unknown> = AgentSetup<Context, Tools> & {
  readonly metadata?: JsonObject | undefined;
};

/** Gives the agent that is to serve a session now. */
export type Setup<Context = unknown, Tools = unknown> = (session: {
  readonly sessionId: string;
  readonly data: JsonValue | undefined;
}) => HostSetup<Context, Tools> | PromiseLike<HostSetup<Context, Tools>>;

/** What a message does if a run is open: wait for its end, join it at the next turn boundary, or cancel it and go first. */
export type SendMode = "queue" | "steer" | "interrupt";

/** For `host.send()`. */
export interface SendOptions {
  /** A message runs once for its key, however often it is sent. Default: a random one. */
  readonly key?: string | undefined;
  /** Default `"queue"`. */
  readonly mode?: SendMode | undefined;
  /** For `setup`. It is stored until the message's run has ended. */
  readonly data?: JsonValue | undefined;
  /** The id of a user's message. It and all after it are rewound first, as for an edit or a new answer. */
  readonly replaces?: string | undefined;
  /** With `replaces`: whether a note tells the model what the rewound calls have done. Default `true`. */
  readonly tellEffects?: boolean | undefined;
}

/** A message that no run has taken yet. */
export interface QueuedMessage {
  readonly key: string;
  readonly mode: SendMode;
  readonly messages: readonly Message[];
}

/** A loop's event, as the journal tells it. */
export type HostEvent = LoopEvent & {
  /** Pass it as `after` to go on behind this event. It is safe in a URL. */
  readonly cursor: string;
  /** The key of the event's run, if that has one. */
  readonly key?: string;
};

/** Places from which to read a session's events. */
export interface Cursors {
  /** After all that is stored. The text of a reply that is under way still comes whole. */
  readonly now: string;
  /** Before the start of the open run, or else of the last. */
  readonly lastRun: string;
}

/** Many sessions: it takes their messages at any time, runs them, and tells any number of readers. */
export interface Host<Tools = unknown> {
  /** For `readTranscript`, `listSessions` and the like. */
  readonly store: SessionStore;
  /** Resolves once the message is durable. Rejects with `busy` if too many wait, and `invalid_input` if it is too large. */
  send(sessionId: string, input: RunInput, options?: SendOptions): Promise<{ readonly key: string }>;
  /** Queues a run with no new input, as after a failure. */
  retry(sessionId: string, options?: Pick<SendOptions, "key" | "data">): Promise<{ readonly key: string }>;
  /** The run that took this message, once it has completed or waits for an answer. Rejects as the run did. */
  result(
    sessionId: string,
    key: string,
    options?: { readonly signal?: AbortSignal | undefined },
  ): Promise<Run<unknown, Tools>>;
  /** What happened after the cursor, or from the start, and then what happens. It ends at the signal or at `close`. */
  events(
    sessionId: string,
    options?: { readonly after?: string | undefined; readonly signal?: AbortSignal | undefined },
  ): AsyncIterable<HostEvent>;
  cursors(sessionId: string): Promise<Cursors>;
  /** Resolves once the answers are durable. Rejects with `invalid_input` if one fits no call, or a cancelled one. */
  answer(sessionId: string, answers: Answers): Promise<void>;
  /**
   * Ends the open run, or the one that is about to start, and any message that interrupts it. Other messages stay. Once
   * it has resolved, they begin no further tool call or turn.
   */
  cancel(sessionId: string): Promise<void>;
  /** Oldest first. */
  queued(sessionId: string): Promise<QueuedMessage[]>;
  /** Returns whether the message was still waiting. One that has interrupted a run, or joined it, is not. */
  withdraw(sessionId: string, key: string): Promise<boolean>;
  /** Takes up what dead processes have left, now. A host also does so by itself. */
  recover(): Promise<void>;
  /** Stops each run at its next turn boundary, and leaves it open for another host. */
  close(): Promise<void>;
}
