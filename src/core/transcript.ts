import { lazy, lazyField } from "./lazy.js";
import { type Message, sourceOf } from "./messages.js";
import type { ModelRequest } from "./model.js";

/**
 * The conversation at one moment, without a copy. `log` is only ever appended to: whatever rewrites the conversation
 * starts a new array. So its first `length` messages never change, and a reader that remembers how far it got in a
 * given array need only look at what came since. That is what keeps the cost of a turn flat.
 */
export interface Transcript {
  readonly log: readonly Message[];
  readonly length: number;
}

export interface RequestMessages extends Transcript {
  readonly transients: readonly Message[];
}

const withMessages = lazyField("messages", (build: () => readonly Message[]) => build());
const views = new WeakMap<ModelRequest, RequestMessages>();

/** A request whose `messages` array is only built if somebody reads it. */
export function requestOver(view: RequestMessages, fields: Omit<ModelRequest, "messages">): ModelRequest {
  const { log, length, transients } = view;
  const join = (): readonly Message[] =>
    Object.freeze((log.length === length ? log : log.slice(0, length)).concat(transients));
  const request = Object.freeze(withMessages({ ...fields }, lazy(join)));
  views.set(request, view);
  return request;
}

/** The messages of any request. One that the loop did not build, or that a wrapper rebuilt, gets a log of its own. */
export function messagesOf(request: ModelRequest): RequestMessages {
  const view = views.get(request);
  if (view) return view;
  const length = request.messages.findLastIndex((message) => sourceOf(message) !== "transient") + 1;
  return { log: request.messages.slice(0, length), length, transients: request.messages.slice(length) };
}

/** The name of `historyTool()`, by which a session knows that what leaves its conversation is still wanted. */
export const HISTORY_TOOL = "search_history";
