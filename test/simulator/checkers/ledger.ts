import type { Feed, JsonValue } from "steadyloop";
import type { Fact } from "../facts.js";
import { textIn } from "./conversation.js";

/** What is on the disk, and the state of the process. It reads the journal itself, and never asks the machine. */
export class Ledger {
  /** Whether the current process has a store. */
  stored = false;
  /** Whether one of its writes has failed. */
  broken = false;
  readonly messageIds = new Set<string>();
  /** The input of each call, as last recorded. */
  readonly inputs = new Map<string, JsonValue>();
  readonly started = new Set<string>();
  readonly held = new Set<string>();
  readonly approved = new Set<string>();
  readonly settled = new Set<string>();
  /** Background calls that have not ended. Without a store, events tell. */
  readonly running = new Set<string>();
  /** Those that the end of their run left without a real result. */
  readonly cutOff = new Set<string>();
  /** The text of guidance that waits, by id. */
  readonly guidance = new Map<string, string>();
  runId: string | undefined;
  runIsOpen = false;
  /** Whether the open run has a final reply that nothing has followed. */
  runIsAnswered = false;

  add(fact: Fact): void {
    if (fact.type === "boot") [this.stored, this.broken] = [fact.stored, false];
    if (fact.type === "write_failed") this.broken = true;
    if (fact.type === "durable") this.#addFeed(fact.feed);
    if (fact.type !== "event" || this.stored) return;
    const { event } = fact;
    if (event.type === "tool_end" && event.background) this.running.add(event.callId);
    if (event.type === "background_end") this.running.delete(event.callId);
  }

  #addFeed(feed: Feed): void {
    if (feed.type === "inject") this.guidance.delete(feed.message.id);
    if (feed.type === "withdraw" || feed.type === "finalize") this.guidance.clear();
    switch (feed.type) {
      case "steer":
        this.guidance.set(feed.message.id, textIn(feed.message.parts));
        break;
      case "input":
        [this.runId, this.runIsOpen, this.runIsAnswered] = [feed.runId, true, false];
        for (const { id } of feed.messages) this.messageIds.add(id);
        break;
      case "compact":
        for (const entry of feed.messages ?? []) if (typeof entry !== "string") this.messageIds.add(entry.id);
        break;
      case "inject":
      case "reply": {
        const calls = feed.message.parts.filter((part) => part.type === "tool_call");
        this.messageIds.add(feed.message.id);
        this.runIsAnswered = feed.type === "reply" && calls.length === 0;
        break;
      }
      case "finalize":
        this.runIsOpen = false;
    }
    this.#addToCalls(feed);
  }

  /** A sub-agent's calls count as any other. */
  #addToCalls(feed: Feed): void {
    switch (feed.type) {
      case "reply":
        for (const part of feed.message.parts) if (part.type === "tool_call") this.inputs.set(part.callId, part.input);
        break;
      case "job":
        if (feed.isCutOff) this.cutOff.add(feed.feed.callId);
        if (feed.feed.type === "tool_settled") this.running.delete(feed.feed.callId);
        this.#addToCalls(feed.feed);
        break;
      case "agent_records":
        for (const entry of feed.records as { record?: Feed }[]) this.#addToCalls(entry.record ?? (entry as Feed));
        break;
      case "tool_started":
        this.started.add(feed.callId);
        if (feed.input !== undefined) this.inputs.set(feed.callId, feed.input);
        break;
      case "pause":
        for (const { callId, input } of feed.holds) {
          this.held.add(callId);
          this.inputs.set(callId, input);
        }
        break;
      case "approve":
        this.approved.add(feed.callId);
        if (feed.input !== undefined) this.inputs.set(feed.callId, feed.input);
        break;
      case "tool_settled":
        this.settled.add(feed.callId);
        if (!feed.detached) break;
        this.running.add(feed.callId);
        this.inputs.set(feed.callId, feed.detached.input);
        if (feed.detached.waits) this.held.add(feed.callId);
    }
  }
}
