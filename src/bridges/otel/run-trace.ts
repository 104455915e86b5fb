import type { Attributes, Context, Span } from "@opentelemetry/api";
import type { LoopEvent } from "../../core/events.js";
import { Inference } from "./inference.js";
import { noteOf } from "./notes.js";
import { type Failure, secondsSince, type Telemetry } from "./telemetry.js";
import { ToolSpan } from "./tool-span.js";
import { tokenAttributes } from "./usage.js";

export interface Placement {
  readonly parent: Context;
  readonly agentName: string | undefined;
  /** A sub-agent is part of its parent's conversation. */
  readonly conversationId: string;
}

/** The spans of one `run` or `resume`. */
export class RunTrace {
  readonly sessionId: string;
  readonly conversationId: string;
  /** Calls that have started and not ended. */
  readonly calls = new Map<string, ToolSpan>();
  readonly #telemetry: Telemetry;
  readonly #span: Span;
  readonly #context: Context;
  readonly #shared: Attributes;
  readonly #startedAt = performance.now();
  #inference: Inference | undefined;
  #turnIsOver = false;
  #inferenceCount = 0;
  #callCount = 0;

  constructor(telemetry: Telemetry, start: LoopEvent<"run_start">, { parent, agentName, conversationId }: Placement) {
    this.sessionId = start.sessionId;
    this.conversationId = conversationId;
    this.#telemetry = telemetry;
    this.#shared = agentName ? { "gen_ai.agent.name": agentName } : {};
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      ...this.#shared,
      "gen_ai.conversation.id": conversationId,
      "steadyloop.run.id": start.runId,
      "steadyloop.run.resumed": start.resumed,
    };
    const name = agentName ? `invoke_agent ${agentName}` : "invoke_agent";
    this.#span = telemetry.tracer.startSpan(name, { attributes }, parent);
    this.#context = telemetry.api.trace.setSpan(parent, this.#span);
  }

  observe(event: LoopEvent): void {
    switch (event.type) {
      case "turn_start":
        // A hook's own reply is a turn with no model.
        if (event.model !== "") this.#startInference(event.model, event.turn);
        break;
      case "text_delta":
      case "reasoning_delta":
      case "tool_input_delta":
        this.#inference?.chunk();
        break;
      case "attempt_reset":
        this.#inference?.reset();
        break;
      case "response":
        this.#endInference(event);
        break;
      case "model_switched":
        this.#note(event);
        this.#switchModel(event);
        break;
      case "tool_start":
        this.#callCount++;
        this.calls.set(event.callId, new ToolSpan(this.#telemetry, this.#context, event));
        break;
      case "tool_end":
        if (event.background) this.calls.get(event.callId)?.detach();
        else this.#settle(event);
        break;
      case "background_end":
        if (this.calls.has(event.callId)) this.#settle(event);
        else this.#note(event);
        break;
      case "turn_end":
        // A request that got no reply stays open until `run_end`, which says why.
        this.#turnIsOver = true;
        break;
      default:
        this.#note(event);
    }
  }

  finish({ status, turns, usage, finishReason, error }: LoopEvent<"run_end">): void {
    this.#span.setAttributes({
      "steadyloop.run.status": status,
      "steadyloop.run.turns": turns,
      // Not `gen_ai.usage`: these count earlier resumes and sub-agents too, so a sum over spans would be too high.
      ...tokenAttributes("steadyloop.run.usage", usage),
      ...(usage.usd !== undefined && { "steadyloop.run.usage.usd": usage.usd }),
      ...(finishReason && { "gen_ai.response.finish_reasons": [finishReason] }),
    });
    this.end(error && { type: error.code, message: error.message });
  }

  /** Also ends whatever is open beneath it. */
  end(failure: Failure | undefined): void {
    this.#endInference(failure ?? { type: "interrupted" });
    for (const call of this.calls.values()) call.leave(failure);
    const error = this.#telemetry.markFailure(this.#span, failure);
    this.#span.end();
    const { agentDuration, agentInferenceCalls, agentToolCalls } = this.#telemetry.instruments;
    agentDuration.record(secondsSince(this.#startedAt), { ...this.#shared, ...error });
    agentInferenceCalls.record(this.#inferenceCount, this.#shared);
    agentToolCalls.record(this.#callCount, this.#shared);
  }

  #settle(event: LoopEvent<"tool_end" | "background_end">): void {
    this.calls.get(event.callId)?.settle(event);
    this.calls.delete(event.callId);
  }

  #startInference(model: string, turn: number): void {
    this.#turnIsOver = false;
    this.#inferenceCount++;
    this.#inference = new Inference(this.#telemetry, this.#context, this.conversationId, model, turn);
  }

  #endInference(ending: LoopEvent<"response"> | Failure): void {
    this.#inference?.end(ending);
    this.#inference = undefined;
  }

  /** Within a turn, the next model takes over a request that got no reply. */
  #switchModel({ to, reason }: LoopEvent<"model_switched">): void {
    const turn = this.#inference?.turn;
    if (turn === undefined || this.#turnIsOver) return;
    this.#endInference({ type: reason === "fallback" ? "provider" : "interrupted" });
    this.#startInference(to, turn);
  }

  #note(event: LoopEvent): void {
    const note = noteOf(event, this.#telemetry);
    if (!note) return;
    const call = "callId" in event && event.callId !== undefined ? this.calls.get(event.callId) : undefined;
    const owner = call ?? (event.type === "retry" ? this.#inference : undefined);
    (owner?.span ?? this.#span).addEvent(note.name, note.attributes);
  }
}
