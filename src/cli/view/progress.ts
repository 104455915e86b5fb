import { type LoopEvent, type Observer, textOf } from "../../index.js";
import { EscapeFilter, oneLine, printable } from "../terminal/escapes.js";
import type { Display } from "./display.js";
import { errorText } from "./error-text.js";
import { callText, resultLine, resultWithOutput } from "./lines.js";
import { short } from "./numbers.js";

const BUDGETS = { tokens: "token", durationMs: "time", usd: "dollar" } as const;

/** Shows a run's events as they happen. Its ending is for the command to report. */
export function progressObserver(display: Display): Observer {
  const { paint } = display.output;
  const running = new Map<string, string>();
  let filter = new EscapeFilter();
  let thoughts = new EscapeFilter();
  let hasText = false;
  /** Notices that each run repeats. */
  const said = new Set<string>();
  const showRunning = (): void => display.setActivity([...running.values()].join(", ") || "working", running.size > 0);

  return (event) => {
    const notice = noticeOf(event);
    const isAboutPrice = event.type === "warning" && event.code === "price_missing";
    if (notice && !said.has(notice)) display.print(paint("yellow", `! ${oneLine(notice, 400)}`));
    if (notice && isAboutPrice) said.add(notice);
    switch (event.type) {
      case "run_start":
        return display.setActivity("working");
      case "attempt_reset":
      case "turn_start":
        [filter, thoughts] = [new EscapeFilter(), new EscapeFilter()];
        hasText = false;
        if (event.type === "attempt_reset") display.dropReply();
        return display.setActivity("waiting for the model");
      case "reasoning_delta":
        display.setActivity("thinking");
        return display.think?.(thoughts.push(event.text));
      case "tool_input_delta":
        return display.setActivity(`preparing ${oneLine(event.name)}`);
      case "text_delta": {
        const text = hasText ? filter.push(event.text) : filter.push(event.text).trimStart();
        hasText ||= text !== "";
        display.setActivity("writing");
        return display.stream(text);
      }
      case "response": {
        const { parts } = event.message;
        const text = printable(textOf(parts)).trim();
        if (!hasText) display.stream(text);
        return display.endReply(text, !parts.some((part) => part.type === "tool_call"));
      }
      case "tool_start":
        running.set(event.callId, callText(event.name, event.input));
        return showRunning();
      case "tool_progress":
        return typeof event.progress === "string" ? display.showOutput?.(event.progress) : undefined;
      case "tool_end": {
        const lines = display.showOutput ? resultWithOutput : resultLine;
        display.showOutput?.(undefined);
        display.print(lines(running.get(event.callId) ?? oneLine(event.name), event, paint, display.columns));
        running.delete(event.callId);
        return showRunning();
      }
      case "run_end":
        display.showOutput?.(undefined);
        display.endReply("", true);
        return display.setActivity(undefined);
      default:
        return undefined;
    }
  };
}

export function noticeOf(event: LoopEvent): string | undefined {
  switch (event.type) {
    case "retry":
      return `Trying again in ${(event.delayMs / 1000).toFixed(1)} s: ${event.message}`;
    case "compacted":
      return `Compacted the conversation from ${short(event.tokensBefore)} to ${short(event.tokensAfter)} tokens.`;
    case "budget_warning":
      return `${Math.round((100 * event.spent) / event.limit)}% of the ${BUDGETS[event.kind]} budget is spent.`;
    case "loop_detected":
      return event.action === "warn" ? event.message : undefined;
    case "warning":
      return errorText(event.message);
    default:
      return undefined;
  }
}
