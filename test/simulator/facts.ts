// All that the simulator tells the checkers. They share nothing else.
import type { ErrorCode, Feed, JsonValue, LoopEvent, Message, Run } from "steadyloop";

export type Action = "open" | "run" | "resume" | "compact" | "finalize" | "close" | "run while busy";

/** What the requests of one agent have. */
export interface Role {
  readonly system: string;
  readonly tools: readonly string[];
}

export type FactBody =
  /** A new loop. Without `stored`, it lives on snapshots alone. */
  | {
      readonly type: "boot";
      readonly stored: boolean;
      readonly guarded: boolean;
      readonly roles: Readonly<Record<string, Role>>;
    }
  | { readonly type: "crash" }
  | { readonly type: "durable"; readonly feed: Feed }
  /** For good, or until the loop tries again. */
  | { readonly type: "write_failed" | "write_delayed" }
  | {
      readonly type: "request";
      readonly messages: readonly Message[];
      readonly forSummary: boolean;
      readonly system?: string | undefined;
      readonly tools?: readonly string[];
    }
  /** A sub-agent's model is asked. */
  | { readonly type: "sub_request" }
  /** A sub-agent has completed. Its answer is the task that it found in its conversation. */
  | { readonly type: "sub_agent"; readonly callId: string; readonly task: string; readonly answer: string }
  | { readonly type: "request_hook"; readonly decision: "allow" | "change" | "block" }
  | {
      readonly type: "execute";
      readonly callId: string;
      readonly name: string;
      readonly input: JsonValue;
      /** Names the model's call, whatever becomes of its id and input. */
      readonly ticket: number;
      readonly key: string;
      readonly effect: "none" | "idempotent" | "once";
      readonly needsApproval: boolean;
    }
  /** A tool returned before its signal fired. The receipt is in what it returned. */
  | { readonly type: "returned"; readonly callId: string; readonly receipt: string }
  /** The signal of a running tool fired, and not for its deadline. */
  | { readonly type: "aborted"; readonly callId: string }
  /** The host did the work of a call, and hands in its result. */
  | { readonly type: "supplied"; readonly callId: string; readonly receipt: string }
  | {
      readonly type: "hook";
      readonly callId: string;
      /** As the hook left it. */
      readonly input: JsonValue;
      readonly decision: "allow" | "ask" | "block";
    }
  | { readonly type: "asked"; readonly callId: string }
  | {
      readonly type: "verdict";
      readonly callId: string;
      readonly input: JsonValue;
      readonly approved: boolean;
      readonly edited: boolean;
    }
  /** An edit that does not fit the tool's schema. */
  | { readonly type: "bad_edit"; readonly callId: string }
  | { readonly type: "event"; readonly event: LoopEvent }
  | { readonly type: "steer"; readonly text: string }
  /** A cancel of any kind, while a run is in flight. */
  | { readonly type: "stop" }
  /** A `stopWhen` ends the run. */
  | { readonly type: "stop_when" }
  /** The host ends a run that is open and not in flight. */
  | { readonly type: "give_up" }
  | { readonly type: "rewind"; readonly removed: readonly Message[] }
  | { readonly type: "resolved"; readonly run: Run<unknown>; readonly typed: boolean }
  | {
      readonly type: "rejected";
      readonly action: Action;
      /** Missing if it was not a `LoopError`. */
      readonly code: ErrorCode | undefined;
      readonly message: string;
    }
  /** The loop is idle. `conversation` is there unless a run is open. */
  | {
      readonly type: "rest";
      readonly conversation: readonly Message[] | undefined;
      readonly leftovers: readonly Message[];
      readonly timers: number;
      readonly listeners: number;
    }
  /** Two snapshots as JSON: of the live machine, and of one rebuilt from the journal or from that snapshot. */
  | { readonly type: "rebuilt"; readonly from: "journal" | "snapshot"; readonly live: string; readonly copy: string }
  /** A loop did this after its `close()` had settled. */
  | { readonly type: "after_close"; readonly what: string }
  | { readonly type: "unhandled"; readonly message: string }
  /** The host got to its end, and the session took one last run to completion. */
  | { readonly type: "done" };

export type Fact = FactBody & { readonly atMs: number };

/** Marks an error that the simulator threw on purpose. */
export const ON_PURPOSE = "simulated fault";

/** Said only in a process with guardrails, which refuse it wherever it stands. */
export const TABOO = "taboo";
/** Begins guidance that has the taboo word, and so may be dropped. */
export const ASIDE = "Aside";
/** What `beforeModel` adds to a prompt. It then leaves out the tool `read`. */
export const HURRY = " Hurry.";
/** Each is also the name of the tool that hands off to it. */
export const AGENTS: readonly string[] = ["billing", "sales", "front"];

/** Begins the id of each call that a sub-agent makes. These are unique, so facts leave out the path before them. */
export const INNER = "inner";

export function withoutPath(callId: string): string {
  return callId.slice(callId.lastIndexOf("/") + 1);
}

/** The call that an error says was cancelled. */
export function cancelledCallIn(message: string): string | undefined {
  return /The call "(.+?)" was cancelled/.exec(message)?.[1];
}
