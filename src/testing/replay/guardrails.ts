// The hooks on what comes in and on what the model says. What one kept out was never stored, and cannot be shown again.
import { isTask, type Message, textOf } from "../../core/messages.js";
import { guardReply } from "../../loop/model/guard.js";
import { screen } from "../../loop/screen.js";
import type { FeedOf } from "../../machine/feeds.js";
import type { Stage } from "./stage.js";

const INPUT = "what beforeInput decides";
const REPLY = "what afterModel decides";
const PASSES = "lets it pass";

export async function checkInput(
  stage: Stage,
  { messages, block, reply, rewritten }: Pick<FeedOf<"input">, "messages" | "block" | "reply" | "rewritten">,
): Promise<void> {
  const { agent, flight, session } = stage.driver;
  if (block !== undefined || rewritten)
    return missOriginal(stage, "beforeInput", block === undefined ? "rewrites it" : `blocks it: ${block}`);
  if (messages.length === 0 || !messages.every(isTask)) return;
  const newId = (): string => session.ids.next("message");
  const verdict = await screen(agent.managers.hooks, messages, flight.config.context, flight.cancellation, newId);
  const answering = (text: string | undefined): string => (text === undefined ? PASSES : `answers: ${text}`);
  let now = answering(verdict.reply);
  if (verdict.rewritten) now = `rewrites it to: ${verdict.messages.map(({ parts }) => textOf(parts)).join("\n")}`;
  if (verdict.block !== undefined) now = `blocks it: ${verdict.block}`;
  stage.compare(INPUT, answering(reply), now);
}

/** The hooks saw guidance before the loop marked it. */
export function checkSteering(stage: Stage, { message, rewritten }: FeedOf<"steer">): Promise<void> {
  const { metadata: { source: _, ...metadata } = {}, ...rest } = message;
  const sent: Message = Object.keys(metadata).length > 0 ? { ...rest, metadata } : rest;
  return checkInput(stage, { messages: [sent], rewritten });
}

export async function checkReply(stage: Stage, feed: FeedOf<"reply">): Promise<void> {
  if (feed.message.metadata?.fromHook) return;
  const { reply, gate } = await guardReply(stage.driver, feed, stage.driver.run.turns + 1);
  const now = gate?.decision === "rewrite" ? `replaces it by: ${textOf(reply?.message.parts ?? [])}` : undefined;
  stage.compare(REPLY, PASSES, now ?? (gate ? refusal(gate) : PASSES));
}

/** For the gates that stand in place of a message. */
export function checkGate(stage: Stage, feed: FeedOf<"gate">): void {
  if (feed.gate === "input" && feed.decision === "block") missOriginal(stage, "beforeInput", refusal(feed));
  if (feed.gate === "reply")
    missOriginal(stage, "afterModel", feed.decision === "rewrite" ? "replaces it" : refusal(feed));
}

function refusal({ decision, reason }: FeedOf<"gate">): string {
  return `${decision === "retry" ? "sends it back" : "blocks it"}: ${reason}`;
}

/** Without such a hook, it is sure that the message would pass now. */
function missOriginal(stage: Stage, hook: "beforeInput" | "afterModel", recorded: string): void {
  const [what, message] = hook === "beforeInput" ? [INPUT, "an input"] : [REPLY, "a reply"];
  if (!stage.driver.agent.managers.hooks.some((hooks) => hooks[hook])) stage.compare(what, recorded, PASSES);
  else
    stage.skip(`${hook} refused or changed ${message}. The original is not stored, so the hook was not asked again.`);
}
