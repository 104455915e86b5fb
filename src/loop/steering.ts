import { sealed } from "../core/json.js";
import type { Message, MessageInput } from "../core/messages.js";
import { openRun } from "../machine/state.js";
import type { Driver } from "./driver.js";
import { toUserMessage } from "./input.js";

/** Guidance for a run in flight. The model sees it at the next turn boundary, and it stays in the history. */
export interface Steering {
  /** Returns false, and keeps nothing, if no run is in flight. Accepted guidance lasts through a pause. */
  push(message: string | MessageInput): boolean;
  /** Takes back guidance whose run ended or paused before delivering it. No later run or resume sends it. */
  takeLeftovers(): Message[];
}

export function steeringOf(driver: Driver): Steering {
  const { session } = driver;
  return {
    push(given) {
      const { id, role, parts, metadata } = toUserMessage(given, "The steering message", () =>
        session.ids.next("message"),
      );
      const marked = sealed({ id, role, parts, metadata: { ...metadata, source: "steering" } });
      if (driver.flight.phase !== "flying") return false;
      for (const message of session.ids.freed([marked])) void session.record({ type: "steer", message });
      return true;
    },
    takeLeftovers() {
      const isPaused = driver.flight.phase !== "flying" && !driver.closedBy;
      const waiting = isPaused ? [...(openRun(session.state)?.guidance ?? [])] : [];
      if (waiting.length > 0) void session.record({ type: "withdraw" });
      return driver.leftovers.splice(0).concat(waiting);
    },
  };
}
