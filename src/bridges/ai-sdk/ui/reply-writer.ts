import type { LoopEvent } from "../../../core/events.js";
import { callsOf, type Message } from "../../../core/messages.js";
import { filesOf, proseOf } from "./content.js";
import type { Prose, UIChunk } from "./protocol.js";

const DISCARDED = { steadyloop: { discarded: true } };

/** Writes the model's replies as they stream, one attempt at a time. */
export class ReplyWriter {
  readonly #send: (chunk: UIChunk) => void;
  /** The open parts, with the text that each has shown. */
  readonly #shown = new Map<Prose, string>();
  #call: { readonly callId: string; readonly name: string } | undefined;

  constructor(send: (chunk: UIChunk) => void) {
    this.#send = send;
  }

  prose(type: Prose, delta: string): void {
    if (delta === "") return;
    const shown = this.#shown.get(type);
    if (shown === undefined) this.#send({ type: `${type}-start`, id: type });
    this.#shown.set(type, (shown ?? "") + delta);
    this.#send({ type: `${type}-delta`, id: type, delta });
  }

  /** Only the first call streams. A later one may be queued behind a pause, and `useChat` would wait for it for ever. */
  input({ callId, name, text }: LoopEvent<"tool_input_delta">): void {
    if (!this.#call) {
      this.#call = { callId, name };
      this.#send({ type: "tool-input-start", toolCallId: callId, toolName: name, providerExecuted: true });
    }
    if (callId === this.#call.callId)
      this.#send({ type: "tool-input-delta", toolCallId: callId, inputTextDelta: text });
  }

  /** Adds what did not come as deltas, which without streaming is all of it. */
  complete(message: Message): void {
    for (const type of ["reasoning", "text"] as const) {
      const whole = proseOf(message.parts, type);
      const shown = this.#shown.get(type) ?? "";
      if (whole.startsWith(shown)) this.prose(type, whole.slice(shown.length));
      if (this.#shown.delete(type)) this.#send({ type: `${type}-end`, id: type });
    }
    for (const file of filesOf(message.parts)) this.#send(file);
    if (this.#call?.callId !== callsOf(message)[0]?.callId) this.#dropCall();
  }

  /** From here on the call has events of its own. */
  release(callId: string): void {
    if (this.#call?.callId === callId) this.#call = undefined;
  }

  /** Ends the text as it stands. */
  keep(): void {
    for (const type of this.#shown.keys()) this.#send({ type: `${type}-end`, id: type });
    this.#shown.clear();
  }

  /** Ends what will never be finished. The note is in the text, so that a page which knows nothing of this shows it. */
  abandon(): void {
    for (const type of this.#shown.keys()) {
      this.#send({ type: `${type}-delta`, id: type, delta: " [interrupted]" });
      this.#send({ type: `${type}-end`, id: type, providerMetadata: DISCARDED });
    }
    this.#shown.clear();
    this.#dropCall();
  }

  #dropCall(): void {
    if (!this.#call) return;
    const { callId: toolCallId, name: toolName } = this.#call;
    this.#call = undefined;
    const errorText = "The call was interrupted, and did not run.";
    this.#send({ type: "tool-input-error", toolCallId, toolName, input: {}, errorText, providerExecuted: true });
  }
}
