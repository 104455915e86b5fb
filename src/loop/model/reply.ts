import { replyShape } from "../../core/data-shapes.js";
import { ProviderError } from "../../core/errors.js";
import type { Part } from "../../core/messages.js";
import type { FinishReason, ModelReply } from "../../core/model.js";
import { excerpt } from "../../core/text.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import { unknownTool } from "../../machine/batch.js";
import type { Feed } from "../../machine/feeds.js";
import type { SessionIds } from "../../session/ids.js";
import type { Session } from "../../session/session.js";
import { readArguments } from "../../tools/arguments.js";
import { isBlank } from "../input.js";

export type ReplyFeed = Extract<Feed, { type: "reply" }>;

/** Call ids end up in URLs, headers and logs, so an odd one is replaced. */
const PLAIN_ID = /^[\w.:-]{1,64}$/;
const MAX_NAME_CHARS = 200;
/** No model means to make more, and a batch is opened and closed in one step each. */
export const MAX_CALLS = 1_000;
const NO_ANSWER: readonly Part["type"][] = ["reasoning", "provider_tool", "source"];
const REFUSED_CALL = "The provider cut off the reply that held this call, so the call did not run.";

/** The same request would bring the same reply, so the next attempt must differ. */
export class EmptyReply extends ProviderError {
  readonly finishReason: FinishReason;

  constructor(message: string, finishReason: FinishReason, usage: Usage) {
    super("bad_reply", message, { usage });
    this.finishReason = finishReason;
  }
}

/** The provider's content filter gave no reply at all. */
export class WithheldReply extends ProviderError {}

/** Gives each call of one reply an id that is unique in the session, and the same in its deltas and its part. */
export class CallIds {
  readonly taken = new Set<string>();
  readonly #session: SessionIds;
  readonly #ids = new Map<number, string>();

  constructor(session: SessionIds) {
    this.#session = session;
  }

  at(index: number, given = ""): string {
    let id = this.#ids.get(index);
    if (id !== undefined) return id;
    const usable = PLAIN_ID.test(given) && !this.taken.has(given) && !this.#session.isUsed(given);
    id = usable ? given : this.#session.next("call", this.taken);
    this.#ids.set(index, id);
    this.taken.add(id);
    return id;
  }
}

/** Turns whatever a client returned into a feed that keeps the history valid. */
export async function readReply(
  reply: ModelReply,
  model: string,
  { ids, state: { offered } }: Session,
  callIds: CallIds,
): Promise<ReplyFeed> {
  const problem = replyShape(reply);
  if (problem)
    throw new ProviderError("bad_reply", `The client broke its contract: reply${problem}.`, { retryable: false });
  const { finishReason, finishDetails, continues } = reply;
  const usage = addUsage(NO_USAGE, reply.usage ?? NO_USAGE);
  if (reply.parts.length > MAX_CALLS) assertFewCalls(reply, usage);
  const wasCut = finishReason === "length" || finishReason === "content_filter";
  const lastCall = reply.parts.findLast((part) => part.type === "tool_call");
  const parts: Part[] = [];
  const unreadable: { callId: string; error: string }[] = [];
  let calls = 0;
  for (const part of reply.parts) {
    if (part.type !== "tool_call") {
      if (part.type !== "text" || part.text !== "" || part.providerData) parts.push(part);
      continue;
    }
    const callId = callIds.at(calls++, part.callId);
    const { input, error } = await readArguments(part, wasCut && part === lastCall);
    const name = excerpt(part.name.trim(), MAX_NAME_CHARS) || "unnamed";
    parts.push({ type: "tool_call", callId, name, input, providerData: part.providerData });
    // In the feed, so that a later release's wording cannot change what this model was told.
    if (!offered.includes(name)) unreadable.push({ callId, error: unknownTool(name, offered) });
    else if (finishReason === "content_filter") unreadable.push({ callId, error: REFUSED_CALL });
    else if (error) unreadable.push({ callId, error });
  }
  if (!continues && isBlank({ parts: parts.filter((part) => !NO_ANSWER.includes(part.type)) }))
    throw noAnswer(reply, usage);
  const message = { id: ids.next("message", callIds.taken), role: "assistant", parts } as const;
  return {
    type: "reply",
    message,
    model,
    finishReason,
    finishDetails,
    continues: continues || undefined,
    usage,
    ...(unreadable.length > 0 && { unreadable }),
  };
}

function assertFewCalls({ parts }: ModelReply, usage: Usage): void {
  const { length } = parts.filter((part) => part.type === "tool_call");
  if (length > MAX_CALLS) throw tooManyCalls(usage);
}

export function tooManyCalls(usage?: Usage): ProviderError {
  const message = `The reply had more than ${MAX_CALLS} calls, so none of them ran. Give the model a tool that takes a list.`;
  return new ProviderError("bad_reply", message, { usage });
}

function noAnswer({ finishReason, finishDetails }: ModelReply, usage: Usage): ProviderError {
  if (finishReason === "content_filter") {
    return new WithheldReply(
      "bad_reply",
      `The provider's content filter withheld the reply.${finishDetails ? ` It said: ${JSON.stringify(finishDetails)}` : ""}`,
      {
        usage,
        retryable: false,
      },
    );
  }
  const why = finishReason === "length" ? " It reached its output limit first: raise settings.maxOutputTokens." : "";
  return new EmptyReply(`The reply had no answer and no call.${why}`, finishReason, usage);
}
