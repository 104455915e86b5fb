// Whether each call would run, wait or be refused, and with what input.
import { targetOf } from "../../agent/handoff.js";
import { ANSWER_TOOL } from "../../agent/typed-output.js";
import type { JsonValue } from "../../core/json.js";
import { type ToolResult, textOf } from "../../core/messages.js";
import { MAX_JOBS } from "../../loop/tools/background.js";
import { admit, BLOCKED, toolOf } from "../../loop/tools/gate.js";
import { planHandoff } from "../../loop/tools/hand-off.js";
import { PRECHECK } from "../../loop/tools/seen.js";
import { withEdit } from "../../machine/batch.js";
import type { Detached, FeedOf, Hold } from "../../machine/feeds.js";
import { slotOf } from "../../machine/jobs.js";
import type { Slot } from "../../machine/state.js";
import type { Stage } from "./stage.js";

type Fate =
  | { readonly type: "run"; readonly input: JsonValue; readonly readOnly: boolean }
  | { readonly type: "answer"; readonly result: ToolResult }
  | { readonly type: "detach"; readonly detached: Detached }
  | { readonly type: "hold"; readonly hold: Hold };

/** The first of these feeds that a call has shows what its gate decided. */
export async function checkCalls(stage: Stage, feed: FeedOf<"tool_started" | "tool_settled" | "pause">): Promise<void> {
  const check = async (callId: string, fateOf: (slot: Slot) => Fate): Promise<void> => {
    const slot = slotOf(stage.recorded, callId) as Slot;
    if (slot.started || slot.waitingFor || slot.preresolved || (slot.name === ANSWER_TOOL && !stage.config.output))
      return;
    const [recorded, now] = [fateOf(slot), await fateToday(stage, slot)];
    // The release that wrote version 1 had other words for a refusal.
    if (stage.version === 1 && recorded.type === "answer" && now.type === "answer") return;
    if (recorded.type === "answer" && now.type === "detach" && hasNoRoomForJobs(stage)) return;
    if (recorded.type === "answer" && now.type === "hold" && failedPrecheck(stage, slot, recorded.result)) return;
    stage.compare(`a call to "${slot.name}"`, describe(recorded), describe(now));
  };
  if (feed.type === "pause") for (const hold of feed.holds) await check(hold.callId, () => ({ type: "hold", hold }));
  else if (feed.type === "tool_started")
    await check(feed.callId, ({ input }) => ({ type: "run", input: feed.input ?? input, readOnly: feed.readOnly }));
  else {
    const { callId, detached, result } = feed;
    await check(callId, () => (detached ? { type: "detach", detached } : { type: "answer", result }));
    checkHandoff(stage, feed);
  }
}

async function fateToday({ driver }: Stage, slot: Slot): Promise<Fate> {
  const admission = await admit(driver, slot, false);
  if (admission.type === "answer") return { type: "answer", result: withEdit(slot, admission.result) };
  if (admission.type !== "run") return admission;
  const { tool, input } = admission.call;
  const handoff = planHandoff(driver, tool);
  if (handoff && "content" in handoff) return { type: "answer", result: withEdit(slot, handoff) };
  return { type: "run", input, readOnly: tool.readOnly === true };
}

/** A precheck looked at the world as it was then, so its refusal is taken as recorded, like a tool's result. */
function failedPrecheck({ driver }: Stage, { name }: Slot, { content }: ToolResult): boolean {
  return PRECHECK in (toolOf(driver, name)?.tool ?? {}) && !textOf(content).startsWith(BLOCKED);
}

function hasNoRoomForJobs({ recorded: { jobs = [] } }: Stage): boolean {
  return jobs.filter(({ result }) => !result).length >= MAX_JOBS;
}

function checkHandoff(stage: Stage, { callId, handoff, result }: FeedOf<"tool_settled">): void {
  const { name, started } = slotOf(stage.recorded, callId) as Slot;
  const tool = started && !result.isError ? toolOf(stage.driver, name)?.tool : undefined;
  const leadsTo = (agent: string | undefined): string => (agent ? `hands off to "${agent}"` : "does not hand off");
  if (tool) stage.compare(`a call to "${name}"`, leadsTo(handoff?.to), leadsTo(targetOf(tool)?.name));
}

function describe(fate: Fate): string {
  const given = ({ input, readOnly }: Pick<Hold, "input" | "readOnly">): string =>
    `${readOnly ? " as read-only" : ""}: ${JSON.stringify(input)}`;
  switch (fate.type) {
    case "run":
      return `runs${given(fate)}`;
    case "answer":
      return `is refused: ${textOf(fate.result.content)}`;
    case "detach":
      return `${fate.detached.waits ? "waits for its result" : "runs"} in the background${given(fate.detached)}`;
    case "hold":
      return `waits for ${fate.hold.kind === "approval" ? "approval" : "its result"}${given(fate.hold)}`;
  }
}
