import * as s from "../../core/shape.js";
import { cutMiddle } from "../../core/text.js";
import type { Middleware, ToolCall, ToolOutcome, ToolSession } from "../middleware.js";
import { type Allowance, allowanceIn, fits, mostThatFits, surelyFits } from "./allowance.js";
import { cutContent, type Gap, gapIn, joinedText, textLength } from "./cut-content.js";
import { howToRead, readCutOutput } from "./read-cut-output.js";
import { sideWork } from "./side-work.js";

/** For `outputCap`. */
export interface OutputCapOptions {
  /** For all text of a result, the marker included. Default 16,384. A small window lowers it further. */
  readonly maxChars?: number | undefined;
}

const DEFAULT_MAX_CHARS = 16_384;
/** How much of one output is saved, beyond what the result shows. */
const MAX_SAVED_CHARS = 1_000_000;
const SAVE_LIMIT_MS = 5_000;
/** A pinned result is meant to be read whole, so it is cut only if it would take more of the window than this. */
const PINNED_SHARE = 0.5;

const optionsShape = s.options({}, { maxChars: s.limit });

/** Cuts the middle out of a long result, and offers `read_cut_output` to fetch it. */
export function outputCap(options: OutputCapOptions = {}): Middleware {
  s.check(options, optionsShape, "outputCap options");
  const { maxChars = DEFAULT_MAX_CHARS } = options;
  const cap: Middleware = async (call, next) => {
    const startedAt = call.session.clock.now();
    const outcome = await next();
    const allowance = allowanceFor(call, outcome, maxChars);
    return surelyFits(textLength(outcome.content), allowance) ? outcome : cut(call, outcome, allowance, startedAt);
  };
  return Object.assign(cap, { tools: (session: ToolSession) => [readCutOutput(session, maxChars)] });
}

function allowanceFor({ tool, session, isPinned }: ToolCall, { isError }: ToolOutcome, maxChars: number): Allowance {
  if (tool.maxOutputChars !== undefined) return allowanceIn(0, tool.maxOutputChars);
  return isPinned && !isError
    ? allowanceIn(session.window, Infinity, PINNED_SHARE)
    : allowanceIn(session.window, maxChars);
}

async function cut(call: ToolCall, outcome: ToolOutcome, limit: Allowance, startedAt: number): Promise<ToolOutcome> {
  const text = joinedText(outcome.content);
  if (fits(text, limit)) return outcome;
  const saved = await save(call, text, Math.min(limit.chars, text.length), startedAt);
  const marker = ({ from, to }: Gap): string => {
    if (saved === "none") return `\n[${to - from} characters cut, and they could not be saved. Ask for less.]\n`;
    const which = saved === "all" ? "them" : "the part that was saved";
    return `\n[${to - from} characters cut. To read ${which}: ${howToRead(call.callId, from)}]\n`;
  };
  const keepChars = mostThatFits(limit, text.length - 1, (chars) => {
    const gap = gapIn(text, chars);
    return text.slice(0, gap.from) + marker(gap) + text.slice(gap.to);
  });
  const gap = gapIn(text, keepChars);
  // Only a cap that is smaller than the marker can make the cut longer than the text.
  if (keepChars === 0 && marker(gap).length >= text.length) return outcome;
  return { ...outcome, content: cutContent(outcome.content, gap, marker(gap)) };
}

type Saved = "all" | "part" | "none";

async function save(call: ToolCall, text: string, shownChars: number, startedAt: number): Promise<Saved> {
  const keepChars = Math.floor(shownChars) + MAX_SAVED_CHARS;
  const kept = cutMiddle(text, keepChars, (from, to) => `\n[${to - from} characters were too many to save.]\n`);
  try {
    await sideWork(call, { startedAt, limitMs: SAVE_LIMIT_MS }, () =>
      call.session.outputs.saveOutput(call.callId, kept),
    );
    return text.length <= keepChars ? "all" : "part";
  } catch {
    return "none";
  }
}
