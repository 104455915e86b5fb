// How small a compaction should make the conversation, and how much of that is for the user's earlier words.
import type { CompactionReason, CompactionRequest } from "../../context/compactor.js";
import { type Pins, planPins } from "../../context/pins.js";
import { coreOf } from "../../context/split.js";
import { claimOn, wordsIn } from "../../context/user-words.js";
import type { Message } from "../../core/messages.js";
import { FULL_AT } from "../../machine/steps.js";
import type { Driver } from "../driver.js";

export interface Aim {
  readonly reason: CompactionReason;
  readonly task: readonly Message[];
  /** For the whole request. Default: halfway from what must stay to the line, or if `manual` half the conversation. */
  readonly targetTokens?: number | undefined;
  readonly reserveTokens?: number;
}

/** The line is at least this multiple of what must stay, as far as the window allows. */
const MIN_HEADROOM = 1.15;
/** Without a window, the user's share is of the request's size, or of this if that is more. */
const SMALL_WINDOW = 8_000;
/** What a salvage leaves for the user's words, even if the system prompt and the tools take all of its target. */
const SALVAGED_WORDS = { ofTarget: 0.1, tokens: 100 };

/** `floor` is what must stay. If it is near the line, the line is raised, or every turn would compact. */
export function bounds(driver: Driver, { task, reserveTokens = 0 }: Aim): { floor: number; line: number } {
  const meter = driver.meter;
  const window = driver.window || Infinity;
  const floor = meter.overheadTokens + reserveTokens + meter.tokensOf(coreOf(task));
  const line = Math.max(window * driver.agent.managers.context.compactAt, floor * MIN_HEADROOM);
  return { floor, line: Math.min(line, window * FULL_AT) };
}

/** Nothing if nothing is pinned. Pins take at most half of the room under the line, so they cannot bring on the next pass. */
export function pinsFor(driver: Driver, aim: Aim): Pins | undefined {
  const { meter, session } = driver;
  const { context } = driver.agent.managers;
  const { floor, line } = bounds(driver, aim);
  const room = Math.min((line - floor) / 2, (((aim.targetTokens ?? Infinity) - floor) * 2) / 3);
  return planPins(session.state.log, {
    core: coreOf(aim.task),
    shareTokens: meter.unscaled(shareOf(driver, context.pinShare)),
    roomTokens: meter.unscaled(room),
    // What was refused may be an image or a file that is far larger than its estimate.
    keepsMedia: aim.reason !== "overflow",
    count: (content) => context.count(content),
  });
}

function shareOf({ window, meter }: Driver, share: number): number {
  return share * (window || Math.max(meter.figure, SMALL_WINDOW));
}

/** In the counter's own tokens, as a compactor needs them. The pins come on top. */
export function targetsFor(
  driver: Driver,
  aim: Aim,
  pins: Pins | undefined,
): Pick<CompactionRequest, "targetTokens" | "userTokens" | "window"> {
  const { meter, window, session } = driver;
  const { context } = driver.agent.managers;
  const { reason, task, reserveTokens = 0 } = aim;
  const { floor: bare, line } = bounds(driver, aim);
  const pinned = meter.scaled(pins?.tokens ?? 0);
  const floor = bare + pinned;
  const core = coreOf(task);
  const share = shareOf(driver, context.userShare);
  const messages = pins?.shown ?? session.state.log;
  const userTokens = meter.unscaled(Math.min(share, (line - floor) / 2, roomForWords(aim, floor)));
  const count: CompactionRequest["count"] = (content) => context.count(content);
  const claimed = claimOn(userTokens, wordsIn({ messages, reason, count }, core, userTokens), count);
  const usual =
    reason === "manual" ? meter.figure + meter.overheadTokens + pinned : floor + meter.scaled(claimed) + line;
  const target = Math.min(aim.targetTokens ?? usual / 2, line);
  // After a refusal the window is known to be wrong, and the refused size is the only bound.
  const trusted = reason === "overflow" ? Math.min(window || Infinity, target * 1.5) : window || meter.figure;
  return {
    targetTokens: Math.max(
      meter.unscaled(target - meter.overheadTokens - reserveTokens - pinned),
      claimed > 0 ? meter.rawOf(core) + claimed : 0,
    ),
    userTokens,
    window: meter.unscaled(trusted),
  };
}

/** A target that was given does not move for the user's words, and a third of its room is for the newest turns. */
function roomForWords({ reason, targetTokens }: Aim, floor: number): number {
  if (targetTokens === undefined) return Infinity;
  const room = ((targetTokens - floor) * 2) / 3;
  return reason === "overflow" ? Math.max(room, targetTokens * SALVAGED_WORDS.ofTarget, SALVAGED_WORDS.tokens) : room;
}
