import { LoopError, messageOf } from "../core/errors.js";
import { callsOf, type Message, resultsOf, type ToolResultPart } from "../core/messages.js";
import * as s from "../core/shape.js";
import {
  type DetectionOptions,
  type Detector,
  type Finding,
  findingShape,
  RepeatDetector,
} from "../guards/detector.js";
import type { Emitter } from "../session/publisher.js";

/** How far back a resumed run is read again. */
const REREAD_MESSAGES = 200;

/** Shows a run's calls and replies to the detector, and acts on what it finds. */
export class Detection {
  readonly #events: Emitter;
  #detector: Detector | undefined;
  #readTo = 0;
  #warning: string | undefined;
  #stop: string | undefined;

  constructor(options: DetectionOptions | false, events: Emitter) {
    this.#events = events;
    this.#detector = options === false ? undefined : (options.detector ?? new RepeatDetector(options));
  }

  startRun(added: readonly Message[]): void {
    this.#ask((detector) => detector.startRun?.(), s.anything);
    this.clear();
    this.#readTo = Math.max(0, added.length - REREAD_MESSAGES);
    this.#read(added, () => {});
  }

  /** Reads the results that have come in since the last time. */
  inspectCalls(added: readonly Message[]): void {
    this.#read(added, (finding) =>
      this.#events.emit({ type: "loop_detected", action: finding.action, message: finding.message }),
    );
  }

  inspectReply(text: string): void {
    const finding = this.#ask((detector) => detector.onReply?.(text));
    if (finding) this.#events.emit({ type: "loop_detected", action: "warn", message: finding.message });
  }

  /** Before a request: throws if the run must stop, and else returns any warning for the model. */
  verdict(): string | undefined {
    if (this.#stop !== undefined) throw new LoopError("loop_detected", this.#stop);
    return this.#warning;
  }

  clear(): void {
    this.#warning = undefined;
    this.#stop = undefined;
  }

  #read(added: readonly Message[], announce: (finding: Finding) => void): void {
    for (; this.#detector && this.#readTo < added.length; this.#readTo++) {
      const results = resultsOf(added[this.#readTo] as Message);
      if (results.length === 0) continue;
      this.#warning = undefined;
      for (const [index, call] of callsOf(added[this.#readTo - 1] as Message).entries()) {
        const finding = this.#ask((detector) => detector.onCall?.(call, results[index] as ToolResultPart));
        if (!finding) continue;
        if (finding.action === "stop") this.#stop = finding.message;
        else this.#warning = finding.message;
        announce(finding);
      }
    }
  }

  #ask(question: (detector: Detector) => unknown, shape = findingShape): Finding | undefined {
    try {
      const answer = this.#detector && question(this.#detector);
      if (answer instanceof Promise) {
        answer.catch(() => undefined);
        throw new Error("It must not be async.");
      }
      if (!answer) return undefined;
      s.check(answer, shape, "Its finding");
      return answer as Finding;
    } catch (error) {
      this.#detector = undefined;
      this.clear();
      this.#events.warn(
        "detection_failed",
        `Loop detection is off for this loop, because its detector failed: ${messageOf(error)}`,
      );
      return undefined;
    }
  }
}
