import type { Attributes, Context, Span } from "@opentelemetry/api";
import type { LoopEvent } from "../../core/events.js";
import { textOf } from "../../core/messages.js";
import { toolResult } from "./content.js";
import { type Failure, secondsSince, type Telemetry } from "./telemetry.js";

export class ToolSpan {
  readonly name: string;
  readonly span: Span;
  /** For the span of a sub-agent that the call runs. */
  readonly context: Context;
  readonly #telemetry: Telemetry;
  readonly #shared: Attributes;
  readonly #startedAt = performance.now();
  #isInBackground = false;

  constructor(telemetry: Telemetry, parent: Context, { name, callId, input }: LoopEvent<"tool_start">) {
    this.name = name;
    this.#telemetry = telemetry;
    this.#shared = { "gen_ai.tool.name": name, "gen_ai.tool.type": "function" };
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      ...this.#shared,
      "gen_ai.tool.call.id": callId,
      ...telemetry.content(() => ({ "gen_ai.tool.call.arguments": JSON.stringify(input) })),
    };
    this.span = telemetry.tracer.startSpan(`execute_tool ${name}`, { attributes }, parent);
    this.context = telemetry.api.trace.setSpan(parent, this.span);
  }

  /** It stays open for the real result. */
  detach(): void {
    this.#isInBackground = true;
    this.span.setAttribute("steadyloop.background", true);
  }

  /** For a run that ends first. A background call may go on, so nothing is known of its duration. */
  leave(failure: Failure | undefined): void {
    if (this.#isInBackground && !failure) this.span.setAttribute("steadyloop.unfinished", true).end();
    else this.end(failure);
  }

  settle({
    content,
    isError,
    denied,
    paused,
  }: Pick<LoopEvent<"tool_end">, "content" | "isError" | "denied" | "paused">): void {
    if (denied) {
      // The tool did not run, so it adds to neither its error rate nor its durations.
      this.span.setAttribute("steadyloop.denied", true).end();
      return;
    }
    if (paused) this.span.setAttribute("steadyloop.paused", true);
    else if (!isError)
      this.span.setAttributes(this.#telemetry.content(() => ({ "gen_ai.tool.call.result": toolResult(content) })));
    this.end(isError ? { type: "tool_error", message: textOf(content) } : undefined);
  }

  end(failure: Failure | undefined): void {
    const error = this.#telemetry.markFailure(this.span, failure);
    this.span.end();
    this.#telemetry.instruments.toolDuration.record(secondsSince(this.#startedAt), { ...this.#shared, ...error });
  }
}
