// The hook `beforeInput`, which comes before anything is stored.
import { type Hooks, type InputDecision, inputDecisionShape } from "../agent/hooks.js";
import type { Cancellation } from "../core/cancellation.js";
import { messageOf } from "../core/errors.js";
import type { Message } from "../core/messages.js";
import * as s from "../core/shape.js";
import { toUserMessage } from "./input.js";

/** What the hooks made of an input. If it is blocked, there are no messages. */
export interface Verdict {
  readonly messages: readonly Message[];
  readonly block?: string | undefined;
  readonly reply?: string | undefined;
}

/** A host screens a message before its inbox has it. Under this key a config or a message tells the loop what came of that. */
export const SCREENED = Symbol("screened");
export type Screened = { readonly [SCREENED]?: Omit<Verdict, "messages"> | undefined };

export function screensInput(hooks: readonly Hooks[]): boolean {
  return hooks.some(({ beforeInput }) => beforeInput);
}

/** Only a cancel gets out of here. */
export async function screen(
  hooks: readonly Hooks[],
  given: readonly Message[],
  context: unknown,
  cancellation: Cancellation,
  newId: () => string,
): Promise<Verdict> {
  let [messages, reply] = [given, undefined as string | undefined];
  try {
    for (const each of hooks) {
      if (!each.beforeInput) continue;
      const info = { messages, context, signal: cancellation.signal };
      const decision: InputDecision = (await cancellation.race(() => each.beforeInput?.(info))) ?? {};
      s.check(decision, inputDecisionShape, "The hook's decision");
      if (decision.block !== undefined) return { messages: [], block: decision.block };
      if (decision.messages?.length === 0) return { messages: [], block: "no message was left of it" };
      if (decision.messages) messages = inPlaceOf(messages, decision.messages, newId);
      // Later hooks go on, since the messages are still to be stored.
      reply ??= decision.reply;
    }
  } catch (error) {
    cancellation.throwIfCancelled();
    return { messages: [], block: failedCheck(error) };
  }
  return { messages, reply };
}

export function failedCheck(error: unknown): string {
  return `its check failed (${messageOf(error)})`;
}

/** Each keeps the id and the metadata of the one whose place it takes, by which the host knows it. */
function inPlaceOf(
  before: readonly Message[],
  after: NonNullable<InputDecision["messages"]>,
  newId: () => string,
): Message[] {
  return after.map((message, index) => {
    const { id, metadata } = before[index] ?? {};
    return toUserMessage({ id, metadata, ...message }, `The hook's messages[${index}]`, newId);
  });
}
