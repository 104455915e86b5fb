import type { Attributes } from "@opentelemetry/api";
import type { LoopEvent } from "../../core/events.js";
import type { Telemetry } from "./telemetry.js";

/** An event of a span. The conventions have no names for these, so they are in the library's namespace. */
interface Note {
  readonly name: string;
  readonly attributes: Attributes;
}

export function noteOf(event: LoopEvent, telemetry: Telemetry): Note | undefined {
  const fields = fieldsOf(event);
  if (!fields) return undefined;
  const { text, ...plain } = fields;
  const named = Object.entries({ ...plain, ...telemetry.content(() => ({ message: text })) })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [`steadyloop.${key}`, value]);
  return { name: `steadyloop.${event.type}`, attributes: Object.fromEntries(named) };
}

/** Fields are picked one by one, so that a new one cannot leak. Only `text` may quote the conversation. */
function fieldsOf(event: LoopEvent): Attributes | undefined {
  switch (event.type) {
    case "retry":
      return { attempt: event.attempt, delay_ms: event.delayMs, kind: event.kind, text: event.message };
    case "model_switched":
      return { from: event.from, to: event.to, reason: event.reason };
    case "compacted":
      return { reason: event.reason, tokens_before: event.tokensBefore, tokens_after: event.tokensAfter };
    case "pruned":
      return { tokens_before: event.tokensBefore, tokens_after: event.tokensAfter };
    case "gate":
      return {
        gate: event.gate,
        decision: event.decision,
        call_id: event.callId,
        edited: event.input === undefined ? undefined : true,
        text: event.reason,
      };
    case "approval_required":
      return { call_id: event.callId, tool: event.name };
    case "budget_warning":
      return { kind: event.kind, spent: event.spent, limit: event.limit };
    case "loop_detected":
      return { action: event.action, text: event.message };
    case "warning":
      return { code: event.code, text: event.message };
    case "provider_tool":
      return { call_id: event.callId, tool: event.name, is_error: event.isError };
    case "handoff":
      return { from: event.from, to: event.to };
    case "background_end":
      return { call_id: event.callId, tool: event.name, is_error: event.isError };
    case "steered":
      return {};
    default:
      return undefined;
  }
}
