// A session as the editor shows it: the updates for a run's events, and for a stored transcript.
import { randomUUID } from "node:crypto";
import type * as acp from "@agentclientprotocol/sdk";
import type { JsonValue, Loop, LoopEvent, Message, Waiting } from "../../index.js";
import { stringIn } from "../view/lines.js";
import { noticeOf } from "../view/progress.js";
import { type Call, callOf, diffOf, endOf, inFull, type Result, storedDiffsOf } from "./calls.js";
import { blockOf, outputOf } from "./content.js";
import type { Editor } from "./editor.js";

/** An update replaces all of a call's content, so only the end of a long output is sent while it runs. */
const LIVE_CHARS = 8_000;

const CHUNKS = { text: "agent_message_chunk", reasoning: "agent_thought_chunk" } as const;

interface OpenCall {
  output: string;
  diffs?: acp.ToolCallContent[] | undefined;
}

export class Thread {
  readonly folder: string;
  readonly #loop: Loop;
  readonly #editor: Editor;
  /** The calls that the editor has been told of, and has not seen end. */
  readonly #calls = new Map<string, OpenCall>();
  /** The id of the reply that is being streamed, once any of it has been sent. */
  #replyId: string | undefined;

  constructor(loop: Loop, editor: Editor, folder: string) {
    this.folder = folder;
    this.#loop = loop;
    this.#editor = editor;
    loop.on("*", (event) => this.#follow(event));
  }

  replay(messages: readonly Message[]): void {
    this.#calls.clear();
    for (const message of messages) {
      if (message.role === "user") this.#replayUser(message);
      else this.#say(message);
      for (const part of message.parts) {
        if (part.type === "tool_call") this.#announce(part).diffs = storedDiffsOf(part, this.folder);
        if (part.type === "tool_result") this.#end(part);
      }
    }
    // A turn's results join the transcript together, so some of an open turn's are not there yet.
    for (const { callId, name, result } of this.#loop.machine.openCalls)
      if (result) this.#end({ callId, name, ...result });
  }

  /** Shows what a write would change. It must be called before the write, while the old text is there. */
  async preview(call: Waiting): Promise<void> {
    const diffs = await diffOf(call, this.folder);
    this.#announce(call).diffs = diffs;
    if (diffs) this.#change(call.callId, { content: diffs });
  }

  /** All that a call would do, never shortened. */
  question(call: Waiting): acp.ToolCallUpdate {
    return { ...callOf(call, this.folder), content: this.#calls.get(call.callId)?.diffs ?? inFull(call) };
  }

  /** A run that is stopped has no event for the calls that never ran, and the editor would show them as busy for ever. */
  settle(): void {
    if (this.#calls.size === 0) return;
    for (const part of this.#loop.conversation.flatMap(({ parts }) => parts))
      if (part.type === "tool_result") this.#end(part);
    for (const callId of [...this.#calls.keys()]) this.#end({ callId, name: "", content: [], isError: true });
  }

  #follow(event: LoopEvent): void {
    const notice = noticeOf(event);
    if (notice) this.#editor.notice(this.#loop.session.id, notice);
    switch (event.type) {
      case "text_delta":
      case "reasoning_delta": {
        this.#replyId ??= randomUUID();
        const sessionUpdate = CHUNKS[event.type === "text_delta" ? "text" : "reasoning"];
        this.#send({ sessionUpdate, messageId: this.#replyId, content: { type: "text", text: event.text } });
        break;
      }
      case "attempt_reset":
      case "turn_start":
        // The protocol cannot take text back.
        if (this.#replyId && event.type === "attempt_reset")
          this.#editor.notice(this.#loop.session.id, "The reply above broke off, and is discarded.");
        this.#replyId = undefined;
        break;
      case "response":
        if (!this.#replyId) this.#say(event.message);
        this.#meter();
        break;
      case "tool_call":
      case "tool_start":
        this.#announce(event);
        if (event.type === "tool_start") this.#change(event.callId, { status: "in_progress" });
        break;
      case "tool_progress":
        this.#progress(event.callId, event.progress);
        break;
      case "tool_end":
        this.#end(event);
    }
  }

  /** What the user typed, and their images. Attached text is left out, and so are the runtime's notes to the model. */
  #replayUser({ id, parts, metadata, fromHost }: Message): void {
    if (!fromHost && (metadata?.source ?? "steering") !== "steering") return;
    for (const [place, part] of parts.entries()) {
      if (part.type === "image" || (part.type === "text" && place === 0))
        this.#send({ sessionUpdate: "user_message_chunk", messageId: id, content: blockOf(part) });
    }
  }

  #say({ id, parts }: Message): void {
    for (const part of parts) {
      if ((part.type === "text" || part.type === "reasoning") && part.text)
        this.#send({ sessionUpdate: CHUNKS[part.type], messageId: id, content: { type: "text", text: part.text } });
    }
  }

  /** A call is announced once. A continued run begins with calls that the editor may not have seen. */
  #announce(call: Call): OpenCall {
    const known = this.#calls.get(call.callId);
    if (known) return known;
    const open = { output: "" };
    this.#calls.set(call.callId, open);
    this.#send({ sessionUpdate: "tool_call", ...callOf(call, this.folder) });
    return open;
  }

  /** A command reports each new piece of its output, and an MCP server a message that replaces its last. */
  #progress(callId: string, progress: JsonValue): void {
    const open = this.#calls.get(callId);
    const text = typeof progress === "string" ? `${open?.output}${progress}` : stringIn(progress, "message");
    if (!open || !text) return;
    open.output = text.slice(-LIVE_CHARS).toWellFormed();
    this.#change(callId, { content: [outputOf(open.output)] });
  }

  #end(result: Result): void {
    const open = this.#calls.get(result.callId);
    this.#calls.delete(result.callId);
    if (open) this.#change(result.callId, endOf(result, open.diffs));
  }

  #meter(): void {
    const { contextUsage, session } = this.#loop;
    const { usd } = session.usage;
    const cost = usd === undefined ? undefined : { amount: usd, currency: "USD" };
    this.#send({ sessionUpdate: "usage_update", used: contextUsage.tokens, size: contextUsage.window, cost });
  }

  #change(toolCallId: string, fields: Omit<acp.ToolCallUpdate, "toolCallId">): void {
    this.#send({ sessionUpdate: "tool_call_update", toolCallId, ...fields });
  }

  #send(update: acp.SessionUpdate): void {
    this.#editor.update(this.#loop.session.id, update);
  }
}
